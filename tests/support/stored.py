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
        "framework": "mxnet",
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


def write_run(store, name, night, hour=4, verdicts=(), events=(), branch="v1.9.x", flavor="mkl", **changes):
    """Any kind of run. Each verdict has a measurement and a sample, and each event a verdict's columns."""
    at = START + datetime.timedelta(days=night, hours=hour)
    run = {"run": name, "date": (START + datetime.timedelta(night)).date(), "origin": "nightly", "branch_name": branch}
    run |= {"baseline": "mxnet==1.9.1", "candidate": name, "candidate_id": name, "hardware_class": "CPU two"}
    run |= {"finished_at": at, "suite": "quick", "covers_suite": False, "of_branch": False, "measure_seconds": 0}
    run |= {"missing": [], "uncovered_ops": [], **changes}
    tables = {table: [] for table in definitions.TABLES} | {"runs": [run]}
    for given in verdicts:
        row = {**given, **run, "stage": "screen", "baseline_value": 1e6, "candidate_value": 1e6 * given["ratio"]}
        timed = {**row, "side": "candidate", "status": "ok", "time_ns": row["candidate_value"], "pair": 0, "round": 0}
        tables["comparisons"] += [row] if run["baseline"] else []
        tables["measurements"] += [timed] if row["pairing"] == "own" else []
        tables["samples"].append({**timed, "value": timed["time_ns"]})
    if ratios := [row["ratio"] for row in tables["comparisons"] if row["pairing"] == "own"]:
        ratio = statistics.geometric_mean(ratios)
        tables["scores"] = [{**run, "category": "all", "ratio": ratio, "low": ratio / 1.01, "high": ratio * 1.01}]
        tables["scores"][0] |= {"timings": len(ratios), "left_out": 0}
    tables["findings"] = [{**event, **run} for event in events]
    address = RunAddress(name, run["date"], branch, flavor)
    store.write_run(address, {table: schema.to_arrow(table, rows) for table, rows in tables.items()})


def add_other_runs(store):
    """One of each kind that is no branch's night, around the last date. Those that must not stand are 9x slower."""
    adhoc, last = {"branch": "adhoc", "origin": "adhoc"}, NIGHTS - 1
    sizes = [
        comparison("Convolution", 1, case_id=f"{batch}x{width}", shape=[batch, width], input_elements=batch * width)
        | {"bytes_moved": 2_000_000 * width, "flops": 3e7 * width, "finding": None}
        for batch, width in ((32, 1), (32, 2), (1, 32))
    ]
    slower = [comparison("Pooling", ratio, finding=None) for ratio in (1.5, 1.25, 9)]
    write_run(store, "compare-early", last, 5, slower[:1], **adhoc)
    write_run(store, "compare-late", last, 6, [*sizes, slower[1]], **adhoc)
    write_run(store, "compare-long", last - 1, 24 + 7, sizes[2:], flavor="native", **adhoc)  # ends after the next one
    write_run(store, "compare-short", last, 5, sizes[2:], flavor="native", **adhoc)
    write_run(store, "bench", last, 8, sizes[:1], baseline=None, **adhoc)
    imported = {"branch": "import", "origin": "import", "suite": "import", "baseline": None, "candidate_id": None}
    write_run(store, "import", last, 8, [comparison("add", 1)], **imported)
    for name, changes in {
        "proof": {**adhoc, "suite": "paired"},
        "bisection-ends": {"branch": "adhoc", "origin": "bisect"},
        "bisection-step": {"origin": "bisect", "suite": "paired"},
        "pull-request": {"origin": "gate"},
        "settled": {"origin": "gate", "suite": "paired", "of_branch": True},
    }.items():
        write_run(store, name, last, 9, slower[2:], **changes)
    write_run(store, "unbuilt", NIGHTS, of_branch=True, candidate_id=None)
    write_run(store, "unpublished", last, 9, slower[2:], [{**slower[2], "finding": "never", "event": "found"}], **adhoc)
    store.backend.delete(RunAddress("unpublished", LAST, "adhoc", "mkl").key("runs"))


def add_two_lives(store):
    """On v2, tanh is found on night 3, recovers on 7, and is found again on 10. Its first alarms are on 2 and 9."""

    def event(kind, night, hour, **changes):
        at = START + datetime.timedelta(days=night, hours=hour)
        return comparison("tanh", 2, event=kind, at=at, baseline_value=100, candidate_value=200) | changes

    events = {
        3: [
            event("found", 3, 4, cause="c1", cause_name="first"),
            event("filed", 3, 5, issue_number=8, issue_url=ISSUE),
            event("culprit", 4, 0, culprit="abc", note="abc did it"),
            event("accepted", 4, 1, person="Ann", note="Known", until=LAST),
        ],
        7: [event("recovered", 7, 4)],
        10: [event("found", 10, 4, cause="c2", cause_name="second")],
        11: [
            event(
                "worse",
                11,
                4,
                ratio=3,
                candidate_value=300,
                cause="c2",
                cause_name="second",
                hardware_class="CPU three",
            )
        ],
    }
    for night in range(1, 12):
        verdict = comparison("tanh", 1 if night in (1, 6, 7, 8) else 2)
        verdict["pairing"] = "finding-b" if night == 9 else "own"
        on_v2 = {"branch": "v2", "of_branch": True, "covers_suite": True}
        on_v2 |= {"hardware_class": "CPU three"} if night == 11 else {}
        write_run(store, f"v2-{night}", night, 4, [verdict], events.get(night, ()), **on_v2)
    write_run(store, "v2-1-old", 1, 2, [comparison("tanh", 9)], branch="v2", of_branch=True)
    write_run(store, "v2-pull-request", 0, 2, [comparison("tanh", 9)], branch="v2", origin="gate")
