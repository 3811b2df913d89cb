"""Run by an interpreter as it starts, it lets PyTorch's CPU answer to the name of a GPU.

It copies these traits of a real one. A kernel starts when it has been launched and the queue before it is done, and the
host goes on meanwhile. An event is stamped when the queue reaches it. After a kernel's fault, every call fails.
"""

import pathlib
import time

import torch

KERNEL_NS = dict.fromkeys(("exp", "neg", "cos", "sin", "tan", "tanh", "rsqrt", "add", "mul"), 2e5)
ROW_NS = {}  # more for each row of the input
HOST_NS = {}  # before the launch
WAITING, RUINING = set(), set()  # operators that wait for their own result, and those whose kernel has a fault
OUTPUT_BYTES = 5 << 20


class Device:
    is_set, is_ruined, free_at, peak = False, False, 0, 0


def launch(nanoseconds):
    Device.free_at = max(Device.free_at, time.perf_counter_ns()) + nanoseconds


def spin_until(moment):
    while time.perf_counter_ns() < moment:
        pass


def synchronize():
    spin_until(Device.free_at)
    if Device.is_ruined:
        raise RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED")


class OnTheCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), named=None):
        name = getattr(function, "__name__", "")
        if Device.is_ruined:
            raise RuntimeError("CUDA error: unknown error")
        spin_until(time.perf_counter_ns() + HOST_NS.get(name, 0))
        if name in KERNEL_NS:
            launch(KERNEL_NS[name] + (ROW_NS[name] * len(arguments[0]) if name in ROW_NS else 0))
            Device.peak, Device.is_ruined = 1000 + OUTPUT_BYTES, name in RUINING
        if name in WAITING:
            synchronize()
        return function(*map(moved, arguments), **{key: moved(value) for key, value in (named or {}).items()})


def moved(value):
    return "cpu" if isinstance(value, str) and value == "cuda:0" else value


class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing

    def record(self):
        launch(0)
        self.at = Device.free_at

    def query(self):
        return time.perf_counter_ns() >= self.at

    def elapsed_time(self, end):
        assert end.query(), "device not ready"
        return (end.at - self.at) / 1e6


torch.version.cuda = "12.6"
vars(torch.cuda).update(
    Event=Event,
    synchronize=synchronize,
    _sleep=lambda cycles: launch(cycles / 1.5),
    current_device=lambda: 0,
    set_device=lambda _: setattr(Device, "is_set", True),
    is_initialized=lambda: Device.is_set,
    empty_cache=pathlib.Path("emptied").touch,
    memory_allocated=lambda: 1000,
    max_memory_allocated=lambda: Device.peak,
    reset_peak_memory_stats=lambda: setattr(Device, "peak", 1000),
)
OnTheCpu().__enter__()
