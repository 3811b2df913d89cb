"""issues: bring the tracker in step with each branch's findings, after all of its flavors."""

import datetime
import time

from pydantic import BaseModel

from opwatch.errors import OpwatchError
from opwatch.pipeline import remarks
from opwatch.pipeline.history import History
from opwatch.pipeline.notes import NIGHTLY, NightPlan
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.summary import IssueNews
from opwatch.tracker.mirror import mirror
from opwatch.verdicts.findings import FILED, severity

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
            unfiled = (each for each in findings if not each.filed or each.filed["issue_url"] != issue.url)
            remarks.record(workspace, unfiled, FILED, issue_number=issue.number, issue_url=issue.url)
            if action != "recovered":
                say(f"{branch}: issue {action}")
                news.append(IssueNews(branch=branch, action=action, url=issue.url))
    return news


def findings_to_bisect(workspace: Workspace, night: NightPlan) -> list[str]:
    """The worst that each of the night's runs opened."""
    worst = []
    for ref in night.runs if night.origin == NIGHTLY else ():
        history = History(workspace.store, ref.branch)
        tonight = {run["run"] for run in history.runs if run["night"] == night.night}
        opened = [each.opened for each in history.open_findings(ref.flavor) if each.opened["run"] in tonight]
        worst += [event["finding"] for event in sorted(opened, key=severity)[:1]]
    return worst
