"""Adding nights up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import over_nights
from opwatch.verdicts.lasting import EXTRA_PAIRS, Nights, lasting_slowdowns, pairs_for_next_night

pytestmark = pytest.mark.quick


def named(log_ratios, spread=0.002, builds=None):
    """For one timing, with 4 pairs on each night that has a ratio."""
    values = np.array([[each or 0.0] for each in log_ratios])
    pairs = np.array([[0.0 if each is None else 4.0] for each in log_ratios])
    builds = builds or list(map(str, range(len(log_ratios))))
    return lasting_slowdowns(Nights(values, spread * (pairs > 0), pairs, builds), 0.002).get(0)


@given(st.integers(0, 20), st.integers(4, 10), st.floats(0.02, 0.5))
def test_a_step_is_named_with_its_first_night_and_its_size(before, after, size):
    found = named([0] * before + [size] * after)
    assert (found.first_night, found.centre) == (before, pytest.approx(size))


@given(st.lists(st.none() | st.floats(-1, 0), max_size=30), st.floats(0, 0.3))
def test_what_is_never_slower_is_never_named(log_ratios, spread):
    assert named(log_ratios, spread) is None


@given(st.lists(st.floats(0.02, 3), min_size=1, max_size=2), st.integers(0, 20))
def test_one_or_two_odd_nights_are_not_enough(odd, before):
    assert named([0] * before + odd) is None


def test_a_slowdown_that_is_over_or_was_not_measured_tonight_is_not_named():
    assert named([0.03] * 20)
    assert named([0.03] * 20 + [0]) is None
    assert named([0.03] * 20 + [None]) is None


def test_the_error_of_an_install_does_not_average_out_while_it_is_reused():
    assert named([0.0017] * 30, spread=0.00003) is None
    assert named([0.003] * 30, spread=0.0003)
    assert named([0.003] * 30, spread=0.0003, builds=["the same"] * 30) is None


@given(st.floats(0, 0.5), st.integers(0, 99))
def test_the_next_night_looks_first_at_what_leans_and_keeps_within_its_pairs(spread, leaning):
    log_ratios, shape = np.zeros((3, 100)), (3, 100)
    log_ratios[:, leaning] = 0.02
    nights = Nights(log_ratios, np.full(shape, 0.02 + spread), np.full(shape, 4.0), ["a", "b", "c"])
    chosen = pairs_for_next_night(nights, [], threshold=0.05)
    assert next(iter(chosen)) == leaning
    assert sum(pairs - 4 for pairs in chosen.values()) <= EXTRA_PAIRS * 100


def test_simulated_months_name_nothing_falsely_and_most_slowdowns_of_one_percent():
    counts = over_nights.simulate(over_nights.SCENARIOS["quiet"], months=3, timings=600, seed=0)
    assert counts["false"] == 0
    assert counts["0.01 within 7"] > 0.75 * 3 * over_nights.PLANTED_EACH
    assert counts["well dated"] > 0.9 * counts["true"]


def test_nights_that_differ_by_more_than_their_pairs_show_name_nothing_falsely():
    restless = over_nights.Circumstances(noise=0.003, night_error=0.02)
    assert over_nights.simulate(restless, months=3, timings=600, seed=0)["false"] == 0
