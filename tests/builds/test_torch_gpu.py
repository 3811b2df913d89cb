"""PyTorch's way to a GPU, with the CPU in its place. As on a real one, work ends only at a sync."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from benchmarks import loop
from opwatch.api import query
from opwatch.catalog import shipped, workloads
from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.measure import gpu, noise
from opwatch.measure.why import attribution
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.samples import SIDES
from tests.support.builds import TORCH, cases, customised, obtain
from tests.support.commands import opwatch, rows
from tests.support.sampling import SETTINGS

KERNEL_NS, OUTPUT_BYTES = 2e5, 5 << 20  # as in the stand-in
EXP = ("--cases", cases(("torch.exp", {"input": [4]})), "--forward-only", "--ctx", "gpu")


def gpu_build(name, plant=""):
    return customised(name, Path(__file__).parents[1].joinpath("support/cpu_as_gpu.py").read_text() + plant)


def test_a_run_has_the_latency_the_gpus_own_time_its_memory_and_its_clock(driver):
    driver("NVIDIA H100, 550.1", "9.0")
    python = gpu_build("plain")
    (row,) = rows("bench", python, *EXP, "--runs", 6, "--warmup", 1)
    assert (row["device_ns"], row["memory_bytes"]) == (pytest.approx(KERNEL_NS, 0.01), OUTPUT_BYTES)
    assert row["time_ns"] > KERNEL_NS
    run = query("SELECT flavor, gpu_model, gpu_clock_mhz FROM runs")
    assert (run.to_numpy().tolist(), Path("emptied").exists()) == ([["gpu_cuda", "NVIDIA H100", 1530]], True)
    driver("NVIDIA H100, 470.57", "9.0")
    assert "too old for CUDA 12.6" in opwatch("bench", python, *EXP, status=2).stderr


@pytest.mark.acceptance
def test_a_kernel_is_judged_apart_from_the_host_and_a_fault_costs_only_its_case(driver):
    driver("NVIDIA H100, 550.1", "9.0")
    both = "HOST_NS['cos'] = 2e6; KERNEL_NS['cos'] = 2e4; WAITING.add('tan')\n"
    plants = "KERNEL_NS['cos'] *= 2; HOST_NS['sin'] = 1e6; RUINING.add('neg')"
    names = ("neg", "cos", "sin", "tan")
    selected = ("--cases", cases(*((f"torch.{name}", {"input": [4]}) for name in names)), *EXP[2:])
    Path("opwatch.toml").write_text("[verdicts]\nthreshold = 0.25")
    found = rows("compare", gpu_build("old", both), gpu_build("new", both + plants), *selected, status=1)
    verdicts = {(row["op"][6:], row["metric"]): row["verdict"] for row in found}
    assert [[verdicts[name, metric] for metric in ("time", "device", "output")] for name in names] == [
        ["broke", "broke", "broke"],
        ["unchanged", "regressed", "unchanged"],
        ["regressed", "unchanged", "unchanged"],
        ["unchanged", "skipped", "unchanged"],
    ]


WORKLOAD = """
import torch
def bench_step():
    made = torch.ones(2)
    shuffled = torch.randperm(4, generator=torch.Generator()).tolist()  # as a DataLoader's sampler does
    torch.empty((), dtype=torch.int64).random_(generator=torch.Generator())  # and this is how it seeds its workers
    assert (made.device.type, sorted(shuffled)) == ("meta", [0, 1, 2, 3])
    def step():
        assert torch.ones(2).device.type == "cpu" and not torch._C._len_torch_function_stack()
    return step
