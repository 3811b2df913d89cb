"""The stage that takes a first look at one category's cases, and stages the samples."""

from opwatch.catalog.case import context_of
from opwatch.errors import InputError
from opwatch.pipeline.run import columns, order
from opwatch.pipeline.run.build import built
from opwatch.pipeline.run.notes import Sampling
from opwatch.pipeline.run.plan import ALL_CATEGORIES, RunPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.store.staging import Staging
from opwatch.verdicts.samples import CANDIDATE, OWN, SCREEN
from opwatch.verdicts.sampling import Counted, Screen

SCREEN_SHARE = 0.75  # of the budget; the rest is kept for confirming
SURVEY_PROCESSES = 3  # for one build's numbers: the median of three outvotes one unlucky process


def task_name(category: str) -> str:
    return order.Step(order.BENCHMARK, category).name


def arrived(staged: set[str], plan: RunPlan) -> list[str]:
    """The categories whose samples are staged."""
    return [category for category in plan.categories if task_name(category) in staged]


def seconds_spent(staging: Staging, plan: RunPlan) -> float:
    return sum(staging.load_samples_note(task_name(each), Sampling).seconds for each in arrived(staging.names(), plan))


def screen(workspace: Workspace, plan: RunPlan, category: str) -> None:
    staging, cases, name = workspace.staging(plan.run), plan.cases_in(category), task_name(category)
    if name in staging.names():
        return
    if "publish" in staging.names():
        raise InputError(
            "This run is already published, and stays as it is. Clear the plan task, or trigger a new run."
        )
    builds, purpose, budget = built(workspace, plan), plan.purpose, plan.measure.budget_seconds * SCREEN_SHARE
    stage = Counted(SURVEY_PROCESSES, purpose.call_counts) if purpose.call_counts else Screen(plan.rules())
    with workspace.lab.exclusive(f"measuring {plan.label}", budget):
        if name in (staged := staging.names()):  # delivered twice, and the other has finished meanwhile
            return
        place = ""
        if category != ALL_CATEGORIES:
            place = f"{plan.label}: [{len(arrived(staged, plan)) + 1}/{len(plan.categories)}] {category}: "
        say(f"{place}measuring {plural(len(cases), 'case')}")
        sampled = workspace.lab.measure(builds, cases, stage, plan.measure, budget - seconds_spent(staging, plan))
        host = workspace.lab.host(context_of(plan.cases), sampled.gpu_clocks_mhz)
        ignored = workspace.lab.ignored_variables(builds, plan.cases, plan.measure)
        note = Sampling(host=host, seconds=sampled.seconds, out_of_time=sampled.out_of_time, warnings=ignored)
        if host.gpu and (too_new := host.gpu.warning(builds[CANDIDATE].cuda or "")):
            note.warnings.append(too_new)
        note.footprints = {timing.key: seen for timing, seen in sampled.footprints.items()}
        staging.save_samples(name, columns.samples_table(plan, cases, OWN, SCREEN, sampled.samples), note)
