"""A finding's state, which is rebuilt from its stored events, and what a verdict says about it."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

from opwatch import team_rules
from opwatch.identity import short_hash
from opwatch.rows import Comparison, FindingEvent
from opwatch.team_rules import Subject, TeamRule, Terms
from opwatch.verdicts.metrics import COUNTED, OUTPUT, PAID_ONCE, RESOLUTIONS, TIME, threshold_of
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import BROKE, IMPROVED, INCONCLUSIVE, METHOD_VERSION, REGRESSED, UNCHANGED, Rules

FOUND, ELSEWHERE, WORSE, RECOVERED = _MEASURED = ("found", "elsewhere", "worse", "recovered")
FILED, CULPRIT, ACCEPTED, REVOKED = "filed", "culprit", "accepted", "revoked"
RESTATED = "restated"  # it has the same case and builds, under ids that cover more of them
_RESTATED_COLUMNS = ("case_id", "definition", "baseline_id", "baseline_pin", "candidate_pin", "hardware_class")

Judged = Comparison | FindingEvent  # an event keeps the verdict that caused it
Series = tuple[str, str, str]  # a case's id, a phase and a metric


@dataclass
class Finding:
    opened: FindingEvent  # its last `found` event
    reported: FindingEvent  # its last `found`, `worse` or `accepted` event
    sizes: list[FindingEvent] = field(default_factory=list)  # every event since `opened` that says how bad it is
    recovered: FindingEvent | None = None
    filed: FindingEvent | None = None
    culprit: FindingEvent | None = None
    accepted: FindingEvent | None = None
    recovered_before: datetime.date | None = None  # the night that ended its previous life

    @property
    def id(self) -> str:
        return self.opened["finding"]

    @property
    def issue_key(self) -> str:
        return self.opened["issue_key"]

    @property
    def hardware_class(self) -> str:
        return self.opened["hardware_class"]

    @property
    def is_open(self) -> bool:
        return self.recovered is None

    @property
    def confirmed(self) -> FindingEvent:
        """Its last `found` or `worse` event."""
        return [event for event in self.sizes if event["event"] in (FOUND, WORSE)][-1]

    @property
    def has_returned_unannounced(self) -> bool:
        """It recovered and came back, and its issue has not been told."""
        return self.is_open and self.filed is not None and self.filed["at"] < self.opened["at"]

    def last_sizes(self) -> dict[str, FindingEvent]:
        """By hardware class, since a ratio on one CPU says nothing about the ratio on another."""
        return {event["hardware_class"]: event for event in sorted(self.sizes, key=lambda event: event["at"])}

    def restate(self, restated: FindingEvent) -> None:
        """Gives its events the new ids, so that nothing else has to know the old ones."""
        old: dict[str, object] = dict(self.opened)
        new: dict[str, object] = dict(restated)

        def renamed(event: FindingEvent) -> FindingEvent:
            row = dict(event)
            row.update((column, new[column]) for column in _RESTATED_COLUMNS if row[column] == old[column])
            return cast(FindingEvent, row)

        self.opened, self.reported = renamed(self.opened), renamed(self.reported)
        self.sizes = [renamed(event) for event in self.sizes]
        self.accepted = renamed(self.accepted) if self.accepted else None

    def is_cleared_by(self, verdict: Comparison | None) -> bool:
        """Only the hardware class that found it can clear it."""
        return verdict is not None and verdict["hardware_class"] == self.hardware_class and self.is_absent_in(verdict)

    def is_absent_in(self, verdict: Comparison) -> bool:
        """Whether the verdict rules it out, by today's method and by the threshold that opened it."""
        if verdict["method_version"] != METHOD_VERSION:
            return False
        if verdict["metric"] == OUTPUT and verdict["reason_kind"] in (ReasonKind.NEW, ReasonKind.UNSUPPORTED):
            return True  # it was the crash of an operator that the baseline lacks
        return is_clear({**verdict, "threshold": min(verdict["threshold"], self.opened["threshold"] or math.inf)})


def finding_id(verdict: Judged) -> str:
    """Every run that sees a slowdown gives it the same id, so runs that overlap cannot open two findings."""
    return short_hash(verdict["branch_name"], verdict["flavor"], *series(verdict), verdict["baseline_id"], length=8)


def id_on_build(verdict: Judged) -> str:
    """Names what is no finding, on one candidate, so that accepting it accepts no other build's ratio."""
    return short_hash(finding_id(verdict), verdict["candidate_id"], length=8)


def unrevoked(events: Iterable[FindingEvent]) -> list[FindingEvent]:
    """Oldest first, and without the acceptances that were taken back."""
    by_time = sorted(events, key=lambda event: event["at"])
    revoked = {event["finding"]: event["at"] for event in by_time if event["event"] == REVOKED}
    return [
        event
        for event in by_time
        if not (event["event"] == ACCEPTED and event["finding"] in revoked and event["at"] <= revoked[event["finding"]])
    ]


def replay(events: Iterable[FindingEvent]) -> dict[str, Finding]:
    """Events count in the order of their nights, so that a backfill cannot reopen what a later night saw recover."""
    findings: dict[str, Finding] = {}
    by_time = unrevoked(events)
    measured = (event for event in by_time if event["event"] in _MEASURED)
    for event in sorted(measured, key=_order_of_nights):
        finding = findings.get(event["finding"])
        if event["event"] == FOUND and not (finding and finding.is_open):
            ended = finding.recovered["date"] if finding and finding.recovered else None
            findings[event["finding"]] = Finding(opened=event, reported=event, sizes=[event], recovered_before=ended)
        elif finding and event["event"] in (WORSE, ELSEWHERE):
            finding.sizes.append(event)
            finding.reported = event if event["event"] == WORSE else finding.reported
        elif finding and event["event"] == RECOVERED:
            finding.recovered = event
    for event in by_time:
        if finding := findings.get(event["finding"]):
            _add_remark(finding, event)
    return findings


