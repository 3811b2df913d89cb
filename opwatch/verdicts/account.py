"""The account of what was shown: each planned step and timing is clear, an alarm, unknown, or excused.

The night, the gate, `compare`, the reuse of runs and the dashboard all ask `account`, and decide nothing themselves.
It starts from the plan and not from the results, so whatever fails to arrive, in whatever way, stays unknown.
"""

import datetime
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from opwatch.rows import Comparison, FindingEvent
from opwatch.team_rules import TeamRule
from opwatch.verdicts import merging
from opwatch.verdicts.findings import Series, finding_id, is_alarm, is_as_strict, series, severity, terms_of
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import METHOD_VERSION
from opwatch.verdicts.samples import TimingId
from opwatch.verdicts.standing import EXCUSES, Standing, looks_slower, looks_worse, standing_of

# Steps that are no task.
BUDGET = "budget"  # done if the run kept within its time
ANY_TIMING = "timings"  # done if anything at all could be timed
NOISE_THRESHOLDS = 5  # noise is an excuse only if the interval still rules out a slowdown of this many thresholds
# What keeps a timing from being judged on later builds too. Anything else is accepted for one build only.
_LASTING = (
    ReasonKind.BASELINE_RAISES,
    ReasonKind.BASELINE_DIES,
    ReasonKind.BOTH_FAIL,
    ReasonKind.INTERMITTENT,
    ReasonKind.SOMETIMES_WRONG,
    ReasonKind.BUILD_GONE,
)


class Pardon(StrEnum):
    """Why something that is not clear passes all the same."""

    ACCEPTED = "accepted"
    MUTED = "muted"
    WITHIN_NOISE = "within_noise"  # it does not look slower, and no more timings are as noisy than the settings allow


@dataclass(frozen=True)
class Planned:
    series: Collection[Series] = ()
    steps: Sequence[str] = ()
    among_timings: int = 0  # if these are a few picked from a suite, its size, by which their noise is judged


@dataclass(frozen=True)
class Arrived:
    verdicts: Iterable[Comparison] = ()  # on one pair of builds, oldest first
    steps: Collection[str] = ()  # those that finished


@dataclass(frozen=True)
class Policy:
    """How strictly a verdict must have been reached, and what the team has agreed to let pass."""

    threshold: float
    max_inconclusive: float
    today: datetime.date
    rules: Sequence[TeamRule] = ()  # those in force
    acceptances: Mapping[str, Sequence[FindingEvent]] = field(default_factory=dict)  # of what is no finding, by its id
    answer_checks: Mapping[str, str] = field(default_factory=dict)  # how each case's answers are compared, by its id

    def counts(self, verdict: Comparison) -> bool:
        """One by another method or tolerance, or by a looser threshold, answers another question."""
        if verdict["method_version"] != METHOD_VERSION:
            return False
        if verdict["metric"] == OUTPUT and verdict["case_id"] in self.answer_checks:
            return verdict["answer_check"] == self.answer_checks[verdict["case_id"]]
        return is_as_strict(verdict, self.threshold, self.rules)


class Entry(NamedTuple):
    """One step, one metric of one timing, or one open finding."""

    standing: Standing
    kind: str = ReasonKind.NOT_MEASURED
    step: str | None = None
    series: Series | None = None
    verdict: Comparison | None = None
    pardon: Pardon | None = None
    acceptance: FindingEvent | None = None
    rule: str | None = None  # the reason of the one that mutes it


@dataclass(frozen=True)
class Account:
    entries: Sequence[Entry] = ()
    inconclusive_share: float | None = None  # of the timings that are not excused by their kind
    is_too_vague: bool = False  # that share is over the limit

    def __add__(self, other: "Account") -> "Account":
        return Account([*self.entries, *other.entries], is_too_vague=self.is_too_vague or other.is_too_vague)

    @property
    def standing(self) -> Standing:
        """Of the whole. It is clear only if something was planned, and nothing is an alarm or unknown."""
        standings = {entry.standing for entry in self.entries}
        if Standing.ALARM in standings:
            return Standing.ALARM
        if Standing.UNKNOWN in standings or not standings:
            return Standing.UNKNOWN
        return Standing.CLEAR

    @property
    def failed_steps(self) -> list[str]:
        return [entry.step for entry in self._with(Standing.UNKNOWN) if entry.step]

    @property
    def verdicts(self) -> list[Comparison]:
        return [entry.verdict for entry in self.entries if entry.verdict]

    @property
    def alarms(self) -> list[Comparison]:
        return [entry.verdict for entry in self._with(Standing.ALARM) if entry.verdict]

    @property
    def unknown(self) -> list[Comparison]:
        """The verdicts that leave something unknown, the worst first."""
        return sorted((entry.verdict for entry in self._with(Standing.UNKNOWN) if entry.verdict), key=severity)

    @property
    def unmeasured(self) -> list[Series]:
        """What was planned, and has no verdict that counts."""
        return [entry.series for entry in self.entries if entry.series and not entry.verdict]

    @property
    def is_whole(self) -> bool:
        """Whether every step finished, and all that was planned has a verdict."""
        return not self.failed_steps and not self.unmeasured

    @property
    def is_complete(self) -> bool:
        """Whether it is whole, and so little is unknown that a night passes and only names it."""
        return self.is_whole and not self.is_too_vague

    @property
    def is_final(self) -> bool:
        """Whether measuring again has nothing to add. More pairs would not help a ratio that is only noisy."""
        return all(entry.kind == ReasonKind.NOISY for entry in self._with(Standing.UNKNOWN))

    def pardoned(self, pardon: Pardon) -> list[Entry]:
        return [entry for entry in self.entries if entry.pardon == pardon]

    def _with(self, standing: Standing) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing == standing]


