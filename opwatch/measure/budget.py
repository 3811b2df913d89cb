"""Sharing a stage's time among the cases that cannot share processes, and saying early what a verdict will take."""

import math
import time
from collections.abc import Callable, Mapping, Sequence

from opwatch.measure.agenda import Group
from opwatch.measure.conditions import Conditions
from opwatch.progress import rough_time, say
from opwatch.settings import MeasureSettings
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import LOOKS, MIN_PAIRS
from opwatch.verdicts.sampling import SamplingRule, Screen

CASES_LIKE_A_START = 20  # operator cases that take about as long as starting their pair
WORTH_SAYING_SECONDS = 3  # of a pair
PAIRS_IF_CHANGED = MIN_PAIRS[TIME] + LOOKS[0] + 1  # the last one looks for the cause


class Budget:
    def __init__(
        self,
        alike: Mapping[Conditions, Sequence[Group]],
        deadline: float,
        stage: SamplingRule,
        settings: MeasureSettings,
    ) -> None:
        """`deadline` is on the monotonic clock."""
        self.deadline, self._alike, self._whole_seconds = deadline, alike, settings.budget_seconds
        self._forecasts = isinstance(stage, Screen)
        self._pair_seconds: dict[Conditions, float] = {}  # the quickest so far, of a case with processes of its own
        self._pairs = 0

    def spend(self, work: Callable[[Conditions, float], bool]) -> bool:
        """Gives each its share in turn, and then shares out what is left. Returns whether all have finished.

        `work` takes the time at which the share ends, and returns whether it has finished.
        """
        waiting = list(self._alike)
        while waiting:
            pairs_before, weights = self._pairs, [1 + len(self._alike[each]) / CASES_LIKE_A_START for each in waiting]
            unfinished = []
            for at, conditions in enumerate(waiting):
                now = time.monotonic()
                if not work(conditions, now + (self.deadline - now) * weights[at] / sum(weights[at:])):
                    unfinished.append(conditions)
            waiting = unfinished
            if self._pairs == pairs_before:
                break
        return not waiting

    def last_start(self, conditions: Conditions) -> float:
        """A pair that started later would end after the deadline."""
        return self.deadline - self._pair_seconds.get(conditions, 0)

    def note_pair(self, conditions: Conditions, seconds: float) -> None:
        self._pairs += 1
        if not conditions.alone:
            return
        if self._forecasts and conditions not in self._pair_seconds and seconds > WORTH_SAYING_SECONDS:
            say(self._forecast(conditions, seconds))
        self._pair_seconds[conditions] = min(seconds, self._pair_seconds.get(conditions, math.inf))

    def _forecast(self, conditions: Conditions, seconds: float) -> str:
        unchanged, changed = MIN_PAIRS[TIME] * seconds, PAIRS_IF_CHANGED * seconds
        text = (
            f"{self._alike[conditions][0][0].case.op}: its first pair of processes took {rough_time(seconds)}, "
            f"so expect a verdict within {rough_time(unchanged)}, or {rough_time(changed)} if it has changed"
        )
        needed = changed * sum(1 for each in self._alike if each.alone)
        if needed > self._whole_seconds:
            text += f". The budget may be too short for that; {math.ceil(needed / 10) * 10} seconds should do"
        return text
