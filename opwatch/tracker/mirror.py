"""Keeping one issue in step with its findings. Every step can be repeated without effect."""

import datetime
import re
from collections.abc import Mapping, Sequence

from opwatch.identity import short_hash
from opwatch.report import phrases
from opwatch.report.markdown import code
from opwatch.report.phrases import Row
from opwatch.tracker import text
from opwatch.tracker.tracker import Issue, Tracker
from opwatch.verdicts.findings import WORSE, Finding, is_alarm

# opwatch rewrites only what stands between its two markers. The second records the state that it last set,
# so that a person's closing or reopening stands until there is news.
_SECTION = re.compile(r"^<!-- opwatch issue \w+ -->$.*^<!-- opwatch state (\S+) -->$", re.DOTALL | re.MULTILINE)


def mirror(
    tracker: Tracker, findings: Sequence[Finding], latest: Mapping[str, Row], threshold: float
) -> tuple[str, Issue] | None:
    """Returns what was done and to which issue, or None if the findings need none."""
    marker = _marker(findings)
    is_open = any(finding.is_open for finding in findings)
    newest = max((finding.opened for finding in findings), key=lambda event: event["at"])
    state = f"{'open' if is_open else 'recovered'}:{newest['run']}"
    section = f"{marker}\n{text.body(findings, latest, threshold)}\n\n<!-- opwatch state {state} -->"

    issue = _existing(tracker, findings, marker)
    if issue is None:
        still_bad = any(
            finding.is_open and finding.id in latest and is_alarm(latest[finding.id]) for finding in findings
        )
        if not still_bad:
            return None
        issue = tracker.create(text.title(findings), section)
        _tell(tracker, issue, _culprits(findings))
        return "filed", issue

    previous = _SECTION.search(issue.body)
    turns = (previous is None or previous[1] != state) and issue.is_open != is_open
    _tell(tracker, issue, _news(findings, state if turns else None))
    body = _SECTION.sub(lambda _: section, issue.body) if previous else f"{issue.body}\n\n{section}"
    if body != issue.body or turns:
        tracker.edit(issue.number, body, is_open if turns else None)
    if turns:
        return "reopened" if is_open else "closed", issue
    if not is_open:
        return "recovered", issue
    return "already filed" if issue.is_open else "closed by hand, though not recovered", issue


def announce(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    """Only the comments that are due, on an issue that exists."""
    if issue := _existing(tracker, findings, _marker(findings)):
        _tell(tracker, issue, _news(findings, None))
    return issue


def _marker(findings: Sequence[Finding]) -> str:
    return f"<!-- opwatch issue {findings[0].issue_key} -->"


def _existing(tracker: Tracker, findings: Sequence[Finding], marker: str) -> Issue | None:
    for number, url in {
        (finding.filed["issue_number"], finding.filed["issue_url"]) for finding in findings if finding.filed
    }:
        # The settings may name another tracker by now, where that number is somebody else's issue.
        if (issue := tracker.get(number)) and (issue.url == url or marker in issue.body.splitlines()):
            return issue
    # A create may have gone through although its reply, or our record of it, was lost.
    return tracker.find(marker, min(finding.opened["at"] for finding in findings) - datetime.timedelta(days=1))


def _news(findings: Sequence[Finding], new_state: str | None) -> dict[str, str]:
    """Comments, by a key that tells whether each has been made."""
    worse: dict[str, list[str]] = {}
    for event in (finding.reported for finding in findings if finding.is_open and finding.reported["event"] == WORSE):
        worse.setdefault(event["run"], []).append(f"- {code(event['op'])} {event['phase']} now {phrases.change(event)}")
    news = {
        f"worse:{run}": "It has become worse:\n\n" + "\n".join(lines[: text.MAX_ROWS]) for run, lines in worse.items()
    }
    news |= _culprits(findings)
    if new_state:
        recovered = new_state.startswith("recovered")
        news[new_state] = (
            "Every finding has recovered, on two runs in a row." if recovered else "Confirmed again; see the table."
        )
    return news


def _culprits(findings: Sequence[Finding]) -> dict[str, str]:
    events = (finding.culprit for finding in findings if finding.culprit)
    return {
        f"culprit:{event['finding']}:{short_hash(event['note'], length=6)}": (
            f"{code(event['op'])} {event['phase']} (finding {code(event['finding'])}) was bisected to "
            f"{code(event['note'])}, and that was verified on new data."
        )
        for event in events
    }


def _tell(tracker: Tracker, issue: Issue, news: dict[str, str]) -> None:
    said = {line for comment in tracker.comments(issue.number) for line in comment.splitlines()} if news else set()
    for key, words in news.items():
        if (marker := f"<!-- opwatch news {key} -->") not in said:
            tracker.comment(issue.number, f"{words}\n\n{marker}")
