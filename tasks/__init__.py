"""The nightly's Airflow tasks: retries, time-outs and trigger rules over opwatch.pipeline."""

from tasks.night import issues, plan, report, runs_to_measure, status
from tasks.run import benchmark, build, compare, confirm, publish

__all__ = [
    "benchmark",
    "build",
    "compare",
    "confirm",
    "issues",
    "plan",
    "publish",
    "report",
    "runs_to_measure",
    "status",
]
