"""The tables of verdicts and measurements."""

from collections.abc import Iterable

from opwatch.report import phrases
from opwatch.report.grid import Table
from opwatch.report.phrases import Row
from opwatch.verdicts.rules import IMPROVED, REGRESSED, UNCHANGED
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def verdicts(shown: Iterable[Row]) -> Table:
    header = ["Operator", "Inputs", "Phase", "Metric", "Baseline", "Candidate", "Ratio (95%)", "Verdict", "Note"]
    rows = [
        [
            *(row["op"], phrases.inputs(row), row["phase"], row["metric"]),
            *(
                phrases.value(row, BASELINE),
                phrases.value(row, CANDIDATE),
                phrases.ratio(row),
                row["verdict"],
                _note(row),
            ),
        ]
        for row in shown
    ]
    return Table(header, rows)


def _note(row: Row) -> str:
    if row["verdict"] == UNCHANGED and row["detectable"] is not None:
        return f"would catch +{row['detectable']:.0%}"
    return f"confirmed on {row['pairs']} new pairs" if row["verdict"] in (REGRESSED, IMPROVED) else str(row["reason"])


def measurements(measured: Iterable[Row]) -> Table:
    header = ["Operator", "Inputs", "Phase", "Median", "p90", "CPU time", "Peak memory", "Note"]
    rows = [
        [
            *(row["op"], phrases.inputs(row), row["phase"]),
            *(phrases.duration(row[column]) for column in ("time_ns", "time_p90_ns", "cpu_ns")),
            phrases.size(row["memory_bytes"]),
            "" if row["status"] == "ok" else f"{row['status']}: {row['reason']}",
        ]
        for row in measured
    ]
    return Table(header, rows)
