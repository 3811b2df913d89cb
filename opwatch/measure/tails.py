"""What the slow calls in a run of calls cost."""

import math
import statistics
from collections.abc import Mapping, Sequence

SLOW = 2  # times a usual call. A shared host's own speed varies by almost that much
WORTH_A_REPEAT = 0.08  # between the sides, of a run's time
MAX_RUNS = 5

Run = Mapping[str, Sequence[float]]  # each side's times


def usual(times: Sequence[float]) -> float:
    return statistics.fmean(sorted(times)[: max(1, len(times) // 3)])


def mean_with_slow_calls(times: Sequence[float]) -> float:
    """The mean, if every call that is not slow took the usual time."""
    pace = usual(times)
    return statistics.fmean(each if each > SLOW * pace else pace for each in times)


def is_in_doubt(runs: Sequence[Run], witnesses: int) -> bool:
    """Whether the sides should make their calls again. A build's own slow calls come again, and the host's don't.

    After a run in which they differ, it takes `witnesses` runs in which they don't.
    """
    alike = sum(_difference(run) < WORTH_A_REPEAT for run in runs)
    return alike < min(witnesses, len(runs)) and len(runs) < MAX_RUNS


def telling(runs: Sequence[Run], witnesses: int) -> Run:
    """The one in which the sides differ the least; with two witnesses the second least, lest one run was lucky."""
    return sorted(runs, key=_difference)[min(witnesses, len(runs)) - 1]


def _difference(run: Run) -> float:
    burdens = [math.log(mean_with_slow_calls(times) / usual(times)) for times in run.values()]
    return max(burdens, default=0) - min(burdens, default=0)
