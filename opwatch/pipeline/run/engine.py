"""Performing a run's stages, in the order that order.py gives. Every kind of run goes through here."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

from opwatch.builds.build import Pin
from opwatch.errors import OpwatchError
from opwatch.pipeline.run import (
    build,
    confirm,
    failures,
    gains,
    hunting,
    isolated,
    order,
    publish,
    purposes,
    screen,
    suspects,
)
from opwatch.pipeline.run.notes import Done
from opwatch.pipeline.run.order import Step
from opwatch.pipeline.run.plan import RunPlan, new_plan
from opwatch.pipeline.run.publish import Outcome
from opwatch.pipeline.run.purposes import Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.rows import Comparison
from opwatch.store.backend import Folder
from opwatch.team_rules import in_force
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def run(
    workspace: Workspace,
    plan: RunPlan,
    stop_before: Callable[[Step], bool] = lambda _: False,
    survives: Callable[[Step, Exception], bool] = lambda *_: False,
) -> Outcome | None:
    """Returns what was published, unless it stopped before that or an earlier attempt had published.

    Steps that an earlier attempt finished cost nothing. A failure that it `survives` is published as a missing part.
    """
    outcome = None
    with workspace.lab.keeping(plan.night):
        for step in itertools.chain(*order.steps(plan.categories)):
            if why_skipped(workspace, plan, step):
                continue
            if stop_before(step):
                break
            try:
                outcome = perform(workspace, plan, step) or outcome
            except Exception as error:
                if not survives(step, error):
                    raise
                say(f"{step.name} failed: {failures.reason_for(error)}")
    return outcome


def why_skipped(workspace: Workspace, plan: RunPlan, step: Step) -> str | None:
    stage, purpose = step.stage, plan.purpose
    if step.category and step.category not in plan.categories:
        return "No selected case is in this category."
    if stage in (order.SUSPECTS, order.CONFIRM) and purpose.call_counts:
        return "There is nothing to judge."
    if stage is order.GAINS and not purpose.looks_back:
        return "Only a build of the branch is held to its earlier builds."
    if stage is order.HUNT and not purpose.hunt_seconds:
        return "Only a night of the whole suite is hunted in, and only if hunt.seconds is set."
    if stage.needs and stage.needs not in workspace.staging(plan.run).names():
        return f"An earlier stage failed, and left no {stage.needs}."
    return None


def perform(workspace: Workspace, plan: RunPlan, step: Step, in_child: bool = False) -> Outcome | None:
    """One step. `in_child` gives a screen a process of its own, so that a kill costs only that category."""
    screen_category = isolated.screen if in_child else screen.screen
    work: dict[order.Stage, Callable[[Workspace, RunPlan], Outcome | None]] = {
        order.BUILD: build.build,
        order.BENCHMARK: lambda *_: screen_category(workspace, plan, step.category or ""),
        order.SUSPECTS: suspects.name_suspects,
        order.CONFIRM: confirm.confirm,
        order.PUBLISH: publish.publish,
        order.GAINS: _gains,
        order.HUNT: _hunt,
    }
    with failures.recorded(workspace.staging(plan.run), step.name):
        return work[step.stage](workspace, plan)


def run_alone(workspace: Workspace, plan: RunPlan, store: bool = True, may_fail: bool = False) -> Outcome:
    """A new run that no other process will continue, so its stages meet in a temporary folder.

    With `may_fail`, a stage's failure is published as a missing part, where it would otherwise be raised.
    """
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        local = workspace.staging_in(Folder(Path(folder)))
        published = run(
            local,
            plan,
            stop_before=lambda step: step.stage is order.PUBLISH and not store,
            survives=lambda step, error: (
                may_fail and step.stage is not order.PUBLISH and isinstance(error, OpwatchError)
            ),
        )
        return published or publish.conclude(local, plan)


def recheck(
    workspace: Workspace,
    origin: str,
    branch: str,
    flavor: str,
    builds: tuple[Pin, Pin],
    suspect: Suspect,
    store: bool = True,
    rules_of: str | None = None,
) -> Comparison:
    """The verdict on one suspect, between an older build and a newer one. `rules_of` is another branch's name."""
    pins = dict(zip((BASELINE, CANDIDATE), builds, strict=True))
    plan = new_plan(workspace, purposes.recheck(origin, suspect), branch, flavor, pins)
    plan.team_rules = in_force(workspace.settings.rules, rules_of or branch, flavor, plan.address.date)
    return next(row for row in run_alone(workspace, plan, store).comparisons if row["metric"] == suspect.metric)


def look_back(workspace: Workspace, branch: str, published_run: str) -> None:
    """Measures that run's candidate against each earlier build that it is held to."""
    while plan := gains.next_plan(workspace, branch, published_run):
        run_alone(workspace, plan, may_fail=True)


def _gains(workspace: Workspace, plan: RunPlan) -> None:
    look_back(workspace, plan.address.branch, plan.run)
    workspace.staging(plan.run).save(order.GAINS.name, Done())


def _hunt(workspace: Workspace, plan: RunPlan) -> None:
    if confirming := hunting.plan_for_tonight(workspace, plan):
        run_alone(workspace, confirming, may_fail=True)
    workspace.staging(plan.run).save(order.HUNT.name, Done())
