"""The bisect DAG's tasks."""

from typing import TYPE_CHECKING

from airflow.sdk import task

from opwatch.bundle.tasks import params
from opwatch.bundle.tasks.policy import BISECTING, QUICK, explained

if TYPE_CHECKING:
    from opwatch.pipeline.release.bisect_plan import BisectRequest


def _request() -> "BisectRequest":
    from opwatch import documents
    from opwatch.pipeline.release.bisect_plan import BisectRequest

    return documents.validate(BisectRequest, params.given(), "The run's parameters")


@task.branch(**QUICK)
def choose_queue() -> str:
    from opwatch.pipeline.release.bisect_plan import needs_gpu
    from opwatch.pipeline.workspace import Workspace

    with explained():
        return "bisect_gpu" if needs_gpu(Workspace(), _request()) else "bisect"


@task(**BISECTING)
def bisect() -> None:
    from opwatch.pipeline.night import dashboard
    from opwatch.pipeline.release.bisect import bisect
    from opwatch.pipeline.workspace import Workspace

    with explained():
        print(bisect(Workspace(), _request()).report().markdown())
        dashboard.refresh(Workspace())
