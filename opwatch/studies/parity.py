"""The ratio that pairs of like calls really have."""

from collections.abc import Sequence

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.catalog.like_calls import LikeCalls
from opwatch.measure.turns import Effort
from opwatch.measure.two_calls import TwoCalls, compare_calls
from opwatch.report import formatting
from opwatch.report.formatting import JsonRow
from opwatch.report.grid import Table
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import BASELINE, CANDIDATE, SIDES

PROCESS_PAIRS = 8
EFFORT = Effort(precision=0.005, seconds=0.06, depth=2)
HALVES = {"first": BASELINE, "second": CANDIDATE}


def parity(build: Build, pairs: Sequence[LikeCalls], settings: MeasureSettings) -> list[JsonRow]:
    """The widest gap first. `ratio` is the second's time over the first's."""
    compared = [TwoCalls(pair.first, pair.second) for pair in pairs]
    with hostlock.exclusive("running `opwatch parity`"):
        compare_calls(dict.fromkeys(SIDES, build), compared, PROCESS_PAIRS, EFFORT, settings)
    rows = [_row(pair, calls) for pair, calls in zip(pairs, compared, strict=True)]
    return sorted(rows, key=lambda row: -(row["gap"] or 0))


def _row(pair: LikeCalls, calls: TwoCalls) -> JsonRow:
    ratio = calls.ratio()
    row = {
        "name": pair.name,
        **ratio,
        "gap": ratio["ratio"] and max(ratio["ratio"], 1 / ratio["ratio"]),
        **calls.outcome(),
    }
    for half, side in HALVES.items():
        case, phase = getattr(pair, half)
        row |= {f"{half}_op": case.op, f"{half}_inputs": case.inputs, f"{half}_phase": phase}
        row[f"{half}_ns"] = calls.time_ns(side)
    return row


def table(rows: Sequence[JsonRow]) -> Table:
    cells = [
        [
            row["name"],
            *(formatting.duration(row[f"{half}_ns"]) for half in HALVES),
            formatting.interval(row["ratio"], row["ratio_low"], row["ratio_high"]),
            _note(row),
        ]
        for row in rows
    ]
    return Table(["Pair", "First", "Second", "Ratio (95%)", "Note"], cells, frozenset({"Pair", "Note"}))


def _note(row: JsonRow) -> str:
    if row["status"] != "ok":
        return f"{row['status']}: {row['reason']}"
    if row["gap"] < 1.25 or row["ratio_low"] <= 1 <= row["ratio_high"]:
        return ""
    return f"the {'second' if row['ratio'] > 1 else 'first'} takes {row['gap']:.1f}x as long"
