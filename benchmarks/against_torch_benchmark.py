"""A verdict on PyTorch's quick suite, beside running torch.utils.benchmark once on each build.

That tool gets a second for each case, which its phases share, and one core. Start-up counts on both sides. A ratio of
its medians above the threshold is its alarm, which is a false one between a build and its copy.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import loop
from benchmarks.copies import Copy, compare
from opwatch import hostlock
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

THRESHOLD = 0.05
TIMING = """
from torch.utils.benchmark import Timer
for case, phase, seconds in json.load(sys.stdin):
    timer = Timer("run()", globals={"run": bind(case, phase)}, num_threads=1)
    print(timer.blocked_autorange(min_run_time=seconds).median)
"""


def medians(python: str, cases: list[Case]) -> list[float]:
    asked = [[case.model_dump(), phase, 1 / len(case.phases)] for case in cases for phase in case.phases]
    command = loop.command(python, loop.of_cases("torch") + TIMING)
    printed = subprocess.check_output(command, input=json.dumps(asked), text=True, env=loop.environment())
    return [float(word) for word in printed.split()]


def row(name: str, pythons: list[str], cases: list[Case], runs: int, folder: Path) -> list[str]:
    ours, theirs, our_alarms, their_alarms = [], [], [], []
    for number in range(runs):
        run = compare(pythons[0], pythons[1], ["--cases", files.inline(cases)], folder / f"{name}-{number}")
        ours.append(run.seconds)
        our_alarms.append(sum(each["verdict"] == "regressed" for each in run.timings))
        with hostlock.exclusive():
            start = time.monotonic()
            before, after = (medians(python, cases) for python in pythons)
            theirs.append(time.monotonic() - start)
        their_alarms.append(sum(late > early * (1 + THRESHOLD) for early, late in zip(before, after, strict=True)))
        print(f"{name}, run {number + 1}: {ours[-1]:.0f} s and {theirs[-1]:.0f} s", file=sys.stderr)
    times = [f"{statistics.median(each):.0f} s" for each in (ours, theirs)]
    ratio = statistics.median(one / other for one, other in zip(ours, theirs, strict=True))
    return [name, *times, f"{ratio:.2f}", *(", ".join(map(str, each)) for each in (our_alarms, their_alarms))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", nargs=2, metavar="BUILD", default=["torch==2.6.0", "torch==2.7.0"])
    parser.add_argument("--runs", type=int, default=3, help="of the newer build against its copy")
    parser.add_argument("--cases", type=int, help="only the suite's first")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    cases = list(shipped.suite("quick", FRAMEWORKS["torch"]))[: options.cases]
    older, newer = (environments.obtain(pins.pin(build, Path.cwd())).python for build in options.builds)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        copy = Copy(options.builds[1], Path(name) / "copy").python
        for python in (older, newer, copy):  # so that neither tool pays for compiling the Python
            medians(python, cases[:1])
        pins.pin(copy, Path.cwd())
        rows = [
            row("A copy", [newer, copy], cases, options.runs, Path(name)),
            row(" to ".join(options.builds), [older, newer], cases, 1, Path(name)),
        ]
    print(f"{this_host().hardware_class}: {len(cases)} cases, {sum(len(case.phases) for case in cases)} timings.\n")
    print(table(["Builds", "opwatch", "torch.utils.benchmark", "Ratio", "opwatch's alarms", "Its alarms"], rows))


if __name__ == "__main__":
    main()
