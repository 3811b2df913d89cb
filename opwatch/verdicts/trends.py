"""What a case's verdicts over several nights show."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opwatch.rows import Comparison
from opwatch.verdicts.findings import series
from opwatch.verdicts.rules import IMPROVED, REGRESSED


class BadNights(NamedTuple):
    """Positions in a list of nights."""

    last_good: int | None
    first_bad: int
    good_again: int | None


def bad_nights(nights: Sequence[bool | None], found_at: int) -> BadNights | None:
    """The last stretch of bad nights that began by that position, or else the first after it.

    A night without an answer neither starts nor ends a stretch.
    """
    bad = [at for at, night in enumerate(nights) if night]
    good = [at for at, night in enumerate(nights) if night is False]
    if not bad:
        return None
    inside = max((at for at in bad if at <= found_at), default=bad[0])
    last_good = max((at for at in good if at < inside), default=None)
    first_bad = min(at for at in bad if last_good is None or at > last_good)
    return BadNights(last_good, first_bad, min((at for at in good if at > bad[-1]), default=None))


def lost_gains(earlier: Iterable[Comparison], tonight: Iterable[Comparison]) -> list[tuple[Comparison, Comparison]]:
    """Each of tonight's verdicts that has risen from a confirmed gain, after the last verdict that had that gain.

    All share a baseline, and `earlier` is oldest first. These are only suspects: two nights were never side by side.
    """
    now = {series(row): row for row in tonight if row["verdict"] != REGRESSED}
    gains = {series(row): row for row in earlier if series(row) in now and _is_lost(row, now[series(row)])}
    return [(gain, now[key]) for key, gain in gains.items()]


def _is_lost(gain: Comparison, later: Comparison) -> bool:
    if gain["verdict"] != IMPROVED or gain["hardware_class"] != later["hardware_class"]:
        return False
    return (later["ratio"] or 0) > max((gain["ratio"] or 0) * (1 + later["threshold"]), gain["ratio_high"] or 0)
