"""How many compilers a host can run at once, and how far a compile has come."""

import os
import re
import time

from opwatch import hostlock, room
from opwatch.progress import rough_time, say

REPORT_SECONDS = 60.0
_STEP = re.compile(r"^\[(\d+)/(\d+)\] ", re.MULTILINE)


def jobs(gb_a_job: int) -> int:
    if (asked := os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")).isdecimal() and int(asked):
        return int(asked)
    fitting = int(room.available_bytes() / 1e9 / gb_a_job)
    return max(1, min(len(os.sched_getaffinity(0)), fitting))


class Progress:
    """Reads ninja's output, and tells both the user and whoever waits for the host."""

    def __init__(self, name: str) -> None:
        self._name, self._start = name, time.monotonic()
        self._history = [(self._start, 0)]
        self._due = self._start + REPORT_SECONDS / 6

    def update(self, output: str) -> None:
        if not (steps := _STEP.findall(output)):
            return
        (done, total), now = map(int, steps[-1]), time.monotonic()
        self._history.append((now, done))
        left = self._seconds_a_step() * (total - done)
        hostlock.report(f"{done} of {total} steps", left)
        if now >= self._due:
            self._due = now + REPORT_SECONDS
            say(
                f"Compiling {self._name}: {done} of {total} steps in {rough_time(now - self._start)}, "
                f"about {rough_time(left)} left"
            )

    def _seconds_a_step(self) -> float:
        """Over the later half of the steps so far, since the bundled projects' quick files come first."""
        now, done = self._history[-1]
        then, before = next(each for each in reversed(self._history) if each[1] <= done // 2)
        return (now - then) / max(1, done - before)
