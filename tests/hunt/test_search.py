"""The search, on builds that are simulated by what each point would take, and on a clock that only looks move."""

import contextlib
import functools
import json
import math
import os
import random
import re
import types

import pytest

from opwatch.builds.process import ProbeError
from opwatch.catalog import files
from opwatch.frameworks import known
from opwatch.hunt import reduction, search
from opwatch.hunt.drawing import Drawer
from opwatch.hunt.finds import AxisRange, Ground, OpenFinding, Reach, cause_in_type
from opwatch.hunt.forms import Place, form_of
from opwatch.hunt.leads import Lead, Leads
from opwatch.hunt.looks import QuickLook, Symptom
from opwatch.hunt.ranges import drop_refuted_bounds
from opwatch.report.hunt import reach

pytestmark = pytest.mark.quick

TORCH = known.FRAMEWORKS["torch"]
STARTS = """[{"op": "torch.tanh", "inputs": {"input": [256, 768]}},
    {"op": "torch.sum", "inputs": {"input": [256, 768], "dim": 1}},
    {"op": "torch.mm", "inputs": {"input": [128, 128], "mat2": [128, 128]}}]"""


class SimulatedLanes:
    def __init__(self, factor, refuses, needs_own_values=False):
        self.cores, self.start_seconds, self.fixed_ns = [min(os.sched_getaffinity(0))], 0.01, {}
        self.now, self.cases = 0.0, []
        self._factor, self._refuses, self._random = factor, refuses, random.Random(0)
        self._needs_own_values = needs_own_values

    def look(self, core, point, is_settled, with_memory, draw=0):
        case, look = point.case, QuickLook(point, fixed_ns=self.fixed_ns.get(point.phase, 0))
        self.now += 0.01
        self.cases.append(case)
        is_misfit = case.op == "torch.mm" and case.inputs["input"][-1:] != case.inputs["mat2"][-2:-1]
        if is_misfit or (refusal := self._refuses(case)):
            look.failures = dict.fromkeys(look.times, ProbeError("error", "refused"))
            if not is_misfit and refusal == "by dying":
                look.failures["candidate"] = ProbeError("crashed", "ended by signal 11")
            return look
        usual = 2e4 + point.work / 10
        factor = 1 if draw and self._needs_own_values else self._factor(case)
        while len(look.log_ratios) < 7 and not (look.log_ratios and is_settled(look.log_ratios)):
            noise = self._random.lognormvariate(0, 0.05)
            look.add_round({"baseline": usual, "candidate": usual * noise * factor})
        return look

    def choices(self, core, case):
        return {}

    def renew(self):
        pass

    kill = renew
    alone, is_held_up = contextlib.nullcontext, False


@pytest.fixture
def hunt(monkeypatch):
    def run(factor=lambda case: 1, refuses=lambda case: False, seconds=6, needs_own_values=False, **ground):
        lanes = SimulatedLanes(factor, refuses, needs_own_values)
        for module in (search, reduction):
            monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=lambda: lanes.now))
        build = types.SimpleNamespace(framework=TORCH, library="")
        usual = {"starts": files.read(STARTS, TORCH), "dtypes": TORCH.dtypes, "threads": [1, 2], "seed": 1}
        builds = {"baseline": build, "candidate": build}
        return search.Hunt(builds, Ground(**usual | ground), lanes, seconds, 60).run(), lanes.cases

    return run


def cliff(op, applies):
    return lambda case: 2 if case.op == op and not case.backward and applies(case) else 1