"""


def test_the_default_device_holds_only_while_a_workload_is_set_up():
    """The device `meta` stands in. PyTorch's own hook is the real one, and a loader's indices cannot live there."""
    Path("step.py").write_text(WORKLOAD)
    (case,) = workloads.read("step.py", known.FRAMEWORKS["torch"])
    code = loop.of_cases("torch") + "import probe.torch.devices as d; d.enter = lambda _: 'meta'\n"
    code += "bind(json.load(sys.stdin), 'forward')()\n"
    code += "import torch; assert ADAPTER.as_array(torch.ones(2).to(torch.complex32)).dtype.names == ('complex32',)"
    command = loop.command(obtain(TORCH).python, code)
    subprocess.run(command, input=case.model_dump_json(), text=True, check=True, env=loop.environment())


def test_an_operator_inside_a_step_takes_as_long_as_the_slower_of_the_host_and_the_gpu():
    """The events are as PyTorch's profiler gives them on a GPU."""
    code = """
from types import SimpleNamespace as Event
from probe.torch.profiler import _microseconds
def operator(host, kernel, wait=0):
    waiting = Event(name="cudaStreamSynchronize", cpu_time_total=wait)
    times = dict(self_cpu_time_total=host, cpu_time_total=host + wait, self_device_time_total=kernel)
    return Event(name="aten::exp", cpu_children=[waiting], device_time_total=kernel, **times)
for event in (operator(90, 4), operator(8, 300), operator(8, 4, wait=5000)):
    print(_microseconds(event, True, True), _microseconds(event, False, True))
"""
    command = loop.command(obtain(TORCH).python, loop.of_cases("torch") + code)
    printed = subprocess.check_output(command, text=True, env=loop.environment())
    assert list(map(float, printed.split())) == [90, 90, 300, 300, 8, 8]


@pytest.mark.acceptance
def test_the_noise_check_finds_a_planted_slowdown_and_says_what_the_gpu_resolves(driver, monkeypatch):
    driver("NVIDIA H100, 550.1", "9.0")
    suite = [Case(op="torch.exp", inputs={"input": [1000, 2]}, category="unary", backward=False)]
    monkeypatch.setattr(shipped, "suite", lambda *_: suite)
    monkeypatch.setattr(noise, "GPU_PAIRS", 4)
    Path("opwatch.toml").write_text("[verdicts]\nthreshold = 0.5")
    said = noise.check_noise(obtain(gpu_build("rows", "ROW_NS['exp'] = 1000")), Workspace().settings, "gpu(0)")
    assert "Kernels with 100% more to do were found in 1 of 1 cases, as 83.3% slower" in said
    assert "The time on the GPU itself scatters by 0.0%" in said
    assert "This GPU can serve a threshold of" in said
    assert "Add --noise" in opwatch("doctor", "--ctx", "gpu", status=2).stderr


@pytest.mark.acceptance
def test_a_build_without_cuda_never_falls_back_to_the_cpu(driver):
    driver()
    assert "installs no gpu_cuda build" in opwatch("bench", TORCH, *EXP, status=2).stderr
    assert "was built without CUDA" in opwatch("bench", obtain(TORCH).python, *EXP, status=2).stderr


@pytest.mark.acceptance
@pytest.mark.parametrize(("total_mb", "most"), [(30_000, 4), (15_000, 2)])
def test_only_as_many_processes_live_as_the_gpu_holds(monkeypatch, total_mb, most):
    alive, counts, ready = set(), [], attribution.ready

    @contextlib.contextmanager
    def counted(*arguments):
        with ready(*arguments) as worker:
            alive.add(worker)
            counts.append(len(alive))
            yield worker
            alive.remove(worker)

    monkeypatch.setattr(attribution, "ready", counted)
    monkeypatch.setattr(attribution, "SECONDS", 0)
    monkeypatch.setattr(gpu, "free_mb", lambda _: total_mb - 5000 * len(alive))
    case = Case(op="lstm_language_model", inputs={"data": [2, 1]}, framework="torch")
    found = attribution.attribute(dict.fromkeys(SIDES, obtain(TORCH)), case, SETTINGS)
    assert (max(counts), len(counts), found.baseline_ns > 0) == (most, 4, True)
