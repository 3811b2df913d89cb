"""A benchmark in a process of its own, so that killing it costs one category.

The embedded Airflow runs all of a night's tasks in one process.
"""

import ctypes
import signal
import subprocess
import sys

from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.benchmark import benchmark
from opwatch.pipeline.plan import load_run
from opwatch.pipeline.workspace import Workspace

PR_SET_PDEATHSIG = 1


def benchmark_in_child(run: str, part: str) -> None:
    command = [sys.executable, "-P", "-m", __name__, run, part]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    if child.returncode < 0:
        raise OpwatchError(f"its process was killed (signal {-child.returncode})")
    if child.returncode:
        kind = InputError if child.returncode == InputError.exit_status else OpwatchError
        raise kind(child.stdout.strip() or "its process failed; see the task's log")


def _main(run: str, part: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # or a killed task would keep the host's lock
    try:
        workspace = Workspace()
        benchmark(workspace, load_run(workspace, run), part)
    except OpwatchError as error:
        print(error)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    _main(*sys.argv[1:])
