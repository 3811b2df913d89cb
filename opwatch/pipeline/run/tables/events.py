"""A run's rows of the `findings` table. The rules are in verdicts/life_cycle.py; this gives them their inputs."""

import datetime
from typing import cast

from opwatch.builds.build import Pin
from opwatch.catalog.case import Case
from opwatch.identity import short_hash
from opwatch.measure.why import explain
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.origins import NIGHTLY
from opwatch.pipeline.run.tables.staged import Staged
from opwatch.rows import Comparison, FindingEvent
from opwatch.verdicts import life_cycle
from opwatch.verdicts.findings import FOUND
from opwatch.verdicts.life_cycle import Change, Joinable, Past, Tonight
from opwatch.verdicts.metrics import DEVICE, MEMORY, TIME
from opwatch.verdicts.samples import CANDIDATE, TimingId


def finding_events(
    staged: Staged, verdicts: list[Comparison], history: History, covers_suite: bool, at: datetime.datetime
) -> list[FindingEvent]:
    plan, confirmation = staged.plan, staged.confirmation
    if confirmation is None or not (plan.purpose.opens_findings or plan.purpose.followed):
        return []
    changes = life_cycle.advance(_past(staged, history), _tonight(staged, verdicts, history, covers_suite))
    cases = {each.case.id: each.case for pairing in confirmation.pairings.values() for each in pairing.suspects}
    cases |= {case.id: case for case in staged.cases}
    events = []
    for change in changes:
        verdict, candidate = change.verdict, staged.builds[CANDIDATE]
        pins = confirmation.pairings[verdict["pairing"]].baseline.pin, candidate.pin
        event = event_row(change, cases[verdict["case_id"]], pins, confirmation.host.name, candidate.revision, at)
        found = confirmation.explanations.get(TimingId(event["case_id"], event["phase"]).key)
        if found and change.event == FOUND and event["metric"] in (TIME, DEVICE, MEMORY):
            event["explanation"] = found.model_dump_json()
        events.append(event)
    baselines = {pairing.baseline.id: pairing.baseline for pairing in confirmation.pairings.values()}
    explained = {event["baseline_id"] for event in events if event["explanation"]}
    # A break or a leak gets no profile, but what differs between its builds is known all the same.
    for event in events:
        if event["event"] == FOUND and event["baseline_id"] not in explained:
            of_builds = explain.of_builds(baselines[event["baseline_id"]], staged.builds[CANDIDATE])
            event["explanation"] = of_builds.model_dump_json()
    return events


def event_row(
    change: Change, case: Case, pins: tuple[Pin, Pin], host: str, revision: str, at: datetime.datetime
) -> FindingEvent:
    """`pins` are the baseline's and the candidate's."""
    shared = {name: value for name, value in change.verdict.items() if name in FindingEvent.__annotations__}
    return {
        **cast(FindingEvent, shared),
        "finding": change.finding,
        "event": change.event,
        "at": at,
        "issue_key": change.issue_key,
        "host": host,
        "revision": revision,
        "baseline_pin": pins[0].model_dump_json(),
        "candidate_pin": pins[1].model_dump_json(),
        "definition": case.model_dump_json(),
        "issue_number": None,
        "issue_url": None,
        "culprit": None,
        "note": None,
        "until": None,
        "explanation": None,
        "person": None,
    }


def _past(staged: Staged, history: History) -> Past:
    last_verdicts = {}
    followed = staged.plan.purpose.followed
    for hardware_class in {finding.hardware_class for finding in followed}:
        last = history.last_complete_night(staged.plan.address.flavor, hardware_class)
        verdicts = history.verdicts_by_finding(last) if last else {}
        for finding in followed:
            if finding.hardware_class == hardware_class and finding.id in verdicts:
                last_verdicts[finding.id] = verdicts[finding.id]
    return Past(history.findings, last_verdicts)


def _tonight(staged: Staged, verdicts: list[Comparison], history: History, covers_suite: bool) -> Tonight:
    plan, revision = staged.plan, staged.builds[CANDIDATE].revision
    issues = [
        # An issue that another flavor opened may have no build in this one, and is then known by its commit.
        Joinable(
            each.key,
            each.pairing,
            each.candidate.key == plan.pins[CANDIDATE].key if each.candidate else each.revision == revision,
        )
        for each in plan.purpose.issues
    ]
    return Tonight(
        verdicts,
        opens_findings=plan.purpose.opens_findings,
        is_newest_night=plan.purpose.origin == NIGHTLY and not history.has_night_after(plan.address.date),
        covers_suite=covers_suite,
        issues=issues,
        new_issue_key=_new_issue_key(staged, history, revision),
    )


def _new_issue_key(staged: Staged, history: History, revision: str) -> str:
    """The night's flavors arrive at the same key on their own. So does another store that files to the same tracker."""
    branch, night = staged.plan.address.branch, staged.plan.night
    key = short_hash(branch, revision)
    is_taken = any(history.run(finding.opened["run"])["night"] != night for finding in history.issues().get(key, ()))
    return short_hash(branch, revision, night) if is_taken else key
