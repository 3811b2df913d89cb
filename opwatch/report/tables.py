"""The tables of verdicts and measurements."""

from collections.abc import Iterable

from opwatch.report import formatting
from opwatch.report.grid import Table
from opwatch.rows import Comparison, Measurement
from opwatch.verdicts.rules import IMPROVED, REGRESSED, UNCHANGED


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
            *(formatting.amount(value, row["metric"]) for value in (row["baseline_value"], row["candidate_value"])),
            *(formatting.ratio(row), row["verdict"], row["case_name"] or row["case_id"], _note(row)),
        ]
        for row in shown
    ]
    folded = ("Note", "Inputs", "Case", "Phase", "Metric", "Candidate")
    return Table(header, rows, frozenset({"Operator", "Inputs", "Case", "Note"}), folded)


def _note(row: Comparison) -> str:
    if row["verdict"] == UNCHANGED and row["detectable"] is not None:
        note = f"would catch +{row['detectable']:.0%}"
    else:
        note = f"confirmed on {row['pairs']} new pairs" if row["verdict"] in (REGRESSED, IMPROVED) else row["reason"]
    ruled = row["rule"] and f"{'muted' if row['muted'] else 'by a rule'}: {row['rule']}"
    return "; ".join(filter(None, [row["cause"] and f"cause {row['cause']}", note, ruled]))


def measurements(measured: Iterable[Measurement]) -> Table:
    measured = list(measured)
    on_gpu = any(row["device_ns"] for row in measured)
    header = ["Operator", "Inputs", "Phase", "Median", "p90", *["GPU time"] * on_gpu, "CPU time", "Peak memory", "Note"]
    rows = [
        [
            *(row["op"], formatting.inputs(row), row["phase"]),
            *map(
                formatting.duration, (row["time_ns"], row["time_p90_ns"], *[row["device_ns"]] * on_gpu, row["cpu_ns"])
            ),
            formatting.size(row["memory_bytes"]),
            "" if row["status"] == "ok" else f"{row['status']}: {row['reason']}",
        ]
        for row in measured
    ]
    return Table(header, rows)
