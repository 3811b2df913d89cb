"""How many threads a call works on."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

from .timing import Work, sample

PATIENCE = 0.25  # seconds; some OpenMP threads are set to spin for ever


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
