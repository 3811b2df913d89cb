"""What `opwatch hunt` finds: of planted cliffs, in a copy, and between releases; and how fast it looks."""

import argparse
import contextlib
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import cliffs, releases
from benchmarks.copies import Copy, compare
from opwatch import hostlock, settings
from opwatch.builds import inheritance, pins
from opwatch.builds.build import Build
from opwatch.builds.cache import environments
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection, select
from opwatch.hunt.finds import Ground
from opwatch.hunt.forms import Form, Point
from opwatch.hunt.looks import Lanes, QuickLook
from opwatch.hunt.search import POINTS_A_VISIT, Hunt
from opwatch.measure.host import this_host
from opwatch.pipeline.run.hunting import can_start_from
from opwatch.report.markdown import table
from opwatch.verdicts.rules import ALARMS
from opwatch.verdicts.samples import BASELINE

SETTINGS = settings.load(settings.DEFAULTS)
TORCH = [f"torch=={version}" for version in ("2.5.1", "2.6.0", "2.7.0", "2.8.0")]
MXNET = [("mxnet-mkl==1.5.1.post0", "mxnet-mkl==1.6.0"), ("mxnet==1.7.0.post2", "mxnet==1.9.1")]
SCRIPT_PAIRS, HOLDING_RATIO = 5, 1.15
MILLISECOND_NS = 1e6
DIES, RAISES = "dies", "raises"
Row = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"category": one_category, "all": all_categories, "copies": copies, "releases": real, "rate": rate}
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default: all of them")
    parser.add_argument("--build", default="torch==2.7.0", help="that is planted in, or copied")
    parser.add_argument("--seconds", type=float, help="of each hunt, in place of its part's own")
    parser.add_argument("--hunts", type=int, default=20, help="of a build against its copy")
    parser.add_argument("--linked", action="store_true", help="that copy shares the build's files")
    parser.add_argument("--cliffs", type=int, default=20, help="planted at once")
    parser.add_argument("--category", default="unary")
    parser.add_argument("--pair", nargs=2, action="append", metavar="BUILD", help="in place of the five usual pairs")
    parser.add_argument("--catalog", default="HEAD", metavar="COMMIT", help="whose catalog is asked, or none")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="default: a new one")
    parser.add_argument("--keep", type=Path, help="a folder for the hunts' rows")
    options = parser.parse_args()
    print(f"On {this_host().hardware_class}, with {this_host().cores} cores and the seed {options.seed}.\n")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
            print(parts[name](options, Path(scratch)), end="\n\n", flush=True)


def hunt(builds: Sequence[str], seconds: float, seed: int, flags: Sequence[str], keep: Path | None) -> list[Row]:
    """The alarms of `opwatch hunt`, as a user runs it."""
    command = [sys.executable, "-m", "opwatch", "hunt", *builds, "--budget", str(seconds), "--seed", str(seed), *flags]
    with tempfile.TemporaryDirectory(prefix="opwatch-") as home:
        variables = {**os.environ, "OPWATCH_HOME": home}
        done = subprocess.run([*command, "--format", "json"], stdout=subprocess.PIPE, text=True, env=variables)
    if not done.stdout:
        sys.exit(done.returncode)
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        (keep / f"{time.time_ns()}.json").write_text(done.stdout)
    return [row for row in json.loads(done.stdout) if row["verdict"] in ALARMS]


def obtain(text: str) -> Build:
    return environments.obtain(pins.pin(text, Path.cwd()))


def catalog_of(build: Build, categories: Sequence[str] = ()) -> list[Case]:
    return select(Selection(suite="full", categories=list(categories)), SETTINGS, build.flavor)


def plant(options: argparse.Namespace, scratch: Path, categories: list[str]) -> tuple[list[cliffs.Cliff], list[str]]:
    build = obtain(options.build)
    chosen = cliffs.choose(build, catalog_of(build, categories), options.cliffs, options.seed, SETTINGS.measure)
    return chosen, [cliffs.planted(build, chosen, bool(side), scratch / str(side)) for side in range(2)]


def one_category(options: argparse.Namespace, scratch: Path) -> str:
    return _cliffs_found(options, scratch, [options.category], options.seconds or 600)


def all_categories(options: argparse.Namespace, scratch: Path) -> str:
    return _cliffs_found(options, scratch, [], options.seconds or 1800)


