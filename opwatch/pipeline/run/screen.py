"""The stage that takes a first look at one category's cases, and stages the samples.

Starting processes is most of a small category's time. So the first task of several small ones measures them together.
"""

import secrets
import time
from collections import Counter

from opwatch.builds.build import Build
from opwatch.catalog.case import Case, context_of, timings_of
from opwatch.errors import InputError
from opwatch.hunt.changed_code import changed_families
from opwatch.pipeline.branch.over_nights import SPARE_SHARE
from opwatch.pipeline.run import columns, order
from opwatch.pipeline.run.build import built
from opwatch.pipeline.run.failures import reason_for
from opwatch.pipeline.run.notes import Attempt, Sampling
from opwatch.pipeline.run.plan import ALL_CATEGORIES, RunPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import first_few, plural
from opwatch.store.staging import Staging
from opwatch.verdicts.samples import BASELINE, CANDIDATE, OWN, SCREEN
from opwatch.verdicts.sampling import Counted, Screen

SCREEN_SHARE = 0.75  # of the budget; the rest is kept for confirming
BUNDLE_CASES = 300  # at most: a few minutes of work, which a killed task loses and a backfill makes a night wait for
CHANGED_CODE_PAIRS = 6
SURVEY_PROCESSES = 3  # for one build's numbers: the median of three outvotes one unlucky process


def task_name(category: str) -> str:
    return order.Step(order.BENCHMARK, category).name


def arrived(staged: set[str], plan: RunPlan) -> list[str]:
    """The categories whose samples are staged."""
    return [category for category in plan.categories if task_name(category) in staged]


def seconds_spent(staging: Staging, plan: RunPlan) -> float:
    return sum(staging.load_samples_note(task_name(each), Sampling).seconds for each in arrived(staging.names(), plan))


def screen(workspace: Workspace, plan: RunPlan, category: str) -> None:
    staging, name = workspace.staging(plan.run), task_name(category)
    if name in staging.names():
        return
    if "publish" in staging.names():
        raise InputError(
            "This run is already published, and stays as it is. Clear the plan task, or trigger a new run."
        )
    builds = built(workspace, plan)
    with workspace.lab.exclusive(f"measuring {plan.label}", plan.measure.budget_seconds * SCREEN_SHARE):
        if name in staging.names():  # another task has measured it meanwhile
            return
        if others := _taken_along(staging, plan, category):
            try:
                _measure(workspace, plan, builds, [category, *others])
            except Exception as error:  # another category may be at fault
                say(f"{plan.label}: each category is measured by itself, after this failure: {reason_for(error)}")
        if name not in staging.names():
            _measure(workspace, plan, builds, [category])


def bundles(plan: RunPlan) -> list[list[str]]:
    """The categories that can share their process pairs. One whose cases need processes of their own stays out."""
    sizes = Counter(case.category for case in plan.cases)
    apart = {case.category for case in plan.cases if case.needs_own_processes}
    found: list[list[str]] = []
    for category in (each for each in plan.categories if each not in apart):
        fitting = (each for each in found if sum(sizes[name] for name in (*each, category)) <= BUNDLE_CASES)
        if bundle := next(fitting, None):
            bundle.append(category)
        else:
            found.append([category])
    return found


def _taken_along(staging: Staging, plan: RunPlan, category: str) -> list[str]:
    """The others of its bundle, for the first attempt of any of their tasks.

    If that attempt dies, each task measures only its own category, so one that kills its task costs no other its turn.
    """
    bundle = next((each for each in bundles(plan) if category in each), [])
    done = [category, *arrived(staging.names(), plan)]
    if others := [each for each in bundle if each not in done]:
        ours = Attempt(token=secrets.token_hex(6))
        if staging.save(f"bundle_{bundle[0]}", ours) == ours:
            return others
    return []


def _least_pairs(plan: RunPlan, builds: dict[str, Build], cases: list[Case]) -> dict[str, int]:
    """Those that earlier nights ask for, and more for the operators whose machine code differs between the builds."""
    if plan.purpose.least_pairs is None:
        return {}
    framework = builds[CANDIDATE].framework
    families = {framework.family(case.op) for case in cases}
    changed = changed_families(builds[BASELINE].library, builds[CANDIDATE].library, families)
    timings = timings_of([case for case in cases if framework.family(case.op) in changed])
    least = dict(plan.purpose.least_pairs)
    for timing in timings:
        least[timing.key] = max(CHANGED_CODE_PAIRS, least.get(timing.key, 0))
    return least


def _screen_of(plan: RunPlan, builds: dict[str, Build], cases: list[Case], done: list[str], spent: float) -> Screen:
    """It takes more pairs than usual only while the whole screen is on course to end within its spare time."""
    least_pairs = _least_pairs(plan, builds, cases)
    reached = (len(plan.cases_in(*done)) + len(cases)) / max(1, len(plan.cases))
    until = time.monotonic() + reached * SPARE_SHARE * plan.measure.budget_seconds - spent
    return Screen(plan.rules(), least_pairs, has_spare_time=lambda: time.monotonic() < until)


def _measure(workspace: Workspace, plan: RunPlan, builds: dict[str, Build], categories: list[str]) -> None:
    """Stages each category under the name of its own task. The first has the time that they took together."""
    staging, cases, first = workspace.staging(plan.run), plan.cases_in(*categories), categories[0]
    done, spent, place = arrived(staging.names(), plan), seconds_spent(staging, plan), ""
    if first != ALL_CATEGORIES:
        count = len(done) + len(categories)
        place = f"{plan.label}: [{count}/{len(plan.categories)}] {first_few(categories, 3)}: "
    say(f"{place}measuring {plural(len(cases), 'case')}")
    calls = plan.purpose.call_counts
    stage = Counted(SURVEY_PROCESSES, calls) if calls else _screen_of(plan, builds, cases, done, spent)
    seconds_left = plan.measure.budget_seconds * SCREEN_SHARE - spent
    sampled = workspace.lab.measure(builds, cases, stage, plan.measure, seconds_left)
    host = workspace.lab.host(context_of(plan.cases), sampled.gpu_clocks_mhz)
    warnings = workspace.lab.ignored_variables(builds, plan.cases, plan.measure)
    if host.gpu and (too_new := host.gpu.warning(builds[CANDIDATE].cuda)):
        warnings.append(too_new)
    for category in categories:
        own = {case.id: case for case in plan.cases_in(category)}
        note = Sampling(
            host=host,
            seconds=sampled.seconds if category == first else 0,
            out_of_time=sampled.out_of_time,
            warnings=warnings,
            footprints={timing.key: seen for timing, seen in sampled.footprints.items() if timing.case_id in own},
            cores_left=sampled.cores_left,
            measured_by=first,
        )
        samples = [sample for sample in sampled.samples if sample.case_id in own]
        staging.save_samples(task_name(category), columns.samples_table(plan, own.values(), OWN, SCREEN, samples), note)
