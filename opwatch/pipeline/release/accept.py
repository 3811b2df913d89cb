"""Accepting a finding, or something else that stops the gate, so that the release can ship; and taking that back."""

import contextlib
import datetime
import functools
from collections.abc import Callable
from typing import NamedTuple

from opwatch.builds.build import Pin
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.branch import remarks
from opwatch.pipeline.branch.accounts import Accounts
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History, all_findings, key_of, pin_of, unknown_finding
from opwatch.pipeline.branch.stories import Stories
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import BISECT, NIGHTLY, PAIRED
from opwatch.pipeline.run.tables.events import event_row
from opwatch.pipeline.workspace import Workspace
from opwatch.report import prose
from opwatch.rows import Comparison, FindingEvent, Run
from opwatch.store.lease import lease
from opwatch.tracker import mirror
from opwatch.verdicts.findings import ACCEPTED, REVOKED, Finding, Judged, finding_id, id_on_build, is_alarm, series
from opwatch.verdicts.life_cycle import Change

MAX_REASON, MAX_PERSON = 500, 100
RECENT_RUNS = 50  # of each branch, in which to look for an id that is no finding's


class Ruling(NamedTuple):
    person: str
    reason: str
    until: datetime.date | None = None

    def event(self, about: FindingEvent, kind: str) -> FindingEvent:
        return {**remarks.new(about, kind, self.reason.strip()), "until": self.until, "person": self.person.strip()}


def accept(workspace: Workspace, names: list[str], ruling: Ruling) -> list[str]:
    """`names` are the ids of findings, causes and suspects. Returns what happened, in words."""
    _check(ruling)
    findings, others = _chosen(workspace, names, lambda name: _blocking(workspace, name))
    ending = f", or through {ruling.until}" if ruling.until else ""
    events, said = [ruling.event(other, ACCEPTED) for other in others], []
    for other in others:
        named = prose.alarm(other) if is_alarm(other) else prose.case(other)
        said.append(f"Accepted: {named.say()}. The gate passes it until a night confirms it{ending}.")
    history_of = functools.cache(lambda branch: History(workspace.store, branch))
    head_of = functools.cache(lambda branch, flavor: _head(workspace, branch, flavor))
    for finding in findings:
        branch = finding.opened["branch_name"]
        history, head = history_of(branch), head_of(branch, finding.opened["flavor"])
        on_head = history.verdicts_on(finding, head.key) if head else []
        sizes: list[Judged] = [*filter(is_alarm, on_head or history.last_verdicts_on(finding))] or [finding.reported]
        accepted = ruling.event(finding.opened, ACCEPTED)
        events += [_at_size(accepted, size, number) for number, size in enumerate(sizes)]
        first = "Once the head is measured (opwatch gate --measure), the" if head and not on_head else "The"
        said.append(f"Accepted: {prose.alarm(sizes[-1]).say()}. {first} gate passes it until it gets worse{ending}.")
    remarks.record(workspace.store, events)
    return said + _tell_issues(workspace, findings)


def revoke(workspace: Workspace, names: list[str], ruling: Ruling) -> list[str]:
    """Takes acceptances back."""
    _check(ruling)
    histories = (History(workspace.store, branch) for branch in workspace.settings.branches)
    waived = [event for history in histories for own in history.acceptances.values() for event in own]

    def named(name: str) -> list[FindingEvent]:
        return [event for event in waived if name in (event["finding"], event["cause"], id_on_build(event))]

    findings, others = _chosen(workspace, names, named)
    if not (accepted := [*(each.accepted for each in findings if each.accepted), *others]):
        raise InputError("Nothing of that is accepted. `opwatch findings` shows what is.")
    remarks.record(workspace.store, (ruling.event(event, REVOKED) for event in accepted))
    said = [f"No longer accepted: {prose.case(event).say()} ({event['finding']})." for event in accepted]
    return said + _tell_issues(workspace, [each for each in findings if each.accepted])


def _check(ruling: Ruling) -> None:
    if not 0 < len(ruling.reason.strip()) <= MAX_REASON:
        raise InputError(f"The gate shows the reason to those who vote. Give one of 1 to {MAX_REASON} characters.")
    if not 0 < len(ruling.person.strip()) <= MAX_PERSON:
        raise InputError(f"The gate shows who decided. Give --by a name of 1 to {MAX_PERSON} characters.")
    if ruling.until and ruling.until < now().date():
        raise InputError(
            f"{ruling.until} is past, so the acceptance would have expired. Give a later --until, or none."
        )


def _chosen(
    workspace: Workspace, names: list[str], others_by: Callable[[str], list[FindingEvent]]
) -> tuple[list[Finding], list[FindingEvent]]:
    """The open findings that the names stand for, and what `others_by` has for the other names. All or an error."""
    known = all_findings(workspace.store)
    causes = {each.id: each.opened["cause"] or "" for each in known.values()}
    findings: dict[str, Finding] = {}
    others: dict[str, FindingEvent] = {}
    for name in (name.strip().lower() for name in names):
        named = [each for each in known.values() if name in (each.id, causes[each.id])]
        if still_open := {each.id: each for each in named if each.is_open}:
            findings |= still_open
        elif found := others_by(name):
            others |= {event["finding"]: event for event in found}
        elif last := max((each.recovered["date"] for each in named if each.recovered), default=None):
            raise InputError(
                f"{'Finding' if name in known else 'Cause'} {name} recovered on {last}. Nothing is left of it."
            )
        else:
            raise unknown_finding(workspace.store, name, [*known, *causes.values()])
    return list(findings.values()), list(others.values())