@pytest.mark.parametrize(
    ("op", "applies", "words"),
    [
        ("torch.mm", lambda case: case.dtype == "float16", "every shape, only in float16"),
        (
            "torch.sum",
            lambda case: case.inputs["input"][-1] < 4,
            "only when the last axis of input is under 4, in every type",
        ),
        (
            "torch.tanh",
            lambda case: 4000 <= case.elements <= 16500,
            "from about 4,000 to 16,000 elements, in every type",
        ),
        (
            "torch.tanh",
            lambda case: case.layouts == ["transposed"],
            "every shape, in every type, only when input is transposed",
        ),
        ("torch.sum", lambda case: case.threads == 2, "every shape, in every type, only with 2 threads"),
        (
            "torch.tanh",
            lambda case: "denormal" in case.values.get("input", ""),
            "every shape, in every type, only when input holds denormal values",
        ),
        (
            "torch.mm",
            lambda case: case.inputs["mat2"][-1] % 8,
            "only when the last axis of mat2 is no multiple of 8, in every type",
        ),
    ],
)
def test_a_cliff_is_one_find_with_a_small_input_and_its_reach(hunt, op, applies, words):
    haul, _ = hunt(cliff(op, applies))
    (find,) = haul.finds
    assert (find.case.op, find.metric, reach(find.reach)) == (op, "time", words)
    assert applies(find.case)
    assert find.case.elements <= 8192


def test_a_slowdown_that_only_one_draw_of_values_shows_is_no_find(hunt):
    slow = cliff("torch.mm", lambda case: case.dtype == "float16")
    assert [len(hunt(slow, needs_own_values=needs)[0].finds) for needs in (False, True)] == [1, 0]


@pytest.mark.parametrize("shape", [[96], [1, 96], [4, 65], [64, 127]])
def test_a_range_of_one_axis_is_told_from_one_of_elements_whatever_the_other_sizes(hunt, shape):
    starts = files.read(json.dumps([{"op": "torch.tanh", "inputs": {"input": shape}}]), TORCH)
    slow = cliff("torch.tanh", lambda case: 65 <= case.inputs["input"][-1] <= 127)
    (find,) = hunt(slow, starts=starts, are_own=True)[0].finds
    assert reach(find.reach) == "only when the last axis of input is from 65 to 127, in every type"


@pytest.mark.parametrize(("rows", "inner", "columns"), [(1, 500, 64), (250, 2, 4096), (20, 30, 2), (20, 30, 4096)])
def test_a_range_of_one_tensors_elements_names_that_tensor(hunt, rows, inner, columns):
    inputs = {"input": [rows, inner], "mat2": [inner, columns]}
    starts = files.read(json.dumps([{"op": "torch.mm", "inputs": inputs}]), TORCH)
    slow = cliff("torch.mm", lambda case: 256 <= math.prod(case.inputs["input"]) <= 1024)
    (find,) = hunt(slow, starts=starts, are_own=True)[0].finds
    assert re.fullmatch(r"from about 2[678]0 to 1,000 elements in input, in every type", reach(find.reach))


def test_a_range_of_elements_is_not_put_down_to_the_broadcast_with_which_it_was_found():
    (case,) = files.read('[{"op": "torch.add", "inputs": {"input": [64, 500], "other": [64, 500]}}]', TORCH)
    slow = cliff("torch.add", lambda case: 256 <= math.prod(case.inputs["input"]) <= 1024)
    look = functools.partial(SimulatedLanes(slow, lambda case: False).look, 0)
    lead = QuickLook(form_of(case).start.but(broadcast=Place("input", (-2,))))
    following = reduction.Reduction(lead, Symptom.SLOWER, look, Drawer(["float32"], [1]), math.inf)
    following.make_plain()
    assert reach(following.reach()) == "from about 260 to 1,000 elements, in float32"


def test_a_reach_never_leaves_out_the_finds_own_input():
    (case,) = files.read('[{"op": "torch.tanh", "inputs": {"input": [16, 2]}}]', TORCH)
    axes = [AxisRange(argument="input", axis=-2, least=3000), AxisRange(argument="input", axis=-1, most=2)]
    found = Reach(least_elements=6000, axes=axes)
    drop_refuted_bounds(found, form_of(case).start)
    assert reach(found) == "only when the last axis of input is under 3"


@pytest.mark.parametrize("is_everywhere", [False, True])
def test_finds_in_one_type_are_put_down_to_it_only_if_trivial_calls_are_slower_in_it_too(hunt, is_everywhere):
    def factor(case):
        is_hit = is_everywhere or case.op in ("torch.tanh", "torch.sum", "torch.mm")
        return 3 if is_hit and case.dtype == "float16" else 1

    finds = hunt(factor, seconds=12)[0].finds
    assert (len(finds) >= 3, {find.is_of_its_type for find in finds}) == (True, {is_everywhere})


