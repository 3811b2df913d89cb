import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opwatch.verdicts.estimate import estimate, middle_half
from opwatch.verdicts.rules import Rules

pytestmark = pytest.mark.quick

RULES = Rules(threshold=0.05, error_rate=0.002, family_size=30)
LOG_RATIOS = st.builds(
    lambda centre, scale, noise: [centre + scale * each for each in noise],
    st.floats(-0.3, 0.3),
    st.floats(0, 0.1),
    st.lists(st.floats(-1, 1), min_size=6, max_size=40),
)


def around(ratio, scatter, pairs):
    return [math.log(ratio) + scatter * (-1) ** pair for pair in range(pairs)]


@pytest.mark.parametrize(
    ("ratio", "scatter", "pairs", "confirming", "verdict"),
    [
        (1.25, 0.01, 6, True, "regressed"),
        (0.80, 0.01, 6, True, "improved"),
        (3.00, 0.01, 6, False, "inconclusive"),  # the screen never raises an alarm
        (1.03, 0.001, 40, True, "unchanged"),  # certain, but harmless
        (1.06, 0.03, 6, True, "inconclusive"),
        (1.00, 0.15, 6, False, "inconclusive"),  # too noisy to pass
        (1.00, 0.00, 3, False, "inconclusive"),  # too few pairs
    ],
)
def test_verdicts(ratio, scatter, pairs, confirming, verdict):
    assert RULES.verdict("time", around(ratio, scatter, pairs), confirming) == verdict


@pytest.mark.parametrize(
    ("ratio", "scatter", "verdict"),
    [
        (0.89, 0.08, "improved"),
        (0.89, 0.15, "unchanged"),
        (0.93, 0.13, "unchanged"),
        (0.89, 0.35, "inconclusive"),  # it may yet be a fifth slower
        (1.12, 0.08, "inconclusive"),  # an alarm needs as much evidence as ever
    ],
)
def test_a_cold_compile_is_settled_once_a_slowdown_is_ruled_out(ratio, scatter, verdict):
    ratios = around(ratio, scatter, 6)
    assert RULES.of("compile").verdict("compile", ratios, confirming=True) == verdict
    assert Rules(0.1, 0.002, 30).verdict("time", ratios, confirming=True) == "inconclusive"


def test_a_larger_family_needs_more_evidence():
    ratios = around(1.10, 0.02, 10)
    assert [Rules(0.05, 0.002, size).verdict("time", ratios, True) for size in (1, 2500)] == [
        "regressed",
        "inconclusive",
    ]


def test_an_open_finding_is_measured_until_it_is_clear():
    ratios = around(1.03, 0.03, 6)
    assert RULES.confirm_is_done(ratios)
    assert not RULES.confirm_is_done(ratios, reported=1.2)


@given(LOG_RATIOS)
def test_the_estimate_is_scipys_trimmed_mean_and_interval(ratios):
    found, share = estimate(ratios), (len(ratios) // 8 + 0.01) / len(ratios)
    assert found.centre == pytest.approx(stats.trim_mean(ratios, share), abs=1e-12)
    if len(ratios) < 8:
        sampling = stats.t.ppf(0.975, len(ratios) - 1) * np.std(ratios, ddof=1) / len(ratios) ** 0.5
        assert found.margin() == pytest.approx(math.hypot(sampling, 1.959964 * 0.001, 1.959964 * 0.05 * found.centre))


@given(LOG_RATIOS)
def test_swapping_the_builds_mirrors_the_verdict(ratios):
    mirror = {"regressed": "improved", "improved": "regressed"}
    verdict = RULES.verdict("time", ratios, True)
    assert RULES.verdict("time", [-each for each in ratios], True) == mirror.get(verdict, verdict)


@given(LOG_RATIOS)
def test_the_detectable_slowdown_is_above_the_threshold_and_grows_with_noise(ratios):
    found = estimate(ratios)
    assert 0.05 < RULES.detectable(found, True) < RULES.detectable(found._replace(spread=found.spread + 0.01), True)


@given(st.lists(st.floats(-0.01, 0.01), min_size=2, max_size=48), st.floats(-5, 5))
def test_one_interrupted_round_does_not_move_a_pairs_ratio(rounds, interrupted):
    assert abs(middle_half([*rounds, interrupted])[0]) <= 0.0101


def test_a_time_that_the_screen_leaves_in_doubt_is_confirmed():
    assert RULES.is_suspect("time", around(1.0, 0.15, 6))
    assert not RULES.is_suspect("time", around(1.0, 0.01, 6))
    assert RULES.of("compile").is_suspect("compile", around(1.0, 0.15, 4))


def test_one_disturbed_pair_is_settled_within_the_screen():
    ratios = [0.25, *around(1.0, 0.01, 7)]
    assert [RULES.screen_is_done("time", ratios[:pairs]) for pairs in (4, 6, 8)] == [False, False, True]
    assert not RULES.is_suspect("time", ratios)


def test_a_suspect_is_given_up_only_if_the_last_look_could_not_decide_it():
    assert RULES.confirm_is_done(around(1.0, 0.6, 10))
    assert not RULES.confirm_is_done(around(1.0, 0.6, 10), reported=1.2)
    assert not RULES.confirm_is_done(around(1.0, 0.15, 10))
    assert not RULES.confirm_is_done(around(1.07, 0.05, 10))
