"""The error that two installs of one wheel keep, however many process pairs measure them, and where it comes from.

A build is compared with itself, with the same files under a longer path, and with a copy of them under a path of the
same length. The error is the scatter of the timings' ratios that their pairs' own scatter does not explain.
"""

import argparse
import math
import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.copies import Copy, plantable
from opwatch import hostlock, settings
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.measure import sampler
from opwatch.measure.agenda import Job
from opwatch.measure.host import this_host
from opwatch.measure.turns import Effort
from opwatch.report.markdown import table
from opwatch.verdicts.estimate import Estimate, estimate
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.samples import FORWARD, SIDES, gather
from opwatch.verdicts.sampling import Survey

SCENARIOS = ("itself", "path", "copy")
MOST_ELEMENTS = 1 << 14  # larger calls are noisier, and take longer
EFFORT = Effort(precision=0.004, seconds=0.02)


def other_install(base: Path, scenario: str) -> Path:
    if scenario == "itself":
        return base
    if scenario == "path":
        return shutil.copytree(base, base.with_name("under-a-much-longer-path"), symlinks=True, copy_function=os.link)
    return shutil.copytree(base, base.with_name("copy"), symlinks=True)


def measure(installs: tuple[Path, Path], jobs: list[Job], pairs: int) -> list[Estimate]:
    builds = [environments.obtain(pins.pin(str(each / "bin/python"), each)) for each in installs]
    stage, defaults = Survey(pairs, metrics=(TIME,)), settings.load(settings.DEFAULTS).measure
    with hostlock.exclusive():
        sides, groups = dict(zip(SIDES, builds, strict=True)), [[job] for job in jobs]
        measured = sampler.measure_jobs(sides, groups, stage, defaults, time.monotonic() + 3600, EFFORT)
    return [estimate(each.log_ratios[TIME]) for each in gather(measured.samples).values() if not each.failed]


def figures(found: list[Estimate]) -> list[str]:
    """From the quieter half of the timings, in which a small error shows."""
    quiet = sorted(found, key=lambda each: each.spread)[: len(found) // 2]
    seen = statistics.fmean(each.centre**2 for each in quiet)
    explained = statistics.fmean(each.spread**2 / each.pairs for each in quiet)
    shares = [statistics.median(each.spread for each in quiet), statistics.fmean(each.centre for each in quiet)]
    shares += [math.sqrt(seen), math.sqrt(explained), math.sqrt(max(0, seen - explained))]
    return [f"{share:.2%}" for share in shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="default: all")
    parser.add_argument("--build", default="mxnet==1.9.1")
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        base = Path(folder, "base")
        framework = Copy(options.build, base).framework
        small = [case for case in plantable("full", framework) if case.elements <= MOST_ELEMENTS and case.threads == 1]
        jobs = [Job.of(case, FORWARD) for case in random.Random(options.seed).sample(small, options.cases)]
        for scenario in options.scenario or SCENARIOS:
            rows.append([scenario, *figures(measure((base, other_install(base, scenario)), jobs, options.pairs))])
    header = ["Against", "Noise between pairs", "Mean", "Scatter of the ratios", "Explained by pairs", "Lasting error"]
    print(f"{this_host().hardware_class}\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
