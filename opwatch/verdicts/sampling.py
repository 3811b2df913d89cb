"""What each stage still wants to measure of a timing, given its evidence so far."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opwatch.verdicts import behaviour
from opwatch.verdicts.metrics import DEVICE, FIRST_CALL, MEMORY, OUTPUT, RESOLUTIONS, TAIL, TIME
from opwatch.verdicts.rules import EARLY_LOOKS, LOOKS, MIN_PAIRS, Rules
from opwatch.verdicts.samples import CANDIDATE, FORWARD, Evidence, TimingId

# The metrics to confirm. One that has an open finding comes with the ratio beyond which that finding is worse.
Suspects = dict[TimingId, dict[str, float | None]]


class CallCounts(NamedTuple):
    """Calls by count, as opperf makes them."""

    warmup: int
    runs: int


class SamplingRule(ABC):
    confirms = False  # its data can raise an alarm, so it is taken with more care

    def next_metrics(self, timing: TimingId, evidence: Mapping[TimingId, Evidence]) -> set[str]:
        """What the next process pair should measure. `evidence` is all that the stage has so far."""
        forward = evidence.get(TimingId(timing.case_id, FORWARD))
        if timing.phase != FORWARD and forward and _blocks_backward(forward, self.confirms):
            return set()
        return self.wants(timing, evidence.get(timing, Evidence()))

    @abstractmethod
    def wants(self, timing: TimingId, evidence: Evidence) -> set[str]:
        """The same, by that timing's own evidence."""

    def pairs_at_once(self, timing: TimingId, evidence: Evidence) -> int:
        """How many more pairs may measure it before the stage has seen their results."""
        return 1

    def threshold(self, timing: TimingId, evidence: Evidence) -> float | None:
        """The smallest change in its time that matters, if the stage judges it."""
        return None

    def series(self, evidence: Evidence) -> CallCounts | None:
        """The next process's calls, if the stage fixes them."""
        return None

    def may_keep_quiet_allocator(self, timing: TimingId) -> bool | None:
        """None if that depends on whether the two builds allocate alike, and nobody has measured that."""
        return True


@dataclass(frozen=True)
class _ByThreshold(SamplingRule):
    rules: Rules

    def threshold(self, timing: TimingId, evidence: Evidence) -> float:
        return rules_for(self.rules, timing, TIME, evidence).threshold


@dataclass(frozen=True)
class Screen(_ByThreshold):
    least_pairs: Mapping[str, int] = field(default_factory=dict)  # by a timing's key, if more than usual
    has_spare_time: Callable[[], bool] = lambda: True  # for those

    def wants(self, timing: TimingId, evidence: Evidence) -> set[str]:
        if behaviour.baseline_lacks_it(evidence):  # one process would not show that it fails now and then
            return {TIME} if evidence.pairs < MIN_PAIRS[TIME] else set()
        if evidence.failed:
            return set()
        wanted = {
            metric
            for metric, ratios in evidence.log_ratios.items()
            if metric in self.rules.metrics_of(timing.case_id)
            and metric not in evidence.left_out
            and not rules_for(self.rules, timing, metric, evidence).screen_is_done(metric, ratios)
        }
        if evidence.pairs < self._more_pairs(timing):
            wanted.add(TIME)
        return wanted if evidence.pairs else wanted | {OUTPUT}

    def pairs_at_once(self, timing: TimingId, evidence: Evidence) -> int:
        lacking = max(MIN_PAIRS[TIME], self._more_pairs(timing)) - evidence.pairs
        return lacking if lacking > 0 else min(2, max(1, RESOLUTIONS[TIME].max_screen_pairs - evidence.pairs))

    def _more_pairs(self, timing: TimingId) -> int:
        return self.least_pairs[timing.key] if timing.key in self.least_pairs and self.has_spare_time() else 0


