"""A small generated store: six weeks of two flavors, with a regression, a new release and a night measured twice."""

import datetime
import random
import statistics

from opwatch.pipeline.branch import night_states
from opwatch.store import definitions, schema
from opwatch.store.layout import RunAddress
from tests.support.events import START, comparison

HOSTILE = "=1+\"<img src=x onerror=alert(1)>'"
TIMES = {"Convolution": 4e6, "BatchNorm": 9e5, "exp": 2e5, "relu": 5e4, HOSTILE: 1e5}
NIGHTS, SLOW_FROM, RELEASED_ON, NEW_HOST_ON = 42, 30, 12, 20
LAST = START.date() + datetime.timedelta(NIGHTS - 1)
PIN = '{"kind": "requirement", "source": "mxnet==1.9.1", "key": "generated"}'
CAUSE = "c0ffee12"
ISSUE = "https://tracker.example.org/issues/7"


def fill(store, branch="v1.9.x", nights=range(NIGHTS)):
    draw = random.Random(1)
    # An earlier try of the last night, which must show nowhere.
    write_night(store, draw, branch, "mkl", NIGHTS - 1, superseded=True)
    for night in nights:
        for flavor in ("mkl", "native"):
            write_night(store, draw, branch, flavor, night)


def write_night(store, draw, branch, flavor, night, superseded=False):
    at = START + datetime.timedelta(days=night, hours=3 - superseded)
    shared = {
        "run": f"{at.date()}-{flavor}{'-old' * superseded}",
        "origin": "nightly",
        "branch_name": branch,
        "baseline": "mxnet==1.9.1" if night >= RELEASED_ON else "mxnet==1.9.0",
        "candidate": f"commit-{night}",
        "candidate_id": f"c{night}",
        "hardware_class": "CPU two" if night >= NEW_HOST_ON else "CPU one",
        "baseline_pin": PIN,
        "candidate_pin": PIN,
        "revision": f"commit-{night}",
        "format_version": definitions.FORMAT_VERSION,
    }
    tables = {table: [] for table in definitions.TABLES}
    for op, usual in TIMES.items():
        is_slow = (op, flavor) == ("BatchNorm", "mkl") and night >= SLOW_FROM
        ratio, usual = 9 if superseded else draw.uniform(0.99, 1.01) * (1.4 if is_slow else 1), usual * len(flavor) / 3
        row = comparison(
            op, ratio, night, **shared, pairing="own", stage="screen", finding="f1f1f1f1" if is_slow else None
        )
        row |= {"baseline_value": usual, "candidate_value": usual * ratio, "detectable": 0.08, "reason": "as generated"}
        row |= {"shape": [4, 4], "input_shapes": [[4, 4]], "output_shapes": [[4, 4]], "muted": False}
        row |= {"bytes_moved": 128, "flops": 4096 if op == "Convolution" else None}
        row |= {"cause": CAUSE, "cause_name": "the operator BatchNorm"} if is_slow else {}
        tables["comparisons"].append({**row, "noise": 0.2 if op == "relu" else 0.02})
        for side in ("baseline", "candidate"):
            value = {**row, "side": side, "status": "ok", "time_ns": row[f"{side}_value"], "memory_bytes": usual // 4}
            tables["measurements"].append(value)
            for pair in range(12 * (night == NIGHTS - 1)):
                tables["samples"].append(
                    {**value, "pair": pair, "round": 0, "value": draw.gauss(1, 0.02) * value["time_ns"]}
                )
        if is_slow and night == SLOW_FROM:
            tables["findings"] += [{**row, "event": "found"}, {**row, "event": "filed", "issue_url": ISSUE}]
    ratio = statistics.geometric_mean(row["ratio"] for row in tables["comparisons"])
    score = {**shared, "date": at.date(), "ratio": ratio, "low": ratio / 1.01, "high": ratio * 1.01, "left_out": 0}
    tables["scores"] = [{**score, "category": category, "timings": len(TIMES)} for category in ("all", "custom")]
    run = {"date": at.date(), "finished_at": at, "status": "complete", "suite": "quick", "missing": [], "warnings": []}
    run |= {"covers_suite": True, "of_branch": True, "uncovered_ops": ["new_op"], "night": f"night{night}"}
    tables["runs"] = [{**shared, **run, "measure_seconds": 600, "operator_seconds": 240}]
    address = RunAddress(shared["run"], at.date(), branch, flavor)
    store.write_run(address, {table: schema.to_arrow(table, rows) for table, rows in tables.items()})
    state = {**shared, **run, "at": at, "flavor": flavor, "complete": True}
    night_states.save(store, state)