def _cliffs_found(options: argparse.Namespace, scratch: Path, categories: list[str], seconds: float) -> str:
    chosen, builds = plant(options, scratch, categories)
    alarms = hunt(builds, seconds, options.seed, [f"--category={name}" for name in categories], options.keep)
    lines, found, right = [], 0, 0
    for cliff in chosen:
        own = [row for row in alarms if (row["op"], row["phase"], row["metric"]) == (cliff.op, "forward", "time")]
        is_right = bool(own) and all(cliff.is_stated_by(row["conditions"]) for row in own)
        found, right = found + bool(own), right + is_right
        stated = "; ".join(row["reach"] for row in own) or "not found"
        lines.append([cliff.op, f"{cliff.kind} {cliff.value}", stated, "yes" if is_right else "no"])
    others = sorted({row["op"] for row in alarms} - {cliff.op for cliff in chosen})
    return (
        f"{table(['Operator', 'Planted', 'Stated', 'Right'], lines)}\n\n"
        f"In {seconds:g} s on {', '.join(categories) or 'all categories'} of {options.build}: {found} of {len(chosen)} "
        f"cliffs found, and {right} of those stated rightly. Alarms on other operators: {', '.join(others) or 'none'}."
    )


def copies(options: argparse.Namespace, scratch: Path) -> str:
    seconds = options.seconds or 180
    if options.linked:
        copy = cliffs.planted(obtain(options.build), [], False, scratch / "copy")
    else:
        copy = Copy(options.build, scratch / "copy").python
    alarms = []
    for number in range(options.hunts):
        alarms += hunt([options.build, copy], seconds, options.seed + number, [], options.keep)
    named = "".join(f"\n- {row['op']} {row['inputs']} {row['metric']}: {row['reason']}" for row in alarms)
    return f"{options.hunts} hunts of {seconds:g} s, {options.build} against its copy: {len(alarms)} alarms.{named}"


def real(options: argparse.Namespace, scratch: Path) -> str:
    earlier = None if options.catalog == "none" else releases.clone(options.catalog, scratch / "earlier")
    lines, totals = [], []
    for pair in options.pair or [*pairwise(TORCH), *MXNET]:
        alarms = hunt(pair, options.seconds or 900, options.seed, [], options.keep)
        causes: dict[str, list[Row]] = {}
        for row in sorted(alarms, key=lambda row: (row["verdict"] != "broke", -(row["ratio"] or 0))):
            causes.setdefault(row["cause"], []).append(row)
        known = _known_to(earlier, pair, {row["op"] for row in alarms}, scratch) if earlier else set()
        holding = missed = 0
        for worst, *others in causes.values():
            shown = _in_its_script(worst, [obtain(each).python for each in pair])
            is_known = any(not known.isdisjoint(_within_reach(row)) for row in (worst, *others))
            holding, missed = holding + bool(shown), missed + bool(shown and not is_known)
            size = f"{worst['metric']} {worst['ratio']:.2f}" if worst["ratio"] else worst["reason"]
            in_catalog = ("yes" if is_known else "no") if earlier else "not asked"
            lines.append([pair[1], worst["cause_name"], worst["op"], size, worst["reach"], shown or "no", in_catalog])
            print(*lines[-1], sep=" | ", file=sys.stderr, flush=True)
        totals.append(f"{' to '.join(pair)}: {len(causes)} causes, {holding} hold in a script, {missed} are new.")
    header = ["Candidate", "Cause", "Operator", "Found", "Reach", "In its script", "The catalog finds it"]
    return "\n".join([table(header, lines), "", *totals])


def _known_to(code: releases.Code, pair: Sequence[str], ops: set[str], scratch: Path) -> set[tuple[str, ...]]:
    """The alarms that another commit's catalog raises on these operators."""
    flavor = obtain(pair[1]).flavor
    listing = [sys.executable, "-m", "opwatch", "cases", "--suite", "full", "--flavor", flavor, "--format", "json"]
    listed = {row["op"] for row in json.loads(subprocess.check_output(listing, cwd=code.folder))}
    flags = [f"--op={op}" for op in ops & listed]
    rows = compare(pair[0], pair[1], flags, scratch / pair[1], code=code).rows if flags else []
    return {(row["op"], row["phase"], row["metric"], row["dtype"]) for row in rows if row["verdict"] in ALARMS}


def _within_reach(row: Row) -> list[tuple[str, ...]]:
    """The alarms that may have this one's cause. One in a type that is free of it has another."""
    types = row["conditions"]["types"]["showing"] if row["conditions"] else []
    return [(row["op"], row["phase"], row["metric"], dtype) for dtype in (row["dtype"], *types)]


