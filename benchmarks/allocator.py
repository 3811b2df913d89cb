"""opwatch's verdicts on calls that allocate, beside a plain loop that has the system's allocator and no other case.

The calls are drawn from the catalog. One more gets new temporaries planted, whose only cost is their page faults.
"""

import argparse
import random
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import loop, releases
from benchmarks.copies import Copy, compare, plantable
from benchmarks.releases import Code
from opwatch import hostlock
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

LEAST_ELEMENTS, MOST_ELEMENTS = 1 << 18, 1 << 21
PLANTED = Case(op="tanh", inputs={"data": [512, 256]}, backward=False)
TURNS = 4  # of the loop, in each pair of processes
CLEAR = 1.15  # the loop is rough, so only a ratio beyond this demands a verdict
CATEGORIES = ("unary", "binary", "activation", "array_manipulation", "reduction", "normalisation", "optimiser")


class BesideTheLoop(NamedTuple):
    op: str
    plain: float  # the loop's ratio
    verdicts: list[dict[str, Any]]  # of each code, with this one first


def plain_ratio(pythons: Sequence[str], case: Case, pairs: int) -> float:
    ratios = []
    for _ in range(pairs):
        with hostlock.exclusive(), loop.started(pythons, loop.of_cases(case.framework)) as loops:
            loops.warm_up([case.model_dump(), "forward"])
            ratios += [after / before for before, after in (loops.seconds() for _ in range(TURNS))]
    return statistics.median(ratios)


def agrees(verdict: str, plain: float) -> bool:
    if verdict == "regressed":
        return plain > 1
    if verdict == "improved":
        return plain < 1
    return 1 / CLEAR < plain < CLEAR


def rows(pythons: Sequence[str], cases: list[Case], codes: list[Code], pairs: int, home: Path) -> list[BesideTheLoop]:
    """One for each case that both builds run."""
    flags = ["--cases", files.inline(cases)]
    runs = [compare(pythons[0], pythons[1], flags, home / code.name, code=code) for code in codes]
    verdicts = [{row["case_id"]: row for row in run.timings if row["ratio"]} for run in runs]
    found = []
    for case in (each for each in cases if all(each.id in own for own in verdicts)):
        found.append(BesideTheLoop(case.op, plain_ratio(pythons, case, pairs), [own[case.id] for own in verdicts]))
        print(f"{case.op}: {found[-1].plain:.2f}, {verdicts[0][case.id]['verdict']}", file=sys.stderr, flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", nargs=2, metavar="BUILD", default=["mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0"])
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--pairs", type=int, default=3, help="of the loop's processes, for each case")
    parser.add_argument("--seed", type=int, default=5)
    releases.add_option(parser)
    options = parser.parse_args()
    builds = [environments.obtain(pins.pin(name, Path.cwd())) for name in options.builds]
    large = [
        case.but(backward=False)
        for case in plantable("full")
        if LEAST_ELEMENTS <= case.elements <= MOST_ELEMENTS and case.threads == 1 and case.dtype == "float32"
        if case.category in CATEGORIES and case.op in builds[0].operators
    ]
    drawn = random.Random(options.seed).sample(large, options.cases)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        folder = Path(name)
        codes, planted = releases.codes(options.beside, folder), Copy(options.builds[1], folder / "planted")
        planted.plant({PLANTED.op: "temporaries"}, "plant_calls.py")
        found = rows([build.python for build in builds], drawn, codes, options.pairs, folder)
        (last,) = rows([builds[1].python, planted.python], [PLANTED], codes, options.pairs, folder)
    lines = []
    for op, plain, verdicts in [*found, last._replace(op=f"{last.op}, planted")]:
        marks = ["" if agrees(row["verdict"], plain) else " (disagrees)" for row in verdicts]
        cells = [f"{row['ratio']:.2f}, {row['verdict']}{mark}" for row, mark in zip(verdicts, marks, strict=True)]
        lines.append([op, f"{plain:.2f}", *cells])
    print(f"{this_host().hardware_class}\n\n{table(['Operator', 'Plain loop', *(code.name for code in codes)], lines)}")
    if last.verdicts[0]["verdict"] != "regressed" or not all(
        agrees(own[0]["verdict"], plain) for _, plain, own in found
    ):
        sys.exit("This code disagrees with the plain loop, or missed the planted page faults.")


if __name__ == "__main__":
    main()
