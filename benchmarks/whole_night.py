"""The time of a night through Airflow, beside that of `compare` on the same cases. Each code has its own catalog."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import releases
from benchmarks.releases import Code
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

ONE_CASE = json.dumps([{"op": "relu", "inputs": {"data": [4]}}])


class Took(NamedTuple):
    seconds: float
    measuring: float  # of those


def timed(code: Code, arguments: list[str], settings: str) -> Took:
    """Runs a command with an empty store."""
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
    releases.add_option(parser)
    options = parser.parse_args()
    baseline, candidate = map(json.dumps, options.builds)
    settings = f'suite = "{options.suite}"\n[measure]\nbudget_seconds = 86400\n'
    settings += f"[branches.watched.flavors.{options.flavor}]\nbaseline = {baseline}\ncandidate = {candidate}\n"
    commands = {"nightly": ["nightly"], "compare": ["compare", *options.builds]}

    took: dict[tuple[str, str], list[Took]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
        codes = releases.codes(options.beside, Path(scratch))
        for code in codes:  # so that no timed run installs a build, or sets Airflow up
            timed(code, ["nightly", "--cases", ONE_CASE], settings)
        for _ in range(options.runs):
            for code in codes:
                for name, arguments in commands.items():
                    took[code.name, name].append(timed(code, arguments, settings))

    medians = {key: Took(*map(statistics.median, zip(*runs, strict=True))) for key, runs in took.items()}
    rows = []
    for code in codes:
        night, compared, last = medians[code.name, "nightly"], medians[code.name, "compare"], codes[-1].name
        times = [f"{seconds:.0f} s" for seconds in (*night, *compared)]
        ratios = [night.seconds / compared.seconds, night.seconds / medians[last, "nightly"].seconds]
        rows.append([code.name, *times, *(f"{ratio:.2f}" for ratio in ratios)])
    header = ["Code", "A night", "Its measuring", "compare", "Its measuring", "Night to compare", f"To {last}'s night"]
    print(f"{this_host().hardware_class}\n\n{table(header, rows)}")


if __name__ == "__main__":
    main()
