"""How much of this host's cores other work leaves to a measurement."""

import os
import time
from typing import NamedTuple, Self

import psutil

SHORTEST_SECONDS = 0.5  # the kernel counts in ticks, which say little about a shorter time


class CpuUse(NamedTuple):
    """Running totals, in seconds."""

    clock: float
    idle: float  # of the cores that this process may use
    ours: float  # of this process, and of its children that have ended

    @classmethod
    def now(cls) -> Self:
        allowed, own = os.sched_getaffinity(0), os.times()
        cores = (times for number, times in enumerate(psutil.cpu_times(percpu=True)) if number in allowed)
        idle = sum(times.idle + times.iowait for times in cores)
        return cls(time.monotonic(), idle, own.user + own.system + own.children_user + own.children_system)

    def cores_left_since(self, start: "CpuUse") -> float | None:
        """On average, those that were idle or worked for us. None if the time was too short to tell."""
        seconds = self.clock - start.clock
        if seconds < SHORTEST_SECONDS:
            return None
        return (self.idle - start.idle + self.ours - start.ours) / seconds
