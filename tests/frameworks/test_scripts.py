"""A case's stand-alone script runs without opwatch, and makes the call that the probe makes."""

import json
import subprocess

import numpy as np
import pytest

from opwatch.builds import inheritance
from opwatch.builds.process import ProbeError
from opwatch.catalog import shipped
from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.measure import host
from opwatch.measure.workers import Worker
from opwatch.names import METRICS
from opwatch.probe import values
from tests.support.builds import LATEST, TORCH, obtain
from tests.support.sampling import SETTINGS

BUILDS = {"mxnet": LATEST, "torch": TORCH}
SHAPED_BY_VALUES = ("unique", "bincount")
UNUSUAL = {
    "mxnet": [
        Case(op="relu", inputs={"data": [4, 6]}, values={"data": "signed nan"}, dtype="bfloat16", backward=False),
        Case(op="abs", inputs={"data": [4, 6]}, values={"data": "signed ties zeros descending"}, dtype="float16"),
    ],
    "torch": [
        Case(op="torch.mul", inputs={"input": [4, 6], "other": [4, 6]}, values=rules, dtype="complex64")
        for rules in ({"input": "inf denormal sliced:3", "other": "expanded:-1"}, {"other": "sorted transposed"})
    ],
}
# Runs many scripts in one process, and prints the shapes of each one's answers, or its error.
RUNNER = """
import json, sys
for script in json.load(sys.stdin):
    shapes = []
    def note(*words):
        shapes.extend(list(word) for word in words if isinstance(word, tuple))
    try:
        exec(script, {"print": note})
    except Exception as error:
        shapes = f"{type(error).__name__}: {error}"[:300]
    if "mxnet" in sys.modules:
        sys.modules["mxnet"].npx.reset_np()
        sys.modules["mxnet"].autograd.set_training(False)
    else:
        sys.modules["torch"].set_grad_enabled(True)
    print("shapes", json.dumps(shapes))
"""


def smallest_of_each_form(framework):
    """One case for each operator and set of arguments."""
    forms = {}
    for case in sorted(shipped.suite("full", framework), key=lambda case: -case.elements):
        if not (case.is_program or case.library):
            forms[case.op, tuple(case.inputs), case.inputs.get("layout")] = case
    return list(forms.values())


def shapes_in_probe(build, cases):
    """By case and phase, for those that the build runs."""
    worker, found = Worker(build, 1, SETTINGS), []
    worker.settle(host.cores_for(1))
    for case in cases:
        for phase in case.phases:
            try:
                found.append((case, phase, worker.prepare(case, phase)["footprint"]["outputs"]))
            except ProbeError as error:
                assert not error.is_fatal, case  # noqa: PT017 - a gap in the build is expected
    worker.close()
    return found


@pytest.mark.parametrize("step", [60, pytest.param(1, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("framework", known.WITH_OPERATORS, ids=lambda each: each.name)
def test_the_catalogs_scripts_give_answers_of_the_probes_shapes(framework, step):
    build = obtain(BUILDS[framework.name])
    expected = shapes_in_probe(build, [*smallest_of_each_form(framework)[::step], *UNUSUAL[framework.name]])
    scripts = [framework.script(case.model_dump(), phase, "output") for case, phase, _ in expected]
    command, variables = [build.python, "-c", RUNNER], inheritance.for_probe(True)
    done = subprocess.run(command, input=json.dumps(scripts), capture_output=True, text=True, env=variables, check=True)
    printed = [json.loads(line[7:]) for line in done.stdout.splitlines() if line.startswith("shapes ")]
    wrong = []
    for (case, phase, shapes), found in zip(expected, printed, strict=True):
        is_same = sorted(shapes) == sorted(found) or not shapes  # the probe lists no plain number
        if isinstance(found, str) or not (is_same or case.op.endswith(SHAPED_BY_VALUES)):
            wrong.append(f"{case.op} {case.inputs} {phase}: {found}, not {shapes}")
    assert len(expected) > 5
    assert not wrong, "\n".join(wrong)


def test_pytorchs_script_for_memory_counts_the_tensors_of_a_call():
    case = Case(op="torch.exp", inputs={"input": [64, 1024]})
    command = [obtain(TORCH).python, "-c", known.FRAMEWORKS["torch"].script(case.model_dump(), "forward", "memory")]
    assert subprocess.check_output(command, text=True, env=inheritance.for_probe(True)).split()[1:3] == ["256", "kB"]


@pytest.mark.quick
@pytest.mark.parametrize("metric", [*METRICS, "device"])
@pytest.mark.parametrize("op", ["torch.sum", "sum"])
def test_each_metric_has_a_script_in_which_outside_text_stays_text(op, metric):
    inputs = {"data": [4, 4], "x); import os #": "')\nimport os", "in": [2]}
    case = Case(op=op, inputs=inputs, base_env={"A": "'"}, ctx="gpu(1)")
    script = known.FRAMEWORKS[case.framework].script(case.model_dump(), "backward", metric)
    assert "opwatch" not in script
    assert compile(script, "script", "exec").co_names.count("os") == (case.framework == "mxnet")
    assert repr("')\nimport os") in script


@pytest.mark.quick
@pytest.mark.parametrize("word", ["nan", "inf:5", "zeros", "denormal", "ties:3", "sorted", "descending"])
def test_a_script_has_as_many_special_values_as_the_probe(word):
    def summary(array):
        is_tiny = (np.abs(array) < np.finfo("float32").tiny) & (array != 0)
        rises = np.diff(np.nan_to_num(array, posinf=0, neginf=0))
        counts = [np.isnan(array).sum(), np.isinf(array).sum(), (array == 0).sum(), is_tiny.sum()]
        return [*counts, len(np.unique(array)) == 3, (rises >= 0).all(), (rises <= 0).all()]

    case = Case(op="torch.abs", inputs={"input": [20, 30]}, values={"input": f"signed {word}"})
    lines = known.FRAMEWORKS["torch"].script(case.model_dump(), "forward", "time").splitlines()
    made = {"np": np}
    exec("\n".join(line for line in lines if line.startswith(("rng", "values"))), made)
    drawn = values.draw(values.contents(case.values["input"], (20, 30), "float32", 0, {}), None)
    assert summary(made["values"].astype("float32")) == summary(drawn)


@pytest.mark.quick
def test_a_model_has_no_script():
    case = Case(op="resnet18", inputs={}, framework="torch")
    assert known.FRAMEWORKS["torch"].script(case.model_dump(), "forward", "time") is None


@pytest.mark.quick
def test_a_script_keeps_settings_as_they_are_and_writes_to_the_named_input():
    def script(op, **inputs):
        case = Case(op=op, inputs=inputs)
        return known.FRAMEWORKS[case.framework].script(case.model_dump(), "forward", "time")

    assert "axis=(0, 1)" in script("torch.sum", input=[4, 4], axis=[0, 1])
    pooling = {"input": [1, 1, 8, 8], "kernel_size": 2, "output_ratio": [0.5, 0.5]}
    assert "output_ratio=(0.5, 0.5)" in script("torch.nn.functional.fractional_max_pool2d", **pooling)
    assert "out=weight" in script("sgd_update", weight=[4], grad=[4], lr=0.1, out="Weight")
