import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.measure import tails

pytestmark = pytest.mark.quick


@given(st.lists(st.floats(1, 1.9), min_size=36, max_size=300))
def test_the_hosts_varying_speed_is_no_tail(times):
    assert tails.mean_with_slow_calls(times) == pytest.approx(tails.usual(times))


def test_slow_calls_count_in_full():
    times = ([1] * 19 + [10]) * 3
    assert tails.mean_with_slow_calls(times) == pytest.approx(1.45)


CALM = {"baseline": [1] * 36, "candidate": [1] * 36}
STRUCK = {"baseline": [1] * 36, "candidate": [1] * 35 + [30]}


@pytest.mark.parametrize(
    ("coming", "witnesses", "taken", "told"),
    [
        ([CALM, STRUCK], 2, 1, CALM),
        ([STRUCK, CALM, STRUCK], 1, 2, CALM),
        ([STRUCK, CALM, STRUCK, CALM, STRUCK], 2, 4, CALM),
        ([STRUCK, CALM, *[STRUCK] * 9], 2, 5, STRUCK),
        ([STRUCK] * 9, 1, 5, STRUCK),
    ],
)
def test_slow_calls_count_only_if_they_come_again(coming, witnesses, taken, told):
    runs = coming[:1]
    while tails.is_in_doubt(runs, witnesses):
        runs = coming[: len(runs) + 1]
    assert (len(runs), tails.telling(runs, witnesses)) == (taken, told)
