"""Dividing a step's change among its operators and its Python functions."""

import copy
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.measure.why.attribution import TracedCall, TracedStep, account
from opwatch.measure.why.explain import Explanation, Side
from opwatch.measure.why.python_functions import FunctionTime
from opwatch.probe import python_profile
from opwatch.probe.timing import Work
from opwatch.report.explanation import about_case

pytestmark = pytest.mark.quick
MS = 1e6


def rounds(before, after, seed=0, python_ms=(0, 0), count=20):
    """Each side is {(op, size): ms}. A size of None is a new one in each round."""
    draw = random.Random(seed)

    def turn(costs, python, at, drift):
        traced = [
            TracedCall(op, "forward", {"data": [size or 100 + at]}, 1, ms * MS * drift * draw.gauss(1, 0.02))
            for (op, size), ms in costs.items()
        ]
        return TracedStep(sum(each.nanoseconds for each in traced) + python * MS, traced)

    drifts = [draw.uniform(0.9, 1.1) for _ in range(count)]
    return [
        {"baseline": turn(before, python_ms[0], at, drift), "candidate": turn(after, python_ms[1], at, drift)}
        for at, drift in enumerate(drifts)
    ]


@given(st.integers(0, 1000))
def test_losses_come_first_gains_last_and_all_adds_up(seed):
    steady = {("steady", size): 3 for size in range(1, 9)}
    before = {("dot", 8): 5, ("dot", 64): 20, ("exp", 8): 9, **steady}
    after = {**before, ("dot", 8): 11, ("exp", 8): 5, ("copy", 8): 1}
    found = account(rounds(before, after, seed, python_ms=(1, 3)))
    listed = [(share.op, share.inputs["data"], round(share.change_ns / MS)) for share in found.shares]
    assert [each for each in listed if each[2]] == [("dot", [8], 6), ("copy", [8], 1), ("exp", [8], -4)]
    assert found.unexplained_ns == pytest.approx(2 * MS, rel=0.2)
    parts = sum(share.change_ns for share in found.shares) + found.others_ns + found.unexplained_ns
    assert parts == pytest.approx(found.candidate_ns - found.baseline_ns)


def test_noise_names_no_operator():
    costs = {("steady", size): 3 for size in range(1, 9)}
    assert account(rounds(costs, costs)).shares == []


def test_shapes_that_vary_count_together():
    (share,) = account(rounds({("conv", None): 2}, {("conv", None): 4})).shares
    assert (share.op, share.inputs, round(share.change_ns / MS)) == ("conv", None, 2)


def test_a_call_written_another_way_on_each_side_is_no_loss_and_gain():
    steady = {("steady", size): 3 for size in range(1, 9)}
    assert account(rounds({**steady, ("update", 8): 2}, {**steady, ("update", 9): 2})).shares == []


def with_functions(before, after, seed, slowing=1):
    """Each side is {function: ms}, which the profiler sees `slowing` times as long."""
    draw, costs = random.Random(seed), {("dot", 8): 5}
    found = rounds(costs, costs, seed, python_ms=(sum(before.values()), sum(after.values())))
    for turns in found:
        for line, (side, own) in enumerate((("baseline", before), ("candidate", after)), 7):
            times = [
                FunctionTime("m.py", name, line, 1, slowing * own[name] * MS * draw.gauss(1, 0.03)) for name in own
            ]
            turns[side] = turns[side]._replace(functions=times)
    return account(found)


@given(st.integers(0, 1000), st.sampled_from([1, 2.5]))
def test_a_slower_function_is_named_with_an_interval_that_holds_its_true_cost(seed, slowing):
    found = with_functions({"pad": 1, "decode": 2}, {"pad": 4, "decode": 2}, seed, slowing)
    (share,) = found.functions
    assert (share.name, share.line, found.by_change()[0]) == ("pad", 8, share)
    assert abs(share.change_ns - 3 * MS) < share.margin_ns < 0.6 * MS
    assert abs(found.unexplained_ns) < 0.3 * MS


def test_the_words_name_the_function_and_give_intervals():
    found = with_functions({}, {"pad": 3}, seed=1)
    sides = {side: Side(page_faults=0) for side in ("baseline", "candidate")}
    step, function, *_ = about_case(Explanation(**sides, attribution=found, no_profile="none"))
    assert "(95% interval +2." in step
    assert " ms in the Python function pad at m.py:8: 1 call, from 0.000 ms to " in function
    assert "(95% interval +2." in function


class Slow:
    def __deepcopy__(self, _):
        return self


def test_a_function_has_the_time_of_its_helpers_and_not_that_of_operators():
    def in_the_standard_library():
        return sum(copy.deepcopy([[Slow()]]) is None or time.sleep(0.01) is None for _ in range(2))

    def operator():
        time.sleep(0.01)

    def step():
        return in_the_standard_library(), operator()

    found = python_profile.profile(Work(step, lambda: None), 1, lambda code: code is operator.__code__)
    times = {name.rpartition(".")[2]: nanoseconds for _, name, _, _, nanoseconds in found}
    assert times.keys() == {"step", "in_the_standard_library", "__deepcopy__", "<lambda>"}
    assert times["in_the_standard_library"] >= 20 * MS
