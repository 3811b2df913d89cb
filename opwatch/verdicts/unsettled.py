"""Suspects that were neither confirmed nor cleared, and which of several runs' verdicts on one build counts."""

import datetime
import functools
from collections import defaultdict
from collections.abc import Iterable

from opwatch.rows import Comparison, FindingEvent
from opwatch.verdicts.behaviour import BASELINE_VARIES, UNCONFIRMED
from opwatch.verdicts.findings import Series, is_alarm, is_bad, series, severity
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.rules import INCONCLUSIVE, LOOKS, SCATTERED
from opwatch.verdicts.samples import CONFIRM


def looks_slower(verdict: Comparison) -> bool:
    return verdict["verdict"] == INCONCLUSIVE and (verdict["ratio"] or 0) > 1 + verdict["threshold"]


def suspects(verdicts: Iterable[Comparison]) -> list[Comparison]:
    """The worst first: those that look slower, and those that could not be measured or compared at all."""
    inconclusive = [each for each in verdicts if each["verdict"] == INCONCLUSIVE and each["reason"] != BASELINE_VARIES]
    # A case that could not be timed is inconclusive on every metric, and is named once.
    untimed = {series(each)[:2] for each in inconclusive if each["metric"] == TIME and each["ratio"] is None}
    chosen = (
        each
        for each in inconclusive
        if looks_slower(each) or (each["ratio"] is None and (each["metric"] == TIME or series(each)[:2] not in untimed))
    )
    return sorted(chosen, key=severity)


def was_cut_short(suspect: Comparison) -> bool:
    """Whether a failure or the budget stopped its sampling, so that another try is likely to settle it."""
    ran_its_course = suspect["pairs"] == LOOKS[-1] or (suspect["pairs"] in LOOKS and SCATTERED in suspect["reason"])
    return suspect["metric"] != OUTPUT and not (suspect["stage"] == CONFIRM and ran_its_course)


def is_waived(suspect: Comparison, acceptance: FindingEvent, today: datetime.date) -> bool:
    if (acceptance["until"] or today) < today:
        return False
    # An alarm is accepted for one build, such as a pull request's, and its acceptance covers nothing else.
    is_same_alarm = is_alarm(acceptance) and acceptance["candidate_id"] == suspect["candidate_id"]
    if (is_alarm(suspect) or is_alarm(acceptance)) and not is_same_alarm:
        return False
    return (suspect["ratio"] or 0) <= (acceptance["ratio_high"] or 1) * (1 + suspect["threshold"])


def by_hardware(verdicts: Iterable[Comparison]) -> list[Comparison]:
    """The one that counts on each hardware class. They are about one series and one build, oldest first."""
    groups: dict[str, list[Comparison]] = defaultdict(list)
    for verdict in verdicts:
        groups[verdict["hardware_class"]].append(verdict)
    return [functools.reduce(_more_telling, group) for group in groups.values()]


def merged(verdicts: Iterable[Comparison]) -> list[Comparison]:
    """The one that counts for each series. What one hardware class has seen, another cannot clear."""
    groups: dict[Series, list[Comparison]] = defaultdict(list)
    for verdict in verdicts:
        groups[series(verdict)].append(verdict)
    return [max(by_hardware(group), key=weight) for group in groups.values()]


def weight(verdict: Comparison) -> tuple[bool, bool, bool]:
    """Bad news outranks good news, which outranks none."""
    looks_broken = verdict["metric"] == OUTPUT and verdict["reason"].startswith(UNCONFIRMED)
    return is_alarm(verdict), looks_slower(verdict) or looks_broken, verdict["verdict"] != INCONCLUSIVE


def _more_telling(earlier: Comparison, later: Comparison) -> Comparison:
    """A later verdict replaces an earlier one, unless it says less."""
    if is_bad(later) is not None:
        return later
    if is_bad(earlier) is False:
        return later if looks_slower(later) else earlier
    return earlier if is_alarm(earlier) or (looks_slower(earlier) and later["ratio"] is None) else later
