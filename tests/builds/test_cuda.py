"""The CUDA flavor without a GPU. A script stands in for the driver's nvidia-smi."""

import math
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds import inheritance, process
from opwatch.builds.build import Build
from opwatch.builds.cache import environments
from opwatch.catalog.case import Case
from opwatch.errors import InputError
from opwatch.measure import gpu, host, requirements
from opwatch.measure.gpu_rounds import NOT_APART
from opwatch.measure.requirements import require_device
from opwatch.measure.sampler import measure
from opwatch.measure.visit import Visit
from opwatch.pipeline.night.plan import NightRequest, draft_runs
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run import purposes
from opwatch.pipeline.run.build import build, make_builds
from opwatch.pipeline.run.notes import Builds
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.samples import SIDES
from opwatch.verdicts.sampling import Survey
from tests.support.builds import LATEST, OLD, cases, faulty, obtain, site_packages
from tests.support.commands import branch, in_process, opwatch, rows
from tests.support.sampling import SETTINGS, processes_at_each_start

CU101 = "mxnet-cu101==1.9.1"
# Replaces what `faulty` plants: the CPU answers to the name of a GPU, and files show what it is asked to do.
CPU_AS_GPU = """
def plant(nd):
    import mxnet, pathlib
    mxnet.gpu = mxnet.cpu
    mxnet.Context.empty_cache = lambda _: pathlib.Path("emptied").touch()
"""


