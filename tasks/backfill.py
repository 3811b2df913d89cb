"""The backfill DAG's tasks. XCom carries only the backfill's id and positions in its list of nights."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from airflow.sdk import task

from opwatch.bundle.tasks import params
from opwatch.bundle.tasks.compatibility import AirflowFailException, AirflowSkipException, TriggerRule
from opwatch.bundle.tasks.policy import BUILDING, QUICK, explained
from opwatch.pipeline.release import precedence

if TYPE_CHECKING:
    from opwatch.pipeline.release.backfill_plan import Backfill
    from opwatch.pipeline.workspace import Workspace

WAIT_SECONDS = 7 * 86400
SLOT_SECONDS = 120  # after this long, the next step waits for a new turn, so that a night that is due gets the worker
LOWEST_PRIORITY: dict[str, Any] = {"priority_weight": -1, "weight_rule": "absolute"}


@contextlib.contextmanager
def _loaded(backfill: str | None) -> Iterator[tuple["Workspace", "Backfill"]]:
    from opwatch.pipeline.release.backfill_plan import Backfill
    from opwatch.pipeline.workspace import Workspace

    with explained():
        workspace = Workspace()
        planned = workspace.staging(backfill).load("backfill", Backfill) if backfill else None
        if planned is None:
            raise AirflowFailException("The backfill was never planned. See the log of the plan task.")
        if planned.request.dry_run:
            raise AirflowSkipException("A dry run: see the log of the plan task.")
        yield workspace, planned


@task(**QUICK)
def plan() -> str:
    from opwatch import documents
    from opwatch.pipeline.release import backfill_plan
    from opwatch.pipeline.workspace import Workspace
    from opwatch.report.backfill import nights_table

    with explained():
        workspace, name = Workspace(), secrets.token_hex(6)
        request = documents.validate(backfill_plan.BackfillRequest, params.given(), "The run's parameters")
        planned = workspace.staging(name).save("backfill", backfill_plan.plan_backfill(workspace, request))
        print(nights_table(backfill_plan.dry_run_rows(planned)).markdown())
        print(*backfill_plan.dry_run_closing(workspace, planned))
    return name


@task(**QUICK)
def nights(backfill: str, on_gpu: bool) -> list[int]:
    with _loaded(backfill) as (_, planned):
        return [at for at, night in enumerate(planned.pending()) if (night.flavor in planned.gpu_flavors) == on_gpu]


# A sensor, so that it gives its slot back while the nightly runs.
@task.sensor(
    **BUILDING, **LOWEST_PRIORITY, mode="reschedule", poke_interval=15, timeout=WAIT_SECONDS, max_active_tis_per_dag=1
)
def measure(backfill: str, position: int) -> bool:
    from opwatch.pipeline.release.backfill import measure_night

    start = time.monotonic()

    def must_yield() -> bool:
        return precedence.night_is_running() or time.monotonic() - start > SLOT_SECONDS

    with _loaded(backfill) as (workspace, planned):
        return measure_night(workspace, planned, planned.pending()[position], must_yield)


@task(**QUICK, trigger_rule=TriggerRule.ALL_DONE)
def gain_searches(backfill: str | None, on_gpu: bool) -> list[bool]:
    """Empty if there is nothing for that queue, which may have no worker."""
    with _loaded(backfill) as (_, planned):
        if any((night.flavor in planned.gpu_flavors) == on_gpu for night in planned.nights):
            return [on_gpu]
        return []


@task(**BUILDING)
def gains(backfill: str, on_gpu: bool) -> None:
    from opwatch.pipeline.release.backfill import look_for_lost_gains

    with _loaded(backfill) as (workspace, planned):
        look_for_lost_gains(workspace, planned, on_gpu)


@task(**QUICK, trigger_rule=TriggerRule.ALL_DONE)
def conclude(backfill: str | None) -> None:
    """The only leaf, so the run takes its state from this task."""
    from opwatch.pipeline.night import dashboard
    from opwatch.pipeline.release.backfill import summarise

    with _loaded(backfill) as (workspace, planned):
        summary = summarise(workspace, planned)
        dashboard.refresh(workspace)
    print(summary.report().markdown())
    if not summary.is_complete:
        raise AirflowFailException("Some nights have no answer; the lines above name them.")
