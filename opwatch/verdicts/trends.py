"""What a case's verdicts over several nights show."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opwatch.verdicts.findings import Row, is_alarm, is_clear, series
from opwatch.verdicts.rules import IMPROVED, REGRESSED, UNCHANGED


class Spell(NamedTuple):
    """Positions in a list of nights."""

    last_good: int | None
    first_bad: int
    good_again: int | None


def is_bad(comparison: Row | None) -> bool | None:
    """None if it doesn't say."""
    if comparison and (is_alarm(comparison) or is_clear(comparison) or comparison["verdict"] == UNCHANGED):
        return is_alarm(comparison)
    return None


def last_spell(nights: Sequence[bool | None]) -> Spell | None:
    """The latest stretch of bad nights, which a night without an answer neither starts nor ends."""
    bad = [at for at, night in enumerate(nights) if night]
    good = [at for at, night in enumerate(nights) if night is False]
    if not bad:
        return None
    last_good = max((at for at in good if at < bad[-1]), default=None)
    first_bad = min(at for at in bad if last_good is None or at > last_good)
    return Spell(last_good, first_bad, min((at for at in good if at > bad[-1]), default=None))


def lost_gains(earlier: Iterable[Row], tonight: Iterable[Row]) -> list[tuple[Row, Row]]:
    """Tonight's comparisons that have risen from a confirmed gain, each after the last night that had that gain.

    All share a baseline, and `earlier` is oldest first. These are only suspects: two nights were never side by side.
    """
    now = {series(row): row for row in tonight if row["ratio"] and row["verdict"] != REGRESSED}
    gains = {
        series(row): row
        for row in earlier
        if row["verdict"] == IMPROVED
        and (later := now.get(series(row)))
        and later["ratio"] > max(row["ratio"] * (1 + later["threshold"]), row["ratio_high"])
    }
    return [(gain, now[key]) for key, gain in gains.items()]
