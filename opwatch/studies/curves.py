"""What a kernel's times at several sizes say about threads."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

SMALL_SIZES = 2  # the first ones, where the arithmetic is lost in the call


class CurvePoint(NamedTuple):
    elements: int
    serial_ns: float
    threaded_ns: float


def element_cost(points: Sequence[CurvePoint]) -> float:
    """The slope that the largest sizes have from the smallest."""
    first = points[0]
    return max(
        0, statistics.median((p.serial_ns - first.serial_ns) / (p.elements - first.elements) for p in points[-3:])
    )


def overhead(points: Sequence[CurvePoint], threads: int) -> float:
    """What threads add to a small call, once the arithmetic that they share is allowed for."""
    saved = element_cost(points) * (1 - 1 / threads)
    return statistics.fmean(p.threaded_ns - p.serial_ns + saved * p.elements for p in points[:SMALL_SIZES])


def break_even(points: Sequence[CurvePoint], threshold: float) -> int | None:
    """The size from which threads stay faster, interpolated. None unless they then gain more than `threshold`."""
    slower = [at for at, point in enumerate(points) if point.threaded_ns >= point.serial_ns]
    faster = points[slower[-1] + 1 :] if slower else points
    if not any(point.serial_ns > (1 + threshold) * point.threaded_ns for point in faster):
        return None
    if not slower:
        return points[0].elements
    below, above = points[slower[-1] : slower[-1] + 2]
    loss, gain = math.log(below.threaded_ns / below.serial_ns), math.log(above.serial_ns / above.threaded_ns)
    return round(below.elements * math.pow(above.elements / below.elements, loss / (loss + gain)))
