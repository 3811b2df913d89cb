"""The timing loop."""

from __future__ import annotations

import resource
import time
from typing import Any, Callable, Iterable, NamedTuple

FAULT_NS = 3000  # about what a page fault costs in a virtual machine
LONG_NS = 10_000_000  # in a call as long as this, what only a first call does hardly shows
WARM_UPS = 6
# malloc cannot reuse a freed, aligned block until its caches of small ones are full, so the heap may grow for longer.
MAX_WARM_UPS, MAX_WARM_UP_NS = 20, 100_000_000
SHORT_NS = 300_000  # a longer call's turns are sized by its time, which page faults must not inflate
UNTIMED_TURN_NS = 50_000_000  # a step's untimed work may hold up a run of its calls for about this long


class Work(NamedTuple):
    run: Callable[[], Any]
    sync: Callable[[], Any]


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


class Untimed:
    """The work that a step does around its timed call, which the timings leave out. Few steps have any."""

    def __init__(self) -> None:
        self.wall_ns = self.cpu_ns = self.faults = 0  # all so far
        self.a_call_ns = 0  # in the last step
        self.sync: Callable[[], Any] = lambda: None

    def run(self, function: Callable[[], Any]) -> Any:
        self.sync()  # what the timed call has started is timed
        start = time.perf_counter_ns()
        faults, cpu = page_faults(), time.process_time_ns()
        result = function()
        self.sync()
        self.cpu_ns += time.process_time_ns() - cpu
        self.faults += page_faults() - faults
        self.wall_ns += time.perf_counter_ns() - start
        return result

    def affordable(self, calls: int) -> int:
        """The driver chooses a number of calls by their timed part alone."""
        return min(calls, max(1, UNTIMED_TURN_NS // self.a_call_ns)) if self.a_call_ns else calls


UNTIMED = Untimed()


def series(work: Work, calls: int, batch: int = 1) -> list[tuple[float, float, float]]:
    """The wall time, CPU time and page faults a call, for each `batch` of the calls. A batch ends with a full sync."""
    (run, sync), clock, cpu_clock, repeats = work, time.perf_counter_ns, time.process_time_ns, range(batch)
    timed = []
    for _ in range(calls // batch):
        faults, cpu, untimed = page_faults() - UNTIMED.faults, cpu_clock() - UNTIMED.cpu_ns, UNTIMED.wall_ns
        start = clock()
        for _ in repeats:
            run()
        sync()
        wall = clock() - start - (UNTIMED.wall_ns - untimed)
        timed.append((wall, cpu_clock() - UNTIMED.cpu_ns - cpu, page_faults() - UNTIMED.faults - faults))
    return [(wall / batch, cpu / batch, faults / batch) for wall, cpu, faults in timed]


def turn(work: Work, calls: int, batch: int) -> list[tuple[float, float, float]]:
    """A series after the other side's. The call that refills the caches must not be hidden in a batch."""
    if UNTIMED.a_call_ns:  # such a step has its own syncs
        return series(work, UNTIMED.affordable(calls))
    if batch > 1:
        series(work, 1)
    return series(work, calls, batch)


def faster_half(timed: Iterable[tuple[float, float, float]]) -> tuple[float, float, float]:
    """Their means. The other calls were refilling the caches, or were interrupted."""
    ranked = sorted(timed)
    kept = ranked[: max(1, len(ranked) // 2)]
    wall, cpu, faults = (sum(column) / len(kept) for column in zip(*kept))
    return wall, cpu, faults


def sample(work: Work, calls: int, batch: int = 1) -> tuple[float, float, float]:
    return faster_half(turn(work, calls, batch))


def warm_up(work: Work, wall: float, faults: float) -> float:
    """Given the first call's cost, repeat until growing the heap takes under 2% of a call. Return a call's time."""
    for done in range(MAX_WARM_UPS):
        # One-off costs vanish in a long call, and a short one is repeated within each sample anyway.
        if (done or wall > LONG_NS) and (wall < SHORT_NS or faults * FAULT_NS < 0.02 * wall):
            break
        if done >= WARM_UPS and done * wall > MAX_WARM_UP_NS:
            break
        wall, _, faults = sample(work, 1)
    return wall


def warm_up_gpu(work: Work) -> tuple[float, float]:
    """However long the first call took: it loaded kernels and chose cuDNN's algorithm, with the clock still low."""
    wall, _, faults = series(work, WARM_UPS)[-1]
    return wall, faults
