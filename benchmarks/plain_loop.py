"""opwatch's ratios beside a plain alternating loop's, on regressions that MXNet really shipped.

The loop shares no code with opwatch, and runs MXNet as users do: the default engine and allocator, uniform
inputs, and 20 ms of calls at a time, each to a full sync.
With --allocators, opwatch also runs with the system's allocator.
"""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.copies import compare
from opwatch.builds import cache, pins
from opwatch.report.markdown import table

TOLERANCE = 0.25
MEMORY = 4 << 30
_NORMALISED = {"data": [1, 3, 224, 224], "gamma": [3], "beta": [3], "moving_mean": [3], "moving_var": [3]}
_DENSE = {"data": [5, 2048], "weight": [512, 2048], "num_hidden": 512, "no_bias": True}
KNOWN: dict[tuple[str, str], dict[str, dict[str, Any]]] = {
    ("mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0"): {
        "BatchNorm": _NORMALISED,
        "FullyConnected": _DENSE,
        "exp": {"data": [256, 256]},
    },
    ("mxnet==1.4.1", "mxnet==1.5.0"): {
        "relu": {"data": [1024, 1024]},
        "broadcast_add": {"lhs": [1024, 1024], "rhs": [1024, 1024]},
    },
    ("mxnet==1.7.0.post2", "mxnet==1.8.0.post0"): {"log_softmax": {"data": [5, 512, 512], "axis": -1}},
}

START = """
import json, os, sys, time
import mxnet as mx
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), {max(os.sched_getaffinity(int(thread)))})
"""
BIND = """
def bind(op, given):
    made = {name: mx.nd.random.uniform(shape=tuple(v)) if isinstance(v, list) else v for name, v in given.items()}
    return lambda: getattr(mx.nd, op)(**made)
"""
LOOP = """
last = None
for line in sys.stdin:
    if line != last:
        call, last = bind(*json.loads(line)), line
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < 0.02:
        call()
        mx.nd.waitall()
        calls += 1
    print((time.perf_counter() - start) / calls, flush=True)
"""


def alternate(pythons: list[str], bind: str, calls: Sequence[Any], pairs: int = 6, rounds: int = 6) -> list[float]:
    """The second build's time over the first's. `bind` is code that defines `bind`, which each call is passed to."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    ratios: list[list[float]] = [[] for _ in calls]
    for _ in range(pairs):
        with contextlib.ExitStack() as stack:
            commands = (["prlimit", f"--data={MEMORY}", python, "-c", START + bind + LOOP] for python in pythons)
            sides = [
                stack.enter_context(subprocess.Popen(each, env=environment, bufsize=0, **options)) for each in commands
            ]
            for call, found in random.sample(list(zip(calls, ratios, strict=True)), len(calls)):
                times = [[_time(side, json.dumps(call)) for side in sides] for _ in range(rounds + 1)]
                found += [after / before for before, after in times[1:]]
    return [statistics.median(found) for found in ratios]


def _time(process: subprocess.Popen[Any], call: str) -> float:
    assert process.stdin
    assert process.stdout
    process.stdin.write(f"{call}\n".encode())
    return float(process.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allocators", action="store_true")
    allocators = ["quiet", "system"] if parser.parse_args().allocators else ["quiet"]
    rows, apart = [], []
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        for builds, cases in KNOWN.items():
            flags = [
                "--forward-only",
                "--cases",
                json.dumps([{"op": op, "inputs": inputs} for op, inputs in cases.items()]),
            ]
            runs = [
                compare(*builds, flags, Path(folder), f'measure.allocator = "{each}"').timings for each in allocators
            ]
            pythons = [cache.obtain(pins.pin(build, Path.cwd())).python for build in builds]
            for op, plain in zip(cases, alternate(pythons, BIND, list(cases.items())), strict=True):
                ours = [next(row for row in timings if row["op"] == op) for timings in runs]
                rows.append(
                    [
                        " to ".join(builds),
                        op,
                        f"{plain:.2f}",
                        *(f"{row['ratio']:.2f}, {row['verdict']}" for row in ours),
                    ]
                )
                apart += [op] * (abs(ours[0]["ratio"] / plain - 1) > TOLERANCE)
    print(table(["Builds", "Operator", "Plain loop", *(f"opwatch, {each} allocator" for each in allocators)], rows))
    if apart:
        sys.exit(f"More than {TOLERANCE:.0%} from the plain loop: {', '.join(apart)}")


if __name__ == "__main__":
    main()
