"""The timing loop."""

from __future__ import annotations

import resource
import time
from typing import Any, Callable

import mxnet as mx

from .costs import FAULT_NS

MAX_WARM_UPS = 6
# A call longer than a batch is sampled by its time, so page faults must not pass a memory-bound one off as slow.
SHORT_NS, LONG_NS = 300_000, 10_000_000


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def sample(run: Callable[[], Any], calls: int, batches: int = 1) -> tuple[float, float, float]:
    """Time `batches` batches of `calls` calls, each to a full sync. Return wall time, CPU time and page faults a call.

    They are means over the fastest third of the batches. The others were refilling the caches, or were interrupted.
    """
    sync, clock, cpu_clock, repeats = mx.nd.waitall, time.perf_counter_ns, time.process_time_ns, range(calls)
    timed = []
    for _ in range(batches):
        faults, cpu = page_faults(), cpu_clock()
        start = clock()
        for _ in repeats:
            run()
        sync()
        timed.append((clock() - start, cpu_clock() - cpu, page_faults() - faults))
    kept = sorted(timed)[: (batches + 2) // 3]
    wall, cpu_time, fault_count = (sum(column) / len(kept) / calls for column in zip(*kept))
    return wall, cpu_time, fault_count


def series(run: Callable[[], Any], calls: int) -> list[tuple[float, float, float]]:
    """Each call as a sample of its own, none dropped."""
    return [sample(run, 1) for _ in range(calls)]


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
