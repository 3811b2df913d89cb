"""PyTorch's catalog and users' cases, in real builds."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from opwatch.builds.process import ProbeError
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.sizes import data_shape
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.measure import host
from opwatch.measure.why import attribution
from opwatch.verdicts.answers import values_of
from opwatch.verdicts.sampling import Survey
from tests.support.builds import TORCH, customised, obtain
from tests.support.commands import opwatch, rows
from tests.support.sampling import SETTINGS, sampled, started

PYTORCH = FRAMEWORKS["torch"]
SPY = """
import json, torch
def tell(input, other):
    print(json.dumps([input.stride(), other.stride(), str(input.dtype), input.data_ptr() % 64]), flush=True)
torch.tell = tell
"""


def problem(worker, case, phase):
    try:
        seen = worker.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=True, elsewhere=None)
        worker.ask("save_answer", path=str(Path("answer.npz").absolute()))
    except ProbeError as error:
        return error.status, error.reason
    with np.load("answer.npz") as saved:
        arrays = [values_of(each) for each in saved.values()]
    enough = np.any if re.search(r"\b(nan|inf)\b", " ".join(case.values.values())) else np.all
    is_finite = case.check == "shape" or all(enough(np.isfinite(each)) for each in arrays)
    if (case.inputs and not arrays) or not is_finite:
        return "wrong", "its answer is empty or not finite"
    if footprint := seen["footprint"]:
        ran = [shape for _, shape in footprint["inputs"]] or footprint["outputs"]
        if data_shape(case.inputs) not in [None, *ran]:
            return "wrong", f"it ran {ran}"
    return None


def problems(build, suite):
    with started(build) as worker:
        timings = ((case, phase) for case in Catalog("", PYTORCH).suite(suite) for phase in case.phases)
        found = ((case, phase, problem(worker, case, phase)) for case, phase in timings)
        return [(case.op, case.inputs, case.dtype, phase, *each) for case, phase, each in found if each]


def test_the_quick_suite_runs():
    assert problems(TORCH, "quick") == []


@pytest.mark.acceptance
def test_every_case_runs_the_shapes_that_it_records_and_gives_a_finite_answer():
    assert problems(TORCH, "full") == []


@pytest.mark.acceptance
@pytest.mark.parametrize("build", ["torch==2.1.0", "torch[cpu_generic]==2.7.0", "torch==2.13.0"])
def test_what_another_release_lacks_is_no_failure(build):
    assert [each for each in problems(build, "full") if each[4] not in ("missing", "unsupported")] == []


@pytest.mark.acceptance
def test_the_oldest_and_the_newest_release_agree_on_every_answer():
    listed = {case.id: case for case in Catalog("", PYTORCH).suite("full")}
    builds = [obtain(f"torch=={version}") for version in ("2.1.0", "2.13.0")]
    compared = [each for each in sampled(builds, listed.values(), Survey(1, metrics=["output"])) if each.status == "ok"]
    assert len(compared) > 1000
    changed = {(listed[each.case_id].op, listed[each.case_id].seeded) for each in compared if (each.value or 0) > 1}
    assert {op for op, is_seeded in changed if not is_seeded} == set()  # releases do change what a seed draws


@pytest.mark.acceptance
@pytest.mark.parametrize("build", ["torch==2.1.0", TORCH, "torch==2.13.0"])
def test_the_core_operators_are_covered_or_have_a_reason(build):
    listed = rows("coverage", build)
    left = {each["op"]: each["status"] for each in listed if each["status"] != "covered"}
    assert len(left) < 0.1 * len(listed)
    assert left == {op: "excluded" for op in left if op in shipped.exclusions(PYTORCH)}


@pytest.mark.acceptance
@pytest.mark.parametrize("version", ["2.1.0", "2.4.1", "2.8.0", "2.13.0"])
def test_each_releases_profiler_gives_operators_gradients_and_memory(version):
    (step,) = files.read('[{"op": "transformer_decoder", "training": true}]', PYTORCH)
    build, cores = obtain(f"torch=={version}"), host.idlest_cores(1)
    with attribution.ready(build, "candidate", step, SETTINGS, cores, tracing=True) as worker:
        outer, inner = (attribution.trace(worker, 1, innermost) for innermost in (False, True))
    assert {each.phase for each in outer if each.op == "aten::linear" and each.inputs} == {"forward", "backward"}
    assert "aten::addmm" in {each.op for each in inner} - {each.op for each in outer}
    with started(f"torch=={version}") as worker:
        worker.prepare(Case(op="torch.exp", inputs={"input": [1024]}), "forward")
        assert worker.ask("peak_memory", elsewhere=None) == 4096


def test_tensors_have_the_layout_and_the_type_that_the_case_says():
    usual, last = [24, 12, 4, 1], [24, 1, 8, 2]
    expected = {"contiguous": [usual, usual], "channels_last": [last, last]}
    expected |= {"transposed": [[24, 12, 1, 3], usual], "sliced": [[48, 24, 8, 2], usual]}
    with started(customised("spy", SPY)) as worker:
        for (layout, strides), dtype in zip(expected.items(), ("float32", "bfloat16", "int16", "uint8"), strict=True):
            inputs = {"other": [2, 2, 3, 4], "input": [2, 2, 3, 4], "layout": layout}
            (case,) = files.read(json.dumps([{"op": "torch.tell", "inputs": inputs, "dtype": dtype}]))
            worker.prepare(case, "forward")
            assert json.loads(worker.process.output().splitlines()[-1]) == [*strides, f"torch.{dtype}", 0]


def test_every_way_to_write_a_case_runs_and_a_gap_costs_only_itself():
    written = {
        "torch.nn.functional.conv1d": {"input": [8, 64, 200], "weight": [64, 64, 3], "stride": 2},
        "torch.Tensor.softmax": {"self": [4, 4], "dim": 1},
        "torch.linalg.lu_factor": {"A": [8, 8]},
        "torch.nn.Embedding": {"input": [4], "num_embeddings": 1, "embedding_dim": 2},
        "aten::add": {"input": [4], "other": 2},
        "torch.special.gammaln": {"input": [4], "no_such": 1},
        "torch.linalg.inv": {"A": [4, 4]},
    }
    own = {"torch.nn.Embedding": {"values": {"input": "below:1 int64"}}, "torch.linalg.inv": {"dtype": "bfloat16"}}
    listed = [{"op": op, "inputs": inputs, **own.get(op, {})} for op, inputs in written.items()]
    found = {(each["op"], each["phase"]): each for each in rows("bench", TORCH, "--cases", json.dumps(listed), "-r", 3)}
    failed = {op: each["status"] for (op, phase), each in found.items() if each["status"] != "ok"}
    assert failed == {"torch.special.gammaln": "missing", "torch.linalg.inv": "unsupported"}
    convolution = found["torch.nn.functional.conv1d", "forward"]
    assert (convolution["output_shapes"], convolution["category"]) == ([[8, 64, 99]], "convolution")
    assert convolution["flops"] == 2 * 8 * 64 * 99 * 64 * 3


def test_a_models_calls_are_traced_with_their_gradients_and_run_by_themselves():
    model = json.dumps([{"op": "resnet18", "inputs": {"data": [2, 3, 32, 32]}, "training": True}])
    opwatch("trace", TORCH, "--cases", model, "-o", "calls.json")
    convolutions = [each for each in json.loads(Path("calls.json").read_text()) if each["op"].endswith(".conv2d")]
    assert sum(each["calls"] for each in convolutions) == 20
    assert all(case.backward for case in files.read(json.dumps(convolutions)))
    first = next(each["inputs"] for each in convolutions if each["inputs"]["input"] == [2, 3, 32, 32])
    assert (first["weight"], first["stride"]) == ([64, 3, 7, 7], [2, 2])