@dataclass(frozen=True)
class Confirm(_ByThreshold):
    confirms = True
    asked: Suspects = field(default_factory=dict)
    screened: Mapping[TimingId, Evidence] = field(default_factory=dict)

    def wants(self, timing: TimingId, evidence: Evidence) -> set[str]:
        asked = self.asked.get(timing, {})
        if behaviour.baseline_lacks_it(evidence):
            return {*asked, OUTPUT} if evidence.pairs < LOOKS[0] else set()
        if evidence.never_ran:
            return {*asked, OUTPUT} if behaviour.judge(evidence, confirming=True).is_suspect else set()
        if max(map(len, evidence.failures.values())) >= behaviour.MAX_OCCASIONAL_FAILURES:
            return set()
        wanted = set()
        for metric in (asked.keys() & evidence.log_ratios.keys()) - evidence.left_out.keys():
            rules, looks = rules_for(self.rules, timing, metric, evidence), self._looks(timing, metric)
            if not rules.confirm_is_done(evidence.log_ratios[metric], asked[metric], looks):
                wanted.add(metric)
        if (OUTPUT in asked or evidence.failed) and len(evidence.answers[CANDIDATE]) < behaviour.ANSWER_REPEATS:
            wanted.add(OUTPUT)
        return wanted

    def pairs_at_once(self, timing: TimingId, evidence: Evidence) -> int:
        """Never past the next look, since only a look can end in an alarm."""
        if OUTPUT in (wanted := self.wants(timing, evidence)):
            return 1
        steps = []
        for metric in wanted:
            count = len(evidence.log_ratios[metric])
            steps += [look - count for look in self._looks(timing, metric) if look > count]
        return min(steps, default=1)

    def may_keep_quiet_allocator(self, timing: TimingId) -> bool | None:
        """Builds that allocate alike have the same page faults, so that leaving those out favours neither."""
        if self.asked.get(timing, {}).keys().isdisjoint((TIME, TAIL, FIRST_CALL)):
            return True
        return self.screened[timing].allocates_alike if timing in self.screened else None

    def _looks(self, timing: TimingId, metric: str) -> Sequence[int]:
        screen = self.screened.get(timing)
        if screen and rules_for(self.rules, timing, metric, screen).is_large(screen.log_ratios[metric]):
            return EARLY_LOOKS
        return LOOKS


@dataclass(frozen=True)
class Survey(SamplingRule):
    """A fixed number of pairs, with no verdict to reach."""

    pairs: int
    metrics: Collection[str] = field(default=(TIME, MEMORY, DEVICE), kw_only=True)

    def wants(self, timing: TimingId, evidence: Evidence) -> set[str]:
        return set() if evidence.failed or evidence.pairs >= self.pairs else set(self.metrics)

    def pairs_at_once(self, timing: TimingId, evidence: Evidence) -> int:
        return self.pairs - evidence.pairs


@dataclass(frozen=True)
class Counted(Survey):
    """One build's numbers. Each process warms up, and takes its share of the runs."""

    calls: CallCounts

    def wants(self, timing: TimingId, evidence: Evidence) -> set[str]:
        return super().wants(timing, evidence) if evidence.pairs < self.calls.runs else set()

    def series(self, evidence: Evidence) -> CallCounts:
        return CallCounts(self.calls.warmup, len(range(evidence.pairs, self.calls.runs, self.pairs)))


def rules_for(rules: Rules, timing: TimingId, metric: str, evidence: Evidence) -> Rules:
    return rules.of(metric, timing.case_id, evidence.baseline[metric])


def deciding_evidence(evidence: Mapping[TimingId, Evidence], timing: TimingId, confirming: bool) -> Evidence:
    """The evidence on whether a timing runs. A backward pass that was not tried shares its forward pass's failure."""
    forward = evidence.get(TimingId(timing.case_id, FORWARD))
    return forward if forward and _blocks_backward(forward, confirming) else evidence.get(timing, Evidence())


def _blocks_backward(forward: Evidence, confirming: bool) -> bool:
    """The screen leaves a case at its first failure. The confirmation goes on if that doesn't repeat."""
    if behaviour.baseline_lacks_it(forward):  # the candidate must still show that its backward pass runs
        return False
    return forward.never_ran if confirming else forward.failed


def suspects(screened: Mapping[TimingId, Evidence], rules: Rules) -> Suspects:
    """`screened` has an entry for every timing, measured or not."""
    asked: Suspects = {}
    for timing, evidence in screened.items():
        metrics = [
            name
            for name, ratios in evidence.log_ratios.items()
            if rules_for(rules, timing, name, evidence).is_suspect(name, ratios)
        ]
        if evidence.allocates_more and TIME not in metrics:  # the screen's allocator hides the cost of that
            metrics.append(TIME)
        deciding = deciding_evidence(screened, timing, confirming=False)
        if behaviour.judge(deciding, confirming=False).is_suspect:
            # A failure that doesn't repeat leaves every metric still to be judged.
            metrics = list(rules.metrics_of(timing.case_id)) if deciding.failed else [*metrics, OUTPUT]
        if metrics:
            asked[timing] = dict.fromkeys(metrics)
    return asked


def count_ratios(asked: Suspects) -> int:
    return sum(metric != OUTPUT for metrics in asked.values() for metric in metrics)
