"""A ratio and its uncertainty, from one log ratio per process pair."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

# Two installs of one wheel differ by a little that no number of pairs averages out, such as where
# their pages sit in the caches. It also keeps a few pairs that agree by luck from looking certain.
RESIDUAL_ERROR = 0.002


@functools.cache
def critical_value(tail: float, freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands and tasks never get here

    return -float(stdtrit(freedom, tail))


class Estimate(NamedTuple):
    """All on the log scale."""

    centre: float
    spread: float  # between process pairs
    pairs: int

    def margin(self, tail: float = 0.025) -> float:
        """The distance to a bound that the truth passes with probability `tail`."""
        freedom = self.pairs - 2 * _trimmed(self.pairs) - 1
        return critical_value(tail, freedom) * math.hypot(self.spread / math.sqrt(self.pairs), RESIDUAL_ERROR)


def _trimmed(pairs: int) -> int:
    return pairs // 8


def estimate(log_ratios: Sequence[float]) -> Estimate:
    """The mean without the highest and lowest eighth, with Tukey and McLaughlin's standard error. Needs two pairs."""
    count, cut = len(log_ratios), _trimmed(len(log_ratios))
    kept = sorted(log_ratios)[cut : count - cut]
    winsorized = kept + [kept[0], kept[-1]] * cut
    mean = sum(winsorized) / count
    deviation = math.sqrt(sum((value - mean) ** 2 for value in winsorized) / (count - 1))
    return Estimate(sum(kept) / len(kept), deviation * count / len(kept), count)