def every_metric(timings: Iterable[TimingId], metrics: Mapping[str, Sequence[str]]) -> list[Series]:
    """`metrics` has those of each case, by its id."""
    return [(*timing, metric) for timing in timings for metric in metrics[timing.case_id]]


def account(planned: Planned, arrived: Arrived, policy: Policy, open_findings: Collection[str] = ()) -> Account:
    """An alarm counts though it was not planned.

    Verdicts that belong to `open_findings` are left out. The caller adds those findings, by finding_status.py.
    """
    verdicts = merging.merged(verdict for verdict in arrived.verdicts if policy.counts(verdict))
    alarming = [key for key, verdict in verdicts.items() if is_alarm(verdict)]
    entries = [_entry(key, verdicts, policy) for key in dict.fromkeys([*planned.series, *alarming])]

    times = [entry for entry in entries if _is_a_time(entry) and entry.kind not in EXCUSES]
    share = None
    if times:
        share = sum(entry.standing == Standing.UNKNOWN for entry in times) / len(times)
    is_host_too_noisy = sum(map(_is_only_noisy, times)) > policy.max_inconclusive * max(
        len(times), planned.among_timings
    )
    kept = []
    for entry in entries:
        if _is_only_noisy(entry) and not (is_host_too_noisy and _is_a_time(entry)):
            entry = entry._replace(standing=Standing.EXCUSED, pardon=Pardon.WITHIN_NOISE)
        if not _is_of_a_finding(entry, open_findings):
            kept.append(entry)
    steps = account_of_steps(planned.steps, arrived.steps).entries
    return Account([*steps, *kept], share, is_too_vague=(share or 0) > policy.max_inconclusive)


def account_of_steps(planned: Iterable[str], finished: Collection[str]) -> Account:
    return Account([Entry(Standing.CLEAR if step in finished else Standing.UNKNOWN, step=step) for step in planned])


def worth_naming(unknown: Sequence[Comparison]) -> list[Comparison]:
    """Without those that only repeat what the verdict on their timing's time says."""
    times = {series(row): row for row in unknown if row["metric"] == TIME}
    return [row for row in unknown if not _repeats(row, times.get(_time_of(row)))]


def _time_of(verdict: Comparison) -> Series:
    return verdict["case_id"], verdict["phase"], TIME


def _repeats(verdict: Comparison, time: Comparison | None) -> bool:
    """A timing that could not be timed is unknown on every metric. It is named once, and accepted once."""
    if time is None or time["ratio"] is not None or verdict["metric"] == TIME or is_alarm(verdict):
        return False
    if verdict["reason_kind"] == time["reason_kind"]:
        return not looks_slower(verdict)
    return not looks_worse(verdict)


def _entry(key: Series, verdicts: Mapping[Series, Comparison], policy: Policy) -> Entry:
    verdict = verdicts.get(key)
    if verdict is None:
        return Entry(Standing.UNKNOWN, series=key)
    entry = Entry(standing_of(verdict), verdict["reason_kind"], series=key, verdict=verdict)
    if entry.standing in (Standing.CLEAR, Standing.EXCUSED):
        return entry
    terms = terms_of(verdict, policy.rules)
    if terms.muted:
        return entry._replace(standing=Standing.EXCUSED, pardon=Pardon.MUTED, rule=terms.reasons)
    acceptance, time = _acceptance_of(verdict, policy), verdicts.get(_time_of(verdict))
    if not acceptance and time and _repeats(verdict, time):
        acceptance = _acceptance_of(time, policy)
    if acceptance:
        return entry._replace(standing=Standing.EXCUSED, pardon=Pardon.ACCEPTED, acceptance=acceptance)
    return entry


def _acceptance_of(verdict: Comparison, policy: Policy) -> FindingEvent | None:
    given = reversed(policy.acceptances.get(finding_id(verdict), ()))
    return next((acceptance for acceptance in given if _covers(acceptance, verdict, policy.today)), None)


def _covers(acceptance: FindingEvent, verdict: Comparison, today: datetime.date) -> bool:
    """Whether it is in force, and was given for nothing smaller or of another kind."""
    if (acceptance["until"] or today) < today:
        return False
    # An alarm is accepted for one build, such as a pull request's, and its acceptance covers nothing else.
    is_same_build = acceptance["candidate_id"] == verdict["candidate_id"]
    if (is_alarm(verdict) or is_alarm(acceptance)) and not (is_alarm(acceptance) and is_same_build):
        return False
    if verdict["ratio"] is None:
        is_same_kind = acceptance["reason_kind"] == verdict["reason_kind"]
        return is_same_kind and (is_same_build or verdict["reason_kind"] in _LASTING)
    return verdict["ratio"] <= (acceptance["ratio_high"] or 1) * (1 + verdict["threshold"])


def _is_a_time(entry: Entry) -> bool:
    return entry.series is not None and entry.series[2] == TIME


def _is_only_noisy(entry: Entry) -> bool:
    if entry.standing != Standing.UNKNOWN or entry.verdict is None:
        return False
    if entry.kind != ReasonKind.NOISY or looks_slower(entry.verdict):
        return False
    return (entry.verdict["ratio_high"] or math.inf) < 1 + NOISE_THRESHOLDS * entry.verdict["threshold"]


def _is_of_a_finding(entry: Entry, open_findings: Collection[str]) -> bool:
    if entry.verdict is None or entry.standing == Standing.CLEAR or not open_findings:
        return False
    return entry.verdict["finding"] in open_findings or finding_id(entry.verdict) in open_findings
