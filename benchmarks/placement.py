"""Alarms from code that has only moved: between compiles of the stand-in tree, and between two released wheels."""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import releases
from benchmarks.copies import compare
from benchmarks.releases import CURRENT, Code
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.measure.host import this_host
from opwatch.report.markdown import table
from opwatch.verdicts.overall.causes import MOVED_CODE
from tests.support import kernels
from tests.support.repository import Sources

EARLIER, BUILD = "mxnet==1.9.0", "mxnet==1.9.1"
LEAST_FOUND = 0.95


class KernelCommit(NamedTuple):
    id: str
    slowed: set[str]  # the operators that it gives more work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harmless", type=int, default=20, help="commits that give no kernel more work")
    parser.add_argument("--slowed", type=int, default=20, help="commits that also give one kernel a tenth more")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--wheels", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--op", action="append", default=[], help="compare the wheels on these, not the full suite")
    releases.add_option(parser)
    parser.add_argument("--beside-runs", type=int, default=20, metavar="N", help="only at the first N harmless commits")
    options = parser.parse_args()
    print(this_host().hardware_class)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as name:
        codes = releases.codes(options.beside, Path(name))
        is_right = _compiles(codes, options, Path(name)) if options.harmless or options.slowed else True
        if options.wheels:
            _wheels(codes, options.op, Path(name))
    if not is_right:
        sys.exit("This code raised a false alarm, or missed too many slowdowns.")


def _compiles(codes: list[Code], options: argparse.Namespace, folder: Path) -> bool:
    """Each commit is compared with the release, as a night would. Returns whether this code met its figures."""
    sources = Sources(folder / "upstream", Path(environments.obtain(pins.pin(BUILD, folder)).library).parent)
    kernels.write(sources.path)
    release = sources.commit("Add the kernels")
    counts = {code: Counter[str]() for code in codes}
    for commit in _commits(sources, options.harmless, options.slowed, random.Random(options.seed)):
        for code in codes:
            if code != CURRENT and (commit.slowed or counts[code]["harmless"] >= options.beside_runs):
                continue
            base, candidate = (f"git+{sources.path}@{each}" for each in (release, commit.id))
            selection = ["--flavor", "mkl", "--cases", json.dumps(kernels.CASES)]
            run = compare(base, candidate, selection, folder / "homes" / code.name, code=code)
            alarms = {row["op"] for row in _alarms(run.rows)}
            print(f"{code.name}, {commit.id[:12]}: slowed {sorted(commit.slowed)}, alarms {sorted(alarms)}", flush=True)
            if commit.slowed:
                counts[code].update(slowed=1, found=len(alarms & commit.slowed), besides=len(alarms - commit.slowed))
            else:
                counts[code].update(harmless=1, alarmed=int(bool(alarms)), false=len(alarms))
    columns = {"harmless": "Harmless commits", "alarmed": "With an alarm", "false": "Their alarms"}
    columns |= {"slowed": "Slowdowns", "found": "Found", "besides": "Other alarms with them"}
    lines = [[code.name, *(str(counts[code][key]) for key in columns)] for code in codes]
    print(table(["opwatch", *columns.values()], lines))
    own = counts[CURRENT]
    return not own["false"] and not own["besides"] and own["found"] >= LEAST_FOUND * int(options.slowed)


def _commits(sources: Sources, harmless: int, slowed: int, draw: random.Random) -> Iterator[KernelCommit]:
    """The harmless ones add up on the branch. Each slowdown is made on top of one of them, and then taken back."""
    for number in range(max(harmless, slowed)):
        commit = sources.commit(kernels.change_harmlessly(sources.path, number, draw))
        if number < harmless:
            yield KernelCommit(commit, set())
        if number < slowed:
            name = draw.choice(kernels.NAMES)
            kernels.slow_by_a_tenth(sources.path, name)
            yield KernelCommit(sources.commit(f"Slow {name}"), {f"loop_{name}"})
            sources.git("revert", "--no-edit", "HEAD")


def _wheels(codes: list[Code], ops: list[str], folder: Path) -> None:
    selection = ["--suite", "full", *(f"--op={op}" for op in ops)]
    lines = []
    for code in codes:
        run = compare(EARLIER, BUILD, selection, folder / "homes" / code.name, code=code)
        causes = Counter(row["cause_name"] for row in _alarms(run.rows))
        others = "; ".join(f"{name} ({count})" for name, count in causes.most_common() if name != MOVED_CODE)
        lines.append([code.name, str(causes.total()), str(causes[MOVED_CODE]), str(len(causes)), others])
    print(table(["opwatch", "Alarms", "Only moved", "Causes", "The others, with their alarms"], lines))


def _alarms(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row for row in rows if row["verdict"] in ("regressed", "broke")]


if __name__ == "__main__":
    main()
