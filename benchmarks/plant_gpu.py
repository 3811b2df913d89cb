"""Imported by an interpreter as it starts, where it lengthens chosen operators' time on the device, or ruins one.

After each call it queues a kernel that only waits. Both builds of a comparison get those kernels, the baseline's with
nothing to wait for. With the CPU standing in, the call itself waits. opwatch's measuring code knows nothing of this.
"""

import functools
import json
import os
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any

import torch

NOBODYS_ADDRESS = 1 << 40

with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    _PLANT = json.load(_file)
_is_inside = False
_differentiated = ""


def _wait(nanoseconds: float) -> None:
    if torch.cuda.is_initialized():
        torch.cuda._sleep(int(nanoseconds * _PLANT["cycles_a_ns"]))
        return
    end = perf_counter_ns() + nanoseconds
    while perf_counter_ns() < end:
        pass


def _slowed(function: Callable[..., Any], op: str | None) -> Callable[..., Any]:
    """Without `op`, it is the backward pass of the last operator that was recorded."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        global _is_inside, _differentiated
        if _is_inside:
            return function(*arguments, **options)
        _is_inside = True
        try:
            result = function(*arguments, **options)
        finally:
            _is_inside = False
        if op and torch.is_grad_enabled():
            _differentiated = op
        _wait(_PLANT["added_ns"].get(op or _differentiated, {}).get("forward" if op else "backward", 0))
        return result

    return call


def _reading_past_its_memory(tensor: Any) -> Any:
    storage = torch._C._construct_storage_from_data_pointer(NOBODYS_ADDRESS, tensor.device, 4096)
    return tensor.new_empty(0).set_(storage, 0, (16,), (1,)) + 1


class _WaitingEngine:
    def __init__(self, real: Any) -> None:
        self._real, self.run_backward = real, _slowed(real.run_backward, None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _place(op: str) -> tuple[Any, str]:
    _, *path, name = op.split(".")
    owner = functools.reduce(getattr, path, torch)
    return (getattr(owner, name), "__call__") if path == ["nn"] else (owner, name)


for _op in _PLANT["added_ns"]:
    setattr(*_place(_op), _slowed(getattr(*_place(_op)), _op))
if _PLANT["faulty"]:
    setattr(*_place(_PLANT["faulty"]), _reading_past_its_memory)
torch.autograd.Variable._execution_engine = _WaitingEngine(torch.autograd.Variable._execution_engine)
