"""Numbers and rows in words, the same in the terminal, in Markdown and in issues."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opwatch.catalog.sizes import data_name
from opwatch.rows import CaseColumns, Comparison
from opwatch.verdicts.findings import Judged, difference, is_note
from opwatch.verdicts.metrics import DEVICE, FIRST_CALL, GROWTH, IN_BYTES, MEMORY, OUTPUT, TAIL, TIME
from opwatch.verdicts.rules import BROKE, FIXED, IMPROVED, INCONCLUSIVE, NEW, REGRESSED, SKIPPED, UNCHANGED

JsonRow = Mapping[str, Any]  # of a command's own output, as opposed to a row of the store
_ORDER = (BROKE, REGRESSED, INCONCLUSIVE, IMPROVED, FIXED, NEW, SKIPPED, UNCHANGED)
_CHANGES = {
    TIME: "is {} slower",
    MEMORY: "takes {} the memory",
    TAIL: "is {} slower on average, from some slow calls",
    GROWTH: "keeps {} the memory from call to call",
    FIRST_CALL: "is {} slower in its first call",
    DEVICE: "is {} slower on the GPU itself",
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
        return f"{nanoseconds / 1e9:.3g} s"
    if nanoseconds >= 999.5e3:
        return f"{nanoseconds / 1e6:.3g} ms"
    return f"{nanoseconds / 1e3:.3g} us"


def size(count: float | None) -> str:
    if count is None:
        return ""
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.0f} KiB"


def amount(value: float | None, metric: str) -> str:
    return (size if metric in IN_BYTES else duration)(value)


def interval(ratio: float | None, low: float | None, high: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f} ({low:.2f} to {high:.2f})"


def ratio(row: Judged) -> str:
    return interval(row["ratio"], row["ratio_low"], row["ratio_high"])


def added(row: Judged) -> str:
    """What its ratio comes to, as in "+340 us on 1.2 ms". Empty if the row has no values."""
    if not (row["ratio"] and row["baseline_value"]):
        return ""
    change, metric = difference(row), row["metric"]
    if metric in IN_BYTES:  # their ratio counts a small value as a larger one
        return f"from {size(row['baseline_value'])} to {size(row['candidate_value'])}"
    return f"{'-' if change < 0 else '+'}{duration(abs(change))} on {duration(row['baseline_value'])}"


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
    return _CHANGES[row["metric"]].format(f"{row['ratio']:.2f}x")


def worth_showing(rows: Iterable[Comparison]) -> list[Comparison]:
    """The worst first: each timing, and the other metrics only where they add something."""
    rows = list(rows)
    timed = {(row["case_id"], row["phase"]): row for row in rows if row["metric"] == TIME}

    def adds_something(row: Comparison) -> bool:
        if row["verdict"] == BROKE:
            return bool(row["metric"] == OUTPUT)
        timing = timed.get((row["case_id"], row["phase"]))
        repeats = timing is not None and (timing["verdict"], timing["ratio"]) == (row["verdict"], None)
        is_quiet = row["verdict"] == UNCHANGED or (row["metric"] in (TAIL, DEVICE) and row["verdict"] == SKIPPED)
        return bool(row["metric"] == TIME or is_note(row) or not (is_quiet or repeats))

    return sorted(filter(adds_something, rows), key=_worst_first)


def _worst_first(row: Comparison) -> tuple[int, bool, float]:
    return _ORDER.index(row["verdict"]), not is_note(row), -(row["ratio"] or 0)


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
