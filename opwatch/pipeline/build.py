"""build: make a run's environments, and prove their flavor."""

from pathlib import Path

from opwatch.builds import cache
from opwatch.builds.build import Build
from opwatch.catalog.selection import require_known
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.notes import Builds, RunPlan
from opwatch.pipeline.workspace import Workspace


def make_builds(plan: RunPlan) -> dict[str, Build]:
    if plan.problem:
        raise InputError(plan.problem)
    sides = {side: cache.obtain(pin) for side, pin in plan.pins.items()}
    require_known(plan.cases, (op for made in sides.values() for op in made.operators))
    for made in sides.values():
        if not made.has_cuda and any(case.ctx != "cpu" for case in plan.cases):
            raise InputError(f"{made.pin.source} was built without CUDA, so it cannot use a GPU. Use --ctx cpu.")
    return sides


def build(workspace: Workspace, plan: RunPlan) -> None:
    sides = make_builds(plan)
    for made in sides.values():
        made.prove_flavor(plan.flavor)
    workspace.staging(plan.run).save("builds", Builds(sides=sides))


def built(workspace: Workspace, plan: RunPlan) -> dict[str, Build]:
    """The run's builds on this host, which need not be the one that made them."""
    builds = workspace.staging(plan.run).load("builds", Builds)
    if builds is None:
        raise OpwatchError(f"{plan.label} has no builds. See the log of its build task.")
    return {side: made if Path(made.python).exists() else cache.obtain(made.pin) for side, made in builds.sides.items()}
