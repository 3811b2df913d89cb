"""Two processes that work at once trade their cores, so that neither gains from having the faster one.

Each core of a shared host speeds up and slows down by itself, by a fifth within seconds.
"""

import contextlib
import os
from collections.abc import Iterator, Sequence

import psutil

from opwatch.probe.threads import keep_all_on
from opwatch.repeating import every

TURN_SECONDS = 0.1  # long enough for the caches' refill to be lost in it


@contextlib.contextmanager
def trading_cores(pids: Sequence[int], home: int, spare: int) -> Iterator[None]:
    """The first process starts at home. Afterwards both are there, with the children that share their core."""
    processes, cores = [psutil.Process(pid) for pid in pids], [home, spare]

    def trade() -> None:
        cores.reverse()
        _move(processes, cores)

    try:
        with every(TURN_SECONDS, trade):
            yield
    finally:
        _move(processes, [home] * len(processes))


def _move(processes: Sequence[psutil.Process], cores: Sequence[int]) -> None:
    """All are listed first, so that the two share a core for as short a time as can be."""
    places = [(pid, core) for process, core in zip(processes, cores, strict=False) for pid in _family(process)]
    for pid, core in places:
        with contextlib.suppress(OSError):  # it has ended
            if len(os.sched_getaffinity(pid)) == 1:  # a data loader's processes have all cores, and keep them
                keep_all_on([core], pid)


def _family(process: psutil.Process) -> list[int]:
    try:
        return [process.pid, *(child.pid for child in process.children(recursive=True))]
    except psutil.NoSuchProcess:  # its reply will say how it died
        return []
