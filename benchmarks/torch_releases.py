"""The full suite's confirmed regressions between consecutive PyTorch releases, and the largest in a plain loop."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks import recheck
from benchmarks.copies import compare
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.measure.host import this_host
from opwatch.report import formatting
from opwatch.report.markdown import table

VERDICTS = ("regressed", "improved", "inconclusive")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", metavar="VERSION", default=["2.5.1", "2.6.0", "2.7.0", "2.8.0"])
    parser.add_argument("--largest", type=int, default=10, help="how many to check, of all pairs together")
    parser.add_argument("--keep", type=Path, help="a folder for the stores")
    options = parser.parse_args()
    pythons = {each: environments.obtain(pins.pin(f"torch=={each}", Path.cwd())).python for each in options.releases}
    summary: list[list[str]] = []
    slower: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="opwatch-") as scratch:
        for pair in pairwise(options.releases):
            home = Path(options.keep or scratch).absolute() / "-".join(pair)
            run = compare(f"torch=={pair[0]}", f"torch=={pair[1]}", ["--suite", "full"], home)
            cases = dict(run.table("measurements")[["case_id", "definition"]].to_numpy())
            own = [row for row in run.timings if row["verdict"] == "regressed"]
            slower += [{**row, "pair": pair, "case": json.loads(cases[row["case_id"]])} for row in own]
            counts = Counter(row["verdict"] for row in run.timings)
            others = sum(row["metric"] != "time" and row["verdict"] in ("regressed", "broke") for row in run.rows)
            figures = [
                len(run.timings),
                *(counts[each] for each in VERDICTS),
                len({row["cause"] for row in own}),
                others,
            ]
            summary.append([" to ".join(pair), f"{run.seconds / 60:.1f} min", *map(str, figures)])
            print(*summary[-1], file=sys.stderr)
    header = ["Releases", "Time", "Timings", *map(str.capitalize, VERDICTS), "Causes", "Alarms on other metrics"]
    print(f"{this_host().hardware_class}\n\n{table(header, summary)}\n", flush=True)
    _check(sorted(slower, key=lambda row: -row["ratio"])[: options.largest], pythons)


def _check(largest: list[dict[str, Any]], pythons: dict[str, str]) -> None:
    for pair in dict.fromkeys(row["pair"] for row in largest):
        own = [row for row in largest if row["pair"] == pair]
        plain = recheck.alternate([pythons[each] for each in pair], [[row["case"], row["phase"]] for row in own])
        for row, ratio in zip(own, plain, strict=True):
            row["plain"] = ratio
    cells = [
        [
            *(" to ".join(row["pair"]), row["op"], formatting.inputs({**row, "inputs": json.dumps(row["inputs"])})),  # type: ignore[typeddict-item]
            *(row["phase"], f"{row['ratio']:.2f}", f"{row['plain']:.2f}"),
        ]
        for row in largest
    ]
    print(table(["Releases", "Operator", "Inputs", "Phase", "opwatch", "Plain loop"], cells))
    held = sum(row["plain"] > row["ratio"] ** 0.5 for row in largest)
    print(f"\nIn {held} of {len(largest)}, the loop finds at least half of the slowdown, on the log scale.")


if __name__ == "__main__":
    main()
