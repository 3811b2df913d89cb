"""A ratio and its uncertainty, from one log ratio per process pair."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

# Errors that no number of pairs averages out, as standard deviations. Two installs of one wheel may differ by what
# benchmarks/installs.py cannot resolve. And the size of a real change depends on the state of the host.
INSTALL_ERROR = 0.001
SIZE_ERROR = 0.05  # of the log ratio
PLAIN_TAIL = 0.025  # on each side of a 95% interval


@functools.cache
def critical_value(tail: float, freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands and tasks never get here

    return -float(stdtrit(freedom, tail))


def lasting_margin(centre: float, tail: float = PLAIN_TAIL) -> float:
    return critical_value(tail, math.inf) * math.hypot(INSTALL_ERROR, SIZE_ERROR * centre)


class Estimate(NamedTuple):
    """All on the log scale."""

    centre: float
    spread: float  # between process pairs
    pairs: int

    def margin(self, tail: float = PLAIN_TAIL) -> float:
        """The distance to a bound that the truth passes with probability `tail`."""
        return math.hypot(self.sampling_margin(tail), lasting_margin(self.centre, tail))

    def sampling_margin(self, tail: float) -> float:
        """The part of that which more pairs would reduce. It holds on any scale."""
        freedom = self.pairs - 2 * _trimmed(self.pairs) - 1
        return critical_value(tail, freedom) * self.spread / math.sqrt(self.pairs)


def middle_half(values: Sequence[float]) -> tuple[float, float]:
    """The mean without the highest and lowest quarter, and its standard error. Of three values it keeps one."""
    count, cut, ordered = len(values), (len(values) + 1) // 4, sorted(values)
    kept = ordered[cut : count - cut]
    if count < 2:
        return kept[0], math.inf
    centre = sum(kept) / len(kept)
    if count == 3:  # two that agree outvote the third
        return centre, min(centre - ordered[0], ordered[2] - centre)
    return centre, _winsorized_spread(kept, cut) / math.sqrt(count)


def _winsorized_spread(kept: list[float], cut: int) -> float:
    """`kept` is sorted, and `cut` values were left out at each end."""
    winsorized = kept + [kept[0], kept[-1]] * cut
    count, mean = len(winsorized), sum(winsorized) / len(winsorized)
    return math.sqrt(sum((value - mean) ** 2 for value in winsorized) / (count - 1)) * count / len(kept)


def _trimmed(pairs: int) -> int:
    return pairs // 8


def influences(log_ratios: Sequence[float]) -> list[float]:
    """How far each pair pulls the estimate. Their squares add up to the square of its standard error."""
    count, cut, ordered = len(log_ratios), _trimmed(len(log_ratios)), sorted(log_ratios)
    winsorized = [min(max(value, ordered[cut]), ordered[-cut - 1]) for value in log_ratios]
    mean, scale = sum(winsorized) / count, math.sqrt(count / (count - 1)) / (count - 2 * cut)
    return [(value - mean) * scale for value in winsorized]


def estimate(log_ratios: Sequence[float]) -> Estimate:
    """The mean without the highest and lowest eighth, with Tukey and McLaughlin's standard error. Needs two pairs."""
    count, cut = len(log_ratios), _trimmed(len(log_ratios))
    kept = sorted(log_ratios)[cut : count - cut]
    return Estimate(sum(kept) / len(kept), _winsorized_spread(kept, cut), count)
