"""Keeping one issue in step with its findings. Every step can be repeated without effect."""

import datetime
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opwatch.report.phrases import Row
from opwatch.settings import Settings
from opwatch.tracker import news, section, text
from opwatch.tracker.tracker import Issue, Tracker
from opwatch.verdicts import life_cycle
from opwatch.verdicts.findings import Finding, is_alarm, severity
from opwatch.verdicts.life_cycle import OPEN, State

FILED, HELD, SETTLED = "filed", "held back by tracker.max_new_issues", "settled"


class Night(NamedTuple):
    date: datetime.date
    latest: Mapping[str, Row]  # its comparison for each finding that it measured
    cut_off_at_midnight: bool = False  # its candidate is picked by the date
    may_file: bool = True


def mirror(
    tracker: Tracker, findings: Sequence[Finding], night: Night, settings: Settings
) -> tuple[str, Issue | None] | None:
    """Returns what was done and to which issue, or None if the findings need none."""
    key, body = (
        findings[0].issue_key,
        text.body(findings, night.latest, settings.verdicts.threshold, settings.dashboard_url),
    )
    standing = life_cycle.standing(findings, night.date)
    unexcused = (each for each in findings if each.is_open and not life_cycle.is_excused(each, night.date))
    bad = [row for each in unexcused if (row := night.latest.get(each.id)) and is_alarm(row)]
    builds = frozenset(row["candidate_id"] for row in bad)

    issue = _existing(tracker, findings)
    if issue is None:
        if not (bad and night.may_file):
            return (HELD, None) if bad else None
        routing = settings.tracker.routing(row["category"] for row in sorted(bad, key=severity))
        issue = tracker.create(text.title(findings), section.wrap(key, body, State(seen=builds).encode()), *routing)
        section.tell(tracker, issue, news.culprits(findings))
        return FILED, issue

    muted = issue.is_muted(settings.tracker.mute_label)
    # "Fixes #12" closes an issue on the day before the first night that has the fix.
    too_soon = bool(night.cut_off_at_midnight and issue.closed_at and issue.closed_at.date() == night.date)
    step = life_cycle.advance(State.decode(section.state_in(issue)), standing, builds, issue.is_open, muted, too_soon)
    if not muted:
        turn = {f"{step.why}:{step.state.turns}": news.TURNS[step.why]} if step.why else {}
        section.tell(tracker, issue, news.due(findings, night.latest) | turn)
    section.rewrite(tracker, issue, section.wrap(key, body, step.state.encode()), step.is_open)
    if step.why:
        return "reopened" if step.is_open else "closed", issue
    if standing != OPEN:
        return SETTLED, issue
    return "already filed" if issue.is_open else "muted" if muted else "closed by hand, though not recovered", issue


def announce(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    """Only the culprits, on an issue that exists."""
    if issue := _existing(tracker, findings):
        section.tell(tracker, issue, news.culprits(findings))
    return issue


def _existing(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    marker = section.marker(findings[0].issue_key)
    for number, url in {
        (finding.filed["issue_number"], finding.filed["issue_url"]) for finding in findings if finding.filed
    }:
        # The settings may name another tracker by now, where that number is somebody else's issue.
        if (issue := tracker.get(number)) and (issue.url == url or marker in issue.body.splitlines()):
            return issue
    # A create may have gone through although its reply, or our record of it, was lost.
    return tracker.find(marker, min(finding.opened["at"] for finding in findings) - datetime.timedelta(days=1))
