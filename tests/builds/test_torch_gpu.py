"""PyTorch's way to a GPU, with the CPU in its place. As on a real one, work ends only at a sync."""

import contextlib
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.catalog.case import Case
from opwatch.measure import gpu
from opwatch.measure.why import attribution
from opwatch.verdicts.samples import SIDES
from tests.support.builds import TORCH, cases, customised, obtain
from tests.support.commands import opwatch, rows
from tests.support.sampling import SETTINGS

KERNEL_NS, OUTPUT_BYTES = 2e6, 5 << 20
CPU_AS_GPU = f"""
import pathlib, time, torch

class Device:
    is_set, busy_ns, queued_ns, peak = False, 0, 0, 0

class OnTheCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), named=None):
        moved = lambda value: "cpu" if isinstance(value, str) and value == "cuda:0" else value
        if function is torch.exp:
            pathlib.Path("called").touch()
            Device.busy_ns, Device.queued_ns = Device.busy_ns + {KERNEL_NS}, Device.queued_ns + {KERNEL_NS}
            Device.peak = 1000 + {OUTPUT_BYTES}
        return function(*map(moved, arguments), **{{name: moved(value) for name, value in (named or {{}}).items()}})

class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing
    def record(self):
        self.at = Device.busy_ns
    def elapsed_time(self, end):
        assert not Device.queued_ns, "device not ready"
        return (end.at - self.at) / 1e6

def synchronize():
    time.sleep(Device.queued_ns / 1e9)
    Device.queued_ns = 0

torch.version.cuda = "12.6"
vars(torch.cuda).update(
    Event=Event,
    synchronize=synchronize,
    set_device=lambda _: setattr(Device, "is_set", True),
    is_initialized=lambda: Device.is_set,
    empty_cache=pathlib.Path("emptied").touch,
    memory_allocated=lambda: 1000,
    max_memory_allocated=lambda: Device.peak,
    reset_peak_memory_stats=lambda: setattr(Device, "peak", 1000),
)
OnTheCpu().__enter__()
"""
EXP = ("--cases", cases(("torch.exp", {"input": [4]})), "--forward-only", "--ctx", "gpu")


def test_a_run_has_the_latency_the_gpus_own_time_its_memory_and_its_clock(driver):
    driver("NVIDIA H100, 550.1", "9.0")
    python = customised("cpu-as-gpu", CPU_AS_GPU)
    (row,) = rows("bench", python, *EXP, "--runs", 6, "--warmup", 1)
    assert (row["device_ns"], row["memory_bytes"]) == (KERNEL_NS, OUTPUT_BYTES)
    assert row["time_ns"] > KERNEL_NS
    run = query("SELECT flavor, gpu_model, gpu_clock_mhz FROM runs")
    assert (run.to_numpy().tolist(), Path("emptied").exists()) == ([["gpu_cuda", "NVIDIA H100", 1530]], True)
    driver("NVIDIA H100, 470.57", "9.0")
    assert "too old for CUDA 12.6" in opwatch("bench", python, *EXP, status=2).stderr


def test_a_build_without_cuda_never_falls_back_to_the_cpu(driver):
    driver()
    assert "was built without CUDA" in opwatch("bench", TORCH, *EXP, status=2).stderr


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
