"""build: make a run's environments, and prove their flavor."""

from collections.abc import Collection
from pathlib import Path

from opwatch.builds import cache
from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.selection import require_known
from opwatch.errors import InputError, OpwatchError
from opwatch.measure.coverage import newly_uncovered
from opwatch.measure.libraries import require_loadable
from opwatch.pipeline.notes import Builds, RunPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def make_builds(plan: RunPlan) -> dict[str, Build]:
    if plan.problem:
        raise InputError(plan.problem)
    sides = {side: cache.obtain(pin) for side, pin in plan.pins.items()}
    require_runnable(plan.cases, sides.values())
    if plan.suite == "cases":  # in a suite, one bad library must not cost the other cases their run
        require_loadable(plan.cases, sides.values(), plan.measure)
    return sides


def require_runnable(cases: Collection[Case], builds: Collection[Build]) -> None:
    require_known(cases, builds)
    for made in builds:
        require_device(cases, made)


def require_device(cases: Collection[Case], made: Build) -> None:
    if not made.has_cuda and (ctx := next((case.ctx for case in cases if case.ctx != "cpu"), None)):
        raise InputError(
            f"{made.pin.source} was built without CUDA, so it cannot use a GPU such as {ctx}. "
            "Use the context cpu, or a CUDA build."
        )


def build(workspace: Workspace, plan: RunPlan) -> None:
    sides = make_builds(plan)
    for made in sides.values():
        made.prove_flavor(plan.flavor)
    cases = [*Catalog(workspace.settings.catalog).suite("full"), *plan.cases]
    uncovered = newly_uncovered(sides[BASELINE], sides[CANDIDATE], cases, plan.measure)
    workspace.staging(plan.run).save("builds", Builds(sides=sides, uncovered=uncovered))


def built(workspace: Workspace, plan: RunPlan) -> dict[str, Build]:
    """The run's builds on this host, which need not be the one that made them."""
    builds = workspace.staging(plan.run).load("builds", Builds)
    if builds is None:
        raise OpwatchError(f"{plan.label} has no builds. See the log of its build task.")
    return {side: made if Path(made.python).exists() else cache.obtain(made.pin) for side, made in builds.sides.items()}
