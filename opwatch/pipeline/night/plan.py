"""Planning a night: one run for each branch and flavor, unless an earlier run has its answer."""

import datetime
from typing import NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt

from opwatch.builds.composing import require_like_origins
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.names import FLAVORS
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.flavor import BranchFlavor
from opwatch.pipeline.branch.history import History, pin_of, when
from opwatch.pipeline.branch.restating import store_restated
from opwatch.pipeline.dates import parse_night
from opwatch.pipeline.origins import BACKFILL, NIGHTLY
from opwatch.pipeline.run.hunting import can_start_from
from opwatch.pipeline.run.plan import RunPlan, plan_for_night
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.rows import Run
from opwatch.settings import Settings
from opwatch.store.layout import RunAddress, address_of
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.rules import SKIPPED
from opwatch.verdicts.samples import BASELINE, CANDIDATE


class NightRequest(Selection):
    """The nightly DAG's parameters."""

    date: str | None = None
    branches: list[str] = Field(default_factory=list)
    flavors: list[str] = Field(default_factory=list)
    again: bool = False
    dry_run: bool = False
    jobs: NonNegativeInt | None = None


class NightRun(BaseModel):
    """The run that answers for one branch and flavor."""

    address: RunAddress
    optional: bool = False
    on_gpu: bool = False
    covers_suite: bool = False
    hunts: bool = False
    reused: str | None = None  # if it is an earlier run: why that will do


class NightPlan(BaseModel):
    night: str
    date: datetime.date
    origin: str
    runs: list[NightRun]
    dry_run: bool = False

    @property
    def is_live(self) -> bool:
        """Whether it may post, call and delete."""
        return self.origin == NIGHTLY and not self.dry_run


class Draft(NamedTuple):
    plan: RunPlan
    listed: NightRun
    problem: OpwatchError | None  # why its builds could not be pinned


def plan_night(workspace: Workspace, night: str, request: NightRequest, origin: str) -> NightPlan:
    if planned := workspace.staging(night).load("night", NightPlan):
        return planned
    drafts, date = draft_runs(workspace, night, request, origin, restates=True), parse_night(request.date)
    for plan, listed, problem in drafts:
        if request.jobs is not None:
            plan.measure = plan.measure.model_copy(update={"jobs": request.jobs})
        if not listed.reused:
            workspace.staging(plan.run).save("plan", plan)
        if not problem:
            say(f"{plan.label}: {listed.reused or plural(len(plan.cases), 'case') + ' planned'}")
    runs = [draft.listed for draft in drafts]
    planned = NightPlan(night=night, date=date, origin=origin, runs=runs, dry_run=request.dry_run)
    return workspace.staging(night).save("night", planned)


def load_night(workspace: Workspace, night: str | None) -> NightPlan:
    if plan := night and workspace.staging(night).load("night", NightPlan):
        return plan
    raise InputError("The night was never planned. See the log of its plan task.")


def draft_runs(
    workspace: Workspace, night: str, request: NightRequest, origin: str, restates: bool = False
) -> list[Draft]:
    """Checks the whole request. It stores nothing, unless it `restates` the findings that need it."""
    date, flavors = parse_night(request.date), _flavors(workspace, request)
    histories = {each.branch.name: History(workspace.store, each.branch.name) for each in flavors}
    for each in flavors:
        if restates and store_restated(each, histories[each.branch.name]):
            histories[each.branch.name] = History(workspace.store, each.branch.name)
    return [_draft(each, histories[each.branch.name], night, date, origin, request.again) for each in flavors]


def _flavors(workspace: Workspace, request: NightRequest) -> list[BranchFlavor]:
    wanted = {choose("flavor", name, FLAVORS) for name in request.flavors}
    named = (Branch(workspace, name) for name in request.branches or _unnamed_branches(workspace.settings, wanted))
    branches = list({branch.name: branch for branch in named}.values())
    present = [(branch, flavor) for branch in branches for flavor in branch.settings.flavors]
    if absent := wanted - {flavor for _, flavor in present}:
        branches[0].flavors(sorted(absent))  # which says what there is to choose from
    for branch in branches:
        if request.branches and wanted and wanted.isdisjoint(branch.settings.flavors):
            raise InputError(f"{branch.name} has none of the flavors that were asked for. Add one, or leave it out.")
    return [BranchFlavor(branch, flavor, request) for branch, flavor in present if flavor in wanted or not wanted]


def _unnamed_branches(settings: Settings, flavors: set[str]) -> list[str]:
    """The scheduled ones, and any other that alone has a flavor that was asked for."""
    unserved = flavors.difference(*(branch.flavors for branch in settings.scheduled_branches().values()))
    if names := [name for name, each in settings.branches.items() if each.scheduled or unserved & set(each.flavors)]:
        return names
    raise InputError(f"No branch is scheduled. Name one with --branch: {', '.join(settings.branches)}.")


def _draft(flavor: BranchFlavor, history: History, night: str, date: datetime.date, origin: str, again: bool) -> Draft:
    problem = None
    try:
        flavor.require_gpu_and_compiler()
        pins = {BASELINE: flavor.branch.baseline(flavor.name), CANDIDATE: flavor.branch.for_night(flavor.name, date)}
        require_like_origins(*pins.values())
    except OpwatchError as error:  # it fails its own run, not the night
        problem = error
    plan = plan_for_night(flavor, history, night, date, origin, problem or pins)
    if origin == NIGHTLY and flavor.covers_suite and any(map(can_start_from, plan.cases)):
        plan.purpose.hunt_seconds = flavor.workspace.settings.hunt.seconds / len(flavor.branch.settings.flavors)
    listed = NightRun(
        address=plan.address,
        optional=flavor.optional,
        on_gpu=flavor.on_gpu and not problem,
        covers_suite=flavor.covers_suite,
        hunts=plan.purpose.hunt_seconds > 0,
    )
    run = None if problem or again else flavor.final_run(history, pins, _reusable(flavor, history, plan))
    if run and flavor.accounts(history).of_earlier_builds(run).is_final:
        listed.address, listed.reused = address_of(run), _why_reused(plan, run)
    return Draft(plan, listed, problem)


def _reusable(flavor: BranchFlavor, history: History, plan: RunPlan) -> list[Run]:
    """The runs that may stand for this night, if they have measured what it asks."""
    date, nights, request = plan.address.date, history.nights(flavor.name), flavor.request_id(plan.pins)
    same_night = [run for run in nights if (run["date"], run["request_id"]) == (date, request)]
    if not flavor.branch.moves(flavor.name):
        return same_night
    if plan.purpose.origin == BACKFILL:
        return nights
    # Only the last run will do: after a revert, an older one would know nothing of what was found since.
    last = next((run for run in reversed(nights) if when(run)[0] <= date), None)
    if not last or last["request_id"] != request:
        return same_night
    # A finding that looked fixed needs a second run to recover, and one that was not judged needs another try.
    by_finding = history.verdicts_by_finding(last)
    verdicts = [by_finding.get(finding.id) for finding in plan.purpose.followed]
    if all(verdict and (is_alarm(verdict) or verdict["verdict"] == SKIPPED) for verdict in verdicts):
        return [*same_night, last]
    return same_night


def _why_reused(plan: RunPlan, run: Run) -> str:
    if run["date"] == plan.address.date:
        return "Already complete, so not measured again (--again would)."
    ours, theirs = plan.pins[CANDIDATE].name, pin_of(run["candidate_pin"]).name
    change = "was" if ours == theirs else f"changes no build input since {theirs}, which was"
    return f"{ours} {change} measured for {run['date']}, so it is not built or measured again (--again would)."
