"""The peak memory of one call, and the memory that a process keeps."""

from __future__ import annotations

import ctypes
import os
import resource
import time
from typing import Callable

from .timing import UNTIMED, Work, sample

PR_SET_THP_DISABLE = 41
HIGH_WATER_ERROR = 512 << 10  # the kernel counts resident pages in per-CPU batches
ALWAYS_MAPPED = 32 << 20  # glibc learns to keep smaller blocks in its heap, but never one of this size
_libc = ctypes.CDLL(None)


class _HeapFigures(ctypes.Structure):
    """glibc's `struct mallinfo`."""

    _fields_ = (("others", ctypes.c_uint * 8), ("free", ctypes.c_uint), ("releasable", ctypes.c_uint))


_libc.mallinfo.restype = _HeapFigures


def kept_bytes() -> int:
    """All the private memory that is in use: from malloc, or mapped as Python's objects, stacks and JIT code are.

    Resident memory would not do, since a leak first fills the pages that the heap holds free.
    """
    os.sched_yield()  # an engine's thread frees the last output just after the sync returns
    return status_bytes("VmData") - int(_libc.mallinfo().free)


def release_large_top() -> None:
    """Or the free end of the heap, which earlier cases have left, would serve a block that users get mapped.

    Most of it stays, since the next case would only fault those pages in again.
    """
    if _libc.mallinfo().releasable >= ALWAYS_MAPPED:
        _libc.malloc_trim(ALWAYS_MAPPED * 3 // 4)


def fault_in(size: int) -> None:
    """Leave the heap with that many free bytes in resident pages, if the allocator keeps freed memory."""
    bytearray(max(0, size))


def watch(work: Work, calls: int, in_use: Callable[[], int]) -> tuple[list[int], float]:
    """Three stretches of `calls` calls. Returns each call's time, and the bytes that a call keeps.

    That is the median of the stretches, so what is allocated only once doesn't count.
    """
    (run, sync), clock = work, time.perf_counter_ns
    calls = UNTIMED.affordable(calls)
    times, kept = [0] * (3 * calls), [in_use()]
    for at in range(len(times)):
        untimed, start = UNTIMED.wall_ns, clock()
        run()
        sync()
        times[at] = clock() - start - (UNTIMED.wall_ns - untimed)
        if (at + 1) % calls == 0:
            kept.append(in_use())
    return times, max(0.0, sorted(after - before for before, after in zip(kept, kept[1:]))[1] / calls)


def return_free_pages(work: Work) -> None:
    time.sleep(0.0005)  # an engine's thread frees the last output just after the sync returns
    work.sync()
    _libc.malloc_trim(0)


def peak_bytes(work: Work) -> int:
    """Memory that a warm call needs beyond what the process already holds: its outputs and temporaries."""
    _libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    try:
        return_free_pages(work)  # so that the call must fault in each page it uses
        with open("/proc/self/clear_refs", "w") as control:
            control.write("5")  # resets the high-water mark
        before = status_bytes("VmRSS")
        touched = int(sample(work, 1)[2]) * resource.getpagesize()
        # Faults are exact, but count a page twice if it is unmapped and mapped again; the mark bounds that.
        return min(touched, status_bytes("VmHWM") - before + HIGH_WATER_ERROR)
    finally:
        _libc.prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0)


def status_bytes(field: str) -> int:
    with open("/proc/self/status") as status:
        return sum(int(line.split()[1]) << 10 for line in status if line.startswith(field))
