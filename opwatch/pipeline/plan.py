"""plan: pin each branch and flavor of a night to its builds and cases, once for all retries."""

import datetime

from pydantic import Field

from opwatch.builds.build import Pin
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.names import FLAVORS
from opwatch.pipeline.branches import Branch, parse_night
from opwatch.pipeline.history import History, is_decisive
from opwatch.pipeline.lanes import Lane
from opwatch.pipeline.notes import BACKFILL, NightPlan, RunPlan, RunRef
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.phrases import plural
from opwatch.store.schema import Row
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.samples import BASELINE, CANDIDATE


class NightRequest(Selection):
    """The nightly DAG's parameters."""

    date: str | None = None
    branches: list[str] = Field(default_factory=list)
    flavors: list[str] = Field(default_factory=list)
    again: bool = False
    dry_run: bool = False


def plan_night(workspace: Workspace, night: str, request: NightRequest, origin: str) -> NightPlan:
    if pinned := workspace.staging(night).load("night", NightPlan):
        return pinned
    refs, date = [], parse_night(request.date)
    for draft in draft_runs(workspace, night, request, origin):
        plan = draft if draft.reused else workspace.staging(draft.run).save("plan", draft)
        if not plan.problem:
            say(f"{plan.label}: {plan.reused or plural(len(plan.cases), 'case') + ' planned'}")
        refs.append(RunRef(**plan.model_dump(include=set(RunRef.model_fields))))
    planned = NightPlan(night=night, date=date, origin=origin, runs=refs, dry_run=request.dry_run)
    return workspace.staging(night).save("night", planned)


def load_night(workspace: Workspace, night: str) -> NightPlan:
    if plan := workspace.staging(night).load("night", NightPlan):
        return plan
    raise InputError(f"The night {night} was never planned. See the log of its plan task.")


def load_run(workspace: Workspace, run: str) -> RunPlan:
    if plan := workspace.staging(run).load("plan", RunPlan):
        return plan
    raise InputError(f"The plan of run {run} is gone from staging/. Start a new run.")


def draft_runs(workspace: Workspace, night: str, request: NightRequest, origin: str) -> list[RunPlan]:
    """Checks the whole request, and stores nothing."""
    date, lanes = parse_night(request.date), _lanes(workspace, request)
    histories = {lane.branch.name: History(workspace.store, lane.branch.name) for lane in lanes}
    return [_draft(lane, night, date, origin, histories[lane.branch.name], request.again) for lane in lanes]


def _lanes(workspace: Workspace, request: NightRequest) -> list[Lane]:
    named = (Branch(workspace, name) for name in request.branches or workspace.settings.branches)
    branches = {branch.name: branch for branch in named}.values()
    flavors = {choose("flavor", name, FLAVORS) for name in request.flavors}
    lanes = [(branch, flavor) for branch in branches for flavor in branch.settings.flavors]
    if absent := flavors - {flavor for _, flavor in lanes}:
        lanes[0][0].flavors(sorted(absent))  # which says what there is to choose from
    return [Lane(branch, flavor, request) for branch, flavor in lanes if flavor in flavors or not flavors]


def _draft(lane: Lane, night: str, date: datetime.date, origin: str, history: History, again: bool) -> RunPlan:
    try:
        lane.require_means()
        pins = {BASELINE: lane.branch.baseline(lane.flavor), CANDIDATE: lane.branch.on(lane.flavor, date)}
    except OpwatchError as error:  # it fails its own run, not the night
        plan = lane.draft(night, date, origin, {}, history)
        plan.problem, plan.problem_is_input = str(error), isinstance(error, InputError)
        return plan
    plan = lane.draft(night, date, origin, pins, history)
    if again:
        return plan
    if run := _same_night(plan, history):
        plan.run, plan.reused = run["run"], "Already complete, so not measured again (--again would)."
    elif lane.branch.moves(lane.flavor) and (run := _same_build(plan, history)):
        ours, theirs = pins[CANDIDATE].name, Pin.model_validate_json(run["candidate_pin"]).name
        change = "was" if ours == theirs else f"changes no build input since {theirs}, which was"
        plan.run, plan.date = run["run"], run["date"]
        plan.reused = (
            f"{ours} {change} measured for {run['date']}, so it is not built or measured again (--again would)."
        )
    return plan


def _same_night(plan: RunPlan, history: History) -> Row | None:
    for run in reversed(history.nights(plan.flavor)):
        is_same = (run["date"], run["request_id"]) == (plan.date, plan.request_id)
        if is_same and run["status"] == "complete" and not run["out_of_time"]:
            return run
    return None


def _same_build(plan: RunPlan, history: History) -> Row | None:
    if plan.origin == BACKFILL:
        return history.covering(plan, history.nights(plan.flavor))
    # Only the last run will do: after a revert, an older one would know nothing of what was found since.
    last = next((run for run in reversed(history.nights(plan.flavor)) if run["date"] <= plan.date), None)
    if not (last and last["request_id"] == plan.request_id and is_decisive(last, plan.verdicts)):
        return None
    # A finding that looked fixed needs a second run to recover.
    followed = history.followed(last)
    return last if all(each.finding in followed and is_alarm(followed[each.finding]) for each in plan.watches) else None