def test_noise_is_no_find_and_a_quiet_hunt_counts_what_it_tried(hunt):
    def is_misfit(case):
        axes = zip(case.inputs["input"][::-1], case.inputs.get("other", [])[::-1], strict=False)
        return any(own != other and 1 not in (own, other) for own, other in axes)

    broadcasting = files.read('[{"op": "torch.add", "inputs": {"input": [64, 500], "other": [64, 500]}}]', TORCH)
    haul, cases = hunt(refuses=is_misfit, starts=[*files.read(STARTS, TORCH), *broadcasting], seconds=8)
    tried = haul.tried
    assert (haul.finds, len(tried.operators), set(tried.types)) == ([], 4, set(TORCH.dtypes))
    assert tried.compared + tried.refused == tried.inputs <= len(cases)
    assert {"transposed", "sliced", "nan", "sorted", "broadcast", "backward", "with 2 threads"} <= set(tried.kinds)
    shapes = [case.inputs["input"] + case.inputs["mat2"] for case in cases if case.op == "torch.mm"]
    assert any(len(shape) == 4 and shape[1] == shape[2] and len(set(shape)) == 3 for shape in shapes)


def test_a_seed_draws_the_same_inputs_and_another_draws_others(hunt):
    first, again, other = ({case.id for case in hunt(seconds=2, seed=seed)[1]} for seed in (1, 1, 2))
    assert first == again
    assert len(first & other) < len(first) / 4


