import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.measure.sampler import CLOSE_LOOK, GLANCE
from opwatch.measure.turns import MAX_ROUNDS, Turns

pytestmark = pytest.mark.quick


def rounds_taken(effort, scatter, round_seconds, centre=0):
    ratios = []
    while not ratios or not effort.is_met(ratios, len(ratios) * round_seconds):
        ratios.append(centre + scatter * (0, 1, -1, 0.5, -0.5)[len(ratios) % 5])
    return len(ratios)


def test_a_noisy_case_gets_more_rounds_unless_they_are_long_or_its_change_is_plain():
    assert rounds_taken(GLANCE, 0.01, 0.007) == 2
    assert rounds_taken(GLANCE, 0.2, 0.007) > 12
    assert rounds_taken(GLANCE, 0.2, 0.2) == 3
    assert rounds_taken(GLANCE, 0.2, 0.007, centre=1.5) <= 3


def test_a_close_look_takes_fewer_rounds_of_very_long_calls():
    assert [rounds_taken(CLOSE_LOOK, 0.04, seconds) for seconds in (0.1, 1)] == [5, 3]


def test_a_lower_threshold_gets_more_rounds():
    assert rounds_taken(CLOSE_LOOK.finer(3), 0.03, 0.004) > 2 * rounds_taken(CLOSE_LOOK, 0.03, 0.004)


@given(st.floats(0, 2), st.floats(1e-6, 10), st.floats(1, 100))
def test_sampling_always_ends(scatter, round_seconds, fineness):
    assert rounds_taken(CLOSE_LOOK.finer(fineness), scatter, round_seconds) <= 2 * MAX_ROUNDS


@given(st.floats(1e3, 1.4e6), st.booleans())
def test_a_short_calls_turn_has_more_than_the_call_that_refills_the_caches(call_ns, by_baton):
    assert Turns.suiting([call_ns, call_ns], 0, GLANCE, by_baton).calls >= 2


@given(st.floats(1e3, 1e9), st.sampled_from([0, 12 << 20]), st.booleans())
def test_a_turn_is_made_of_whole_batches(call_ns, moved, by_baton):
    turns = Turns.suiting([call_ns, call_ns], moved, CLOSE_LOOK, by_baton)
    assert turns.batches * turns.batch == turns.in_a_sample * turns.calls > 0


def test_short_calls_share_a_sync_even_if_only_one_side_is_short():
    batches = [Turns.suiting(call_ns, 0, GLANCE, True).batch for call_ns in ([3e4, 3e4], [7e4, 3e5], [3e5, 3e5])]
    assert batches == [6, 4, 1]


def test_a_case_that_streams_through_the_cache_gets_longer_turns():
    plain, streaming = (Turns.suiting([4e5, 4e5], moved, GLANCE, True).calls for moved in (1 << 16, 12 << 20))
    assert (plain, streaming) == (2, 7)
