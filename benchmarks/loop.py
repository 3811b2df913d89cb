"""A plain timing loop that shares no code with opwatch, to check opwatch's ratios against.

It runs a framework with its default engine and allocator, and reports the lower quartile of the CPU time a call. A mean
would count what other processes take from the core and its caches, which weighs most on the faster build.
"""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from opwatch import locations

MEMORY = 4 << 30
# A sync hands the core to the engine's thread and back. After every call, that would add a third to a short one.
SECONDS_PER_SYNC = 0.0005

MXNET = "import mxnet as mx\nsync = mx.nd.waitall\n"
_START = """
import json, os, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
"""
_OF_CASES = """
import types
sys.modules["probe"] = types.ModuleType("probe")
sys.modules["probe"].__path__ = [{folder!r}]
os.environ.update(OPWATCH_LIBRARIES={cache!r} + "/libraries", OPWATCH_TOOLS={cache!r} + "/tools")
os.environ.update(OPWATCH_COMPILED={cache!r} + "/compiled/plain-loop")
from probe.{framework}.adapter import ADAPTER
sync = ADAPTER.sync
def bind(case, phase):
    return ADAPTER.call(case, phase, None).run
"""
_LOOP = """
last = None
for line in sys.stdin:
    arguments, calls_per_sync = json.loads(line)
    if arguments != last:
        call, last = bind(*arguments), arguments
    times, start = [], time.perf_counter()
    while sum(times) < 0.02:
        before = time.process_time()
        for _ in range(calls_per_sync):
            call()
        sync()
        times.append(time.process_time() - before)
    print(sorted(times)[len(times) // 4] / calls_per_sync, sum(times) / (time.perf_counter() - start), flush=True)
"""


class Loops:
    """A process for each of two builds, on the host's last core."""

    def __init__(self, sides: Sequence[subprocess.Popen[bytes]]) -> None:
        self._sides = sides
        self._call: Any = None
        self._calls_per_sync = 1
        self.core_share = 1.0  # what other processes left to the last round

    def warm_up(self, call: Any) -> None:
        """`call` is what `bind` takes. It is the one timed from now on."""
        self._call, self._calls_per_sync = call, 1
        self.seconds()  # this round includes the first call's one-off costs
        self._calls_per_sync = max(1, int(SECONDS_PER_SYNC / min(self.seconds())))

    def seconds(self) -> list[float]:
        """Each build's CPU time a call, over 20 ms."""
        times, shares = zip(*map(self._time, self._sides), strict=True)
        self.core_share = min(shares)
        return list(times)

    def _time(self, side: subprocess.Popen[bytes]) -> list[float]:
        assert side.stdin
        assert side.stdout
        side.stdin.write(f"{json.dumps([self._call, self._calls_per_sync])}\n".encode())
        return [float(word) for word in side.stdout.readline().split()]


def of_cases(framework: str) -> str:
    """Code for `started`, whose `bind` takes a case and a phase. Only the inputs are then opwatch's."""
    places = {"folder": str(locations.PACKAGE / "probe"), "cache": str(locations.cache())}
    return _OF_CASES.format(framework=framework, **places)


def command(python: str, code: str) -> list[str]:
    return ["prlimit", f"--data={MEMORY}", python, "-c", _START + code]


def environment() -> dict[str, str]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    bytecode = str(locations.cache() / "bytecode")
    return {**os.environ, **threads, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONWARNINGS": "ignore"}


@contextlib.contextmanager
def started(pythons: Sequence[str], bind: str) -> Iterator[Loops]:
    """`bind` is code that defines `sync` and `bind`, a function that returns the call to time."""
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.ExitStack() as stack:
        commands = (command(python, bind + _LOOP) for python in pythons)
        yield Loops(
            [stack.enter_context(subprocess.Popen(each, env=environment(), bufsize=0, **options)) for each in commands]
        )
