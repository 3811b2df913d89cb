"""Events that come after a finding's run was published: filed, accepted, culprit."""

import datetime
from collections import defaultdict
from collections.abc import Iterable

from opwatch.errors import InputError
from opwatch.identity import short_hash
from opwatch.pipeline.history import History, address_of, find_findings
from opwatch.pipeline.notes import BISECT, now
from opwatch.pipeline.workspace import Workspace
from opwatch.store import schema
from opwatch.store.layout import RunAddress
from opwatch.verdicts import findings
from opwatch.verdicts.findings import Finding

MAX_REASON = 500


def record(workspace: Workspace, about: Iterable[Finding], event: str, **details: object) -> None:
    """In a file beside that of the run that found them, which cannot change."""
    by_run: dict[RunAddress, list[schema.Row]] = defaultdict(list)
    for finding in about:
        by_run[address_of(finding.opened)].append(
            {**finding.opened, "event": event, "at": now(), "explanation": None, **details}
        )
    for address, events in by_run.items():
        # A retried filing writes the same file, and so nothing.
        same = details if event == findings.FILED else events[0]["at"]
        suffix = f".{event}-{short_hash(str(same), sorted(each['finding'] for each in events), length=6)}"
        workspace.store.write(address, "findings", schema.to_arrow("findings", events), suffix)


def accept(workspace: Workspace, name: str, reason: str, until: datetime.date | None) -> findings.Row:
    """Returns the measurement that was accepted: the last one that confirmed the finding."""
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise InputError(f"The gate shows the reason to those who vote. Give one of 1 to {MAX_REASON} characters.")
    if until and until < now().date():
        raise InputError(f"{until} is past, so the acceptance would have expired. Give a later --until, or none.")
    (finding,) = find_findings(workspace.store, [name])
    if finding.recovered:
        raise InputError(f"Finding {finding.id} recovered on {finding.recovered['date']}. There is nothing to accept.")
    history = History(workspace.store, finding.opened["branch_name"])
    runs = (
        run for run in reversed(history.runs) if run["flavor"] == finding.opened["flavor"] and run["origin"] != BISECT
    )
    rows = (history.followed(run).get(finding.id) for run in runs if run["of_branch"])
    latest = next((row for row in rows if row and findings.is_alarm(row)), finding.reported)
    measured = {name: latest[name] for name in ("ratio", "ratio_low", "ratio_high", "verdict", "reason")}
    record(workspace, [finding], findings.ACCEPTED, note=reason.strip(), until=until, **measured)
    return latest
