"""A night through the stages that the DAG calls, without Airflow."""

import secrets

from opwatch.pipeline import report
from opwatch.pipeline.benchmark import benchmark
from opwatch.pipeline.build import build
from opwatch.pipeline.compare import compare
from opwatch.pipeline.confirm import confirm
from opwatch.pipeline.gains import confirm_lost_gains
from opwatch.pipeline.issues import sync_issues
from opwatch.pipeline.plan import NightRequest, load_run, plan_night
from opwatch.pipeline.publish import publish
from opwatch.pipeline.workspace import Workspace


def measure(date, origin="nightly", night=None, **request):
    """Up to its publishing."""
    workspace = Workspace()
    night = plan_night(workspace, night or secrets.token_hex(4), NightRequest(date=date, **request), origin)
    plans = [load_run(workspace, run.run) for run in night.runs if not run.reused]
    for plan in plans:
        build(workspace, plan)
        for part in plan.parts:
            benchmark(workspace, plan, part)
        compare(workspace, plan)
        confirm(workspace, plan)
    return workspace, night, plans


def finish(workspace, night, plans):
    for plan in plans:
        publish(workspace, plan)
        confirm_lost_gains(workspace, plan.branch, plan.run)
    sync_issues(workspace, night)
    return report.summarise(workspace, night)


def run_night(date, **request):
    return finish(*measure(date, **request))
