"""Which of several runs' verdicts on one build counts."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from opwatch.rows import Comparison
from opwatch.verdicts.findings import Series, series
from opwatch.verdicts.standing import Standing, looks_slower, looks_worse, standing_of


def by_hardware(verdicts: Iterable[Comparison]) -> list[Comparison]:
    """The one that counts on each hardware class. They are about one series and one build, oldest first."""
    groups: dict[str, list[Comparison]] = defaultdict(list)
    for verdict in verdicts:
        groups[verdict["hardware_class"]].append(verdict)
    return [functools.reduce(_more_telling, group) for group in groups.values()]


def merged(verdicts: Iterable[Comparison]) -> dict[Series, Comparison]:
    """The one that counts for each series. What one hardware class has seen, another cannot clear."""
    groups: dict[Series, list[Comparison]] = defaultdict(list)
    for verdict in verdicts:
        groups[series(verdict)].append(verdict)
    return {key: max(by_hardware(group), key=weight) if len(group) > 1 else group[0] for key, group in groups.items()}


def weight(verdict: Comparison) -> tuple[bool, bool, bool, bool]:
    """Bad news outranks good news, which outranks none. An excuse on one CPU says nothing about another."""
    standing = standing_of(verdict)
    return standing == Standing.ALARM, looks_worse(verdict), standing == Standing.CLEAR, standing == Standing.UNKNOWN


def _more_telling(earlier: Comparison, later: Comparison) -> Comparison:
    """A later verdict replaces an earlier one, unless it says less."""
    before, after = standing_of(earlier), standing_of(later)
    if after in (Standing.ALARM, Standing.CLEAR):
        return later
    if before == Standing.ALARM or (looks_slower(earlier) and later["ratio"] is None):
        return earlier
    if looks_worse(later):
        return later
    if before == Standing.CLEAR or (before == Standing.EXCUSED and after == Standing.UNKNOWN):
        return earlier
    return later
