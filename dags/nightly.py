"""
# The nightly

For each scheduled branch and flavor in `opwatch.toml`, this builds the baseline and the candidate, screens every
operator category, measures the suspects again, and publishes Parquet. Then it files or updates one issue for the
findings confirmed together. **A night that finds a regression is green**; red means that a part is missing.

## When it is red

The log of `status` names each missing part. What did arrive is stored and judged.

| Missing | What to do |
|---|---|
| `build` | The message names the cause: a missing wheel, compiler or GPU, or the compile's first error and its log |
| `benchmark_…`, `confirm` | The task was killed or timed out; check the host's memory, and trigger a run |
| Time, or verdicts | Raise `measure.budget_seconds`, or check the host with `opwatch doctor --noise` |
| A task with no log | No worker took it. Check that its queue has one, and its pool no more slots than workers |
| `publish` | The store was down or refused. Run `opwatch doctor`, then clear `publish` |
| `gains` | It died while measuring against an earlier build. Clear it, or run `opwatch gate --measure` |
| `issues` | The tracker was down or refused. Clear `issues`, or wait: the next night files what is still slow |

A red `hunt` leaves the night green, with a warning in its summary.
A task that stays *scheduled* waits for a slot of its pool, or for a pool that does not exist: see Admin, Pools.
`docs/faults.md` has the other faults.

A triggered run measures only the branches and flavors that are not complete for its date; `again` measures them all.
A published run never changes, so clearing one benchmark task adds nothing to it.
"""

import datetime
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import Param, chain, dag, task_group

from opwatch.bundle.tasks import night as once
from opwatch.bundle.tasks.compatibility import CronTriggerTimetable
from opwatch.bundle.tasks.params import FLAVORS, SELECTION, names
from opwatch.bundle.tasks.placement import MAX_ACTIVE_TASKS
from opwatch.bundle.tasks.policy import NIGHTLY_DAG, QUICK, SETTINGS, queues
from opwatch.bundle.tasks.run import step_task
from opwatch.catalog.catalog import Catalog
from opwatch.pipeline.run import order

PARAMS = {
    "date": Param(
        None, type=["null", "string"], format="date", description="The night, in UTC. Empty: the run's date."
    ),
    "branches": names("Branches from the settings. Empty: all that are scheduled."),
    "flavors": FLAVORS,
    **SELECTION,
    "again": Param(False, type="boolean", description="Measure even if this night is already complete."),
    "dry_run": Param(False, type="boolean", description="Post nothing; the report shows what would be posted."),
    "jobs": Param(
        None, type=["null", "integer"], minimum=0, description="Process pairs side by side. Empty: the settings'."
    ),
}


@dag(
    dag_id=NIGHTLY_DAG,
    description="Benchmark a framework's operators, and file an issue when a release branch regresses",
    doc_md=__doc__,
    # No start_date: with one, unpausing would start the last missed night at once.
    schedule=CronTriggerTimetable(SETTINGS.schedule, timezone="UTC", run_immediately=datetime.timedelta(minutes=5)),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=MAX_ACTIVE_TASKS,
    params=PARAMS,
    tags=["opwatch"],
)
def nightly() -> None:
    def stages(run: str, queue: str, build_queue: str) -> None:
        before: list[Any] = []
        for steps in order.steps(Catalog(SETTINGS.catalog).categories()):
            tasks = [step_task(step, run, queue, build_queue) for step in steps]
            for task in tasks:
                before >> task
            before = tasks

    night = once.plan()
    closing = [once.after_all_runs.override(task_id=name)(night, name) for name in order.AFTER_ALL_RUNS]
    chain(*closing)
    filed, status = closing[0], closing[-1]
    # A task's queue is fixed when the DAG is parsed, so GPU runs have a group of their own.
    for on_gpu, group in ((False, "run"), (True, "gpu_run")):
        runs = once.runs_to_measure.override(task_id=f"{group}s_to_measure")(night, on_gpu)
        task_group(group_id=group)(stages).partial(**queues(on_gpu)).expand(run=runs) >> filed
    if SETTINGS.bisect:
        trigger = TriggerDagRunOperator.partial(task_id="bisect", trigger_dag_id="opwatch_bisect", **QUICK)
        wanted = once.bisections(night)
        filed >> wanted
        trigger.expand(conf=wanted) >> status


nightly()
