"""What each stage still wants to measure of a subject, given its evidence so far."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from opwatch.verdicts import behaviour
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import CANDIDATE, FORWARD, MEMORY, METRICS, OUTPUT, TIME, Evidence, Subject

# Metrics to confirm, each with the ratio last reported for its open finding, if it has one.
Questions = dict[Subject, dict[str, float | None]]


class Series(NamedTuple):
    """Calls by count, as opperf makes them."""

    warmup: int
    runs: int


class Stage(ABC):
    confirms = False  # its data can raise an alarm, so it is taken with more care
    revisits = False  # its process pairs are kept, for another look at what `is_doubtful`

    @abstractmethod
    def wants(self, subject: Subject, evidence: Evidence) -> set[str]:
        """The metrics that the next process pair should measure."""

    def is_doubtful(self, evidence: Evidence) -> bool:
        return False

    def series(self, evidence: Evidence) -> Series | None:
        """The next process's calls, if the stage fixes them."""
        return None


@dataclass(frozen=True)
class Screen(Stage):
    revisits = True
    rules: Rules

    def wants(self, subject: Subject, evidence: Evidence) -> set[str]:
        if evidence.failed:
            return set()
        wanted = {
            metric for metric, ratios in evidence.log_ratios.items() if not self.rules.screen_is_done(metric, ratios)
        }
        return wanted if evidence.pairs else wanted | {OUTPUT}

    def is_doubtful(self, evidence: Evidence) -> bool:
        return not evidence.failed and self.rules.is_doubtful(evidence.log_ratios[TIME])


@dataclass(frozen=True)
class Confirm(Stage):
    confirms = True
    rules: Rules
    questions: Questions = field(default_factory=dict)

    def wants(self, subject: Subject, evidence: Evidence) -> set[str]:
        asked = self.questions.get(subject, {})
        if evidence.failed:
            return {OUTPUT} if behaviour.judge(evidence, confirming=True).suspect else set()
        wanted = {
            metric
            for metric, ratios in evidence.log_ratios.items()
            if metric in asked and not self.rules.confirm_is_done(ratios, asked[metric])
        }
        if OUTPUT in asked and len(evidence.answers[CANDIDATE]) < behaviour.ANSWER_REPEATS:
            wanted.add(OUTPUT)
        return wanted


@dataclass(frozen=True)
class Survey(Stage):
    """Time and memory over a fixed number of pairs, with no verdict to reach."""

    pairs: int

    def wants(self, subject: Subject, evidence: Evidence) -> set[str]:
        return set() if evidence.failed or evidence.pairs >= self.pairs else {TIME, MEMORY}


@dataclass(frozen=True)
class Counted(Survey):
    """One build's numbers. Each process warms up, and takes its share of the runs."""

    calls: Series

    def wants(self, subject: Subject, evidence: Evidence) -> set[str]:
        return super().wants(subject, evidence) if evidence.pairs < self.calls.runs else set()

    def series(self, evidence: Evidence) -> Series:
        return Series(self.calls.warmup, len(range(evidence.pairs, self.calls.runs, self.pairs)))


def deciding_evidence(evidence: Mapping[Subject, Evidence], subject: Subject) -> Evidence:
    """A backward pass is not tried once its forward pass has failed, and shares that failure."""
    forward = evidence.get(Subject(subject.case_id, FORWARD))
    return forward if forward and forward.failed else evidence.get(subject, Evidence())


def suspects(screened: Mapping[Subject, Evidence], rules: Rules) -> Questions:
    """`screened` has an entry for every subject, measured or not."""
    questions: Questions = {}
    for subject, evidence in screened.items():
        metrics = [metric for metric, ratios in evidence.log_ratios.items() if rules.is_suspect(metric, ratios)]
        deciding = deciding_evidence(screened, subject)
        if behaviour.judge(deciding, confirming=False).suspect:
            # A failure that doesn't repeat leaves the time and memory still to be judged.
            metrics = list(METRICS) if deciding.failed else [*metrics, OUTPUT]
        if metrics:
            questions[subject] = dict.fromkeys(metrics)
    return questions


def count_ratios(questions: Questions) -> int:
    return sum(metric != OUTPUT for metrics in questions.values() for metric in metrics)
