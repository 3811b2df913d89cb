"""Keeping one issue in step with its findings. Every step can be repeated without effect."""

import contextlib
import datetime
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from opwatch.report.markdown import code
from opwatch.report.story import FindingStory
from opwatch.rows import Comparison
from opwatch.settings import Settings
from opwatch.tracker import comments, section, text
from opwatch.tracker.tracker import Issue, RefusedError, Tracker
from opwatch.verdicts import issue_state
from opwatch.verdicts.findings import Finding, Judged, is_alarm, is_bad, severity
from opwatch.verdicts.issue_state import OPEN, State

FILED, HELD, SETTLED = "filed", "held back by tracker.max_new_issues", "settled"
LOCKED = "closed, and refuses updates"


class Occasion(NamedTuple):
    """The night, or the acceptance, that brings an issue up to date."""

    date: datetime.date
    latest: Mapping[str, Comparison]  # its comparison for each finding that it measured
    stories: Sequence[FindingStory]  # of the issue's findings
    store: str  # the address of the store that has them
    cut_off_at_midnight: bool = False  # its candidate is picked by the date
    may_file: bool = True


def mirror(
    tracker: Tracker, findings: Sequence[Finding], night: Occasion, settings: Settings
) -> tuple[str, Issue | None] | None:
    """Returns what was done and to which issue, or None if the findings need none."""
    issue = _existing(tracker, findings)
    if issue is None:
        return _file(tracker, findings, night, settings)
    try:
        return _update(tracker, issue, findings, night, settings), issue
    except _OutOfReachError:
        # The replacement may exist already, if the reply to its create was lost.
        other = _by_marker(tracker, findings)
        if other and other.number != issue.number:
            return _update(tracker, other, findings, night, settings), other
        if not (night.may_file and _bad_rows(findings, night)):
            raise
        return _file(tracker, findings, night, settings)


def awaits_filing(finding: Finding) -> bool:
    """A night found it, and could not file it. What a backfill or the gate finds is shown to whoever ran them."""
    return (
        finding.is_open
        and (not finding.filed or finding.has_returned_unannounced)
        and finding.opened["origin"] == "nightly"
    )


def announce(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    """Only the culprits, on an issue that exists."""
    if issue := _existing(tracker, findings):
        section.tell(tracker, issue, comments.culprits(findings))
    return issue


class _OutOfReachError(RefusedError):
    """The findings need an open issue, and theirs refuses writes after it was closed or transferred."""


def _file(
    tracker: Tracker, findings: Sequence[Finding], night: Occasion, settings: Settings
) -> tuple[str, Issue | None] | None:
    bad = _bad_rows(findings, night)
    if not (bad and night.may_file):
        return (HELD, None) if bad else None
    body = _section(findings, night, settings, State(seen=frozenset(row["candidate_id"] for row in bad)))
    if earlier := next((finding.filed["issue_url"] for finding in findings if finding.filed), None):
        body = f"This takes the place of {code(earlier)}, which opwatch can no longer update.\n\n{body}"
    routing = settings.tracker.routing(row["category"] for row in sorted(bad, key=severity))
    issue = tracker.create(text.title(night.stories), body, *routing)
    section.tell(tracker, issue, comments.culprits(findings))
    return FILED, issue


def _update(tracker: Tracker, issue: Issue, findings: Sequence[Finding], night: Occasion, settings: Settings) -> str:
    stage = issue_state.stage_of(findings, night.date)
    builds = frozenset(row["candidate_id"] for row in _bad_rows(findings, night))
    muted = issue.is_muted(settings.tracker.mute_label)
    # "Fixes #12" closes an issue on the day before the first night that has the fix.
    too_soon = bool(night.cut_off_at_midnight and issue.closed_at and issue.closed_at.date() == night.date)
    step = issue_state.advance(State.decode(section.state_in(issue)), stage, builds, issue.is_open, muted, too_soon)
    turn = {f"{step.why}:{step.state.turns}": comments.TURNS[step.why]} if step.why else {}
    own_text = _section(findings, night, settings, step.state)
    # A change of the table notifies nobody, and whoever muted the issue has not seen these slowdowns.
    joined = comments.joined(
        [each for each in findings if each.is_open and not each.filed and each.id not in issue.body]
    )
    if not step.why:  # reopening has a comment of its own
        joined |= comments.returned([each for each in findings if each.has_returned_unannounced])
    try:
        section.tell(tracker, issue, joined if muted else joined | comments.due(findings, night.latest) | turn)
        section.rewrite(tracker, issue, own_text, step.is_open)
    except RefusedError as refusal:
        if step.is_open and (issue.is_transferred or not issue.is_open):
            raise _OutOfReachError(str(refusal)) from None
        with contextlib.suppress(RefusedError):  # a lock stops comments, but the author may still edit and close
            section.rewrite(tracker, issue, own_text, step.is_open)
        if issue.is_open:
            raise
        return LOCKED
    if step.why:
        return "reopened" if step.is_open else "closed"
    if stage != OPEN:
        return SETTLED
    return "already filed" if issue.is_open else "muted" if muted else "closed by hand, though not recovered"


def _bad_rows(findings: Sequence[Finding], night: Occasion) -> list[Judged]:
    """The alarms that no acceptance covers: the night's own, and those that still wait to be filed."""
    rows: list[Judged] = []
    for finding in (each for each in findings if each.is_open and not issue_state.is_excused(each, night.date)):
        row = night.latest.get(finding.id)
        looks_fixed = row and is_bad(row) is False and row["hardware_class"] == finding.hardware_class
        if row and is_alarm(row):
            rows.append(row)
        elif awaits_filing(finding) and not looks_fixed:
            rows.append(finding.reported)
    return rows


def _section(findings: Sequence[Finding], night: Occasion, settings: Settings, state: State) -> str:
    body = text.body(night.stories, text.Surroundings(settings.verdicts.threshold, night.store, settings.dashboard_url))
    return section.wrap(findings[0].issue_key, body, state.encode())


def _existing(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    marker = section.marker(findings[0].issue_key)
    filings = sorted((finding.filed for finding in findings if finding.filed), key=lambda row: row["at"], reverse=True)
    for number in filter(None, dict.fromkeys(row["issue_number"] for row in filings)):
        # Only the marker proves it ours. A number, and even an address, passes to another issue when the settings
        # name another tracker or a new repository takes an old one's name.
        if (issue := tracker.get(number)) and marker in issue.body.splitlines():
            return issue
    # A create may have gone through although its reply, or our record of it, was lost.
    return _by_marker(tracker, findings)


def _by_marker(tracker: Tracker, findings: Sequence[Finding]) -> Issue | None:
    since = min(finding.opened["at"] for finding in findings) - datetime.timedelta(days=1)
    return tracker.find(section.marker(findings[0].issue_key), since)
