"""The logic of bisect, the gate and a case's history, on answers that are given."""

import datetime
import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.verdicts import finding_status, trends
from opwatch.verdicts.bisection import Search
from opwatch.verdicts.findings import replay
from tests.support.events import START, comparison

pytestmark = pytest.mark.quick


class Known:
    def __init__(self, costs, broken=(), luck=None):
        self.costs, self.broken, self.luck, self.asked = costs, broken, luck or {}, 0

    def compare(self, older, newer):
        self.asked += 1
        lucky = self.luck.get(newer, 1) / self.luck.get(older, 1)
        return None if newer in self.broken else comparison("op", self.costs[newer] / self.costs[older] * lucky)

    def verify(self, older, newer):
        return comparison("op", self.costs[newer] / self.costs[older])

    def suspects(self):
        line = range(len(self.costs))
        total = math.log(self.compare(0, line[-1])["ratio"])
        return [list(step.suspects) for step in Search(self, 0.05).steps(line, total)]


@given(st.lists(st.sampled_from([1, 1, 1, 1.2, 2]), min_size=1, max_size=40), st.sets(st.integers(1, 39)))
def test_every_step_is_found_and_only_unbuildable_commits_widen_it(factors, broken):
    broken = broken - {len(factors)}
    found = Known(list(itertools.accumulate([1, *factors], lambda cost, factor: cost * factor)), broken).suspects()
    planted = {at for at, factor in enumerate(factors, 1) if factor > 1}
    assert planted <= {at for suspects in found for at in suspects}
    assert all(planted & set(suspects) and set(suspects[:-1]) <= broken for suspects in found)


def test_one_step_takes_a_logarithm_of_measurements():
    known = Known([1] * 300 + [1.2] * 725)
    assert (known.suspects(), known.asked) == ([[300]], 11)


def test_a_drift_is_a_range_and_a_compiles_luck_is_nothing():
    assert Known([1, 1.03, 1.06, 1.09, 1.09]).suspects() == [[1, 2]]
    assert Known([1] * 9, luck={4: 1.2, 8: 1.1}).suspects() == []


def event(name, ratio, night, **changes):
    return comparison("op", ratio, night, event=name, **changes)


@pytest.mark.parametrize(
    ("later_events", "ratio", "status"),
    [
        ([], 1.5, finding_status.OPEN),
        ([], None, finding_status.UNSETTLED),
        ([], 1.045, finding_status.UNSETTLED),
        ([], 1.0, finding_status.FIXED),
        ([event("accepted", 1.5, 1, until=None)], 1.53, finding_status.ACCEPTED),
        ([event("accepted", 1.5, 1, until=None)], 1.7, finding_status.WORSENED),
        ([event("accepted", 1.5, 1, until=datetime.date(2024, 1, 10))], 1.5, finding_status.ACCEPTED),
        ([event("accepted", 1.5, 1, until=datetime.date(2024, 1, 9))], 1.5, finding_status.EXPIRED),
        ([event("accepted", 1.5, 1, until=None), event("worse", 1.7, 2)], 1.5, finding_status.ACCEPTED),
        (
            [event("accepted", 1.5, 1, until=None), event("recovered", 1, 2), event("found", 1.5, 3)],
            1.5,
            finding_status.OPEN,
        ),
    ],
)
def test_a_findings_status(later_events, ratio, status):
    (finding,) = replay([event("found", 1.5, 0), *later_events]).values()
    today = (START + datetime.timedelta(9)).date()
    assert finding_status.status(finding, [comparison("op", ratio)] if ratio else [], today) == status


@given(st.lists(st.sampled_from([True, False, None]), max_size=12), st.integers(-1, 11))
def test_a_stretch_has_no_good_night_before_its_last_alarm_up_to_the_night_that_found_it(nights, found_at):
    bad = trends.bad_nights(nights, found_at)
    assert (bad is None) == (True not in nights)
    if bad:
        assert nights[bad.first_bad]
        up_to_then = nights[bad.first_bad : found_at + 1]
        assert False not in up_to_then or True not in up_to_then[up_to_then.index(False) :]
        assert bad.first_bad <= found_at or True not in nights[: bad.first_bad]
        assert True not in nights[(-1 if bad.last_good is None else bad.last_good) + 1 : bad.first_bad]
        assert bad.good_again is None or True not in nights[bad.good_again :]


def test_a_lost_gain_is_set_against_the_last_night_that_had_it():
    earlier = [comparison("op", ratio, night, verdict="improved") for night, ratio in enumerate([0.7, 0.71, 0.86])]
    assert [gain["run"] for gain, _ in trends.lost_gains(earlier, [comparison("op", 0.875)])] == ["run1"]
    assert trends.lost_gains(earlier, [comparison("op", 0.72)]) == []
    assert trends.lost_gains(earlier, [comparison("op", 1.3)]) == []  # a finding in its own right
