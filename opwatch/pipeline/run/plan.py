"""A run's plan: its builds, cases, rules and purpose, fixed once so that every retry does the same."""

import datetime
import secrets
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from pydantic import BaseModel, Field

from opwatch.builds import inheritance
from opwatch.builds.build import Pin
from opwatch.catalog.case import Case, metrics_by_id
from opwatch.errors import InputError, OpwatchError
from opwatch.identity import short_hash
from opwatch.pipeline.branch import over_nights, steering
from opwatch.pipeline.branch.flavor import BranchFlavor
from opwatch.pipeline.branch.history import History, case_of, pin_of
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import BACKFILL, NIGHTLY
from opwatch.pipeline.run import purposes
from opwatch.pipeline.run.purposes import FollowedFinding, OpenIssue, Purpose, Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.settings import MeasureSettings, VerdictSettings
from opwatch.store.layout import RunAddress
from opwatch.team_rules import TeamRule, Terms, in_force, terms
from opwatch.verdicts.findings import Finding, night_of
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import BASELINE, CANDIDATE, OWN

ALL_CATEGORIES = "all-categories"  # no category's name has a hyphen


class RunPlan(BaseModel):
    address: RunAddress
    night: str  # shared by the runs that were planned together
    purpose: Purpose
    pins: dict[str, Pin]
    cases: list[Case]
    verdicts: VerdictSettings
    team_rules: list[TeamRule] = Field(default_factory=list)  # those in force when it was planned
    measure: MeasureSettings
    variables: dict[str, str] = Field(
        default_factory=inheritance.steering
    )  # for the record; a process inherits its own
    started_at: datetime.datetime = Field(default_factory=now)

    @property
    def run(self) -> str:
        return self.address.run

    @property
    def label(self) -> str:
        return f"{self.address.branch} {self.address.flavor}"

    @property
    def categories(self) -> list[str]:
        """Each is screened by a task of its own."""
        if not self.purpose.screens:
            return []
        if self.purpose.by_category:
            return sorted({case.category for case in self.cases})
        return [ALL_CATEGORIES]

    def cases_in(self, *categories: str) -> list[Case]:
        return [case for case in self.cases if ALL_CATEGORIES in categories or case.category in categories]

    def rules(self, family_size: int = 1, suspects: Iterable[Suspect] = ()) -> Rules:
        """An open finding among `suspects` is judged no more loosely than when it was opened."""
        ceilings = {(each.case.id, each.metric): each.threshold for each in suspects if each.threshold}
        metrics = metrics_by_id([*self.cases, *(each.case for each in suspects)])
        return Rules(
            self.verdicts.threshold, self.verdicts.error_rate, max(1, family_size), self._terms, ceilings, metrics
        )

    @cached_property
    def _terms(self) -> dict[tuple[str, str], Terms]:
        if not self.team_rules:
            return {}
        cases = [*self.cases, *(finding.suspect.case for finding in self.purpose.followed)]
        return {
            (case.id, metric): terms(self.team_rules, case.subject, metric) for case in cases for metric in case.metrics
        }

    def pairing_of(self, finding: FollowedFinding) -> str:
        return OWN if finding.baseline.key == self.pins[BASELINE].key else finding.pairing


def new_plan(
    workspace: Workspace,
    purpose: Purpose,
    branch: str,
    flavor: str,
    pins: Mapping[str, Pin],
    cases: Iterable[Case] = (),
    night: str | None = None,
    date: datetime.date | None = None,
) -> RunPlan:
    """By default it is a night of its own, today. A run that only confirms gets its cases from its suspects."""
    night, date, settings = night or secrets.token_hex(6), date or now().date(), workspace.settings
    if not purpose.screens:
        cases = {suspect.case.id: suspect.case for suspect in purpose.suspects}.values()
    return RunPlan(
        address=RunAddress(f"{date}-{short_hash(night, branch, flavor)}", date, branch, flavor),
        night=night,
        purpose=purpose,
        pins=dict(pins),
        cases=list(cases),
        verdicts=settings.verdicts,
        team_rules=in_force(settings.rules, branch, flavor, now().date()),
        measure=settings.measure,
    )


