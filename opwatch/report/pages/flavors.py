"""The page that sets one flavor's times beside another's."""

import json
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opwatch.report import formatting
from opwatch.report.formatting import plural
from opwatch.report.pages import cells
from opwatch.report.pages.cells import Cells
from opwatch.rows import Comparison, Run
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.rules import INCONCLUSIVE
from opwatch.verdicts.standing import looks_worse

ALIKE = 1.05  # times from two runs cannot tell a smaller difference from noise
BROKEN = "broken"
Key = tuple[object, ...]


class FlavorTiming(NamedTuple):
    """One timing of a flavor's candidate."""

    row: Comparison
    trouble: str | None  # why its time says nothing about the flavor
    telling: Comparison  # the verdict whose page shows that, or else its time


class FlavorNight(NamedTuple):
    run: Run
    timings: Mapping[Key, FlavorTiming]


def timings(verdicts: Iterable[Comparison]) -> dict[Key, FlavorTiming]:
    """By what they run, wherever they run it, so that a GPU's flavor has timings in common with a CPU's."""
    rows = sorted((row for row in verdicts if row["metric"] in (TIME, OUTPUT)), key=lambda row: row["case_id"])
    answers = {(row["case_id"], row["phase"]): row for row in rows if row["metric"] == OUTPUT}
    found: dict[Key, FlavorTiming] = {}
    seen: Counter[Key] = Counter()  # cases can differ in nothing but their values
    for row in (row for row in rows if row["metric"] == TIME):
        inputs = json.dumps(json.loads(row["inputs"]), sort_keys=True)
        key = row["op"], inputs, row["dtype"], row["training"], row["threads"], row["phase"]
        seen[key] += 1
        answer = answers.get((row["case_id"], row["phase"]))
        trouble = _trouble(row, answer)
        found[*key, seen[key]] = FlavorTiming(row, trouble, answer if answer and trouble == BROKEN else row)
    return found


def _trouble(time: Comparison, answer: Comparison | None) -> str | None:
    if answer and (is_alarm(answer) or looks_worse(answer)):
        return BROKEN
    if not time["candidate_value"]:
        return "not timed"
    return "too noisy" if time["verdict"] == INCONCLUSIVE or time["too_busy"] else None


def page(one: FlavorNight, other: FlavorNight) -> Cells:
    names = one.run["flavor"], other.run["flavor"]
    rows = [_row(one.timings[key], other.timings[key], names) for key in one.timings if key in other.timings]
    rows.sort(key=lambda row: (row["over"] is None, -(row["over"] or 0)))
    compared = [row["over"] for row in rows if row["over"]]
    said = [_overall(compared, names) if compared else _why_no_winner(one.run, other.run, len(rows))]
    if compared and len(rows) > len(compared):
        said.append(f"It leaves out {plural(len(rows) - len(compared), 'timing')}, each marked with the reason.")
    for name, night in zip(names, (one, other), strict=True):
        if alone := len(night.timings) - len(rows):
            said.append(f"Only {name} has {plural(alone, 'more timing')}.")
    runs = "; ".join(f"{run['flavor']} of {run['date']}, on {run['hardware_class']}" for run in (one.run, other.run))
    guide = f"These are medians from two runs, so they are a guide and no verdict: {runs}."
    return {"said": " ".join(said), "guide": guide, "rows": rows}


def _row(one: FlavorTiming, other: FlavorTiming, names: tuple[str, str]) -> Cells:
    times = [each.row["candidate_value"] for each in (one, other)]
    marks = [f"{each.trouble} in {name}" for each, name in zip((one, other), names, strict=True) if each.trouble]
    if not marks and one.row["hardware_class"] != other.row["hardware_class"]:
        marks = ["on different hardware"]
    over = times[0] / times[1] if times[0] and times[1] and not marks else None
    linked = next((each for each in (one, other) if each.trouble), one).telling
    return {
        **cells.case(one.row),
        **cells.case_address(linked),
        "flavor": linked["flavor"],
        "metric": linked["metric"],
        "lead": _lead(over, names) if over else f"no winner: {' and '.join(marks)}",
        "over": over,
        "times": times,
        "texts": list(map(formatting.duration, times)),
    }


def _lead(over: float, names: tuple[str, str]) -> str:
    if over > ALIKE:
        return f"{names[1]} is {over:.2f}x faster"
    return f"{names[0]} is {1 / over:.2f}x faster" if over < 1 / ALIKE else "they are alike"


def _overall(ratios: list[float], names: tuple[str, str]) -> str:
    wins = sum(over < 1 / ALIKE for over in ratios), sum(over > ALIKE for over in ratios)
    return (
        f"On the geometric mean, {_lead(statistics.geometric_mean(ratios), names)}. "
        f"Of {plural(len(ratios), 'timing')}, {names[0]} is faster in {wins[0]} and {names[1]} in {wins[1]}."
    )


def _why_no_winner(one: Run, other: Run, shared: int) -> str:
    if not shared:
        return "They have no timing in common."
    if one["hardware_class"] != other["hardware_class"]:
        return "They were measured on different hardware, so neither can be called faster."
    return "No timing that they share can be compared."
