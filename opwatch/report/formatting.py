"""Numbers and rows in words, the same in the terminal, in Markdown and in issues."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from opwatch.catalog.sizes import data_name
from opwatch.rows import CaseColumns, Comparison
from opwatch.verdicts.findings import Judged, difference, is_floored, is_note, values
from opwatch.verdicts.metrics import (
    COMPILE,
    COUNTED,
    DEVICE,
    FIRST_CALL,
    GRAPH_BREAKS,
    GROWTH,
    IN_BYTES,
    MEMORY,
    OUTPUT,
    RECOMPILES,
    TAIL,
    TIME,
)
from opwatch.verdicts.rules import BROKE, FIXED, IMPROVED, INCONCLUSIVE, NEW, REGRESSED, SKIPPED, UNCHANGED

JsonRow = Mapping[str, Any]  # of a command's own output, as opposed to a row of the store
_ORDER = (BROKE, REGRESSED, INCONCLUSIVE, IMPROVED, FIXED, NEW, SKIPPED, UNCHANGED)
UNITS = ("ns", "bytes", "count")
# How far the quotient of the two sides' medians may be from the ratio, before a line says why.
_TIMES_AGREE, _OTHERS_AGREE = 0.1, 0.01


class _Wording(NamedTuple):
    """How a change of one metric is told."""

    by_ratio: str
    by_difference: str
    of_a_cost: str


_WORDINGS = {
    TIME: _Wording("is {} slower", "takes {} longer", "{} a call"),
    MEMORY: _Wording("takes {} the memory", "takes {} more memory", "{} of memory"),
    TAIL: _Wording("is {} slower on average, from some slow calls", "takes {} longer on average", "{} a call"),
    GROWTH: _Wording("keeps {} the memory from call to call", "keeps {} more after each call", "{} kept a call"),
    FIRST_CALL: _Wording("is {} slower in its first call", "takes {} longer in its first call", "{} in a first call"),
    DEVICE: _Wording("is {} slower on the GPU itself", "takes {} longer on the GPU itself", "{} a call"),
    COMPILE: _Wording("takes {} as long to compile", "takes {} longer to compile", "{} in a cold compile"),
    GRAPH_BREAKS: _Wording("", "has new graph breaks: {}", "{} in graph breaks"),
    RECOMPILES: _Wording("", "has new recompiles: {}", "{} in recompiles"),
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], at_most: int) -> str:
    """Lists the first names and counts the rest, as in "exp, log and 3 more"."""
    text = ", ".join(names[:at_most])
    if len(names) > at_most:
        text += f" and {len(names) - at_most} more"
    return text


def duration(nanoseconds: float | None) -> str:
    """A measured time with three digits, in the largest unit in which it rounds to at least 1."""
    if nanoseconds is None:
        return ""
    if nanoseconds >= 999.5e6:
        return f"{_three_digits(nanoseconds / 1e9)} s"
    if nanoseconds >= 999.5e3:
        return f"{_three_digits(nanoseconds / 1e6)} ms"
    return f"{_three_digits(nanoseconds / 1e3)} us"


def size(count: float | None) -> str:
    if count is None:
        return ""
    if count >= 2**20:
        return f"{_three_digits(count / 2**20)} MiB"
    if count >= 2**10:
        return f"{_three_digits(count / 2**10)} KiB"
    return f"{count:.0f} B"


def _three_digits(value: float) -> str:
    """Never with an exponent, so a value of 1,000 or more has all its digits."""
    if value >= 999.5:
        return f"{value:.0f}"
    return f"{value:.3g}" if value >= 0.001 else "0"


def unit(metric: str) -> str:
    if metric in COUNTED:
        return "count"
    return "bytes" if metric in IN_BYTES else "ns"


def amount(value: float | None, metric: str) -> str:
    if metric in COUNTED:
        return "" if value is None else f"{value:g}"
    return (size if metric in IN_BYTES else duration)(value)


def interval(ratio: float | None, low: float | None, high: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f} ({low:.2f} to {high:.2f})"


def has_ratio(row: Judged) -> bool:
    """Whether it has a ratio to show. One that a floor has changed is never shown; the difference stands for it."""
    return bool(row["ratio"]) and not is_floored(row)


def ratio(row: Judged) -> str:
    """With its interval, as in "1.40 (1.38 to 1.42)", or else the difference."""
    if row["ratio"] and is_floored(row):
        return added(row)
    return interval(row["ratio"], row["ratio_low"], row["ratio_high"])


def extent(row: Judged) -> str:
    """The same in one figure, as in "1.40x" or "+2.95 MiB". Empty for a break."""
    return f"{row['ratio']:.2f}x" if has_ratio(row) else ratio(row)


def added(row: Judged) -> str:
    """The difference, as in "+340 us". Empty if the row has no values."""
    if not (row["ratio"] and values(row)):
        return ""
    change = difference(row)
    return f"{'-' if change < 0 else '+'}{amount(abs(change), row['metric'])}"


def cost(row: Judged) -> str:
    """The difference and what it is of, as in "+2.95 MiB of memory"."""
    return _WORDINGS[row["metric"]].of_a_cost.format(added(row)) if added(row) else ""


def sides(row: Judged) -> tuple[str, str]:
    """The baseline's value and the candidate's. Either is empty if that side did not run."""
    before, after = values(row) or (row["baseline_value"], row["candidate_value"])
    return amount(before, row["metric"]), amount(after, row["metric"])


def caveat(row: Judged) -> str:
    """Why the medians that were measured do not give the ratio. Empty if they do."""
    before, after = row["baseline_value"], row["candidate_value"]
    if not (has_ratio(row) and before and after):
        return ""
    gap = abs(math.log(after / before / (row["ratio"] or 1)))
    if row["metric"] == TIME:
        unpaired = f"the host's speed varied, so the candidate's own median is {duration(after)}"
        return unpaired if gap > _TIMES_AGREE else ""
    if gap <= _OTHERS_AGREE:
        return ""
    if row["metric"] in (TAIL, FIRST_CALL):
        return "these are medians, and the ratio leaves out the change of a usual call"
    return "these are medians, and the ratio is of samples that were taken side by side"


def span(row: Judged) -> str:
    """As in "from 100 us to 140 us (+40 us)". Empty if the row has no values."""
    if not added(row):
        return ""
    text = "from {} to {}".format(*sides(row))
    if has_ratio(row):
        text += f" ({'; '.join(filter(None, [added(row), caveat(row)]))})"
    return text


def inputs(row: CaseColumns) -> str:
    """A case's arguments, and in brackets those of its settings that are not the usual ones."""
    unusual = []
    if row["dtype"] != "float32":
        unusual.append(row["dtype"])
    if row["ctx"] != "cpu":
        unusual.append(row["ctx"])
    if row["threads"] > 1:
        unusual.append(f"{row['threads']} threads")
    if row["training"]:
        unusual.append("training")
    text = arguments(json.loads(row["inputs"]))
    if unusual:
        text += f" [{', '.join(unusual)}]"
    return text.strip()