def _in_its_script(row: Row, pythons: list[str]) -> str | None:
    """What the script shows of the alarm, in new processes that alternate. None if it does not show it."""

    def printed(python: str) -> str:
        command, variables = [python, "-c", row["script"]], inheritance.for_probe(True)
        done = subprocess.run(command, capture_output=True, text=True, env=variables)
        if done.returncode:
            return DIES if done.returncode < 0 else RAISES
        return re.sub(r"^\d+\.\d+\.\S+ ", "", done.stdout, flags=re.MULTILINE)

    with hostlock.exclusive("running a hunt's scripts"):
        if row["metric"] == "output":
            before, again, after = map(printed, (pythons[0], *pythons))
            return (after if after in (DIES, RAISES) else "differs") if before == again != after else None
        ratios: list[float] = []
        while not _is_decided(ratios):
            values = [_first_number(printed(python)) for python in pythons]
            ratios.append(values[1] / max(values[0], 0.1))
    return f"{statistics.median(ratios):.2f}" if statistics.median(ratios) >= HOLDING_RATIO else None


def _is_decided(ratios: list[float]) -> bool:
    """Once most of the pairs agree, or at once for a ratio that no noise gives."""
    holding = sum(ratio >= HOLDING_RATIO for ratio in ratios)
    is_plain = bool(ratios) and min(ratios) >= 2 * HOLDING_RATIO
    return is_plain or max(holding, len(ratios) - holding) > SCRIPT_PAIRS / 2


def _first_number(printed: str) -> float:
    return math.nan if printed in (DIES, RAISES) else float(printed.partition(" ")[0])


class PlainRandomSearch(Hunt):
    """It draws from the same points, but studies no form, learns from no refusal and stays near nothing."""

    def _visit(self, core: int) -> None:
        random = Random(f"{self._ground.seed} {next(self._turns)}")
        form: Form = random.choice(self._forms[random.choice(sorted(self._forms))])
        for _ in range(POINTS_A_VISIT):
            self._explore_or_put_off(core, self._drawer.draw(form, random))

    _visit_near = _visit


class CountingLanes(Lanes):
    """Notes the inputs whose call takes a millisecond or more, and the share of the hunt's time that went to them."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.long_inputs: set[int] = set()
        self.long_seconds: list[float] = []

    def look(self, core: int, point: Point, *arguments: Any, **keywords: Any) -> QuickLook:
        began = time.monotonic()
        look = super().look(core, point, *arguments, **keywords)
        has_hung = any(failure.status == "timeout" for failure in look.failures.values())
        if has_hung or look.call_ns(BASELINE) >= MILLISECOND_NS:
            self.long_inputs.add(point.key)
            self.long_seconds.append((time.monotonic() - began) * point.threads / len(self.cores))
        return look


def rate(options: argparse.Namespace, scratch: Path) -> str:
    """Without the confirmation, on planted cliffs."""
    chosen, pythons = plant(options, scratch, [])
    builds = dict(zip(("baseline", "candidate"), map(obtain, pythons), strict=True))
    starts = list(filter(can_start_from, catalog_of(obtain(options.build))))
    ground = Ground(starts=starts, dtypes=list(builds["baseline"].framework.dtypes), threads=[1, 2], seed=options.seed)
    lines = []
    for name, kind in (("The hunt", Hunt), ("A plain random search", PlainRandomSearch)):
        lanes = CountingLanes(builds, SETTINGS.measure, str(scratch), 2)
        with hostlock.exclusive("hunting"), contextlib.closing(lanes):
            haul = kind(builds, ground, lanes, options.seconds or 300, SETTINGS.measure.timeout_seconds).run()
        tried, found = haul.tried, {find.case.op for find in haul.finds} & {cliff.op for cliff in chosen}
        rates = [f"{60 * count / tried.seconds:,.0f}" for count in (tried.inputs, tried.compared)]
        short_inputs, short_seconds = tried.inputs - len(lanes.long_inputs), tried.seconds - sum(lanes.long_seconds)
        rates.append(f"{60 * short_inputs / short_seconds:,.0f}")
        counts = str(len(tried.operators)), f"{len(found)} of {len(chosen)}"
        lines.append([name, f"{tried.seconds:.0f}", *rates, *counts])
    header = ["Search", "Seconds", "Inputs a minute", "Of them compared", "Without calls over 1 ms"]
    return table([*header, "Operators", "Cliffs"], lines)


if __name__ == "__main__":
    main()
