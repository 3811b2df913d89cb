"""
# The nightly

For each branch and flavor in `opwatch.toml`, this builds the baseline and the candidate, screens every operator
category, measures the suspects again, and publishes Parquet. Then it files or updates one issue for the findings
confirmed together. **A night that finds a regression is green**; red means that a part is missing.

## When it is red

The log of `status` names each missing part. What did arrive is stored and judged.

| Missing | What to do |
|---|---|
| `build` | The message names the wheel and the cause. Correct the settings, and trigger a run |
| `benchmark_…`, `confirm` | The task was killed or timed out; check the host's memory, and trigger a run |
| `publish` | The store was down or refused. Run `opwatch doctor`, then clear `publish` |
| `issues` | The tracker was down or refused. Clear `issues`, or wait: the next night files what is still slow |

A triggered run measures only the branches and flavors that are not complete for its date; `again` measures them all.
A published run never changes, so clearing one benchmark task adds nothing to it.
"""

import datetime

from airflow.sdk import CronTriggerTimetable, Param, dag, task_group

from opwatch.catalog.catalog import Catalog
from opwatch.names import DTYPES, SUITES
from tasks import benchmark, build, compare, confirm, issues, plan, publish, report, runs_to_measure, status
from tasks.policy import SETTINGS


def _names(description: str) -> Param:
    return Param(None, type=["null", "array"], items={"type": "string"}, description=description)


PARAMS = {
    "date": Param(
        None, type=["null", "string"], format="date", description="The night, in UTC. Empty: the run's date."
    ),
    "branches": _names("Branches from the settings. Empty: all."),
    "flavors": _names("Flavors from the settings. Empty: all."),
    "ops": _names("Only these operators."),
    "categories": _names("Only these categories."),
    "findings": _names("Only the cases of these findings."),
    "suite": Param(None, type=["null", "string"], enum=[None, *SUITES], description="Empty: the configured suite."),
    "cases": Param(None, type=["null", "string"], description="A cases file on the workers, or its JSON."),
    "forward_only": Param(False, type="boolean", description="Leave out the backward passes."),
    "threads": Param(None, type=["null", "integer"], minimum=1, description="Empty: the flavor's thread counts."),
    "dtype": Param(None, type=["null", "string"], enum=[None, *DTYPES], description="Empty: the flavor's types."),
    "ctx": Param(None, type=["null", "string"], description="cpu or gpu(N). Empty: cpu."),
    "again": Param(False, type="boolean", description="Measure even if this night is already complete."),
}


@dag(
    dag_id="opwatch_nightly",
    description="Benchmark MXNet's operators, and file an issue when a release branch regresses",
    doc_md=__doc__,
    # No start_date: with one, unpausing would start the last missed night at once.
    schedule=CronTriggerTimetable(SETTINGS.schedule, timezone="UTC", run_immediately=datetime.timedelta(minutes=5)),
    catchup=False,
    max_active_runs=1,
    params=PARAMS,
    tags=["opwatch"],
)
def nightly() -> None:
    @task_group(group_id="run")
    def measure(run: str) -> None:
        categories = Catalog(SETTINGS.catalog).categories()
        benchmarks = [benchmark.override(task_id=f"benchmark_{name}")(run, name) for name in categories]
        build(run) >> benchmarks >> compare(run) >> confirm(run) >> publish(run)

    night = plan()
    reported = report(night)
    measure.expand(run=runs_to_measure(night)) >> issues(night) >> reported
    status(night, reported)


nightly()