def arguments(given: Mapping[str, Any]) -> str:
    """The data's shape comes first."""
    data = data_name(given)
    text = " ".join(f"{name}={_brief(given[name])}" for name in sorted(given, key=lambda name: name != data))
    if len(text) > 300:
        return text[:300] + "..."
    return text


def _brief(given: Any) -> str:
    return f"({','.join(map(_brief, given))})" if isinstance(given, list) else str(given).replace(", ", ",")


def change(row: Judged) -> str:
    """What an alarm is about, to follow an operator's name."""
    if row["verdict"] == BROKE:
        return "broke"
    wording = _WORDINGS[row["metric"]]
    if has_ratio(row):
        return wording.by_ratio.format(extent(row))
    return wording.by_difference.format(added(row).removeprefix("+"))


def grounds(row: Comparison) -> str:
    """What a verdict rests on. The stored `reason` of a decided ratio repeats that ratio, floor and all."""
    if row["metric"] in COUNTED:  # its reason names what was counted
        return row["reason"]
    if row["verdict"] in (REGRESSED, IMPROVED):
        return f"confirmed on {row['pairs']} new pairs"
    if row["verdict"] == UNCHANGED and is_floored(row):
        return "too small a change to count"
    if row["verdict"] == UNCHANGED and row["detectable"] is not None:
        return f"would catch +{row['detectable']:.0%}"
    return row["reason"]


def worth_showing(rows: Iterable[Comparison]) -> list[Comparison]:
    """The worst first: each timing, and the other metrics only where they add something."""
    rows = list(rows)
    timed = {(row["case_id"], row["phase"]): row for row in rows if row["metric"] == TIME}

    def adds_something(row: Comparison) -> bool:
        if row["verdict"] == BROKE:
            return bool(row["metric"] == OUTPUT)
        if row["ratio"] and (row["metric"] == COMPILE or (row["metric"] in COUNTED and row["candidate_value"])):
            return True
        timing = timed.get((row["case_id"], row["phase"]))
        repeats = timing is not None and (timing["verdict"], timing["ratio"]) == (row["verdict"], None)
        is_quiet = row["verdict"] == UNCHANGED or (row["metric"] in (TAIL, DEVICE) and row["verdict"] == SKIPPED)
        return bool(row["metric"] == TIME or is_note(row) or not (is_quiet or repeats))

    return sorted(filter(adds_something, rows), key=_worst_first)


def _worst_first(row: Comparison) -> tuple[int, bool, bool, int, float]:
    """By the figure that `ratio` shows: first the ratios, and then the differences, unit by unit."""
    verdict = _ORDER.index(row["verdict"]), not is_note(row)
    if row["ratio"] and is_floored(row):
        return *verdict, True, UNITS.index(unit(row["metric"])), -difference(row)
    return *verdict, not row["ratio"], 0, -(row["ratio"] or 0)


def tally(shown: Sequence[Comparison]) -> str:
    counts, notes = Counter(row["verdict"] for row in shown if not is_note(row)), sum(map(is_note, shown))
    parts = [f"{counts[verdict]} {verdict}" for verdict in _ORDER if counts[verdict]]
    if notes:
        parts.append(plural(notes, "note"))
    return ", ".join(parts) or "nothing was judged"


def sensitivity(rows: Sequence[Comparison]) -> str | None:
    """How much the run's silence could be hiding."""
    quiet = [row for row in rows if row["metric"] == TIME and row["verdict"] == UNCHANGED]
    timed = {row["case_id"] for row in rows if row["metric"] == TIME and row["ratio"]}
    limits = sorted(row["detectable"] for row in quiet if row["detectable"] is not None)
    if not limits:
        return None
    unwatched = sum((row["metric"], row["verdict"]) == (TAIL, SKIPPED) and row["case_id"] in timed for row in rows)
    text = (
        f"Among the unchanged timings, a slowdown of {limits[len(limits) // 2]:.0%} would have been caught in the "
        f"typical case, and of {limits[-1]:.0%} in the noisiest."
    )
    if unwatched:
        text += f" In {plural(unwatched, 'long timing')}, rare slow calls were not looked for."
    return text
