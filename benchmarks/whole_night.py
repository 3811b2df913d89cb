"""The time of a night through Airflow, beside that of `compare` on the same cases. Each code has its own catalog."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import releases
from benchmarks.releases import Code
from opwatch.measure.host import this_host
from opwatch.report.markdown import table
from opwatch.verdicts.overall.causes import MOVED_CODE
from opwatch.verdicts.rules import ALARMS

ONE_CASE = json.dumps([{"op": "relu", "inputs": {"data": [4]}}])

LISTING = "from opwatch.catalog import shipped; print(*shipped.operators())"


class Took(NamedTuple):
    seconds: float
    measuring: float  # of those


def verdicts_in(home: Path) -> str:
    """In words, with the causes of the alarms."""
    rows = pd.read_parquet(home / "store/comparisons")
    counts = rows[rows["metric"] == "time"]["verdict"].value_counts().to_dict()
    causes = Counter(rows[rows["verdict"].isin(ALARMS)]["cause_name"])
    moved = causes.pop(MOVED_CODE, 0)
    return f"{counts}; {moved} alarms where code only moved, and {causes.total()} in {len(causes)} other causes"


def drawn_operators(codes: list[Code], count: int, seed: int) -> list[str]:
    """Of those that are in every code's catalog."""
    listed = (subprocess.check_output([sys.executable, "-c", LISTING], cwd=code.folder, text=True) for code in codes)
    return random.Random(seed).sample(sorted(set.intersection(*(set(each.split()) for each in listed))), count)


def timed(code: Code, arguments: list[str], settings: str, keep: Path | None = None) -> Took:
    """Runs a command with an empty store, which it then copies into `keep`."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as home:
        config = Path(home, "opwatch.toml")
        config.write_text(settings)
        # By the path too, since Airflow's processes do not import from their folder.
        variables = {"OPWATCH_HOME": home, "PYTHONPATH": str(code.folder), "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-m", "opwatch", "--config", str(config), *arguments]
        start = time.monotonic()
        done = subprocess.run(command, cwd=code.folder, env=os.environ | variables, capture_output=True, text=True)
        seconds = time.monotonic() - start
        if not Path(home, "store/runs").exists():
            sys.exit(done.stdout + done.stderr)
        runs = pd.read_parquet(Path(home, "store/runs"))
        print(f"{arguments[0]} of {code.name}: {seconds:.0f} s; {verdicts_in(Path(home))}", file=sys.stderr)
        if keep:
            shutil.copytree(Path(home, "store"), keep / Path(home).name)
    if runs["out_of_time"].any() or (runs["status"] != "complete").any():
        print(f"{arguments[0]} of {code.name} is incomplete: {list(runs['missing'].explode())}", file=sys.stderr)
    if "Waiting for" in done.stderr:
        print(f"{arguments[0]} of {code.name} had to wait for the host.", file=sys.stderr)
    return Took(seconds, float(runs["measure_seconds"].sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--builds", nargs=2, metavar="BUILD", default=["mxnet==1.9.0", "mxnet==1.9.1"])
    parser.add_argument("--flavor", default="mkl")
    parser.add_argument("--suite", choices=["quick", "full"], default="full")
    parser.add_argument("--runs", type=int, default=1, help="of each command, in turn")
    parser.add_argument("--operators", type=int, metavar="N", help="only so many, drawn from the suite")
    parser.add_argument("--seed", type=int, default=1, help="of that draw")
    parser.add_argument("--compare", action=argparse.BooleanOptionalAction, default=True, help="time that too")
    parser.add_argument("--keep", type=Path, help="a folder for the runs' stores")
    releases.add_option(parser)
    options = parser.parse_args()
    baseline, candidate = map(json.dumps, options.builds)
    settings = f'suite = "{options.suite}"\n[measure]\nbudget_seconds = 86400\n'
    settings += f"[branches.watched.flavors.{options.flavor}]\nbaseline = {baseline}\ncandidate = {candidate}\n"
    commands = {"nightly": ["nightly"], "compare": ["compare", *options.builds]}

    took: dict[tuple[str, str], list[Took]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
        codes = releases.codes(options.beside, Path(scratch))
        selection = ["--suite", options.suite]
        if options.operators:
            selection += [f"--op={op}" for op in drawn_operators(codes, options.operators, options.seed)]
        for code in codes:  # so that no timed run installs a build, or sets Airflow up
            timed(code, ["nightly", "--cases", ONE_CASE], settings)
        for _ in range(options.runs):
            for code in codes:
                for name, arguments in commands.items():
                    if name == "nightly" or (options.compare and code == releases.CURRENT):
                        took[code.name, name].append(timed(code, [*arguments, *selection], settings, options.keep))

    medians = {key: Took(*map(statistics.median, zip(*runs, strict=True))) for key, runs in took.items()}
    ours = medians[releases.CURRENT.name, "nightly"].seconds
    rows = [
        [code, name, f"{each.seconds:.0f} s", f"{each.measuring:.0f} s", f"{ours / each.seconds:.2f}"]
        for (code, name), each in medians.items()
    ]
    header = ["Code", "Command", "Time", "Its measuring", "This code's night to it"]
    print(f"{this_host().hardware_class}\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
