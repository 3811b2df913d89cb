"""Slowdowns that are too small for one night, and show when the nights are added up. docs/method.md says why."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opwatch.verdicts.estimate import INSTALL_ERROR, PLAIN_TAIL, SIZE_ERROR, critical_value
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import MIN_PAIRS

NIGHTS = 30  # that are added up at most, tonight included
FEWEST_NIGHTS = 3
ONE_INSTALL = INSTALL_ERROR**2 / 2  # the variance that each side's install adds to a log ratio
OVER = 3  # a slowdown is over if its last nights are likelier without it, by this logarithm
FEWEST_STEPS = 40  # from one night to the next, over all timings, to tell how much nights differ
MEDIAN_OF_A_SQUARE = 0.455  # of a standard normal value
SOUGHT, SOUGHT_NIGHTS = 0.01, 7  # the next night's pairs are chosen to name such a slowdown within so many nights
EXTRA_PAIRS = 7  # at most, for the average timing
Floats = NDArray[np.float64]


class Closeness(NamedTuple):
    """How closely the next night looks at a timing."""

    log_odds: float  # of the sought slowdown against none, from which it applies
    error: float  # the standard error that it aims for
    most_pairs: int


CLOSENESSES = (Closeness(-math.inf, 0.0065, 24), Closeness(0.6, 0.003, 48), Closeness(2, 0.0015, 120))


class Nights(NamedTuple):
    """Against one baseline. Each array has a row a night, the oldest first, and a column a timing."""

    log_ratios: Floats
    spreads: Floats
    pairs: Floats  # 0 where a night has no ratio
    builds: Sequence[str]  # each night's candidate


class Lasting(NamedTuple):
    """On the log scale."""

    first_night: int  # a row of the nights
    centre: float
    margin: float  # of a 95% interval


class _Stretches(NamedTuple):
    """Each row is about the nights from that one to the last."""

    centres: Floats
    weights: Floats
    variances: Floats  # of the centres, without the error of the baseline's install
    counts: Floats


def lasting_slowdowns(nights: Nights, error_rate: float) -> dict[int, Lasting]:
    """By column. `error_rate` is the chance that any timing is named falsely in a month of nights."""
    if len(nights.builds) < FEWEST_NIGHTS or not nights.pairs.size:
        return {}
    freedom = np.maximum(nights.pairs - 1, 0)
    sampling = _sampling_variances(nights, freedom)
    stretches = _stretches(nights, sampling + _variance_of_a_night(nights, sampling))
    tail = error_rate / nights.pairs.shape[1]
    freedoms = np.maximum(freedom.sum(axis=0), 1)
    is_slower = stretches.centres > _margins(stretches.variances, freedoms, tail, looks=NIGHTS)
    is_named = (is_slower & (stretches.counts >= FEWEST_NIGHTS)).any(axis=0) & (nights.pairs[-1] > 0)
    plain_margins = _margins(stretches.variances, freedoms, PLAIN_TAIL)

    found = {}
    for timing in np.flatnonzero(is_named).tolist():
        centres, weights = stretches.centres[:, timing], stretches.weights[:, timing]
        likelihoods = np.where(nights.pairs[:, timing] > 0, centres * np.sqrt(weights), -math.inf)
        first = int(likelihoods.argmax())
        centre = float(centres[first])
        if (weights[first:] * centre * (centre / 2 - centres[first:])).max() < OVER:
            size_margin = critical_value(PLAIN_TAIL, math.inf) * SIZE_ERROR * centre
            found[timing] = Lasting(first, centre, math.hypot(plain_margins[first, timing], size_margin))
    return found


def pairs_for_next_night(nights: Nights, named: Collection[int], threshold: float) -> dict[int, int]:
    """By column, the least pairs of each timing that is noisy or leans towards slower, the steepest first.

    Only earlier nights choose, so the next night's own ratio stays fair. Those that are `named` need no close look.
    """
    if not nights.pairs.size:
        return {}
    freedom = np.maximum(nights.pairs - 1, 0)
    stretches = _stretches(nights, _sampling_variances(nights, freedom))
    odds_by_night = SOUGHT * (stretches.centres - SOUGHT / 2) / (stretches.variances + ONE_INSTALL)
    log_odds = odds_by_night[-SOUGHT_NIGHTS:].max(axis=0)
    log_odds[nights.log_ratios[-1] >= math.log1p(threshold)] = 0  # one night is enough for those
    log_odds[list(named)] = 0
    variances, wanted = _usual_variances(nights, freedom), np.zeros(len(log_odds))
    for each in CLOSENESSES:
        enough = np.minimum(np.ceil(variances / each.error**2), each.most_pairs)
        wanted = np.where(log_odds > each.log_odds, enough, wanted)

    chosen, left = {}, max(EXTRA_PAIRS * len(wanted), CLOSENESSES[-1].most_pairs)
    for timing in np.argsort(-log_odds).tolist():
        extra = min(left, int(wanted[timing]) - MIN_PAIRS[TIME])
        if extra > 0:
            chosen[timing], left = MIN_PAIRS[TIME] + extra, left - extra
    return chosen


def _usual_variances(nights: Nights, freedom: Floats) -> Floats:
    variances: Floats = (freedom * nights.spreads**2).sum(axis=0) / np.maximum(freedom.sum(axis=0), 1)
    return variances


def _sampling_variances(nights: Nights, freedom: Floats) -> Floats:
    """A night's few pairs can agree by luck, so each night counts as at least as noisy as the timing's usual one."""
    usual = _usual_variances(nights, freedom)
    variances: Floats = np.maximum(nights.spreads**2, usual) / np.maximum(nights.pairs, 1)
    return variances


def _variance_of_a_night(nights: Nights, sampling: Floats) -> float:
    """What a night adds to every timing's error, beyond what its pairs show. The quietest timings tell it best."""
    has_both = (nights.pairs[1:] > 0) & (nights.pairs[:-1] > 0)
    if has_both.sum() < FEWEST_STEPS:
        return 0
    steps, explained = np.diff(nights.log_ratios, axis=0)[has_both], (sampling[1:] + sampling[:-1])[has_both]
    is_quiet = explained <= np.quantile(explained, 0.25)
    seen = np.median(steps[is_quiet] ** 2) / MEDIAN_OF_A_SQUARE
    return max(0, float(seen - np.median(explained[is_quiet])) / 2 - ONE_INSTALL)


