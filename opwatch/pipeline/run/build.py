"""The stage that makes a run's builds, and checks that they can run its cases."""

from opwatch.builds.build import Build
from opwatch.builds.cache import environments
from opwatch.builds.composing import require_like_origins
from opwatch.catalog.catalog import Catalog
from opwatch.errors import InputError, OpwatchError
from opwatch.measure.coverage import newly_uncovered
from opwatch.measure.requirements import require_gpu, require_loadable, require_runnable
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run.notes import Builds
from opwatch.pipeline.run.plan import RunPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def build(workspace: Workspace, plan: RunPlan) -> None:
    staging = workspace.staging(plan.run)
    if "builds" in staging.names():
        return
    builds = Builds(sides=make_builds(workspace, plan))
    if plan.purpose.lists_uncovered:
        cases = [*Catalog(workspace.settings.catalog, builds.sides[CANDIDATE].framework).suite("full"), *plan.cases]
        builds.uncovered = newly_uncovered(builds.sides[BASELINE], builds.sides[CANDIDATE], cases, plan.measure)
    staging.save("builds", builds)


def make_builds(workspace: Workspace, plan: RunPlan) -> dict[str, Build]:
    purpose, flavor = plan.purpose, plan.address.flavor
    if purpose.problem:
        raise InputError(purpose.problem)
    if purpose.origin != ADHOC:  # there, the flavor is only known from the build
        require_gpu(plan.cases, flavor)
        require_like_origins(*plan.pins.values())
    sides = {side: workspace.obtain(pin) for side, pin in plan.pins.items()}
    needed = [*plan.pins.values(), *(finding.baseline for finding in purpose.followed)]
    environments.trim(workspace.settings.cache_gb, keep=needed)
    if purpose.is_on_branch:  # elsewhere the sides may differ, as a package's flavor may between versions
        for made in sides.values():
            made.prove_flavor(flavor)
    require_runnable(plan.cases, sides.values(), plan.measure.memory_mb)
    if purpose.suite == "cases":  # in a suite, one bad library must not cost the other cases their run
        require_loadable(plan.cases, sides.values(), plan.measure)
    return sides


def built(workspace: Workspace, plan: RunPlan) -> dict[str, Build]:
    """The run's builds on this host, which need not be the one that made them."""
    builds = workspace.staging(plan.run).load("builds", Builds)
    if builds is None:
        raise OpwatchError(f"{plan.label} has no builds. See the log of its build task.")
    return {
        side: made if made.pin.kind == "interpreter" else workspace.obtain(made.pin)
        for side, made in builds.sides.items()
    }
