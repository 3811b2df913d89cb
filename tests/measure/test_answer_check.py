"""Wrong answers in real builds: at which call they come, what they hide in, and what a case allows."""

import json
import re
from pathlib import Path

import pytest

from opwatch.catalog import files, workloads
from opwatch.verdicts import behaviour
from opwatch.verdicts.answers import NOT_A_NUMBER, ROUNDING_ONLY
from opwatch.verdicts.samples import gather
from opwatch.verdicts.sampling import Survey
from tests.support.builds import LATEST, NEW, OLD, OLD_TORCH, TORCH, customised, obtain
from tests.support.commands import opwatch, rows
from tests.support.sampling import sampled

WRONG_TORCH = """
import itertools, torch

def spoil(owner, name, change, first_call=1):
    right, calls = getattr(owner, name), itertools.count(1)
    def wrong(*arguments, **options):
        result = right(*arguments, **options)
        return change(result) if next(calls) >= first_call else result
    setattr(owner, name, wrong)

spoil(torch, "argmin", lambda result: result + 1)
spoil(torch, "softmax", torch.zeros_like)
spoil(torch, "randn", lambda result: result * float("nan"))
spoil(torch, "rand", lambda result: result * float("nan"), first_call=2)
spoil(torch, "empty", lambda result: result.fill_(float("nan")))
spoil(torch, "sin", torch.neg, first_call=2)
spoil(torch, "cos", torch.neg, first_call=25)
spoil(torch.Tensor, "add_", lambda result: result.zero_(), first_call=25)
"""
SMALL = {"input": [16, 16]}
OPERATORS = {  # with their inputs, and how their answers differ
    "torch.argmin": ({"input": [8, 500], "dim": 1}, "wrong"),
    "torch.softmax": ({"input": [8, 32000], "dim": 1}, "wrong"),
    "torch.randn": ({"size": [64]}, "not a number"),
    "torch.rand": ({"size": [64]}, "not a number"),
    "torch.sin": (SMALL, "wrong"),
    "torch.cos": (SMALL, "wrong"),
    "torch.Tensor.add_": ({**SMALL, "other": [16, 16]}, "wrong"),
    "torch.Tensor.mul_": ({**SMALL, "other": 1.001}, "same"),
    "torch.tan": (SMALL, "same"),
    "torch.empty": ({"size": [64]}, "not compared"),
    "torch.randperm": ({"n": 64, "dtype": "int64"}, "not compared"),
}
STEPS = """
import dataclasses, itertools, os, time
from mxnet import nd

PLANTED = "PLANTED" in os.environ
DATA = nd.arange(1, 33) / 7

@dataclasses.dataclass
class Prediction:
    scores: object
    decode: object = None

def bench_wrapped():
    return lambda: Prediction(DATA * (float("nan") if PLANTED else 1))

def bench_drawn():
    return lambda: nd.random.uniform(shape=32) * (float("nan") if PLANTED else 1)

def bench_diverges():
    steps = itertools.count(1)
    def step():
        number = next(steps)
        return DATA * (float("inf") if PLANTED and number > 20 else number)
    return step

def bench_partly_hidden():
    return lambda: Prediction(DATA + 0, decode=str.split)

def bench_coarse():
    return lambda: DATA * (1.01 if PLANTED else 1)
bench_coarse.tolerance = 0.02

def bench_timed():
    return lambda: {"at": time.time_ns(), "scores": -DATA if PLANTED else DATA + 0}

def bench_only_random():
    return lambda: {"drawn": nd.random.uniform(shape=32), "scores": DATA + 0}

def bench_nothing():
    return lambda: nd.exp(DATA).wait_to_read()

def bench_waits():
    async def step():
        return nd.exp(DATA)
    return step

def bench_yields():
    return lambda: (nd.exp(DATA) for _ in range(2))

def bench_overstated():
    return lambda: DATA + 0
bench_overstated.tolerance = "loose"

def bench_latin():
    raise OSError(b"no\\xebl.png".decode("utf-8", "surrogateescape"))
"""
ONE_PAIR = Survey(1, metrics=("output", "time"))


def kind(sample):
    named = {None: "not compared", ROUNDING_ONLY: "rounding", NOT_A_NUMBER: "not a number"}
    if sample.status != "ok":
        return sample.status
    if sample.value in named:
        return named[sample.value]
    return "same" if sample.value < 1 else "wrong"


def answers(builds, cases):
    """The candidate's sample for each case's answer, by its operator."""
    names = {case.id: case.op for case in cases}
    found = sampled(builds, cases, ONE_PAIR)
    return {names[each.case_id]: each for each in found if (each.metric, each.side) == ("output", "candidate")}