def plan_for_night(
    flavor: BranchFlavor,
    history: History,
    night: str,
    date: datetime.date,
    origin: str,
    pins: dict[str, Pin] | OpwatchError,
) -> RunPlan:
    """If the builds could not be pinned, `pins` is the error. The run then fails at its build, and says why."""
    purpose = purposes.night(origin, flavor.suite, flavor.covers_suite, flavor.optional)
    if isinstance(pins, OpwatchError):
        purpose.problem, pins = str(pins), {}
    else:
        purpose.request_id = flavor.request_id(pins)
        due = (each for each in history.open_findings(flavor.name) if _is_due(each, flavor, date, origin, pins))
        purpose.followed = [follow(each, pins[CANDIDATE], flavor, history) for each in due]
        purpose.issues = list(open_issues(history, flavor.name, pins))
        if origin == NIGHTLY:
            settings = flavor.workspace.settings
            purpose.least_pairs = over_nights.least_pairs(history, flavor.name, pins[BASELINE].key, settings)
    return new_plan(flavor.workspace, purpose, flavor.branch.name, flavor.name, pins, flavor.cases, night, date)


def _is_due(finding: Finding, flavor: BranchFlavor, date: datetime.date, origin: str, pins: dict[str, Pin]) -> bool:
    opened = finding.opened
    has_same_baseline = pin_of(opened["baseline_pin"]).like(pins[CANDIDATE]).key == pins[BASELINE].key
    # A backfill goes back in time, and must say of each earlier night whether it had the finding too.
    is_known = night_of(opened["date"], opened["at"]) <= date or (origin == BACKFILL and has_same_baseline)
    return is_known and (flavor.covers_suite or (opened["case_id"], opened["phase"]) in flavor.timings)


def suspect_of(finding: Finding) -> Suspect:
    opened = finding.opened
    return Suspect(case=case_of(opened), phase=opened["phase"], metric=opened["metric"], threshold=opened["threshold"])


def follow(finding: Finding, candidate: Pin, flavor: BranchFlavor, history: History) -> FollowedFinding:
    suspect, found_in = suspect_of(finding), history.run(finding.opened["run"])
    if twin := flavor.cases_by_id.get(suspect.case.id):  # the catalog's folder may have moved since
        suspect.case = suspect.case.with_files_of(twin)
    return FollowedFinding(
        id=finding.id,
        suspect=suspect,
        baseline=pin_of(finding.opened["baseline_pin"]).like(candidate),
        baseline_id=finding.opened["baseline_id"],
        hardware_class=finding.hardware_class,
        is_accepted=finding.accepted is not None,
        upper_bounds={name: event["ratio_high"] for name, event in finding.last_sizes().items()},
        cause=finding.opened["cause_name"],
        cause_model_ns=finding.opened["cause_model_ns"],
        steered_otherwise=steering.change_since(found_in, steering.here(flavor.workspace.settings)),
    )


def open_issues(history: History, flavor: str, pins: Mapping[str, Pin]) -> Iterator[OpenIssue]:
    """Those that a new finding of these builds could join."""
    candidate = pins[CANDIDATE]
    for key, findings in history.issues().items():
        if not any(finding.is_open for finding in findings):
            continue
        first = findings[0].opened
        night = history.run(first["run"])["night"]
        runs = [run for run in history.runs if (run["night"], run["flavor"]) == (night, flavor) and run["candidate_id"]]
        theirs = pin_of(runs[0]["candidate_pin"]).like(candidate) if runs else None
        # A build from before this baseline cannot have had a slowdown against it, such as the loss of a later gain.
        baselines = {pin_of(run["baseline_pin"]).like(candidate).key for run in runs}
        if not theirs or theirs.key == candidate.key or pins[BASELINE].key in baselines:
            yield OpenIssue(key=key, revision=first["revision"], candidate=theirs)


def load_run(workspace: Workspace, run: str) -> RunPlan:
    if plan := workspace.staging(run).load("plan", RunPlan):
        return plan
    raise InputError(f"The plan of run {run} is gone from staging/. Start a new run.")
