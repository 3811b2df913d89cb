"""What every framework must do. A new one gets a row in EXAMPLES."""

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from opwatch import settings
from opwatch.builds.process import ProbeError
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.measure import host
from opwatch.measure.why import attribution
from opwatch.measure.workers import Worker
from tests.support.builds import LATEST, TORCH, obtain
from tests.support.sampling import SETTINGS


class Example(NamedTuple):
    build: str
    flavor: str
    other_flavor: str
    exp: str  # as a case names it
    data: str  # its argument
    random: dict
    absent: str
    imports: str  # code that defines `ones` and `exp`


EXAMPLES = {
    "mxnet": Example(
        *(LATEST, "mkl", "native", "exp", "data"),
        {"op": "random.uniform", "inputs": {"shape": [64]}},
        "no_such",
        "from mxnet.ndarray import ones\nimport mxnet\nexp = lambda data: mxnet.nd.exp(data)",
    ),
    "torch": Example(
        *(TORCH, "cpu_mkl", "cpu_generic", "torch.exp", "input"),
        {"op": "torch.rand", "inputs": {"size": [64]}},
        "torch.no_such",
        "from torch import exp, ones",
    ),
}


@pytest.fixture(scope="module", params=known.WITH_OPERATORS, ids=lambda each: each.name)
def framework(request):
    return request.param


@pytest.fixture(scope="module")
def example(framework):
    return EXAMPLES[framework.name]


@pytest.fixture(scope="module")
def build(example):
    return obtain(example.build)


@contextlib.contextmanager
def started(build, **variables):
    with contextlib.closing(Worker(build, 1, SETTINGS, variables)) as worker:
        worker.settle(host.idlest_cores(1))
        yield worker


@pytest.fixture(scope="module")
def worker(build):
    with started(build) as made:
        yield made


def exp_of(example, *shape, **fields):
    return Case(op=example.exp, inputs={example.data: list(shape)}, **fields)


def answer(worker, case, phase="forward"):
    worker.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=True, elsewhere=None)
    worker.ask("save_answer", path=str(Path("answer.npz").absolute()))
    with np.load("answer.npz") as arrays:
        return list(arrays.values())


@pytest.mark.quick
def test_it_has_names_of_its_own_settings_and_a_catalog(framework, example):
    assert {known.of_flavor(flavor) for flavor in framework.flavors} == {framework}
    assert {framework.usual_flavor, framework.gpu_flavor} <= set(framework.flavors)
    assert set(framework.flavors) <= set(settings.load(settings.DEFAULTS).flavors)
    assert known.of_package(example.build.partition("=")[0]) == framework
    assert not framework.owns_package("numpy")
    quick, full = (shipped.suite(name, framework) for name in ("quick", "full"))
    assert {case.framework for case in full} == {framework.name}
    assert {case.category for case in quick} == {case.category for case in full}
    assert len({case.id for case in full}) == len(full)
    assert [case.id for case in files.read(files.inline(quick), framework)] == [case.id for case in quick]


def test_a_release_is_installed_and_proves_its_flavor(framework, example, build):
    assert (build.framework, build.flavor, build.has_cuda) == (framework, example.flavor, False)
    assert build.version == example.build.partition("==")[2]
    build.prove_flavor(example.flavor)
    for wrong in (example.other_flavor, framework.gpu_flavor):
        with pytest.raises(InputError, match=f"is a {example.flavor} build, not {wrong}"):
            build.prove_flavor(wrong)


def test_its_interpreter_has_the_same_framework(build):
    adopted = obtain(build.python)
    assert (adopted.pin.kind, adopted.framework, adopted.pin.framework_key) == (
        "interpreter",
        build.framework,
        build.id,
    )


def test_it_lists_its_operators_and_says_which_a_case_runs(example, build, worker):
    assert (build.knows(example.exp), build.knows(example.absent), "exp" in build.registry) == (True, False, True)
    assert worker.ask("trace", case=exp_of(example, 4).model_dump()) == ["exp"]


def test_a_call_gives_the_right_answer_and_gradient(example, worker):
    case = exp_of(example, 2, 3, values={example.data: "distinct"})
    (output,), (gradient,) = (answer(worker, case, phase) for phase in case.phases)
    np.testing.assert_allclose(np.sort(output, None), np.exp(np.arange(1, 7) / 6), rtol=1e-6)
    heads = gradient / output
    assert heads.min() < 0 < heads.max() < 1


def test_inputs_are_the_same_in_every_process_and_random_numbers_are_not(example, build, worker):
    fixed, drawn = exp_of(example, 64), Case(**example.random)
    with started(build) as other:
        agree = [np.array_equal(answer(worker, case), answer(other, case)) for case in (fixed, drawn)]
    assert agree == [True, False]


def test_a_call_is_waited_for_and_its_memory_is_seen(example, worker):
    times = []
    for side in (2, 2048):
        seen = worker.prepare(exp_of(example, side, side), "forward")["footprint"]
        times.append(worker.ask("sample", calls=6)[0])
    assert times[1] > 10 * times[0]
    assert (seen["outputs"], seen["bytes"]) == ([[2048, 2048]], 32 << 20)
    assert worker.ask("peak_memory", elsewhere=None) == pytest.approx(16 << 20, rel=0.1)


def test_each_kind_of_failure_is_told_apart_and_costs_only_its_case(framework, example, worker):
    usual = exp_of(example, 4)
    failing = {
        "missing": [usual.but(op=example.absent), usual.but(inputs={**usual.inputs, "no_such": 1})],
        "error": [usual.but(inputs={example.data: [0]})],
        "out_of_memory": [exp_of(example, 1 << 20, 1 << 20)],
    }
    for status, case in ((status, case) for status, cases in failing.items() for case in cases):
        with pytest.raises(ProbeError) as raised:
            worker.prepare(case, "forward")
        assert raised.value.status == status, raised.value.reason
        assert answer(worker, usual)[0].shape == (4,)


def test_its_trivial_calls_and_a_model_run(framework, worker):
    assert len(framework.trivial_calls) == 5
    for op, inputs in framework.trivial_calls.items():
        assert answer(worker, Case(op=op, inputs=inputs))
    (scores,) = answer(worker, Case(op="lstm_language_model", inputs={"data": [3, 2]}, framework=framework.name))
    assert (scores.shape, np.isfinite(scores).all()) == ((6, 2000), True)


def test_a_workloads_operators_are_timed_one_by_one(framework, example, build):
    step = "def bench_it():\n    small, large = ones((8, 8)), ones((900, 900))\n"
    Path("it.py").write_text(f"{example.imports}\n{step}    return lambda: [exp(small), exp(small), exp(large)]\n")
    (case,) = files.read(json.dumps([{"op": "bench_it", "workload": "it.py"}]))
    assert case.framework == framework.name
    with attribution.ready(build, "candidate", case, SETTINGS, host.idlest_cores(1), tracing=True) as worker:
        attribution.trace(worker, 1)
        small, large = sorted(attribution.trace(worker, 3), key=lambda each: each.nanoseconds)
    assert [(each.inputs[example.data], each.calls) for each in (small, large)] == [([8, 8], 2), ([900, 900], 1)]
    assert large.op.endswith("exp")
