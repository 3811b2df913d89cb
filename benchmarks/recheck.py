"""Each slowdown of a stored run, timed again by the plain loop.

Only the inputs are opwatch's: the loop, the allocator and the statistics are not.
"""

import argparse
import json
import random
import statistics
import sys
from collections.abc import Sequence
from typing import Any

from benchmarks import loop
from opwatch import hostlock
from opwatch.builds.build import Pin
from opwatch.builds.cache import environments
from opwatch.errors import choose
from opwatch.frameworks.known import DEFAULT
from opwatch.pipeline.workspace import Workspace
from opwatch.report import formatting
from opwatch.report.markdown import table
from opwatch.store.layout import address_of
from opwatch.verdicts.findings import severity

PAIRS, ROUNDS = 6, 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", help="default: the store's last")
    store = Workspace().store
    runs = {run["run"]: run for run in sorted(store.read("runs"), key=lambda run: run["finished_at"])}
    run = runs[choose("run", parser.parse_args().run or next(reversed(runs), ""), runs)]
    cases = {row["case_id"]: json.loads(row["definition"]) for row in store.measurements(address_of(run))}
    alarms = [row for row in store.comparisons(address_of(run)) if row["verdict"] in ("regressed", "broke")]
    slower = sorted((row for row in alarms if (row["metric"], row["verdict"]) == ("time", "regressed")), key=severity)
    pythons = [
        environments.obtain(Pin.model_validate_json(run[f"{side}_pin"])).python for side in ("baseline", "candidate")
    ]
    plain = alternate(pythons, [[cases[row["case_id"]], row["phase"]] for row in slower])
    cells = [
        [row["op"], formatting.inputs(row), row["phase"], f"{row['ratio']:.2f}", f"{ratio:.2f}"]
        for row, ratio in zip(slower, plain, strict=True)
    ]
    print(table(["Operator", "Inputs", "Phase", "opwatch", "Plain loop"], cells))
    borne_out = sum(ratio > 1 + row["threshold"] / 2 for row, ratio in zip(slower, plain, strict=True))
    print(f"\nThe loop finds {borne_out} of {len(slower)} slower by over half the threshold.")
    if others := len(alarms) - len(slower):
        sys.exit(f"{others} more alarms are about memory or outputs, which the loop cannot check.")


def alternate(pythons: Sequence[str], calls: Sequence[Any]) -> list[float]:
    """The second build's time over the first's, for each case and phase."""
    bind = loop.of_cases(calls[0][0].get("framework", DEFAULT.name)) if calls else ""
    ratios: list[list[float]] = [[] for _ in calls]
    for _ in range(PAIRS):
        with hostlock.exclusive(), loop.started(pythons, bind) as loops:
            for call, found in random.sample(list(zip(calls, ratios, strict=True)), len(calls)):
                loops.warm_up(call)
                found += [after / before for before, after in (loops.seconds() for _ in range(ROUNDS))]
    return [statistics.median(found) for found in ratios]


if __name__ == "__main__":
    main()
