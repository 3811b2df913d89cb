"""The CUDA flavor without a GPU. A script stands in for the driver's nvidia-smi."""

import os
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds import cache
from opwatch.errors import InputError
from opwatch.measure import gpu, host
from opwatch.pipeline.build import build, require_device
from opwatch.pipeline.notes import Builds
from opwatch.pipeline.plan import NightRequest, draft_runs
from opwatch.pipeline.workspace import Workspace
from tests.support.builds import cases
from tests.support.commands import branch, opwatch, rows

CU101 = "mxnet-cu101==1.9.1"


@pytest.fixture
def driver(monkeypatch):
    def install(card="Tesla V100-SXM2-16GB, 470.57.02, 1530", capability="7.0"):
        answers = f'case "$1$2" in --id=0*compute_cap) echo {capability};; --id=0*) echo "{card}";; *) exit 6;; esac'
        Path("nvidia-smi").write_text(f"#!/bin/sh\n{answers}\n")
        Path("nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def test_a_required_flavor_without_a_gpu_fails_before_any_download(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    Path("opwatch.toml").write_text(branch("v1", CU101, CU101, "cu101"))
    assert "There is no usable GPU" in opwatch("nightly", status=2).stderr
    assert "FAILED  v1 cu101: There is no usable GPU" in opwatch("doctor", status=2).stdout
    assert not locations.cache().exists()


def test_the_default_settings_skip_it_and_never_use_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (plan,) = draft_runs(Workspace(), "night", NightRequest(flavors=["cu101"]), "nightly")
    assert (plan.optional, plan.pins, {case.ctx for case in plan.cases}) == (True, {}, {"gpu(0)"})
    assert "There is no usable GPU" in plan.problem


def test_the_driver_says_which_piece_is_missing(driver, monkeypatch):
    driver()
    here = host.this_host("gpu(0)")
    assert here.hardware_class.endswith(" with Tesla V100-SXM2-16GB")
    assert (here.gpu.driver, here.gpu.clock_mhz, here.gpu.warning("10.1")) == ("470.57.02", 1530, None)
    with pytest.raises(InputError, match=r"finds no gpu\(1\)"):
        gpu.find("gpu(1)")
    driver("NVIDIA H100, 550.1, [N/A]", "9.0")
    assert "newer than any kernel" in gpu.find("gpu(0)").warning("10.1")
    driver("Tesla K80, 396.26, 562")
    with pytest.raises(InputError, match="too old for CUDA"):
        gpu.find("gpu(0)", "10.1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="hides"):
        gpu.find("gpu(0)")


@pytest.mark.acceptance
def test_the_build_stage_installs_and_proves_the_wheel(driver, monkeypatch):
    Path("opwatch.toml").write_text(branch("v1", CU101, CU101, "cu101"))
    workspace = Workspace()
    (plan,) = draft_runs(workspace, "night", NightRequest(ctx="cpu", cases=cases("exp")), "nightly")
    build(workspace, plan)
    made = workspace.staging(plan.run).load("builds", Builds).sides["candidate"]
    assert (made.flavor, {"CUDA", "CUDNN"} <= set(made.features)) == ("cu101", True)
    assert rows("bench", CU101, "--cases", cases("exp"), "--ctx", "cpu", "--forward-only")[0]["status"] == "ok"

    driver()  # which promises a GPU that MXNet will not find
    hidden = cache.obtain(made.pin).with_variables({"CUDA_VISIBLE_DEVICES": ""})
    with pytest.raises(InputError, match=r"cannot compute on gpu\(0\)"):
        require_device([plan.cases[0].but(ctx="gpu")], hidden)
