"""Other tools' rules for calling a timing slower, applied to opwatch's own screening samples."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

Times = NDArray[np.float64]


def _ratio(before: Times, after: Times) -> float:
    return float(np.median(after) / np.median(before))


def _p_value(before: Times, after: Times) -> float:
    return float(mannwhitneyu(before, after).pvalue)


RULES: dict[str, Callable[[Times, Times], bool]] = {
    "asv": lambda before, after: _ratio(before, after) > 1.10 and _p_value(before, after) < 0.002,
    "TorchBench": lambda before, after: _ratio(before, after) > 1.07,
    "compare.py": lambda before, after: _ratio(before, after) > 1 and _p_value(before, after) < 0.05,
}


def alarms(samples: pd.DataFrame) -> dict[str, set[tuple[str, str]]]:
    """For each rule, the (case id, phase) that it calls slower."""
    found: dict[str, set[tuple[str, str]]] = {name: set() for name in RULES}
    screened = samples[(samples["metric"] == "time") & (samples["stage"] == "screen")]
    for (case_id, phase), timing in screened.groupby(["case_id", "phase"]):
        before, after = (timing.loc[timing["side"] == side, "value"].to_numpy() for side in ("baseline", "candidate"))
        for name, is_slower in RULES.items():
            if len(before) and len(after) and is_slower(before, after):
                found[name].add((str(case_id), str(phase)))
    return found
