"""What the two stages ask for where a change is large, and where the builds allocate differently."""

import math

import pytest

from opwatch.verdicts import sampling
from opwatch.verdicts.judge import OUT_OF_TIME, judge
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import Evidence, Sample, TimingId

pytestmark = pytest.mark.quick

RULES, TIMING = Rules(0.05, 0.002, metrics={"id": ("time", "memory")}), TimingId("id", "forward")
ASKED = {TIMING: {"time": None}}


def sampled(stage, ratio, peaks=(4 << 20, 4 << 20)):
    evidence = Evidence()
    while stage.wants(TIMING, evidence) - {"output"}:
        values = {"time": (1e5, 1e5 * ratio * math.exp(0.002 * (-1) ** evidence.pairs)), "memory": peaks}
        sides = ("baseline", "candidate")
        evidence.add_pair(
            Sample(*TIMING, metric, side, evidence.pairs, value=value)
            for metric, both in values.items()
            for side, value in zip(sides, both, strict=True)
        )
    return {TIMING: evidence}


@pytest.mark.parametrize(("screened_ratio", "pairs"), [(2, (2, 4)), (1.1, (4, 6))])
def test_only_a_change_that_the_screen_saw_as_large_is_confirmed_early(screened_ratio, pairs):
    screened = sampled(sampling.Screen(RULES), screened_ratio)
    assert sampling.suspects(screened, RULES) == ASKED
    confirmed = sampled(sampling.Confirm(RULES, ASKED, screened), 2)
    assert (screened[TIMING].pairs, confirmed[TIMING].pairs) == pairs
    assert judge(TIMING, screened, confirmed, RULES)[0].verdict == "regressed"


def test_a_large_change_that_was_not_confirmed_keeps_its_ratio_and_is_no_alarm():
    judged = judge(TIMING, sampled(sampling.Screen(RULES), 2), {}, RULES, OUT_OF_TIME)[0]
    assert (judged.verdict, judged.kind, round(judged.ratio, 2)) == ("inconclusive", "out_of_time", 2)


def test_a_candidate_that_allocates_more_has_its_time_decided_by_the_systems_allocator():
    screened = sampled(sampling.Screen(RULES), 1, peaks=(256 << 10, 512 << 10))  # under the floor of `memory`
    assert sampling.suspects(screened, RULES) == ASKED
    assert sampling.Confirm(RULES, ASKED, screened).may_keep_quiet_allocator(TIMING) is False
    assert judge(TIMING, screened, {}, RULES, OUT_OF_TIME)[0].verdict == "inconclusive"


@pytest.mark.parametrize(("candidate_peak", "may"), [(4 << 20, True), (2 << 20, False)])
def test_an_alarm_rests_on_the_quiet_allocator_only_if_both_builds_allocate_alike(candidate_peak, may):
    screened = sampled(sampling.Screen(RULES), 2, peaks=(4 << 20, candidate_peak))
    assert sampling.Confirm(RULES, ASKED, screened).may_keep_quiet_allocator(TIMING) is may
    assert sampling.Confirm(RULES, ASKED).may_keep_quiet_allocator(TIMING) is None
