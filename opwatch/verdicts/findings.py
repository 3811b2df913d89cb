"""Findings: their state from their events, and the events that a new verdict adds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opwatch.identity import short_hash
from opwatch.verdicts.rules import ALARMS, BROKE, IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED, Rules
from opwatch.verdicts.samples import OUTPUT

FOUND, FILED, WORSE, RECOVERED = _EVENT_ORDER = ("found", "filed", "worse", "recovered")

Row = Mapping[str, Any]  # of the findings or comparisons table


@dataclass
class Finding:
    opened: Row  # the `found` event that began its current spell
    reported: Row  # its last `found` or `worse` event
    recovered: Row | None = None
    filed: Row | None = None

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
    filed = {}
    for event in sorted(events, key=lambda event: (event["date"], event["at"], _EVENT_ORDER.index(event["event"]))):
        finding = findings.get(event["finding"])
        if event["event"] == FILED:
            filed[event["finding"]] = event
        elif event["event"] == FOUND and not (finding and finding.is_open):
            findings[event["finding"]] = Finding(opened=event, reported=event)
        elif finding and event["event"] == WORSE:
            finding.reported = event
        elif finding and event["event"] == RECOVERED:
            finding.recovered = event
    for finding in findings.values():
        finding.filed = filed.get(finding.id)
    return findings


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
        return WORSE if _is_worse(comparison, finding.reported["ratio"]) else None
    return RECOVERED if may_close and was_clear and is_clear(comparison) else None


def _is_worse(comparison: Row, reported: float | None) -> bool:
    if comparison["verdict"] != REGRESSED or reported is None:
        return False
    rules = Rules(comparison["threshold"], comparison["error_rate"])
    return rules.exceeds(math.log(comparison["ratio"] / reported), math.log(comparison["corrected_low"] / reported))


def severity(row: Row) -> tuple[bool, float]:
    """Sorts the worst first."""
    return row["verdict"] != BROKE, -(row["ratio"] or 0)
