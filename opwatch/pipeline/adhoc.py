"""Planning `compare`, `explain`, `bench` and `trace`, whose builds belong to no branch."""

from collections.abc import Mapping

from opwatch.builds import composing
from opwatch.builds.build import Pin
from opwatch.catalog.case import context_of
from opwatch.catalog.selection import Selection, select
from opwatch.errors import choose
from opwatch.frameworks.framework import Framework
from opwatch.measure import parameters
from opwatch.measure.requirements import with_fitted_inputs
from opwatch.names import FLAVORS
from opwatch.pipeline.branch.history import cases_of_findings
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run import purposes
from opwatch.pipeline.run.plan import RunPlan, new_plan
from opwatch.pipeline.workspace import Workspace
from opwatch.settings import AddedPackages
from opwatch.verdicts.samples import BASELINE, CANDIDATE
from opwatch.verdicts.sampling import CallCounts


def plan_adhoc(
    workspace: Workspace,
    sides: Mapping[str, str],
    selection: Selection,
    flavor: str | None = None,
    series: CallCounts | None = None,
    flags: AddedPackages | None = None,
) -> RunPlan:
    """`sides` gives the candidate's BUILD and, to compare, the baseline's. `flavor` is for those that have several."""
    settings, found = workspace.settings, cases_of_findings(workspace.store, selection.findings)
    framework = workspace.framework_of(sides.values(), flavor, workspace.added(CANDIDATE, flavor, flags))
    # Before any build is made, so that a slip shows at once.
    presumed = framework.usual_flavor if framework.has_recipes or not flavor else choose("flavor", flavor, FLAVORS)
    cases = select(selection, settings, presumed, found)
    pins = pin_sides(workspace, sides, framework, flavor, flags, on_gpu=context_of(cases) != "cpu")
    candidate = workspace.obtain(pins[CANDIDATE])
    workspace.require_flavor([candidate.pin, *pins.values()], flavor)
    actual = candidate.flavor_on(context_of(cases))
    like = actual if actual in settings.flavors else framework.gpu_flavor
    if settings.flavors[like] != settings.flavors[presumed]:
        cases = select(selection, settings, like, found)
    cases = [with_fitted_inputs(case, candidate, settings.measure) for case in cases]
    cases = parameters.counted(cases, lambda: candidate, settings.measure)
    suite = selection.suite_name(settings.suite)
    purpose = purposes.bench(suite, series) if series else purposes.compare(ADHOC, suite)
    return new_plan(workspace, purpose, ADHOC, actual, pins, cases)


def pin_sides(
    workspace: Workspace,
    sides: Mapping[str, str],
    framework: Framework,
    flavor: str | None,
    flags: AddedPackages | None,
    on_gpu: bool,
    merges: bool = True,
) -> dict[str, Pin]:
    """Each side's BUILD with its packages. With `merges`, a pull request counts as merged into the baseline."""
    presumed = flavor or (framework.gpu_flavor if on_gpu else framework.usual_flavor)
    if not framework.has_recipes:  # sources that are compiled must be given their flavor
        flavor = presumed
    texts, added = dict(sides), {side: workspace.added(side, presumed, flags) for side in sides}
    if merges and BASELINE in sides:
        bases = [sides[BASELINE], *(text for wanted in added[BASELINE] for text in wanted.texts)]
        merged = composing.all_as_merged(sides[CANDIDATE], added[CANDIDATE], bases, workspace.tokens())
        texts[CANDIDATE], added[CANDIDATE] = merged
        if (texts[BASELINE], added[BASELINE]) == (texts[CANDIDATE], added[CANDIDATE]):
            return dict.fromkeys(sides, workspace.pin(texts[CANDIDATE], flavor, added=added[CANDIDATE]))
    return {side: workspace.pin(texts[side], flavor, added=added[side]) for side in sides}