def night_of(date: datetime.date, recorded_at: datetime.datetime) -> datetime.date:
    """The night at which a row counts. That is its date, unless a wrong clock dated it later than it can be."""
    return min(date, recorded_at.date())


def _order_of_nights(event: FindingEvent) -> tuple[datetime.date, datetime.datetime, int]:
    return night_of(event["date"], event["at"]), event["at"], _MEASURED.index(event["event"])


def _add_remark(finding: Finding, event: FindingEvent) -> None:
    """A finding that comes back keeps its issue. It loses its culprit and its acceptance, since the cause is new."""
    is_current = event["at"] >= finding.opened["at"]
    if event["event"] == FILED:
        finding.filed = event
    elif event["event"] == RESTATED and event["run"] == finding.opened["run"]:
        finding.restate(event)
    elif event["event"] == CULPRIT and is_current:
        finding.culprit = event
    elif event["event"] == ACCEPTED and is_current and event["issue_key"]:  # without one, it was a suspect's
        finding.accepted = event
        finding.sizes.append(event)
        finding.reported = event if event["at"] >= finding.reported["at"] else finding.reported


def series(row: Judged) -> Series:
    return row["case_id"], row["phase"], row["metric"]


def is_alarm(row: Judged) -> bool:
    """A failure shows on every metric, and only the output's row counts, so that it is one finding."""
    return row["verdict"] == (BROKE if row["metric"] == OUTPUT else REGRESSED)


def terms_of(verdict: Comparison, rules: Sequence[TeamRule]) -> Terms:
    case = Subject(verdict["case_id"], verdict["case_name"], verdict["op"], verdict["category"])
    return team_rules.terms(rules, case, verdict["metric"])


def is_as_strict(verdict: Comparison, threshold: float, rules: Sequence[TeamRule] = ()) -> bool:
    """Whether it was judged at least as finely as this threshold and these rules in the settings would have it."""
    if verdict["ratio"] is None:  # a threshold is about ratios
        return True
    terms = terms_of(verdict, rules) if rules else None
    baseline = [verdict["baseline_value"]] if verdict["baseline_value"] else []
    return verdict["threshold"] <= threshold_of(verdict["metric"], threshold, terms, baseline)


def is_note(verdict: Comparison) -> bool:
    """The answers differ, but only by rounding or by their random numbers."""
    return verdict["reason_kind"] in (ReasonKind.ROUNDING, ReasonKind.OTHER_DRAWS)


def is_clear(verdict: Comparison) -> bool:
    """Whether it shows that there is no slowdown of the threshold's size, or that the answer is right."""
    if verdict["metric"] == OUTPUT:
        return verdict["verdict"] == UNCHANGED
    high = verdict["ratio_high"]
    is_judged = verdict["verdict"] in (UNCHANGED, IMPROVED, INCONCLUSIVE)
    return is_judged and high is not None and high < 1 + verdict["threshold"]


def is_bad(verdict: Comparison | None) -> bool | None:
    """True for an alarm, False for a verdict that rules one out, and None if it does neither."""
    if verdict and (is_alarm(verdict) or is_clear(verdict) or verdict["verdict"] == UNCHANGED):
        return is_alarm(verdict)
    return None


def is_worse(verdict: Comparison, earlier: FindingEvent) -> bool:
    """The earlier ratio was measured too, so tonight's must pass the upper end of its interval."""
    if not is_alarm(verdict):
        return False
    ratio, low, before = verdict["ratio"], verdict["corrected_low"], earlier["ratio_high"]
    if not (ratio and low and before):  # a break has no size, so one of another kind counts as worse
        return not is_alarm(earlier) or verdict["reason_kind"] != earlier["reason_kind"]
    rules = Rules(verdict["threshold"], verdict["error_rate"])
    return rules.exceeds(math.log(ratio / before), math.log(low / before))


def has_eased(verdict: Comparison, reported: FindingEvent) -> bool:
    """Whether it is still regressed, but less so by the threshold, with both intervals allowed for."""
    high, low = verdict["ratio_high"], reported["ratio_low"]
    is_comparable = verdict["verdict"] == REGRESSED and verdict["hardware_class"] == reported["hardware_class"]
    return bool(is_comparable and high and low and high * (1 + verdict["threshold"]) < low)


def values(row: Judged) -> tuple[float, float] | None:
    """The baseline's and the candidate's, in nanoseconds or bytes. None if the row lacks either.

    The host's speed wanders, and the two sides' median times are not paired. So the candidate's time is the one that
    the ratio gives. Every other metric has the values that were measured.
    """
    before, after = row["baseline_value"], row["candidate_value"]
    if before is not None and row["ratio"] and row["metric"] == TIME:
        return before, before * row["ratio"]
    return None if before is None or after is None else (before, after)


def difference(row: Judged) -> float:
    """What the candidate adds, in nanoseconds or bytes."""
    before, after = values(row) or (0, 0)
    return after - before


def is_floored(row: Judged) -> bool:
    """Whether a value is a count, or below its metric's floor. The ratio that decides the verdict is not theirs."""
    both = values(row)
    if row["metric"] in COUNTED:
        return both is not None
    return both is not None and row["metric"] in RESOLUTIONS and min(both) < RESOLUTIONS[row["metric"]].floor


def severity(row: Judged) -> tuple[bool, bool, float]:
    """Sorts the worst first. What a process pays only once comes after all that every call pays."""
    return row["verdict"] != BROKE, row["metric"] in PAID_ONCE, -(row["ratio"] or 0)
