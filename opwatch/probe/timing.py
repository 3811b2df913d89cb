"""The timing loop."""

from __future__ import annotations

import resource
import time
from typing import Any, Callable, Iterable

import mxnet as mx

from .costs import FAULT_NS, LONG_NS

MAX_WARM_UPS = 6
SHORT_NS = 300_000  # a longer call's turns are sized by its time, which page faults must not inflate


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def series(run: Callable[[], Any], calls: int) -> list[tuple[float, float, float]]:
    """The wall time, CPU time and page faults of each call, to a full sync."""
    sync, clock, cpu_clock = mx.nd.waitall, time.perf_counter_ns, time.process_time_ns
    timed: list[tuple[float, float, float]] = []
    for _ in range(calls):
        faults, cpu = page_faults(), cpu_clock()
        start = clock()
        run()
        sync()
        timed.append((clock() - start, cpu_clock() - cpu, page_faults() - faults))
    return timed


def faster_half(timed: Iterable[tuple[float, float, float]]) -> tuple[float, float, float]:
    """Their means. The other calls were refilling the caches, or were interrupted."""
    ranked = sorted(timed)
    kept = ranked[: max(1, len(ranked) // 2)]
    wall, cpu, faults = (sum(column) / len(kept) for column in zip(*kept))
    return wall, cpu, faults


def sample(run: Callable[[], Any], calls: int) -> tuple[float, float, float]:
    return faster_half(series(run, calls))


def warm_up(run: Callable[[], Any], wall: float, faults: float) -> float:
    """Given the first call's cost, repeat until growing the heap takes under 2% of a call. Return a call's time."""
    for done in range(MAX_WARM_UPS):
        # One-off costs vanish in a long call, and a short one is repeated within each sample anyway.
        if (done or wall > LONG_NS) and (wall < SHORT_NS or faults * FAULT_NS < 0.02 * wall):
            break
        wall, _, faults = sample(run, 1)
    return wall


def warm_up_gpu(run: Callable[[], Any]) -> tuple[float, float]:
    """However long the first call took: it loaded kernels and chose cuDNN's algorithm, with the clock still low."""
    wall, _, faults = series(run, MAX_WARM_UPS)[-1]
    return wall, faults