def operator_cases():
    listed = [{"op": op, "inputs": inputs, "backward": False} for op, (inputs, _) in OPERATORS.items()]
    return json.dumps([{**each, "updates_inputs": each["op"].endswith("_")} for each in listed])


def steps(*names):
    Path("steps.py").write_text(STEPS)
    cases = [workloads.read(f"steps.py:bench_{name}")[0].but(candidate_env={"PLANTED": "1"}) for name in names]
    found = answers([obtain(OLD)] * 2, cases)
    return [found[f"bench_{name}"] for name in names]


def verdicts(*arguments, status):
    found = rows("compare", *arguments, "--threshold", "0.9", status=status)
    return {row["op"]: row for row in found if row["metric"] == "output"}


def test_an_operators_wrong_answer_is_seen_at_whichever_call_it_comes():
    Path("sitecustomize.py").write_text(WRONG_TORCH)
    cases = [case.but(candidate_env={"PYTHONPATH": str(Path.cwd())}) for case in files.read(operator_cases())]
    found = answers([obtain(TORCH)] * 2, cases)
    assert {op: kind(each) for op, each in found.items()} == {op: each[1] for op, each in OPERATORS.items()}
    assert found["torch.sin"].reason.endswith("(in the second call)")
    assert found["torch.cos"].reason.endswith("(after repeated calls)")


def test_nan_is_seen_inside_an_object_among_random_values_and_in_a_late_step():
    assert [kind(each) for each in steps("wrapped", "drawn", "diverges")] == ["not a number"] * 3


def test_what_was_not_compared_says_so():
    part, nothing = steps("partly_hidden", "nothing")
    assert (part.value, part.reason) == (0, "identical; not compared: a method_descriptor object")
    assert (nothing.value, nothing.reason) == (None, "the result holds no value to compare")


def test_a_workload_states_its_tolerance_and_its_case_outranks_it():
    (stated,) = steps("coarse")
    entry = {"op": "bench_coarse", "workload": "steps.py", "candidate_env": {"PLANTED": "1"}, "tolerance": 0.001}
    (case,) = files.read(json.dumps([entry]))
    assert case.id == stated.case_id
    assert (kind(stated), kind(answers([obtain(OLD)] * 2, [case])["bench_coarse"])) == ("same", "wrong")


def test_a_step_that_never_runs_is_refused_and_any_text_of_an_error_can_be_stored():
    waits, latin = steps("waits", "latin")
    assert (waits.status, latin.status) == ("error", "error")
    assert "returned a coroutine object, whose work has not been done" in waits.reason
    assert latin.reason.encode().endswith(b"OSError: no?l.png")


@pytest.mark.acceptance
def test_a_random_case_that_asks_for_its_values_has_one_seed_on_both_builds():
    """PyTorch 2.7 draws other indices from the same seed than 2.6 does."""
    drawn = {"op": "torch.multinomial", "inputs": {"input": [40], "num_samples": 9}, "check": "values"}
    others = [{"op": "torch.rand", "inputs": {"size": [8]}, "check": "values"}]
    others.append({"op": "torch.randn", "inputs": {"size": [8]}, "check": "values", "seeded": False})
    found = answers([obtain(OLD_TORCH), obtain(TORCH)], files.read(json.dumps([drawn, *others])))
    expected = {"torch.multinomial": "wrong", "torch.rand": "same", "torch.randn": "wrong"}
    assert {op: kind(each) for op, each in found.items()} == expected


@pytest.mark.acceptance
def test_changed_draws_from_one_seed_are_broke():
    drawn = {"op": "torch.multinomial", "inputs": {"input": [6], "num_samples": 4}, "check": "values"}
    assert verdicts(OLD_TORCH, TORCH, "--cases", json.dumps([drawn]), status=1)[drawn["op"]]["verdict"] == "broke"


@pytest.mark.acceptance
def test_each_wrong_answer_of_an_operator_is_confirmed_as_broke():
    found = verdicts(TORCH, customised("wrong", WRONG_TORCH), "--cases", operator_cases(), status=1)
    broken = {op for op, (_, how) in OPERATORS.items() if how in ("wrong", "not a number")}
    assert {op for op, row in found.items() if row["verdict"] == "broke"} == broken
    assert {found[op]["verdict"] for op in found.keys() - broken} == {"unchanged"}


