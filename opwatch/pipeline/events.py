"""The events that a run's comparisons add to the branch's findings."""

import datetime

from opwatch.identity import short_hash
from opwatch.pipeline.history import History
from opwatch.pipeline.notes import NIGHTLY, OWN
from opwatch.pipeline.results import Results
from opwatch.store.schema import Row
from opwatch.verdicts import findings
from opwatch.verdicts.rules import ALARMS
from opwatch.verdicts.samples import CANDIDATE


def finding_events(
    results: Results, comparisons: list[Row], history: History, covers_suite: bool, at: datetime.datetime
) -> list[Row]:
    """Also marks each comparison that opens or follows a finding with that finding's id."""
    plan, confirmation = results.plan, results.confirmation
    if confirmation is None:
        return []
    is_current = plan.origin == NIGHTLY and not history.is_overtaken(plan.date)
    previous = history.last_authoritative(plan.flavor)
    before = history.followed(previous) if previous and plan.watches else {}
    watches = {
        (plan.pairing_of(watch), *watch.question.subject, watch.question.metric): watch for watch in plan.watches
    }
    events = []
    for row in comparisons:
        watch = watches.get((row["pairing"], *findings.series(row)))
        if not watch and not (plan.opens_findings and row["pairing"] == OWN and findings.is_alarm(row)):
            continue
        row["finding"] = name = watch.finding if watch else findings.finding_id(plan.branch, plan.flavor, row)
        if watch and watch.hardware_class != row["hardware_class"]:
            row["reason"] += f"; found on {watch.hardware_class}, but judged on {row['hardware_class']}"
        known = history.findings.get(name)
        was_clear = name in before and findings.is_clear(before[name])
        event = findings.next_event(known, row, was_clear, may_close=covers_suite)
        if event == findings.FOUND or (event and is_current):
            explanation = confirmation.explanations.get(f"{row['case_id']} {row['phase']}")
            events.append(
                {
                    **row,
                    "event": event,
                    "at": at,
                    "host": confirmation.host.name,
                    "revision": results.builds[CANDIDATE].revision,
                    "issue_key": known.issue_key if known else _issue_key(results, row, comparisons, history),
                    "explanation": explanation.model_dump_json() if explanation and event == findings.FOUND else None,
                }
            )
    return events


def _issue_key(results: Results, row: Row, comparisons: list[Row], history: History) -> str:
    plan, revision = results.plan, results.builds[CANDIDATE].revision
    for issue in plan.open_issues:
        worse_than_its_candidate = any(
            other["pairing"] == issue.pairing and other["verdict"] in ALARMS
            for other in comparisons
            if findings.series(other) == findings.series(row)
        )
        if not worse_than_its_candidate and (issue.candidate or issue.revision == revision):
            return issue.key
    # The night's flavors arrive at the same key on their own. So does another store that files to the same tracker.
    key = short_hash(plan.branch, revision)
    nights = {run["run"]: run["night"] for run in history.runs}
    taken = any(nights[finding.opened["run"]] != plan.night for finding in history.issues().get(key, ()))
    return short_hash(plan.branch, revision, plan.night) if taken else key
