"""A run's score in words."""

import math
from collections.abc import Sequence

from opwatch.report.formatting import plural
from opwatch.rows import Score
from opwatch.verdicts.overall.score import ALL

MAX_CATEGORIES = 3  # of each direction


def figure(score: Score) -> str:
    return f"{score['ratio']:.3f} ({score['low']:.3f} to {score['high']:.3f})"


def sentences(scores: Sequence[Score]) -> str | None:
    """A category's name has only letters, digits and underscores, so this text needs no quoting."""
    if not (whole := next((each for each in scores if each["category"] == ALL), None)):
        return None
    text = f"Score: {figure(whole)} times the baseline's time, over {plural(whole['timings'], 'timing')}"
    if whole["left_out"]:
        text += f" ({whole['left_out']} more had no ratio)"
    if whole["low"] > 1:
        text += ": slower."
    elif whole["high"] < 1:
        text += ": faster."
    else:
        text += ": no clear change."
    categories = sorted((each for each in scores if each is not whole), key=lambda each: -abs(math.log(each["ratio"])))
    moved = {
        "Slowest": [each for each in categories if each["low"] > 1],
        "Fastest": [each for each in categories if each["high"] < 1],
    }
    for title, own in moved.items():
        if own and len(categories) > 1:
            listed = ", ".join(f"{each['category']} {figure(each)}" for each in own[:MAX_CATEGORIES])
            text += f" {title}: {listed}."
    return text
