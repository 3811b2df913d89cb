"""The tables of verdicts and measurements."""

from collections.abc import Iterable
from typing import Literal

from opwatch.report import formatting
from opwatch.report.grid import Table
from opwatch.rows import Comparison, Measurement


def verdicts(shown: Iterable[Comparison]) -> Table:
    header = [
        "Operator",
        "Inputs",
        "Phase",
        "Metric",
        "Baseline",
        "Candidate",
        "Ratio (95%)",
        "Verdict",
        "Case",
        "Note",
    ]
    rows = [
        [
            *(row["op"], formatting.inputs(row), row["phase"], row["metric"]),
            *formatting.sides(row),
            *(formatting.ratio(row), row["verdict"], row["case_name"] or row["case_id"], _note(row)),
        ]
        for row in shown
    ]
    folded = ("Note", "Inputs", "Case", "Phase", "Metric", "Candidate")
    return Table(header, rows, frozenset({"Operator", "Inputs", "Case", "Note"}), folded)


def _note(row: Comparison) -> str:
    ruled = row["rule"] and f"{'muted' if row['muted'] else 'by a rule'}: {row['rule']}"
    cause = row["cause"] and f"cause {row['cause']}"
    return "; ".join(filter(None, [cause, formatting.grounds(row), formatting.caveat(row), ruled]))


def measurements(measured: Iterable[Measurement]) -> Table:
    measured = list(measured)
    times: dict[str, Literal["time_ns", "time_p90_ns", "device_ns", "cpu_ns"]]
    times = {"Median": "time_ns", "p90": "time_p90_ns", "GPU time": "device_ns", "CPU time": "cpu_ns"}
    if not any(row["device_ns"] for row in measured):
        del times["GPU time"]
    rows = []
    for row in measured:
        durations = [formatting.duration(row[column]) for column in times.values()]
        memory = formatting.size(row["memory_bytes"])
        note = "" if row["status"] == "ok" else f"{row['status']}: {row['reason']}"
        rows.append([row["op"], formatting.inputs(row), row["phase"], *durations, memory, note])
    return Table(["Operator", "Inputs", "Phase", *times, "Peak memory", "Note"], rows)
