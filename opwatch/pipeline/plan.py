"""plan: pin each branch and flavor of a night to its builds and cases, once for all retries."""

import datetime
from collections.abc import Iterator

from pydantic import Field

from opwatch.builds import pins
from opwatch.builds.build import Pin
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection, select
from opwatch.errors import InputError, OpwatchError, choose
from opwatch.identity import short_hash
from opwatch.names import FLAVORS
from opwatch.pipeline.history import History, cases_of_findings
from opwatch.pipeline.notes import NightPlan, OpenIssue, Question, RunPlan, RunRef, Watch, now
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.phrases import plural
from opwatch.verdicts.rules import METHOD_VERSION
from opwatch.verdicts.samples import BASELINE, CANDIDATE

FIRST_DATE = datetime.date(2015, 1, 1)  # MXNet is younger


class NightRequest(Selection):
    """The nightly DAG's parameters."""

    date: str | None = None
    branches: list[str] = Field(default_factory=list)
    flavors: list[str] = Field(default_factory=list)
    again: bool = False


def plan_night(workspace: Workspace, night: str, request: NightRequest, origin: str) -> NightPlan:
    if pinned := workspace.staging(night).load("night", NightPlan):
        return pinned
    refs = []
    for draft in draft_runs(workspace, night, request, origin):
        plan = draft if draft.reused else workspace.staging(draft.run).save("plan", draft)
        say(f"{plan.label}: {'already complete' if plan.reused else plural(len(plan.cases), 'case') + ' planned'}")
        refs.append(RunRef(**plan.model_dump(include=set(RunRef.model_fields))))
    return workspace.staging(night).save("night", NightPlan(night=night, date=refs[0].date, origin=origin, runs=refs))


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
    date, settings = _parse_date(request.date), workspace.settings
    found = cases_of_findings(workspace.store, request.findings)
    lanes = [
        (branch, flavor, select(request, settings, flavor, found)) for branch, flavor in _lanes(workspace, request)
    ]
    histories = {branch: History(workspace.store, branch) for branch, _, _ in lanes}
    plans = []
    for branch, flavor, cases in lanes:
        configured = select(Selection(), settings, flavor)
        plan = RunPlan(
            run=f"{date}-{short_hash(night, branch, flavor)}",
            night=night,
            date=date,
            origin=origin,
            branch=branch,
            flavor=flavor,
            optional=settings.branches[branch].flavors[flavor].optional,
            pins={},
            cases=cases,
            parts=sorted({case.category for case in cases}),
            suite=request.suite_name(settings.suite),
            covers_suite=_subjects(configured) <= _subjects(cases),
            verdicts=settings.verdicts,
            measure=settings.measure,
        )
        _pin_builds(workspace, plan)
        if plan.pins:
            _consult_history(plan, histories[branch], request.again)
        plans.append(plan)
    return plans


def _parse_date(text: str | None) -> datetime.date:
    today = now().date()
    try:
        date = datetime.date.fromisoformat(text) if text else today
    except ValueError as error:
        cause = "" if "isoformat" in str(error) else f" ({error})"
        raise InputError(f"{text!r} is not a date{cause}. Write it as YYYY-MM-DD, such as {today}.") from None
    if not FIRST_DATE <= date <= today:
        raise InputError(
            f"There is no night of {date} to measure. Give a date from {FIRST_DATE} to {today}, today in UTC."
        )
    return date


def _lanes(workspace: Workspace, request: NightRequest) -> list[tuple[str, str]]:
    configured = workspace.settings.branches
    branches = list(dict.fromkeys(choose("branch", name, configured) for name in request.branches)) or list(configured)
    flavors = {choose("flavor", name, FLAVORS) for name in request.flavors}
    lanes = [(branch, flavor) for branch in branches for flavor in configured[branch].flavors]
    if absent := flavors - {flavor for _, flavor in lanes}:
        raise InputError(
            f"The settings give {', '.join(branches)} no {min(absent)} flavor. Add it to {workspace.config}, "
            f"or choose from: {', '.join(sorted({flavor for _, flavor in lanes}))}."
        )
    return [(branch, flavor) for branch, flavor in lanes if flavor in flavors or not flavors]


def _subjects(cases: list[Case]) -> set[tuple[str, str]]:
    return {(case.id, phase) for case in cases for phase in case.phases}


def _pin_builds(workspace: Workspace, plan: RunPlan) -> None:
    """A build that cannot be pinned fails its own run, not the night."""
    watched, folder = workspace.settings.branches[plan.branch].flavors[plan.flavor], workspace.config.parent
    try:
        plan.pins = {BASELINE: pins.pin(watched.baseline, folder), CANDIDATE: pins.pin(watched.candidate, folder)}
    except OpwatchError as error:
        plan.problem, plan.problem_is_input = str(error), isinstance(error, InputError)


def _consult_history(plan: RunPlan, history: History, again: bool) -> None:
    keys = {side: pin.key for side, pin in plan.pins.items()}
    plan.request_id = short_hash(keys, sorted(_subjects(plan.cases)), plan.verdicts.model_dump(), METHOD_VERSION)
    for run in history.runs:
        same = (run["date"], run["flavor"], run["request_id"]) == (plan.date, plan.flavor, plan.request_id)
        if same and run["status"] == "complete" and not run["out_of_time"] and not again:
            plan.run, plan.reused = run["run"], True
    plan.watches = list(_watches(plan, history))
    plan.open_issues = list(_open_issues(plan, history))


def _watches(plan: RunPlan, history: History) -> Iterator[Watch]:
    selected = _subjects(plan.cases)
    for finding in history.findings.values():
        event = finding.opened
        is_ours = finding.is_open and event["flavor"] == plan.flavor and event["date"] <= plan.date
        if is_ours and (plan.covers_suite or (event["case_id"], event["phase"]) in selected):
            case = Case.model_validate_json(event["definition"])
            yield Watch(
                finding=finding.id,
                baseline=Pin.model_validate_json(event["baseline_pin"]),
                hardware_class=event["hardware_class"],
                question=Question(
                    case=case, phase=event["phase"], metric=event["metric"], reported=finding.reported["ratio"]
                ),
            )


def _open_issues(plan: RunPlan, history: History) -> Iterator[OpenIssue]:
    for key, findings in history.issues().items():
        if any(finding.is_open for finding in findings):
            first = findings[0].opened
            night = next(run["night"] for run in history.runs if run["run"] == first["run"])
            siblings = (run for run in history.runs if (run["night"], run["flavor"]) == (night, plan.flavor))
            pin = next((run["candidate_pin"] for run in siblings), None)
            yield OpenIssue(
                key=key, revision=first["revision"], candidate=Pin.model_validate_json(pin) if pin else None
            )
