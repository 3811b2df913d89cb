import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.studies import curves

pytestmark = pytest.mark.quick

SIZES = [4**power for power in range(4, 11)]


@given(st.floats(0.5, 20), st.floats(5_000, 30_000), st.integers(2, 16))
def test_the_costs_behind_exact_curves_are_recovered(element, overhead, threads):
    points = [curves.CurvePoint(n, 30_000 + element * n, 30_000 + overhead + element * n / threads) for n in SIZES]
    assert curves.element_cost(points) == pytest.approx(element)
    assert curves.overhead(points, threads) == pytest.approx(overhead)
    assert curves.break_even(points, 0.05) == pytest.approx(overhead / element / (1 - 1 / threads), rel=0.25)


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [([0.5] * 7, 256), ([1.2] * 7, None), ([1.01, 0.99] * 3 + [0.99], None), ([2, 0.5, 2, 0.5, 0.5, 0.5, 0.5], 8192)],
)
def test_threads_pay_only_from_where_they_stay_clearly_faster(ratios, expected):
    points = [curves.CurvePoint(n, 100, 100 * ratio) for n, ratio in zip(SIZES, ratios, strict=True)]
    assert curves.break_even(points, 0.05) == expected
