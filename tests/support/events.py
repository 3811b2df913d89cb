"""Rows of the comparisons and findings tables, for tests of the logic above them."""

import datetime

from opwatch.catalog.case import Case
from opwatch.pipeline.rows import case_columns

START = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)


def comparison(op, ratio, night=0, **changes):
    """A tightly measured timing."""
    at = START + datetime.timedelta(days=night)
    return {
        **case_columns(Case(op=op, inputs={"data": [4, 4]})),
        "run": f"run{night}",
        "date": at.date(),
        "at": at,
        "branch_name": "v1",
        "flavor": "mkl",
        "phase": "forward",
        "metric": "time",
        "verdict": "regressed" if ratio > 1.05 else "unchanged",
        "reason": "",
        "ratio": ratio,
        "ratio_low": ratio * 0.99,
        "ratio_high": ratio * 1.01,
        "corrected_low": ratio * 0.98,
        "threshold": 0.05,
        "error_rate": 0.002,
        "finding": op,
        "issue_key": "abc123",
        "explanation": None,
        "baseline": "mxnet==1.9.0",
        "baseline_id": "b",
        "baseline_commit": None,
        "host": "h",
        "hardware_class": "cpu",
        "candidate": "mxnet==1.9.1",
        "candidate_id": "c",
        "candidate_commit": None,
        **changes,
    }
