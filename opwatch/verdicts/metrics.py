"""What is judged about a case, and how two sides' values of each metric become a ratio. docs/method.md says why."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from opwatch import names
from opwatch.team_rules import Terms

METRICS, COMPILER_METRICS, ALL_METRICS = names.METRICS, names.COMPILER_METRICS, names.ALL_METRICS
TIME, MEMORY, OUTPUT, TAIL, GROWTH, FIRST_CALL, DEVICE, COMPILE, GRAPH_BREAKS, RECOMPILES = ALL_METRICS
WATCHED = (TAIL, GROWTH, FIRST_CALL)  # what a warm, repeated call hides
USUAL = "usual"  # only a sample: the warm time that `tail` and `first_call` are set against
IN_BYTES = (MEMORY, GROWTH)
COUNTED = (GRAPH_BREAKS, RECOMPILES)
PAID_ONCE = (FIRST_CALL, *COMPILER_METRICS)  # by a process, and not by every call


class Resolution(NamedTuple):
    """How finely a metric can be judged."""

    min_pairs: int
    max_screen_pairs: int
    floor: float = 0  # smaller values count as this
    least_threshold: float = 0  # applies where the threshold in the settings is lower
    max_confirm_pairs: int | None = None  # for one whose pairs are dear, unless it looks plainly worse


RESOLUTIONS = {
    TIME: Resolution(4, 8),  # the estimate from eight leaves out the one pair that the host has disturbed
    MEMORY: Resolution(2, 6, floor=1 << 20),  # a few pages of the allocator's bookkeeping would pass for a change
    TAIL: Resolution(2, 6, least_threshold=0.15),  # the host's own interruptions count as slow calls too
    GROWTH: Resolution(2, 6, floor=4 << 10, least_threshold=0.25),
    FIRST_CALL: Resolution(2, 6, floor=20e6, least_threshold=0.25),  # a process has one, which faults its pages in
    DEVICE: Resolution(4, 6, floor=5e3),  # a GPU takes a few microseconds to start any kernel
    # It is seconds long, so the sides cannot alternate within it, and trade cores instead.
    COMPILE: Resolution(2, 4, floor=20e6, least_threshold=0.1, max_confirm_pairs=10),
    GRAPH_BREAKS: Resolution(2, 6),
    RECOMPILES: Resolution(2, 6),
}


def judged_metrics(on_gpu: bool, is_compiled: bool) -> tuple[str, ...]:
    metrics: tuple[str, ...] = METRICS
    if on_gpu:
        metrics += (DEVICE,)
    if is_compiled:
        metrics += COMPILER_METRICS
    return metrics


def threshold_of(metric: str, configured: float, terms: Terms | None = None, baseline: Sequence[float] = ()) -> float:
    """`baseline` has that side's samples, which turn a team's smallest difference into a share."""
    threshold = terms.threshold if terms and terms.threshold else configured
    if terms and terms.min_difference_ns and baseline:
        threshold = max(threshold, terms.min_difference_ns / statistics.median(baseline))
    return max(threshold, RESOLUTIONS[metric].least_threshold) if metric in RESOLUTIONS else threshold


def log_ratio(metric: str, before: float, after: float) -> float:
    if metric in COUNTED:  # each adds one to the single graph that a step without any has
        return math.log((after + 1) / (before + 1))
    floor = RESOLUTIONS[metric].floor
    return math.log(max(after, floor) / max(before, floor))


def log_ratio_beyond_usual(metric: str, values: tuple[float, float], usual: tuple[float, float]) -> float:
    """Only the change that the usual call's own change cannot account for, so that one slowdown is one alarm.

    Each argument has the baseline's figure, then the candidate's. What a slow call or a first call costs on top of a
    usual one may be fixed or may be in proportion to it, and anything between those two is expected.
    """
    low, high = sorted([values[0] + usual[1] - usual[0], values[0] * usual[1] / usual[0]])
    return log_ratio(metric, min(max(values[1], low), high), values[1])