def _head(workspace: Workspace, branch: str, flavor: str) -> Pin | None:
    """None where the gate goes by the newest build that was measured, or if the head is not to be found."""
    watched = workspace.settings.branches[branch].flavors.get(flavor) if branch in workspace.settings.branches else None
    with contextlib.suppress(OpwatchError):
        return Branch(workspace, branch).head(flavor).pin if watched and not watched.optional else None
    return None


def _at_size(event: FindingEvent, size: Judged, number: int) -> FindingEvent:
    """A finding is accepted once for each hardware class that shows it. The time is part of the table's key."""
    return {
        **event,
        "at": event["at"] + datetime.timedelta(milliseconds=number),
        "hardware_class": size["hardware_class"],
        "verdict": size["verdict"],
        "reason": size["reason"],
        "reason_kind": size["reason_kind"],
        "ratio": size["ratio"],
        "ratio_low": size["ratio_low"],
        "ratio_high": size["ratio_high"],
        "baseline_value": size["baseline_value"],
        "candidate_value": size["candidate_value"],
    }


def _blocking(workspace: Workspace, name: str) -> list[FindingEvent]:
    """What stops the gate under this id without being a finding: something unknown, or a pull request's alarms."""

    def is_named(row: Comparison) -> bool:
        return name == id_on_build(row) or (name == row["cause"] and not row["finding"])

    by_build: dict[str | None, list[FindingEvent]] = {}
    for branch in workspace.settings.branches:
        history = History(workspace.store, branch)
        runs = [run for run in history.runs if run["origin"] != BISECT and run["baseline_id"]]
        for run in sorted(runs, key=lambda run: run["finished_at"], reverse=True)[:RECENT_RUNS]:
            accounts = Accounts(workspace.settings, history, branch, run["flavor"], heeds_acceptances=False)
            events = _events_for(history, accounts, run, is_named)
            if any(name == id_on_build(event) for event in events):
                return events
            if events:
                by_build.setdefault(run["candidate_commit"] or run["candidate"], events)
    if len(by_build) > 1:
        raise InputError(
            f"Cause {name} is in {len(by_build)} builds that are not the branch's head. Accept the alarms of one of "
            "them, by the ids that its gate prints."
        )
    return next(iter(by_build.values()), [])


def _events_for(
    history: History, accounts: Accounts, run: Run, is_named: Callable[[Comparison], bool]
) -> list[FindingEvent]:
    """For what is named and not clear on the run's candidate, against its baseline or an earlier build."""
    candidate, against = pin_of(run["candidate_pin"]), []
    if any(map(is_named, history.own_verdicts(run))):
        baseline = pin_of(run["baseline_pin"])
        against.append((baseline, history.verdicts_between(run["flavor"], baseline.key, candidate.key)))
    for until in _dates_to_look_back_from(history, run):
        for lookback in accounts.lookbacks(run, until):
            if any(map(is_named, lookback.questions)):
                against.append((lookback.build, accounts.answers_to(lookback)))
    events = {}
    for baseline, verdicts in against:
        account = accounts.of_verdicts([series(row) for row in verdicts], verdicts)
        for row in filter(is_named, (*account.alarms, *account.unknown)):
            change = Change(ACCEPTED, finding_id(row), issue_key="", verdict=row)  # it has no issue
            pins, hosts = (baseline, candidate), ", ".join(run["hosts"])
            events[change.finding] = event_row(change, history.case_of(row), pins, hosts, candidate.name, now())
    return list(events.values())


def _dates_to_look_back_from(history: History, run: Run) -> list[datetime.date | None]:
    """An older build has no date of its own in the store. Any earlier one that it could not be held to has."""
    if run["suite"] == PAIRED:
        return []
    tries = history.runs_on(run["flavor"], key_of(run["candidate_pin"]) or "")
    gone = {key_of(each["baseline_pin"]) for each in tries if not each["baseline_id"]}
    nights = (night for night in history.nights(run["flavor"]) if key_of(night["candidate_pin"]) in gone)
    return [None, *(night["date"] for night in nights)]


def _tell_issues(workspace: Workspace, findings: list[Finding]) -> list[str]:
    one_of_each = {finding.issue_key: finding for finding in findings}.values()
    return list(filter(None, (_tell_issue(workspace, finding) for finding in one_of_each)))


def _tell_issue(workspace: Workspace, finding: Finding) -> str | None:
    """Brings the decision to the finding's issue, if it has one, and says what came of that."""
    history = History(workspace.store, finding.opened["branch_name"])
    findings = history.issues()[finding.issue_key]
    if not any(each.filed for each in findings):
        return None
    last = {run["flavor"]: run for run in history.runs if run["origin"] == NIGHTLY}
    latest = {name: row for run in last.values() for name, row in history.verdicts_by_finding(run).items()}
    try:
        stories = Stories(workspace, history).of_each(findings)
        tonight = mirror.Occasion(now().date(), latest, stories, workspace.backend.address(), may_file=False)
        with lease(workspace.store.backend, f"issue-{finding.issue_key}"):
            action, issue = mirror.mirror(workspace.tracker(), findings, tonight, workspace.settings) or ("", None)
    except OpwatchError as error:
        return f"The next night brings it to the issue, since the tracker failed: {error}"
    if issue and action == mirror.LOCKED:
        return f"{issue.url} is {action}"
    return f"{action.capitalize() if action in ('closed', 'reopened') else 'Noted in'} {issue.url}" if issue else None
