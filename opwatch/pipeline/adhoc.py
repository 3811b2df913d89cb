"""`compare` and `bench`: the night's stages in one process, for builds that belong to no branch."""

import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path

from opwatch.builds.build import Pin
from opwatch.catalog.selection import Selection, select
from opwatch.pipeline import publish
from opwatch.pipeline.benchmark import benchmark
from opwatch.pipeline.build import make_builds
from opwatch.pipeline.compare import compare
from opwatch.pipeline.confirm import confirm
from opwatch.pipeline.history import cases_of_findings
from opwatch.pipeline.lanes import new_plan
from opwatch.pipeline.notes import ADHOC, ALL_CATEGORIES, PAIRED, Builds, Question, RunPlan, Suspects, now
from opwatch.pipeline.workspace import Workspace
from opwatch.store.backend import Folder
from opwatch.verdicts.samples import BASELINE, CANDIDATE
from opwatch.verdicts.stages import Series


def plan_adhoc(
    workspace: Workspace,
    sides: Mapping[str, str],
    selection: Selection,
    flavor: str | None = None,
    series: Series | None = None,
) -> RunPlan:
    """`sides` gives the candidate's BUILD and, to compare, the baseline's. `flavor` is for those to be compiled."""
    settings, found = workspace.settings, cases_of_findings(workspace.store, selection.findings)
    cases = select(selection, settings, "native", found)  # before any build is made, so that a slip shows at once
    by_text = {text: workspace.pin(text, flavor) for text in dict.fromkeys(sides.values())}
    actual = workspace.obtain(by_text[sides[CANDIDATE]]).flavor
    like = actual if actual in settings.flavors else "cu101"
    return new_plan(
        workspace,
        secrets.token_hex(6),
        now().date(),
        origin=ADHOC,
        branch=ADHOC,
        flavor=actual,
        pins={side: by_text[text] for side, text in sides.items()},
        cases=cases
        if settings.flavors[like] == settings.flavors["native"]
        else select(selection, settings, like, found),
        parts=[ALL_CATEGORIES],
        suite=selection.suite_name(settings.suite),
        series=series,
    )


def plan_paired(
    workspace: Workspace, origin: str, branch: str, flavor: str, builds: tuple[Pin, Pin], questions: list[Question]
) -> RunPlan:
    """A run with no screen, which only confirms the questions."""
    return new_plan(
        workspace,
        secrets.token_hex(6),
        now().date(),
        origin=origin,
        branch=branch,
        flavor=flavor,
        pins=dict(zip((BASELINE, CANDIDATE), builds, strict=True)),
        cases=list({question.case.id: question.case for question in questions}.values()),
        parts=[],
        suite=PAIRED,
        questions=questions,
    )


def measure_adhoc(workspace: Workspace, plan: RunPlan) -> publish.Outcome:
    """Stores nothing; `publish.write` does."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        local = workspace.staging_in(Folder(Path(folder)))
        local.staging(plan.run).save("builds", Builds(sides=make_builds(workspace, plan)))
        for part in plan.parts:
            benchmark(local, plan, part)
        if plan.questions:
            local.staging(plan.run).save("compare", Suspects(parts=[], questions=plan.questions))
        elif BASELINE in plan.pins:
            compare(local, plan)
        if BASELINE in plan.pins:
            confirm(local, plan)
        return publish.conclude(local, plan)


def measure_and_publish(workspace: Workspace, plan: RunPlan) -> publish.Outcome:
    outcome = measure_adhoc(workspace, plan)
    publish.write(workspace, plan, outcome)
    return outcome
