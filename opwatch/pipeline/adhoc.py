"""`compare` and `bench`: the night's stages in one process, for builds that belong to no branch."""

import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path

from opwatch.builds import cache, pins
from opwatch.catalog.selection import Selection, select
from opwatch.pipeline import publish
from opwatch.pipeline.benchmark import benchmark
from opwatch.pipeline.build import make_builds
from opwatch.pipeline.compare import compare
from opwatch.pipeline.confirm import confirm
from opwatch.pipeline.history import cases_of_findings
from opwatch.pipeline.notes import ADHOC, ALL_CATEGORIES, Builds, RunPlan, now
from opwatch.pipeline.workspace import Workspace
from opwatch.store.backend import Folder
from opwatch.verdicts.samples import BASELINE, CANDIDATE
from opwatch.verdicts.stages import Series


def plan_adhoc(
    workspace: Workspace, sides: Mapping[str, str], selection: Selection, series: Series | None = None
) -> RunPlan:
    """`sides` gives the candidate's BUILD and, to compare, the baseline's."""
    settings = workspace.settings
    found = cases_of_findings(workspace.store, selection.findings) if selection.findings else []
    # Selected before any build is made, so that a slip in it is reported at once.
    cases = {flavor: select(selection, settings, flavor, found) for flavor in settings.flavors}
    by_text = {text: pins.pin(text, Path.cwd()) for text in dict.fromkeys(sides.values())}
    flavor = cache.obtain(by_text[sides[CANDIDATE]]).flavor
    today = now().date()
    run = f"{today}-{secrets.token_hex(6)}"
    return RunPlan(
        run=run,
        night=run,
        date=today,
        origin=ADHOC,
        branch=ADHOC,
        flavor=flavor,
        pins={side: by_text[text] for side, text in sides.items()},
        cases=cases.get(flavor, cases["native"]),
        parts=[ALL_CATEGORIES],
        suite=selection.suite_name(settings.suite),
        verdicts=settings.verdicts,
        measure=settings.measure,
        series=series,
    )


def measure_adhoc(workspace: Workspace, plan: RunPlan) -> publish.Outcome:
    """Stores nothing; `publish.write` does."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        local = workspace.staging_in(Folder(Path(folder)))
        local.staging(plan.run).save("builds", Builds(sides=make_builds(plan)))
        benchmark(local, plan, ALL_CATEGORIES)
        if BASELINE in plan.pins:
            compare(local, plan)
            confirm(local, plan)
        return publish.conclude(local, plan)
