"""The time of `make nightly` in a fresh clone of the last commit, with empty caches."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import releases
from opwatch.measure.host import this_host
from opwatch.report.markdown import table

CACHES = ("OPWATCH_CACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "XDG_CACHE_HOME")


def first_night(commit: str) -> float:
    """Prints each line of its output with the time at which it came."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
        folder = releases.clone(commit, Path(scratch) / "clone").folder
        variables = {name: value for name, value in os.environ.items() if not name.startswith("OPWATCH_")}
        variables |= {name: f"{scratch}/{name}" for name in CACHES} | {"PYTHONDONTWRITEBYTECODE": ""}
        start = time.monotonic()
        with subprocess.Popen(
            ["make", "nightly"], cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as make:
            for line in make.stdout or ():
                print(f"{time.monotonic() - start:5.1f} {line.rstrip()}", file=sys.stderr)
        seconds = time.monotonic() - start
        if make.returncode or not any((folder / ".opwatch/issues").glob("*.md")):
            sys.exit(f"The night of {commit} failed, or filed no issue.")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="of each commit, in turn")
    releases.add_option(parser)
    options = parser.parse_args()
    commits = list(filter(None, ["HEAD", options.beside]))
    runs = [[first_night(commit) for commit in commits] for _ in range(options.runs)]
    medians = [statistics.median(seconds) for seconds in zip(*runs, strict=True)]
    rows = ([name, f"{each:.0f} s", f"{each / medians[-1]:.2f}"] for name, each in zip(commits, medians, strict=True))
    print(f"{this_host().hardware_class}\n\n{table(['Commit', 'Time', 'Ratio'], rows)}")


if __name__ == "__main__":
    main()
