"""The tasks that a night has once. XCom carries only ids; everything else goes through the store."""

from airflow.sdk import get_current_context, task

from opwatch.bundle.tasks.compatibility import AirflowFailException, TriggerRule
from opwatch.bundle.tasks.params import given
from opwatch.bundle.tasks.policy import QUICK, SETTINGS, explained, night_is_working
from opwatch.errors import OpwatchError


@task(**QUICK)
def plan() -> str:
    from opwatch import documents
    from opwatch.identity import short_hash
    from opwatch.pipeline.night.plan import NightRequest, plan_night
    from opwatch.pipeline.origins import BACKFILL, NIGHTLY
    from opwatch.pipeline.workspace import Workspace

    run = get_current_context()["dag_run"]
    params = given()
    # Retries share a night; a cleared plan task starts a new one.
    night = short_hash(params.pop("night", None) or [run.run_id, str(run.run_after), run.clear_number])
    # A manual run has no logical date.
    params.setdefault("date", (run.logical_date or run.run_after).date().isoformat())
    with explained(), night_is_working("plan"):
        request = documents.validate(NightRequest, params, "The run's parameters")
        return plan_night(Workspace(), night, request, BACKFILL if run.run_type == "backfill" else NIGHTLY).night


@task(**QUICK)
def runs_to_measure(night: str, on_gpu: bool) -> list[str]:
    from opwatch.pipeline.night.plan import load_night
    from opwatch.pipeline.workspace import Workspace

    with explained(), night_is_working("plan"):
        runs = load_night(Workspace(), night).runs
        return [run.address.run for run in runs if not run.reused and run.on_gpu == on_gpu]


@task(**QUICK, trigger_rule=TriggerRule.ALL_DONE)
def after_all_runs(night: str | None, name: str) -> None:
    """The last of these is the DAG's only leaf, so the DAG run takes its state from that one."""
    from opwatch import hostlock
    from opwatch.pipeline.night import alerts, closing
    from opwatch.pipeline.night.plan import load_night
    from opwatch.pipeline.workspace import Workspace

    if night:
        hostlock.give_up(night)
    with explained(), night_is_working(name):
        try:
            workspace = Workspace()
            closing.perform(workspace, load_night(workspace, night), name)
        except OpwatchError as error:
            if name != "status":
                raise
            # The webhook matters most when the store is what failed, so it is called for any error.
            missing = error.missing if isinstance(error, closing.IncompleteNightError) else [str(error)]
            if get_current_context()["dag_run"].run_type != "backfill" and not given().get("dry_run"):
                alerts.night_failed(SETTINGS.alerts, missing)
            raise AirflowFailException(str(closing.IncompleteNightError(missing))) from None


@task(**QUICK, trigger_rule=TriggerRule.ALL_DONE)
def bisections(night: str | None) -> list[dict[str, list[str]]]:
    from opwatch.pipeline.night.issues import findings_to_bisect
    from opwatch.pipeline.night.plan import load_night
    from opwatch.pipeline.workspace import Workspace

    if "night" in given():  # `opwatch nightly` has no scheduler to run them
        return []
    with explained():
        workspace = Workspace()
        return [{"findings": [each]} for each in findings_to_bisect(workspace, load_night(workspace, night))]
