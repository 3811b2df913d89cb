"""How often small slowdowns are named over nights, and how often falsely, in simulated months of a full suite.

Each month has a new baseline, whose install keeps its error throughout. Slowdowns are planted from its middle on.
"""

import argparse
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opwatch import settings
from opwatch.report.markdown import table
from opwatch.verdicts.estimate import INSTALL_ERROR, PLAIN_TAIL, critical_value
from opwatch.verdicts.lasting import NIGHTS, Floats, Nights, lasting_slowdowns, pairs_for_next_night
from opwatch.verdicts.metrics import RESOLUTIONS, TIME
from opwatch.verdicts.rules import MIN_PAIRS

VERDICTS = settings.load(settings.DEFAULTS).verdicts
SIZES, PLANTED_EACH, FIRST_SLOW_NIGHT = (0.01, 0.02, 0.03, 0.04), 20, 16
UNEVENNESS = 0.7  # the standard deviation of the noise's logarithm among the timings
CONFIRMING_PAIRS = 14
TAIL_FREEDOM = 4  # of the t distribution from which pairs are drawn


class Circumstances(NamedTuple):
    noise: float  # between pairs, for the median timing
    has_new_candidates: bool = True
    night_error: float = 0  # what all of a night's pairs of one timing have in common, which opwatch is not told of


# The quiet host is that of the calibration, and the noisy one that of a full comparison of MXNet 1.9.0 with 1.9.1.
SCENARIOS = {
    "quiet": Circumstances(0.013),
    "noisy": Circumstances(0.0255),
    "quiet, one candidate": Circumstances(0.013, has_new_candidates=False),
    "quiet, nights that differ by 0.5%": Circumstances(0.013, night_error=0.005),
}


def one_night(random: np.random.Generator, truth: Floats, noise: Floats, least_pairs: dict[int, int]) -> Floats:
    """Each timing's log ratio, spread and pairs. One that is in doubt gets more pairs, and then new ones."""
    found = _screen_and_confirm(random, truth, noise, MIN_PAIRS[TIME])
    by_pairs = defaultdict(list)
    for timing, pairs in least_pairs.items():
        by_pairs[pairs].append(timing)
    for pairs, chosen in by_pairs.items():
        found[:, chosen] = _screen_and_confirm(random, truth[chosen], noise[chosen], pairs)
    return found


def _screen_and_confirm(random: np.random.Generator, truth: Floats, noise: Floats, least_pairs: int) -> Floats:
    def draw(pairs: int) -> Floats:
        scatter = random.standard_t(TAIL_FREEDOM, (pairs, len(truth))) * math.sqrt(1 - 2 / TAIL_FREEDOM)
        return truth + noise * scatter

    screened = draw(max(least_pairs, RESOLUTIONS[TIME].max_screen_pairs))
    found, is_in_doubt = np.zeros((3, len(truth))), np.ones(len(truth), bool)
    looks = [screened[:pairs] for pairs in range(least_pairs, len(screened) + 1)]
    for ratios in (*looks, draw(CONFIRMING_PAIRS)):
        pairs = len(ratios)
        centre, spread = ratios.mean(axis=0), ratios.std(axis=0, ddof=1)
        found = np.where(is_in_doubt, [centre, spread, np.full(len(truth), pairs)], found)
        bound = abs(centre) + critical_value(PLAIN_TAIL, pairs - 1) * spread / math.sqrt(pairs)
        is_in_doubt &= (abs(centre) > math.log1p(VERDICTS.threshold)) | (bound > math.log1p(2 * VERDICTS.threshold))
    return found


def one_month(random: np.random.Generator, scenario: Circumstances, planted: Floats) -> Iterator[tuple[int, int, int]]:
    """Each time that a timing is named: the night, the timing, and the first night that it is given."""

    def install() -> Floats:
        return random.normal(0, INSTALL_ERROR / math.sqrt(2), len(planted))

    noise = random.lognormal(math.log(scenario.noise), UNEVENNESS, len(planted))
    baseline, candidate, builds = install(), install(), []
    measured = np.zeros((3, NIGHTS, len(planted)))
    least_pairs: dict[int, int] = {}
    for night in range(NIGHTS):
        if scenario.has_new_candidates:
            candidate = install()
        builds.append(str(night) if scenario.has_new_candidates else "the same")
        truth = candidate - baseline + random.normal(0, scenario.night_error, len(planted))
        if night >= FIRST_SLOW_NIGHT:
            truth += planted
        busyness = random.lognormal(0, 0.3)  # some nights are noisier than others
        measured[:, night] = one_night(random, truth, noise * busyness, least_pairs)
        log_ratios, spreads, pairs = measured[:, : night + 1]
        nights = Nights(log_ratios, spreads, pairs, builds)
        named = lasting_slowdowns(nights, VERDICTS.error_rate)
        least_pairs = pairs_for_next_night(nights, named, VERDICTS.threshold)
        for timing, found in named.items():
            yield night, timing, found.first_night


def simulate(scenario: Circumstances, months: int, timings: int, seed: int) -> Counter[str]:
    random, counts = np.random.default_rng(seed), Counter[str]()
    sizes = np.repeat(SIZES, PLANTED_EACH)
    planted = np.log1p(np.concatenate([sizes, np.zeros(timings - len(sizes))]))
    for _ in range(months):
        named = set()
        for night, timing, first_night in one_month(random, scenario, planted):
            if timing in named:
                continue
            named.add(timing)
            if not planted[timing] or night < FIRST_SLOW_NIGHT:
                counts["false"] += 1
                continue
            counts["true"] += 1
            counts["well dated"] += abs(first_night - FIRST_SLOW_NIGHT) <= 1
            for limit in (7, 14):
                counts[f"{sizes[timing]} within {limit}"] += night < FIRST_SLOW_NIGHT + limit
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, action="append", help="default: all")
    parser.add_argument("--months", type=int, default=100)
    parser.add_argument("--timings", type=int, default=4563, help="about as many as MXNet's full suite has, by default")
    parser.add_argument("--seed", type=int, default=24)
    options = parser.parse_args()
    rows = []
    for name in options.scenario or SCENARIOS:
        scenario = SCENARIOS[name]
        counts, tries = simulate(scenario, options.months, options.timings, options.seed), options.months * PLANTED_EACH
        shares = [
            f"{counts[f'{size} within 7'] / tries:.0%}, {counts[f'{size} within 14'] / tries:.0%}" for size in SIZES
        ]
        rows.append([name, str(counts["false"]), *shares, f"{counts['well dated'] / max(1, counts['true']):.0%}"])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    print("Each size has the share that was named within 7 nights, and within 14.\n")
    print(table(["Host", "Named falsely", *(f"{size:.0%}" for size in SIZES), "First night within one"], rows))


if __name__ == "__main__":
    main()
