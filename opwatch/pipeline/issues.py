"""issues: bring the tracker in step with each branch's findings, after all of its flavors."""

import datetime
import time

from pydantic import BaseModel

from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.pipeline.history import History
from opwatch.pipeline.notes import NIGHTLY, NightPlan, now
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.summary import IssueNews
from opwatch.store import schema
from opwatch.store.tables import RunAddress
from opwatch.tracker.mirror import mirror
from opwatch.tracker.tracker import Issue
from opwatch.verdicts.findings import FILED, Finding

CLOSING_DAYS = 30  # for this long, a recovery is still brought to a tracker that was down


class IssuesDone(BaseModel):
    news: list[IssueNews]
    finished: bool


def last_attempt(workspace: Workspace, night: str) -> IssuesDone | None:
    staging = workspace.staging(night)
    name = max((name for name in staging.names() if name.startswith("issues-")), default=None)
    return staging.load(name, IssuesDone) if name else None


def sync_issues(workspace: Workspace, night: NightPlan) -> None:
    news: list[IssueNews] = []
    errors = []
    for branch in dict.fromkeys(run.branch for run in night.runs):
        try:
            news += _sync_branch(workspace, night, branch)
        except OpwatchError as error:  # the other branches still get their turn
            errors.append(error)
    workspace.staging(night.night).save(f"issues-{time.time_ns()}", IssuesDone(news=news, finished=not errors))
    if errors:
        raise errors[0]


def _sync_branch(workspace: Workspace, night: NightPlan, branch: str) -> list[IssueNews]:
    history = History(workspace.store, branch)
    if night.origin != NIGHTLY or history.is_overtaken(night.date):
        return [IssueNews(branch=branch, action="the tracker is left alone, since this is not the newest night")]
    tonight = {run.run for run in night.runs}
    latest = {name: row for run in history.runs if run["run"] in tonight for name, row in history.followed(run).items()}
    cutoff = night.date - datetime.timedelta(days=CLOSING_DAYS)
    news = []
    for findings in history.issues().values():
        measured = any(finding.id in latest for finding in findings)
        closing = all(finding.recovered for finding in findings) and any(
            finding.recovered and finding.recovered["date"] >= cutoff for finding in findings
        )
        if (measured or closing) and (
            done := mirror(workspace.tracker(), findings, latest, workspace.settings.verdicts.threshold)
        ):
            action, issue = done
            _record_filing(workspace, findings, issue)
            if action != "recovered":
                say(f"{branch}: issue {action}")
                news.append(IssueNews(branch=branch, action=action, url=issue.url))
    return news


def _record_filing(workspace: Workspace, findings: list[Finding], issue: Issue) -> None:
    """In a file beside that of the run that found them, which is published and cannot change."""
    by_run: dict[RunAddress, list[schema.Row]] = {}
    for finding in findings:
        if not finding.filed or finding.filed["issue_url"] != issue.url:
            found = finding.opened
            filed = {
                "event": FILED,
                "at": now(),
                "issue_number": issue.number,
                "issue_url": issue.url,
                "explanation": None,
            }
            address = RunAddress(found["run"], found["date"], found["branch_name"], found["flavor"])
            by_run.setdefault(address, []).append({**found, **filed})
    for address, events in by_run.items():
        suffix = f".filed-{short_hash(issue.url, sorted(event['finding'] for event in events), length=6)}"
        workspace.store.write(address, "findings", schema.to_arrow("findings", events), suffix)