def test_it_learns_what_the_builds_refuse(hunt):
    _, cases = hunt(refuses=lambda case: "float" not in case.dtype, seconds=12)
    late = cases[len(cases) // 2 :]
    assert sum("float" not in case.dtype for case in late) < 0.05 * len(late)  # and would be 40% without that


def test_it_spends_more_near_what_differs_and_where_the_code_does(hunt, monkeypatch):
    def share(cases):
        return sum(case.op == "torch.sum" for case in cases) / len(cases)

    plain = share(hunt(seconds=4)[1])
    assert share(hunt(lambda case: 0.5 if case.op == "torch.sum" else 1, seconds=4)[1]) > plain + 0.1
    monkeypatch.setattr(search, "changed_families", lambda *_: {"sum"})
    assert share(hunt(seconds=4)[1]) > plain + 0.1


def opened(find, **fields):
    return OpenFinding(case=find.case, phase=find.phase, metric=find.metric, **fields)


def test_a_lead_that_was_not_followed_is_left_to_an_open_finding_of_its_operator_unless_far_worse():
    case = files.read(STARTS, TORCH)[0]
    leads, point = Leads([OpenFinding(case=case, phase="forward", metric="time", ratio=2)]), form_of(case).start
    for ratio, count in ((2, 0), (5, 1)):
        leads.offer(Lead(point.but(dtype="float16"), Symptom.SLOWER, math.log(ratio)))
        assert len(leads.hand_over()) == count


def test_an_open_cause_in_a_type_stands_for_other_operators_in_that_type_alone(hunt):
    def factor(case):
        return 3 if case.dtype == "float16" or (case.op, case.dtype) == ("torch.mm", "float64") else 1

    first = next(find for find in hunt(factor, seconds=12)[0].finds if find.is_of_its_type)
    known = [opened(first, ratio=3, cause_name=cause_in_type("float16"))]
    later = hunt(factor, seconds=12, seed=2, known=known)[0].finds
    assert {(find.case.op, find.case.dtype) for find in later} == {("torch.mm", "float64")}


@pytest.mark.parametrize(("reason", "news"), [("wrong_values", Symptom.FAILS), ("crashes", Symptom.ANSWER)])
def test_an_open_changed_answer_hides_no_crash_and_a_crash_no_changed_answer(reason, news):
    case = files.read(STARTS, TORCH)[0]
    leads = Leads([OpenFinding(case=case, phase="forward", metric="output", reason_kind=reason)])
    offered = (Lead(form_of(case).start, symptom, 5) for symptom in (Symptom.FAILS, Symptom.ANSWER))
    assert [lead.symptom for lead in offered if leads.is_news(lead)] == [news]


@pytest.mark.parametrize("seed", range(5))
def test_a_rarely_wrong_answer_keeps_enough_values_to_show_in_a_script(seed):
    def look(point, is_settled, with_memory, draw):
        is_wrong = random.Random(f"{seed} {point.sizes} {draw}").random() > 0.995**point.elements
        return QuickLook(point, distance=9 * is_wrong)

    lead = QuickLook(form_of(files.read(STARTS, TORCH)[0]).start)
    following = reduction.Reduction(lead, Symptom.ANSWER, look, Drawer(["float32"], [1]), math.inf)
    assert following.holds()
    following.reach()
    following.make_small()
    assert 128 <= following.point.elements <= 2048


def test_an_answer_that_differs_on_one_draw_of_values_is_no_lead():
    def look(point, is_settled, with_memory, draw):
        return QuickLook(point, distance=9 * (draw == 0))

    lead = QuickLook(form_of(files.read(STARTS, TORCH)[0]).start)
    assert not reduction.Reduction(lead, Symptom.ANSWER, look, Drawer(["float32"], [1]), math.inf).holds()


def test_what_an_open_finding_stands_for_is_not_found_again_but_what_is_far_worse_is(hunt):
    slow = cliff("torch.tanh", lambda case: "float" in case.dtype)
    (find,) = hunt(slow, seconds=5)[0].finds
    assert hunt(slow, seconds=5, seed=2, known=[opened(find, ratio=2)])[0].finds == []
    assert hunt(slow, seconds=5, seed=2, known=[opened(find, ratio=1.1)])[0].finds


def test_a_crash_on_what_the_baseline_refuses_is_a_find_of_an_invalid_input(hunt):
    (find,) = hunt(refuses=lambda case: case.op == "torch.sum" and case.dtype == "int8" and "by dying")[0].finds
    assert (find.case.op, find.case.dtype, find.metric, find.case.invalid) == ("torch.sum", "int8", "output", True)
    assert files.read(files.inline([find.case]), TORCH)[0].invalid


def test_a_start_that_the_baseline_refuses_is_a_find_if_it_kills_the_candidate_and_no_time_is_wasted(hunt):
    haul, _ = hunt(refuses=lambda case: "by dying" if case.op == "torch.sum" else True, seconds=600)
    assert [(find.case.op, find.case.invalid) for find in haul.finds] == [("torch.sum", True)]
    assert haul.tried.seconds < 30


def test_a_find_stands_for_no_input_far_outside_its_reach(hunt):
    narrow = cliff("torch.sum", lambda case: case.inputs["input"][-1] < 4)
    (find,) = hunt(narrow)[0].finds
    lead = Lead(form_of(find.case).start, Symptom.SLOWER, 1, reach=find.reach)
    others = (form_of(find.case.but(inputs=find.case.inputs | {"input": [64, last]})).start for last in (2, 5, 512))
    assert list(map(lead.explains, others)) == [True, True, False]


def test_a_users_own_size_thread_count_and_layout_are_part_of_the_reach(hunt):
    own = {"op": "torch.tanh", "inputs": {"input": [96]}, "threads": 4, "values": {"input": "sliced:3"}}
    (start,) = files.read(json.dumps([own]), TORCH)
    slow = cliff("torch.tanh", lambda case: (case.elements, case.threads, case.layouts) == (96, 4, ["sliced:3"]))
    (find,) = hunt(slow, lambda case: case.elements % 32, starts=[start], are_own=True)[0].finds
    assert "only when input is sliced:3, only with 4 threads" in reach(find.reach)


def test_the_users_own_calls_are_looked_at_as_they_stand(hunt):
    haul, _ = hunt(cliff("torch.sum", lambda case: case.inputs["input"] == [256, 768]), are_own=True, seconds=3)
    assert [find.case.inputs for find in haul.finds] == [{"input": [256, 768], "dim": 1}]


def test_a_small_wide_slowdown_hides_no_large_narrow_one(hunt):
    def factor(case):
        if case.op != "torch.tanh" or case.backward:
            return 1
        return 9 if case.inputs["input"][-1] == 3 and len(case.inputs["input"]) > 2 else 1.5

    assert any(factor(find.case) == 9 for find in hunt(factor, seconds=30)[0].finds)