@pytest.mark.acceptance
def test_each_wrong_answer_of_a_workload_is_confirmed_as_broke_and_a_refused_one_costs_only_itself():
    Path("steps.py").write_text(STEPS)
    found = verdicts(OLD, OLD, "--workload", "steps.py", "--candidate-env", "PLANTED=1", status=1)
    by_verdict = {"broke": set(), "unchanged": set()}
    for op, row in found.items():
        by_verdict.get(row["verdict"], set()).add(op.removeprefix("bench_"))
    assert by_verdict["broke"] == {"wrapped", "drawn", "diverges", "timed"}
    assert by_verdict["unchanged"] == {"partly_hidden", "coarse", "only_random", "nothing"}
    assert "returned a generator object" in found["bench_yields"]["reason"]
    assert "bench_overstated.tolerance is 'loose'. Give a number" in found["bench_overstated"]["reason"]


@pytest.mark.acceptance
def test_quantised_values_and_a_gradient_that_cancels_only_round_between_releases():
    layers = {"conv2d.channels": 4, "conv2d.kernel_size": 3, "conv2d.padding": 1, "activation.activation": "relu"}
    chain = {"op": "gluon.nn.Conv2D+BatchNorm+Activation", "inputs": {"data": [1, 4, 9, 9], **layers}}
    quantise = {"op": "contrib.quantize_v2", "inputs": {"data": [64, 64]}}
    cases = files.read(json.dumps([chain, quantise]))
    found = sampled([obtain(OLD), obtain(NEW)], cases, Survey(1, metrics=("output",)))
    assert {kind(each) for each in found} == {"same", "rounding"}
    assert [kind(each) for each in found if each.case_id == cases[1].id] == ["rounding"]


PROFILED = """
import mxnet as mx

def profile(work, **options):
    mx.profiler.set_config(**options)
    mx.profiler.set_state("run")
    work().wait_to_read()
    mx.profiler.set_state("stop")
    mx.profiler.dump()

def bench_in_set_up():
    profile(lambda: mx.nd.cos(mx.nd.ones(8)), filename="set-up.json")
    data = mx.nd.ones(8)
    return lambda: mx.nd.sin(data)

def bench_in_step():
    data = mx.nd.ones(8)
    return lambda: profile(lambda: mx.nd.sqrt(data), filename="step.json", continuous_dump=False)

def bench_fails():
    raise RuntimeError("no data")
"""


@pytest.mark.parametrize("build", [OLD, pytest.param(LATEST, marks=pytest.mark.acceptance)])
def test_workloads_that_use_the_profiler_are_traced_and_one_that_fails_costs_only_itself(build):
    Path("profiled.py").write_text(PROFILED)
    done = opwatch("trace", build, "--workload", "profiled.py", "-o", "calls.json", status=3)
    assert {each["op"] for each in json.loads(Path("calls.json").read_text())} == {"sin", "sqrt"}
    assert re.search("bench_fails fails: .*RuntimeError: no data", done.stderr)


DRAWS = """
import os
import torch

SCALE = int(os.environ.get("SCALE", 1))

def bench_sampled():
    torch.manual_seed(0)
    return lambda: torch.multinomial(torch.ones(16, 100), 1)

def bench_scaled():
    torch.manual_seed(0)
    return lambda: torch.rand(16) * SCALE

def bench_both():
    torch.manual_seed(0)
    return lambda: (torch.multinomial(torch.ones(16, 100), 1), torch.arange(16.0) * SCALE)

def bench_set_up():
    torch.manual_seed(0)
    torch.empty(16).exponential_()
    return lambda: torch.arange(16.0) * SCALE
"""


@pytest.mark.parametrize(
    ("name", "keys", "is_wrong"),
    [
        ("bench_sampled", {}, False),
        ("bench_both", {}, True),
        pytest.param("bench_sampled", {"check": "values"}, True, marks=pytest.mark.acceptance),
        pytest.param("bench_scaled", {}, True, marks=pytest.mark.acceptance),
        pytest.param("bench_set_up", {}, True, marks=pytest.mark.acceptance),
    ],
)
def test_other_draws_from_a_workloads_seed_are_a_note_and_excuse_nothing_else(name, keys, is_wrong):
    Path("draws.py").write_text(DRAWS)
    cases = files.read(json.dumps([{"op": name, "workload": "draws.py", "candidate_env": {"SCALE": 2}, **keys}]))
    samples = sampled([obtain(OLD_TORCH), obtain(TORCH)], cases, Survey(1, metrics=["output"]))
    (evidence,) = gather(samples).values()
    found = behaviour.judge(evidence, confirming=False)
    assert found.kind == ("unconfirmed" if is_wrong else "other_draws"), found.reason
