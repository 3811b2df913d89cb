"""Findings: their state from their events, and the events that a new verdict adds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opwatch.identity import short_hash
from opwatch.verdicts.rules import ALARMS, BROKE, IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED, Rules
from opwatch.verdicts.samples import OUTPUT

FOUND, WORSE, RECOVERED = _MEASURED = ("found", "worse", "recovered")
FILED, CULPRIT, ACCEPTED = "filed", "culprit", "accepted"

Row = Mapping[str, Any]  # of the findings or comparisons table


@dataclass
class Finding:
    opened: Row  # the `found` event that began its current spell
    reported: Row  # its last `found`, `worse` or `accepted` event
    recovered: Row | None = None
    filed: Row | None = None
    culprit: Row | None = None
    accepted: Row | None = None

    @property
    def id(self) -> str:
        return str(self.opened["finding"])

    @property
    def issue_key(self) -> str:
        return str(self.opened["issue_key"])

    @property
    def is_open(self) -> bool:
        return self.recovered is None


def finding_id(branch: str, flavor: str, comparison: Row) -> str:
    """The same for every run that sees it, so runs that overlap cannot open two."""
    facts = [comparison[name] for name in ("case_id", "phase", "metric", "baseline_id")]
    return short_hash(branch, flavor, *facts, length=8)


def replay(events: Iterable[Row]) -> dict[str, Finding]:
    """By night first, so that a backfill cannot reopen what a later night saw recover."""
    findings: dict[str, Finding] = {}
    by_time = sorted(events, key=lambda event: event["at"])
    measured = (event for event in by_time if event["event"] in _MEASURED)
    for event in sorted(measured, key=lambda event: (event["date"], event["at"], _MEASURED.index(event["event"]))):
        finding = findings.get(event["finding"])
        if event["event"] == FOUND and not (finding and finding.is_open):
            findings[event["finding"]] = Finding(opened=event, reported=event)
        elif finding and event["event"] == WORSE:
            finding.reported = event
        elif finding and event["event"] == RECOVERED:
            finding.recovered = event
    for event in by_time:
        if finding := findings.get(event["finding"]):
            _add_remark(finding, event)
    return findings


def _add_remark(finding: Finding, event: Row) -> None:
    """An issue outlasts a recovery. A culprit or an acceptance does not: a relapse has a cause of its own."""
    is_current = event["at"] >= finding.opened["at"]
    if event["event"] == FILED:
        finding.filed = event
    elif event["event"] == CULPRIT and is_current:
        finding.culprit = event
    elif event["event"] == ACCEPTED and is_current:
        finding.accepted = event
        finding.reported = event if event["at"] >= finding.reported["at"] else finding.reported


def series(row: Row) -> tuple[str, str, str]:
    return row["case_id"], row["phase"], row["metric"]


def is_alarm(comparison: Row) -> bool:
    """A break shows on all three metrics, and is one finding: the output's."""
    return bool(comparison["verdict"] == (BROKE if comparison["metric"] == OUTPUT else REGRESSED))


def is_clear(comparison: Row) -> bool:
    if comparison["metric"] == OUTPUT:
        return bool(comparison["verdict"] == UNCHANGED)
    judged = comparison["verdict"] in (UNCHANGED, IMPROVED, INCONCLUSIVE) and comparison["ratio_high"] is not None
    return judged and bool(comparison["ratio_high"] < 1 + comparison["threshold"])


def next_event(finding: Finding | None, comparison: Row, was_clear: bool, may_close: bool) -> str | None:
    """`was_clear` is about the previous authoritative run; `may_close` is false for a narrow or overtaken one."""
    if finding is None or not finding.is_open:
        return FOUND if is_alarm(comparison) else None
    if comparison["verdict"] in ALARMS:
        return WORSE if is_worse(comparison, finding.reported["ratio"]) else None
    return RECOVERED if may_close and was_clear and is_clear(comparison) else None


def is_worse(comparison: Row, reported: float | None) -> bool:
    if comparison["verdict"] != REGRESSED or reported is None:
        return False
    rules = Rules(comparison["threshold"], comparison["error_rate"])
    return rules.exceeds(math.log(comparison["ratio"] / reported), math.log(comparison["corrected_low"] / reported))


def has_eased(comparison: Row, reported: Row) -> bool:
    """Still regressed, but by the threshold less, with both intervals against it."""
    if comparison["verdict"] != REGRESSED or not reported["ratio_low"]:
        return False
    return bool(comparison["ratio_high"] * (1 + comparison["threshold"]) < reported["ratio_low"])


def severity(row: Row) -> tuple[bool, float]:
    """Sorts the worst first."""
    return row["verdict"] != BROKE, -(row["ratio"] or 0)
