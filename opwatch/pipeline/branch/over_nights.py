"""Adding up a branch's ratios over its nights. The statistics are in verdicts/lasting.py."""

import datetime
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from opwatch.pipeline.branch import steering
from opwatch.pipeline.branch.history import History, key_of, when
from opwatch.pipeline.origins import PAIRED
from opwatch.rows import Comparison, Run
from opwatch.settings import Settings
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.lasting import FEWEST_NIGHTS, NIGHTS, Nights, lasting_slowdowns, pairs_for_next_night
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import METHOD_VERSION
from opwatch.verdicts.samples import OWN, TimingId

# What a night must have left of its budget, so that more pairs cannot make the next incomplete.
SPARE_SHARE, SPARE_SECONDS = 1 / 3, 900
CALLS_A_PAIR, MOST_NS_A_TIMING = 12, 20e9  # or a few long calls would take all the spare time
Ratios = Sequence[Comparison]  # one run's verdicts that have a ratio of times


def name_lasting_slowdowns(run: Run, verdicts: list[Comparison], history: History, error_rate: float) -> None:
    """Fills in `slower_since` and the lasting ratio of each verdict that the nights together show to be slower."""
    earlier = _earlier_runs(run, history)
    if len(earlier) + 1 < FEWEST_NIGHTS:
        return
    by_hardware: dict[str, list[Comparison]] = defaultdict(list)
    for row in verdicts:
        if (row["pairing"], row["metric"]) == (OWN, TIME) and row["ratio"]:
            by_hardware[row["hardware_class"]].append(row)
    past = [history.time_ratios(each) for each in earlier]
    runs = [*earlier, run]
    for tonight in by_hardware.values():
        nights, last_named = _nights([*past, tonight], runs)
        for column, found in lasting_slowdowns(nights, error_rate).items():
            row = tonight[column]
            if is_alarm(row) or row["finding"] or row["muted"]:
                continue
            row["slower_since"] = when(runs[found.first_night])[0]
            if found.first_night < FEWEST_NIGHTS and column in last_named and last_named[column] < when(runs[0])[0]:
                row["slower_since"] = last_named[column]  # that night is no longer among those that are added up
            row["lasting_ratio"] = math.exp(found.centre)
            row["lasting_low"] = math.exp(found.centre - found.margin)
            row["lasting_high"] = math.exp(found.centre + found.margin)


def least_pairs(history: History, flavor: str, baseline_key: str, settings: Settings) -> dict[str, int] | None:
    """By the key of each timing that the nights so far say should get more pairs than usual.

    None unless the last night had the same baseline, and left time for more.
    """
    screened = (run for run in reversed(history.screening_runs(flavor)) if run["of_branch"] and run["baseline_id"])
    last = next(screened, None)
    if not last or key_of(last["baseline_pin"]) != baseline_key:
        return None
    budget = settings.measure.budget_seconds
    if budget - (last["measure_seconds"] or 0) < max(SPARE_SHARE * budget, SPARE_SECONDS):
        return None
    runs = [*_earlier_runs(last, history), last]
    ratios = [history.time_ratios(run) for run in runs]
    named = [column for column, row in enumerate(ratios[-1]) if row["slower_since"]]
    chosen = pairs_for_next_night(_nights(ratios, runs)[0], named, settings.verdicts.threshold)
    least = {}
    for column, pairs in chosen.items():
        row = ratios[-1][column]
        affordable = int(MOST_NS_A_TIMING / CALLS_A_PAIR / (row["baseline_value"] or 1))
        least[TimingId(row["case_id"], row["phase"]).key] = min(pairs, affordable)
    return least


def _earlier_runs(run: Run, history: History) -> list[Run]:
    """The last ones that screened the branch against the same baseline and in the same conditions, oldest first."""
    alike = []
    for each in history.runs:
        is_of_branch = each["flavor"] == run["flavor"] and each["of_branch"] and each["suite"] != PAIRED
        if is_of_branch and each["baseline_id"] == run["baseline_id"] and when(each) < when(run):
            alike.append(each)
    steered = steering.of_run(run)
    return [each for each in alike[1 - NIGHTS :] if steering.of_run(each) == steered]


def _nights(ratios: Sequence[Ratios], runs: Sequence[Run]) -> tuple[Nights, dict[int, datetime.date]]:
    """For the timings and the hardware class of the last run. With them comes the first night that each last had."""
    columns = {(row["case_id"], row["phase"], row["hardware_class"]): at for at, row in enumerate(ratios[-1])}
    log_ratios, spreads, pairs = np.zeros((3, len(runs), len(columns)))
    last_named = {}
    for night, rows in enumerate(ratios):
        for row in rows:
            column = columns.get((row["case_id"], row["phase"], row["hardware_class"]))
            if column is None or row["method_version"] != METHOD_VERSION:
                continue
            log_ratios[night, column] = math.log(row["ratio"] or 1)
            spreads[night, column], pairs[night, column] = row["noise"], row["pairs"]
            if row["slower_since"]:
                last_named[column] = row["slower_since"]
    return Nights(log_ratios, spreads, pairs, [run["candidate_id"] or "" for run in runs]), last_named
