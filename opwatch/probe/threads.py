"""The threads that a call works on: how many they are, and on which cores they run."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

from .timing import Work, sample

PATIENCE = 0.25  # seconds; some OpenMP threads are set to spin for ever
WORKING = 0.1  # of the busiest thread's CPU time
NEARLY_ALL = 0.9


def team(work: Work, cores: int) -> list[int]:
    """The threads that work on the call, the oldest first. Python's own is left out if it mostly waits for the others.

    It is empty if there is only one, if they are more than the cores, or if some last only as long as a call.
    """
    before = _cpu_times()
    start, own_start, all_start = time.perf_counter_ns(), time.thread_time_ns(), time.process_time_ns()
    sample(work, 1)
    total = time.process_time_ns() - all_start
    is_python_busy = time.thread_time_ns() - own_start > NEARLY_ALL * (time.perf_counter_ns() - start)
    used = {thread: spent - before[thread] for thread, spent in _cpu_times().items() if thread in before}
    least, main = WORKING * max(used.values()), os.getpid()
    found = sorted(thread for thread in used if thread != main and used[thread] >= least)
    if is_python_busy or len(found) < cores:
        found.insert(0, main)
    return found if 1 < len(found) <= cores and sum(used.values()) > NEARLY_ALL * total else []


def may_pin(teams: list[list[bool]]) -> bool:
    """Only if both sides use their threads alike, lest a core for each thread favours one of them."""
    return all(each and each == teams[0] for each in teams)


def keep_all_on(cores: list[int], process: int | str = "self") -> None:
    for thread in _threads(process):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cores)
            if len(cores) == 1:
                # Without this, an engine's thread may or may not preempt its caller, by chance.
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def give_each_a_core(threads: list[int], cores: list[int]) -> None:
    os.sched_setaffinity(os.getpid(), cores[:1])  # if it is not among them, it only waits for the first
    for thread, core in zip(threads, cores):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, [core])


def _threads(process: int | str = "self") -> list[int]:
    return [int(name) for name in os.listdir(f"/proc/{process}/task")]


def _cpu_times() -> dict[int, int]:
    """By thread. The files in /proc lag behind for one that is running."""
    times = {}
    for thread in _threads():
        with contextlib.suppress(OSError):  # it has ended
            times[thread] = time.clock_gettime_ns(~thread << 3 | 6)  # how Linux numbers a thread's CPU clock
    return times


def threads_used(work: Work) -> int:
    """Those that woke for it, apart from Python's own. The engine's worker is always one."""
    before = _naps()
    sample(work, 1)
    return sum(count != before.get(thread) for thread, count in _naps().items())


def _naps() -> dict[str, str]:
    """How often each thread has gone to sleep, once all are asleep."""
    end = time.monotonic() + PATIENCE
    while True:
        time.sleep(0.001)
        others = (task for task in Path("/proc/self/task").iterdir() if task.name != str(os.getpid()))
        statuses = {task.name: (task / "status").read_text() for task in others}
        if time.monotonic() > end or all("State:\tS" in status for status in statuses.values()):
            return {name: re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", text)[0] for name, text in statuses.items()}