def _stretches(nights: Nights, sampling: Floats) -> _Stretches:
    has_ratio, values = nights.pairs > 0, nights.log_ratios
    weights = np.where(has_ratio, 1 / (sampling + ONE_INSTALL), 0)
    counts, totals = _from_each_night(has_ratio.astype(float)), _from_each_night(weights)
    totals = np.where(counts > 0, totals, 1)
    centres = _from_each_night(weights * values) / totals

    # Nights of one candidate share the error of its install, so their weights add up before they are squared.
    shared = np.zeros_like(weights)
    by_build: dict[str, Floats] = defaultdict(lambda: np.zeros(weights.shape[1]))
    for night in reversed(range(len(weights))):
        later = by_build[nights.builds[night]]
        shared[night] = weights[night] * (weights[night] + 2 * later)
        later += weights[night]
    variances = _from_each_night(weights**2 * sampling + shared * ONE_INSTALL) / totals**2

    # Nights may differ by more than their pairs explain: within the stretch, or from one to the next as a rule.
    within = (_from_each_night(weights * values**2) - totals * centres**2) / np.maximum(counts - 1, 1)
    has_both = has_ratio[1:] & has_ratio[:-1]
    steps = np.where(has_both, np.diff(values, axis=0), 0) ** 2 / (sampling[1:] + sampling[:-1] + 2 * ONE_INSTALL)
    but_the_largest = steps.sum(axis=0) - steps.max(axis=0, initial=0)  # which may be the slowdown itself
    as_a_rule = but_the_largest / np.maximum(has_both.sum(axis=0) - 1, 1)
    return _Stretches(centres, totals, variances * np.maximum(1, np.maximum(within, as_a_rule)), counts)


def _from_each_night(values: Floats) -> Floats:
    """The sums from each row to the last."""
    return values[::-1].cumsum(axis=0)[::-1]


def _margins(variances: Floats, freedoms: Floats, tail: float, looks: int = 1) -> Floats:
    """The baseline's install is the same every night, so its error never averages out, and has only one chance."""
    critical = np.array([critical_value(tail / looks, freedom) for freedom in freedoms.tolist()])
    margins: Floats = np.sqrt(critical**2 * variances + critical_value(tail, math.inf) ** 2 * ONE_INSTALL)
    return margins
