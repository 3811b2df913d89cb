"""Bringing the tracker in step with each branch's findings, after all of its flavors."""

import contextlib
import datetime
import time
from collections.abc import Iterator

from pydantic import BaseModel, Field

from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.branch import remarks
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.branch.stories import Stories
from opwatch.pipeline.night import health
from opwatch.pipeline.night.plan import NightPlan
from opwatch.pipeline.origins import NIGHTLY
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.summary import IssueAction
from opwatch.store.layout import slug
from opwatch.store.lease import lease
from opwatch.tracker import mirror
from opwatch.tracker.dry_run import DryRunTracker
from opwatch.tracker.outage import mirror_outage
from opwatch.tracker.tracker import IssueError, Tracker
from opwatch.verdicts.findings import FILED, Finding
from opwatch.verdicts.overall.causes import costliest_findings

CLOSING_DAYS = 30  # for this long, a recovery is still brought to a tracker that was down
MAX_CAUSES = 5  # in the error that fails the night


class IssuesDone(BaseModel):
    actions: list[IssueAction] = Field(default_factory=list)
    unposted: list[str] = Field(default_factory=list)  # what a dry run would have posted
    finished: bool = False


def last_attempt(workspace: Workspace, night: str) -> IssuesDone | None:
    staging = workspace.staging(night)
    name = max((name for name in staging.names() if name.startswith("issues-")), default=None)
    return staging.load(name, IssuesDone) if name else None


def sync_issues(workspace: Workspace, night: NightPlan) -> None:
    sync = _Sync(workspace, night)
    for branch in dict.fromkeys(run.address.branch for run in night.runs):
        try:
            for done in sync.branch(branch):
                say(f"{branch}: issue {done.action}")
                sync.done.actions.append(done)
        except OpwatchError as error:  # the other branches still get their turn
            sync.errors.append(error)
    sync.done.finished = not sync.errors
    workspace.staging(night.night).save(f"issues-{time.time_ns()}", sync.done)
    if sync.errors:
        causes = list(dict.fromkeys(map(str, sync.errors)))
        more = [f"The log has {len(causes) - MAX_CAUSES} more."] if len(causes) > MAX_CAUSES else []
        for cause in causes[MAX_CAUSES:]:
            say(cause)
        is_bad_input = all(isinstance(error, InputError) for error in sync.errors)
        raise (InputError if is_bad_input else OpwatchError)(" ".join(causes[:MAX_CAUSES] + more))


class _Sync:
    def __init__(self, workspace: Workspace, night: NightPlan) -> None:
        self._workspace, self._night, self._settings = workspace, night, workspace.settings
        self.done = IssuesDone()
        self.errors: list[OpwatchError] = []
        self._allowance: int | None = None

    def branch(self, name: str) -> Iterator[IssueAction]:
        store, night = self._workspace.store, self._night
        history = History(store, name)
        if night.origin != NIGHTLY or history.has_night_after(night.date):
            yield IssueAction(branch=name, action="the tracker is left alone, since this is not the newest night")
            return
        is_recorded = health.record(self._workspace, night, name)
        yield from self._findings(name, history)
        for outage in health.outages(store, name, self._settings.tracker.failed_nights) if is_recorded else ():
            with self._one_issue():
                with lease(store.backend, f"outage-{slug(name)}"):
                    done = mirror_outage(self._tracker(), name, *outage, self._settings.tracker)
                if done:
                    yield self._action(name, f"{done[0]}, about its failed nights", done[1].url)

    @contextlib.contextmanager
    def _one_issue(self) -> Iterator[None]:
        """Its failure fails the night, but only after the other issues have had their turn."""
        try:
            yield
        except IssueError as error:
            self.errors.append(error)

    def _findings(self, branch: str, history: History) -> Iterator[IssueAction]:
        date, ours = self._night.date, [run.address for run in self._night.runs if run.address.branch == branch]
        runs = (run for run in history.runs if run["run"] in {address.run for address in ours})
        latest = {name: row for run in runs for name, row in history.verdicts_by_finding(run).items()}
        moves = any(Branch(self._workspace, branch).moves(address.flavor) for address in ours)
        stories, store = Stories(self._workspace, history), self._workspace.backend.address()
        cutoff = date - datetime.timedelta(days=CLOSING_DAYS)
        places = {row["finding"]: at for at, row in enumerate(costliest_findings(history.findings.values()))}
        for findings in sorted(history.issues().values(), key=lambda group: min(places[each.id] for each in group)):
            is_due = any(finding.id in latest or mirror.awaits_filing(finding) for finding in findings)
            closing = all(finding.recovered for finding in findings) and any(
                finding.recovered and finding.recovered["date"] >= cutoff for finding in findings
            )
            if not (is_due or closing):
                continue
            may_file = any(finding.filed for finding in findings) or self._allowed() > 0
            with self._one_issue():
                occasion = mirror.Occasion(date, latest, stories.of_each(findings), store, moves, may_file)
                action, url = self._mirror(findings, occasion)
                if action != mirror.SETTLED:
                    yield self._action(branch, action, url)

    def _mirror(self, findings: list[Finding], night: mirror.Occasion) -> tuple[str, str | None]:
        """Returns what was done, and the issue's address."""
        with lease(self._workspace.store.backend, f"issue-{findings[0].issue_key}"):
            done = mirror.mirror(self._tracker(), findings, night, self._settings)
        action, issue = done or (mirror.SETTLED, None)
        if action == mirror.FILED and not any(finding.filed for finding in findings):
            self._allowance = self._allowed() - 1
        if issue and not self._night.dry_run:
            unfiled = (
                each
                for each in findings
                if not each.filed or each.filed["issue_url"] != issue.url or each.has_returned_unannounced
            )
            filings = (remarks.new(each.opened, FILED, str(night.date)) for each in unfiled)
            remarks.record(
                self._workspace.store,
                ({**each, "issue_number": issue.number, "issue_url": issue.url} for each in filings),
            )
        return action, issue.url if issue else None

    def _allowed(self) -> int:
        """From the store, so that a retry or a rerun of the night gets no new allowance."""
        if self._allowance is None:
            events = [event for event in self._workspace.store.finding_events() if event["event"] == FILED]
            first = {event["issue_key"]: event["note"] for event in sorted(events, key=lambda e: e["at"], reverse=True)}
            self._allowance = self._settings.tracker.max_new_issues - list(first.values()).count(str(self._night.date))
        return self._allowance

    def _tracker(self) -> Tracker:
        real = self._workspace.tracker()
        return DryRunTracker(real, self.done.unposted) if self._night.dry_run else real

    def _action(self, branch: str, action: str, url: str | None) -> IssueAction:
        if self._night.dry_run:
            action += " (in this dry run only)"
        return IssueAction(branch=branch, action=action, url=url)


def findings_to_bisect(workspace: Workspace, night: NightPlan) -> list[str]:
    """The worst that each of the night's runs opened."""
    worst = []
    for address in (run.address for run in night.runs if night.is_live):
        history = History(workspace.store, address.branch)
        tonight = {run["run"] for run in history.runs if run["night"] == night.night}
        opened = (each for each in history.open_findings(address.flavor) if each.opened["run"] in tonight)
        worst += [event["finding"] for event in costliest_findings(opened)[:1]]
    return worst
