"""The timing loop."""

from __future__ import annotations

import resource
import time
from typing import Any, Callable

import mxnet as mx

FAULT_NS = 3000  # about what a page fault costs in a virtual machine
MAX_WARM_UPS = 6


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def sample(run: Callable[[], Any], calls: int, priming: int = 0) -> tuple[float, float, float]:
    """Wall time, CPU time and page faults a call, over `calls` calls and one full sync, after `priming` untimed ones."""
    sync, clock, repeats = mx.nd.waitall, time.perf_counter_ns, range(calls)
    if priming:
        for _ in range(priming):
            run()
        sync()
    faults, cpu = page_faults(), time.process_time_ns()
    start = clock()
    for _ in repeats:
        run()
    sync()
    wall = clock() - start
    return wall / calls, (time.process_time_ns() - cpu) / calls, (page_faults() - faults) / calls


def warm_up(run: Callable[[], Any], wall: float, faults: float) -> float:
    """Given the first call's cost, repeat until growing the heap takes under 2% of a call. Return a call's time."""
    for done in range(MAX_WARM_UPS):
        needed = 0 if wall > 20e6 else 1 if wall > 1e6 else 2  # one-off costs vanish in a long call
        if done >= needed and faults * FAULT_NS < 0.02 * wall:
            break
        wall, _, faults = sample(run, 1)
    return wall