def test_a_required_flavor_without_a_gpu_fails_before_any_download(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    Path("opwatch.toml").write_text(branch("v1", CU101, CU101, "cu101"))
    assert "There is no usable GPU" in opwatch("nightly", status=2).stderr
    assert "FAILED  v1 cu101: There is no usable GPU" in opwatch("doctor", status=2).stdout
    assert not locations.cache().exists()


def test_the_default_settings_skip_it_and_never_use_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ((plan, _, problem),) = draft_runs(Workspace(), "night", NightRequest(flavors=["cu101"]), "nightly")
    assert (plan.purpose.optional, plan.pins, {case.ctx for case in plan.cases}) == (True, {}, {"gpu(0)"})
    assert "There is no usable GPU" in str(problem)


def test_the_driver_says_which_piece_is_missing(driver, monkeypatch):
    driver()
    here = host.this_host("gpu(0)")
    assert here.hardware_class.endswith(" with Tesla V100-SXM2-16GB")
    assert (here.gpu.driver, here.gpu.clock_mhz, here.gpu.warning("10.1")) == ("470.57.02", None, None)
    with pytest.raises(InputError, match=r"finds no gpu\(1\)"):
        gpu.find("gpu(1)")
    driver("NVIDIA H100, 550.1", "9.0", mode="[N/A]", free="[N/A]")
    assert "newer than any kernel" in gpu.find("gpu(0)").warning("10.1")
    driver("Tesla K80, 396.26")
    with pytest.raises(InputError, match="too old for CUDA"):
        gpu.find("gpu(0)", "10.1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="hides"):
        gpu.find("gpu(0)")


def test_finding_a_gpu_lists_them_once_and_warns_once_of_one_that_is_too_new(driver, capsys):
    driver("NVIDIA B200, 570.1", "10.0")
    gpu.find("gpu(0)", "10.1")
    assert Path("asked").read_text().split().count("-L") == 1
    gpu.find("gpu(0)", "10.1")
    assert capsys.readouterr().err.count("newer than any kernel") == 1


@pytest.mark.parametrize(
    ("visible", "size"),
    [(None, "3g.40gb"), ("0", "3g.40gb"), ("MIG-bbbb", "1g.10gb"), ("MIG-GPU-0c1d2e3f/7/0", "2g.20gb")],
)
def test_a_mig_slice_is_a_gpu_of_its_own_size(driver, monkeypatch, visible, size):
    slices = {"MIG-aaaa-0": "3g.40gb", "MIG-bbbb-1": "1g.10gb", "MIG-GPU-0c1d2e3f/7/0": "2g.20gb"}
    driver("NVIDIA A100, 535.1", "8.0", free=100, slices=slices)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert (gpu.find("gpu(0)").model, gpu.card_of("gpu(0)")) == (f"NVIDIA A100 MIG {size}", "0")
    with pytest.raises(InputError, match="no usable GPU"):
        gpu.find("gpu(1)")


def test_a_card_is_found_by_the_start_of_its_uuid(driver, monkeypatch):
    driver()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-0c1d")
    assert gpu.find("gpu(0)").model == "Tesla V100-SXM2-16GB"


@pytest.fixture
def cuda_build(request):
    python = faulty("cpu-as-gpu", {}, getattr(request, "param", OLD))
    with (site_packages(python) / "sitecustomize.py").open("a") as file:
        file.write(CPU_AS_GPU)
    made = obtain(python)
    return made.model_copy(update={"features": [*made.features, "CUDA"]})


def test_a_gpu_that_cannot_hold_a_pair_of_processes_is_refused(driver):
    driver(mode="Exclusive_Process")
    with pytest.raises(InputError, match=r"compute mode Exclusive_Process.*--compute-mode=DEFAULT"):
        gpu.find("gpu(0)")
    assert gpu.find("gpu(0)", processes=1).driver == "470.57.02"
    driver(mode="Prohibited")
    with pytest.raises(InputError, match="compute mode Prohibited"):
        gpu.find("gpu(0)", processes=1)
    driver(free=1000)
    with pytest.raises(InputError, match=r"has 1000 MB free.*1800 MB.*Stop the other work"):
        gpu.find("gpu(0)")
    assert host.this_host("gpu(0)").gpu  # what has been measured is still recorded


@pytest.mark.acceptance
def test_the_gpu_check_is_capped_by_the_settings(driver, cuda_build, monkeypatch):
    driver()
    caps, launch = [], process.launch_command
    monkeypatch.setattr(process, "launch_command", lambda *given: caps.append(given[-1]) or launch(*given))
    Path("opwatch.toml").write_text(
        branch("v1", cuda_build.python, cuda_build.python, "mkl") + "[measure]\nmemory_mb = 5000"
    )
    workspace = Workspace()
    ((plan, _, _),) = draft_runs(workspace, "night", NightRequest(ctx="gpu", cases=cases("exp")), "nightly")
    monkeypatch.setattr(Workspace, "obtain", lambda *_: cuda_build)
    caps.clear()
    make_builds(workspace, plan.model_copy(update={"purpose": purposes.compare(ADHOC, "cases")}))
    assert set(caps) == {5000}

    with Path("opwatch.toml").open("a") as file:
        file.write("\n[flavors.mkl]\nctx = 'gpu'")
    monkeypatch.setattr(environments, "obtain", lambda *_: cuda_build)
    monkeypatch.setattr(Build, "prove_flavor", lambda *_: None)
    allocations = []
    monkeypatch.setattr(requirements, "require_allocation", lambda *given: allocations.append(given[-1]))
    in_process("doctor")
    assert set(allocations) == {5000}


def test_a_gpu_holds_one_pair_at_a_time_and_its_clock_is_read_while_they_work(driver, cuda_build, monkeypatch):
    driver()
    alive, spare_cores, take = processes_at_each_start(monkeypatch), set(), Visit.take
    monkeypatch.setattr(host, "cores_apart_from", lambda _: [])
    monkeypatch.setattr(Visit, "take", lambda self, *rest: spare_cores.add(self._pair.spare_core) or take(self, *rest))
    case = Case(op="exp", inputs={"data": [4]}, ctx="gpu", backward=False)
    measured = measure(dict.fromkeys(SIDES, cuda_build), [case], Survey(2), SETTINGS, math.inf)
    assert {sample.status for sample in measured.samples} == {"ok"}
    assert (alive, set(measured.gpu_clocks_mhz), spare_cores) == ([2, 2], {1530}, {None})
    assert {sample.reason for sample in measured.samples if sample.metric == "device"} == {NOT_APART}  # before 1.6
    assert host.this_host("gpu(0)", measured.gpu_clocks_mhz).gpu.clock_mhz == 1530
    assert Path("emptied").exists()


@pytest.mark.parametrize("cuda_build", [LATEST], indirect=True)
def test_mxnets_time_on_the_device_leaves_out_the_way_through_python(driver, cuda_build):
    driver()
    small, large = (Case(op="exp", inputs={"data": [size]}, ctx="gpu", backward=False) for size in (4, 1 << 18))
    samples = measure(dict.fromkeys(SIDES, cuda_build), [small, large], Survey(1), SETTINGS, math.inf).samples

    def share(case):
        device, time = ([s.value for s in samples if (s.case_id, s.metric) == (case.id, m)] for m in ("device", "time"))
        return min(device) / min(time)

    assert share(small) < 0.4 < share(large)


def test_a_gpu_that_is_newer_than_the_kernels_is_named_before_the_wait(driver, cuda_build, capfd):
    driver("NVIDIA H100, 550.1", "9.0")
    made = cuda_build.model_copy(update={"libraries": [*cuda_build.libraries, "libcudart.so.10.1.243"]})
    require_device([Case(op="exp", inputs={"data": [4]}, ctx="gpu")], made)
    assert "newer than any kernel of a CUDA 10.1 build" in capfd.readouterr().err


@pytest.mark.acceptance
def test_the_build_stage_installs_and_proves_the_wheel(driver, monkeypatch):
    Path("opwatch.toml").write_text(branch("v1", CU101, CU101, "cu101"))
    workspace = Workspace()
    ((plan, _, _),) = draft_runs(workspace, "night", NightRequest(ctx="cpu", cases=cases("exp")), "nightly")
    build(workspace, plan)
    made = workspace.staging(plan.run).load("builds", Builds).sides["candidate"]
    assert (made.flavor, {"CUDA", "CUDNN"} <= set(made.features)) == ("cu101", True)
    assert rows("bench", CU101, "--cases", cases("exp"), "--ctx", "cpu", "--forward-only")[0]["status"] == "ok"

    driver()  # which promises a GPU that MXNet will not find
    hidden = environments.obtain(made.pin).with_variables({"CUDA_VISIBLE_DEVICES": ""})
    with pytest.raises(InputError, match=r"cannot compute on gpu\(0\)"):
        require_device([plan.cases[0].but(ctx="gpu")], hidden)


@pytest.mark.quick
def test_nvidias_variables_are_passed_on_or_named(monkeypatch):
    passed = {"NVIDIA_TF32_OVERRIDE": "0", "CUBLAS_WORKSPACE_CONFIG": ":4096:8", "CUDA_MPS_PIPE_DIRECTORY": "/run/mps"}
    for name, value in {**passed, "CUDNN_LOGDEST_DBG": "stdout", "CUDNN_VERSION": "9.1.0.70"}.items():
        monkeypatch.setenv(name, value)
    given = inheritance.for_probe(isolated=True)
    assert passed.items() <= given.items()
    assert [name for name in inheritance.ignored(given, ())[1] if name.startswith("CU")] == ["CUDNN_LOGDEST_DBG"]
    assert inheritance.steering().keys() & passed.keys() == {"NVIDIA_TF32_OVERRIDE", "CUBLAS_WORKSPACE_CONFIG"}
