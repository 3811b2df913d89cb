"""
# Bisect

Finds the commit or release that made a case slower, and verifies it on new data. It is `opwatch bisect` as a DAG; the
answer is in the task's log. Give one finding, whose issue then gets the answer, or `good`, `bad` and some cases.
With `bisect = true` in the settings, the nightly triggers it for each run's worst new finding.

## When it is red

The log says why: most often, the bad build is no slower than the good one on this host. A bisection that names no
culprit is green.
"""

from airflow.sdk import Param, dag

from opwatch.bundle.tasks import bisection
from opwatch.bundle.tasks.params import SELECTION, names, text
from opwatch.bundle.tasks.placement import MAX_ACTIVE_TASKS, on
from opwatch.bundle.tasks.policy import SETTINGS
from opwatch.names import FLAVORS

PARAMS = {
    "good": text("A fast commit or released wheel. Empty: the finding's baseline."),
    "bad": text("A later, slow one. Empty: the build in which the finding was found."),
    "via": names("The wheels in between, in order. Empty: the package's releases."),
    "branch": text("The branch of the settings whose repository has the refs."),
    "repository": text("A repository, in place of a branch."),
    "flavor": Param(None, type=["null", "string"], enum=[None, *FLAVORS], description="Empty: the branch's only one."),
    "with": names("Packages to install in every build."),
    "base_with": names("The same, for the good build only."),
    "candidate_with": names("The same, for the bad build only."),
    **SELECTION,
}


@dag(
    dag_id="opwatch_bisect",
    description="Find the commit or release that made a case slower",
    doc_md=__doc__,
    schedule=None,
    max_active_runs=1,
    max_active_tasks=MAX_ACTIVE_TASKS,
    params=PARAMS,
    tags=["opwatch"],
)
def bisect() -> None:
    on_gpu = bisection.bisect.override(task_id="bisect_gpu", **on(SETTINGS.gpu.queue))()
    bisection.choose_queue() >> [bisection.bisect.override(**on(SETTINGS.cluster.cpu_queue))(), on_gpu]


bisect()
