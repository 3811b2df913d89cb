"""What PyTorch really shipped: from 2.6.0 to 2.7.0, exponential_ became many times slower, and multinomial with it."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.builds import pins
from opwatch.errors import InputError
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from tests.support.builds import OLD_TORCH, TORCH, customised, obtain
from tests.support.commands import by_series, opwatch, rows
from tests.support.stages import run_night

SLOW = ("--op", "exponential_", "--op", "multinomial", "--suite", "quick")
SLOWER_LINEAR = """
import torch
linear = torch.nn.functional.linear
torch.nn.functional.linear = lambda *given: [linear(*given) for _ in range(4)][0]
"""


def require_one_issue_led_by_the_sampler():
    (issue,) = Path(".opwatch/issues").glob("*.md")
    text = issue.read_text()
    assert re.search(r"\[torch-2.7\] torch.(Tensor.exponential_|multinomial) is", text), text
    causes = query(
        "SELECT DISTINCT op, cause_name, framework FROM open_findings WHERE regexp_matches(op, 'exponential|multi')"
    )
    assert (len(causes), set(causes["cause_name"]), set(causes["framework"])) == (
        2,
        {"the operator aten::exponential_"},
        {"torch"},
    )
    assert re.search(r"Time in `[^`]+` of `lib\w+` grew", text), text
    return text


@pytest.mark.acceptance
def test_a_small_night_files_one_issue_with_one_cause():
    run_night(str(now().date()), branches=["torch-2.7"], ops=["exponential_", "multinomial"], suite="quick")
    require_one_issue_led_by_the_sampler()


@pytest.mark.acceptance
def test_the_packaged_night_files_one_issue_whose_command_shows_the_slowdown():
    opwatch("nightly", "--branch", "torch-2.7", "--suite", "quick")
    command = re.search(r"^opwatch (compare .* --cases .*)", require_one_issue_led_by_the_sampler(), re.MULTILINE)[1]
    assert "regressed" in opwatch(*shlex.split(command), status=1).stdout
    assert "exponential_" in opwatch("gate", "--branch", "torch-2.7", status=1).stdout


@pytest.mark.acceptance
def test_a_bisection_names_the_release():
    printed = opwatch("bisect", "--good", "torch==2.4.1", "--bad", "torch==2.8.0", *SLOW, "--format", "json").stdout
    assert [each["culprit"] for each in json.loads(printed)] == [TORCH]


def test_releases_are_looked_up_by_variant_and_in_order():
    workspace = Workspace()
    ends = [workspace.pin(text, "cpu_generic") for text in ("pytorch==2.4.1", "torch<2.8")]
    assert [each.source for each in ends] == ["torch[cpu_generic]==2.4.1", "torch[cpu_generic]==2.7.1"]
    assert [each.source.partition("==")[2] for each in pins.releases_between(*ends)] == ["2.5.1", "2.6.0", "2.7.0"]
    with pytest.raises(InputError, match=r"no cpu_mkl build of torch==2.0.0.*Choose from 2.1.0, .*2.7.0"):
        workspace.pin("torch==2.0.0")


@pytest.mark.acceptance
def test_an_operator_that_one_release_lacks_costs_only_its_own_case():
    listed = [
        {"op": "torch.nn.functional.rms_norm", "inputs": {"input": [64, 64], "normalized_shape": [64]}},
        {"op": "torch.exp", "inputs": {"input": [256, 256]}},
    ]
    flags = ("--cases", json.dumps(listed), "--forward-only", "--threshold", 0.9)
    found = by_series(rows("compare", "torch==2.1.0", OLD_TORCH, *flags))
    assert [found[each["op"], "forward", "time"]["verdict"] for each in listed] == ["new", "unchanged"]


@pytest.mark.acceptance
def test_a_models_slowdown_goes_to_its_operator_and_primitives_are_named():
    slower = customised("slower", SLOWER_LINEAR)
    (model,) = rows("explain", TORCH, slower, "--model", "transformer_decoder")
    assert model["attribution"]["shares"][0]["op"] == "aten::linear"
    explained = opwatch("explain", OLD_TORCH, TORCH, "--op", "conv1d", "--suite", "quick", "--forward-only").stdout
    assert re.search(r"oneDNN primitives: .*convolution \(\w+", explained), explained


@pytest.mark.acceptance
def test_a_damaged_build_is_installed_again(monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    before = obtain(TORCH)
    (module := next(Path(before.python).parents[1].glob("lib/python*/site-packages/torch/fft/__init__.py"))).unlink()
    module.write_text("")  # a new file, since the old one was linked to rattler's cache
    assert "is damaged" in opwatch("bench", TORCH, "--op", "exp", "--suite", "quick", "-r", 3).stderr
    assert (obtain(TORCH).id, bool(module.read_text())) == (before.id, True)


@pytest.mark.acceptance
def test_a_wheel_with_cuda_runs_on_the_cpu_and_says_that_there_is_no_gpu(monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    subprocess.run(["python", "-m", "pip", "download", "--quiet", "--no-deps", "torch==2.7.0"], check=True)
    (wheel,) = Path().glob("torch-*.whl")
    flags = ("--op", "exp", "--suite", "quick", "--forward-only", "-r", 3)
    assert [each["status"] for each in rows("bench", wheel, *flags)] == ["ok"]
    made = obtain(str(wheel))
    assert (made.flavor, made.flavor_on("gpu(0)"), made.cuda) == ("cpu_mkl", "gpu_cuda", "12.6")
    assert "There is no usable GPU" in opwatch("bench", wheel, *flags, "--ctx", "gpu", status=2).stderr
