"""How a time differs between two processes that have taken turns."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opwatch.verdicts.estimate import PLAIN_TAIL, estimate
from opwatch.verdicts.samples import BASELINE, CANDIDATE

NOISE_TAIL = 0.001  # a model has about a hundred distinct calls, and none should be listed by chance
BETWEEN_PROCESSES = 0.03  # of a time: two processes of one build differ by about this, which their rounds cannot show


class TimeChange(NamedTuple):
    baseline_ns: float
    change_ns: float
    margin_ns: float  # to each end of its 95% interval
    noise_ns: float  # the size that it may have by chance


def time_change(times: Mapping[str, Sequence[float]]) -> TimeChange:
    """From each side's time in each round. The host's drift cancels in the differences within rounds."""
    found = estimate([after - before for before, after in zip(times[BASELINE], times[CANDIDATE], strict=True)])
    usual = estimate(times[BASELINE]).centre
    margin = math.hypot(found.sampling_margin(PLAIN_TAIL), BETWEEN_PROCESSES * max(usual, usual + found.centre))
    return TimeChange(usual, found.centre, margin, found.sampling_margin(NOISE_TAIL))
