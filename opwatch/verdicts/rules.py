"""When a ratio is regressed, improved or unchanged, and when to stop measuring it. docs/method.md says why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from opwatch.team_rules import Terms
from opwatch.verdicts.estimate import PLAIN_TAIL, Estimate, estimate
from opwatch.verdicts.metrics import COMPILE, DEVICE, METRICS, RESOLUTIONS, TIME, threshold_of

METHOD_VERSION = 4
REGRESSED, IMPROVED, UNCHANGED, INCONCLUSIVE = "regressed", "improved", "unchanged", "inconclusive"
BROKE, FIXED, NEW, SKIPPED = "broke", "fixed", "new", "skipped"
ALARMS = (REGRESSED, BROKE)

MIN_PAIRS = {metric: scale.min_pairs for metric, scale in RESOLUTIONS.items()}
# Confirmation may end in an alarm only at these sizes, or once when the budget ends. They share the error rate.
LOOKS = (6, 10, 14, 20, 28, 40)
# What was large in every pair of the screen gets an earlier look, in place of a late one.
EARLY_LOOKS = (4, 6, 10, 14, 20, 40)
LARGE = 3  # thresholds
# A suspect may be let go after any pair. With a plain 95% bound, one of those many looks would clear real slowdowns.
CLEARING_TAIL = PLAIN_TAIL / len(LOOKS)
# At each of the steps that can miss a slowdown. With heavy tails, they add up to about one in ten.
MISS_CHANCE = 0.015
# A suspect is given up only if it would stay undecided with this much better luck, in its size and in its noise.
HOPE_TAIL, HOPED_SPREAD = 0.1, 0.75


@dataclass(frozen=True)
class Rules:
    threshold: float
    error_rate: float
    family_size: int = 1  # ratios under confirmation in this run
    terms: Mapping[tuple[str, str], Terms] = field(default_factory=dict)  # the team's own, by case id and metric
    # The thresholds that opened the findings which are being followed. No later setting or rule loosens them.
    ceilings: Mapping[tuple[str, str], float] = field(default_factory=dict)
    metrics: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # that are judged, by case id
    last_look: int = LOOKS[-1]

    def metrics_of(self, case_id: str) -> tuple[str, ...]:
        return self.metrics.get(case_id, METRICS)

    @property
    def tail(self) -> float:
        """The chance of a false alarm allowed to one look at one ratio."""
        return self.error_rate / self.family_size / (len(LOOKS) + 1)

    def of(self, metric: str, case_id: str = "", baseline: Sequence[float] = ()) -> Self:
        """With the threshold of that metric and case. `baseline` has that side's samples."""
        threshold = threshold_of(metric, self.threshold, self.terms.get((case_id, metric)), baseline)
        threshold = min(threshold, self.ceilings.get((case_id, metric), threshold))
        if metric in RESOLUTIONS and (most := RESOLUTIONS[metric].max_confirm_pairs):
            return replace(self, threshold=threshold, last_look=most)
        return self if threshold == self.threshold else replace(self, threshold=threshold)

    def step(self, thresholds: float = 1) -> float:
        return math.log1p(self.threshold * thresholds)

    @property
    def has_dear_pairs(self) -> bool:
        """Then it is enough to rule out a slowdown, and no pair is spent on the size of a gain."""
        return self.last_look < LOOKS[-1]

    def is_unchanged(self, found: Estimate, tail: float = PLAIN_TAIL) -> bool:
        if self.has_dear_pairs and found.centre < 0:
            return found.centre + found.margin(tail) < self.step(2) and not self.has_changed(found)
        return abs(found.centre) <= self.step() and abs(found.centre) + found.margin(tail) < self.step(2)

    def exceeds(self, centre: float, corrected_bound: float) -> bool:
        return centre > self.step() and corrected_bound > self.step(0.5)

    def has_changed(self, found: Estimate) -> bool:
        if self.has_dear_pairs and found.centre < 0:  # a gain is no alarm, so the plain interval will do
            return -found.centre > max(self.step(), found.margin())
        return self.exceeds(abs(found.centre), abs(found.centre) - found.margin(self.tail))

    def verdict(self, metric: str, log_ratios: Sequence[float], confirming: bool) -> str:
        if len(log_ratios) < MIN_PAIRS[metric]:
            return INCONCLUSIVE
        found = estimate(log_ratios)
        if confirming and self.has_changed(found):
            return REGRESSED if found.centre > 0 else IMPROVED
        return UNCHANGED if self.is_unchanged(found) else INCONCLUSIVE

    def is_large(self, log_ratios: Sequence[float]) -> bool:
        """Whether two pairs or more all show a large change the same way. More of them would tell a screen nothing."""
        return len(log_ratios) >= 2 and max(min(log_ratios), -max(log_ratios)) > self.step(LARGE)

    def is_suspect(self, metric: str, log_ratios: Sequence[float]) -> bool:
        """A time that the screen leaves in doubt is one too: the confirmation's pairs serve all categories at once."""
        if self.is_large(log_ratios):
            return True
        if len(log_ratios) < MIN_PAIRS[metric]:
            return False
        found = estimate(log_ratios)
        if metric in (TIME, DEVICE, COMPILE):
            return not self.is_unchanged(found)
        return abs(found.centre) > self.step()

    def screen_is_done(self, metric: str, log_ratios: Sequence[float]) -> bool:
        if len(log_ratios) < MIN_PAIRS[metric]:
            return self.is_large(log_ratios)
        found = estimate(log_ratios)
        clearly_moved = abs(found.centre) > max(self.step(), found.margin())
        return clearly_moved or self.is_unchanged(found) or found.pairs >= RESOLUTIONS[metric].max_screen_pairs

    def confirm_is_done(
        self, log_ratios: Sequence[float], reported: float | None = None, looks: Sequence[int] = LOOKS
    ) -> bool:
        """For an open finding, `reported` is the upper bound of the ratio that was last reported."""
        if len(log_ratios) < looks[0]:
            return False
        found = estimate(log_ratios)
        if found.pairs >= LOOKS[-1]:
            return True
        if found.pairs >= self.last_look and found.pairs in looks and found.centre < self.step(1.5):
            return True  # dear pairs are spent beyond that only on what looks plainly worse
        if found.pairs in looks and self.has_changed(found):
            further = found.centre - math.log(reported) if reported else 0
            return further <= self.step() or self.exceeds(further, further - found.margin(self.tail))
        if found.pairs < LOOKS[0]:
            return False
        # Unchanged is not enough for a finding, which recovers only with its upper bound under the threshold.
        has_recovered = reported is None or found.centre + found.margin() < self.step()
        if has_recovered and self.is_unchanged(found, CLEARING_TAIL):
            return True
        return reported is None and found.pairs in LOOKS[1:] and self._is_hopeless(found)

    def has_run_its_course(self, metric: str, log_ratios: Sequence[float], confirming: bool) -> bool:
        """Whether an undecided ratio has had all the pairs that it would ever get."""
        if confirming:
            return self.confirm_is_done(log_ratios)
        return self.screen_is_done(metric, log_ratios) and not self.is_suspect(metric, log_ratios)

    def _is_hopeless(self, found: Estimate) -> bool:
        """Whether the last look would decide nothing, even if the pairs so far have been unlucky."""
        luck, spread = found.sampling_margin(HOPE_TAIL), found.spread * HOPED_SPREAD
        largest, smallest = abs(found.centre) + luck, max(0, abs(found.centre) - luck)
        could_change = self.has_changed(Estimate(largest, spread, LOOKS[-1]))
        return not (could_change or self.is_unchanged(Estimate(smallest, spread, LOOKS[-1])))

    def detectable(self, found: Estimate, could_confirm: bool) -> float | None:
        """The smallest slowdown, as a share, that noise like this lets through both stages 9 times in 10."""
        if not could_confirm:
            return None
        # Either stage drops a case whose first pairs come out under the threshold, and the last look must be passed.
        fewest = min(max(found.pairs, MIN_PAIRS[TIME]), LOOKS[0])
        shortest, longest = (Estimate(self.step(), found.spread, pairs) for pairs in (fewest, self.last_look))
        screened = self.step() + shortest.margin(MISS_CHANCE)
        confirmed = self.step(0.5) + longest.margin(self.tail) + longest.margin(MISS_CHANCE)
        return math.expm1(max(screened, confirmed))
