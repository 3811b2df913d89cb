"""Copied into a PyTorch package as `torch.plant`, where it slows chosen operators by a known share.

After a call on the CPU, it spins until the elapsed time has grown by the operator's share. Both builds of a comparison
get the wrappers, the baseline's with shares of 0. opwatch's measuring code knows nothing of this.
"""

import functools
import json
import os
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any

import torch

_is_inside = False
_share = 0.0


def _slowed(function: Callable[..., Any], share: float | None) -> Callable[..., Any]:
    """A share of None keeps that of the last operator that was recorded, which is the one being differentiated."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        global _is_inside, _share
        if _is_inside:
            return function(*arguments, **options)
        _is_inside, start = True, perf_counter_ns()
        try:
            return function(*arguments, **options)
        finally:
            _is_inside, elapsed = False, perf_counter_ns() - start
            _share = share if share is not None and torch.is_grad_enabled() else _share
            extra = int(elapsed * (_share if share is None else share))
            end = perf_counter_ns() + extra
            while perf_counter_ns() < end:
                pass

    return call


class _Engine:
    def __init__(self, real: Any) -> None:
        self._real, self.run_backward = real, _slowed(real.run_backward, None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    for _op, _slowdown in json.load(_file).items():
        _, *_path, _name = _op.split(".")
        _owner = functools.reduce(getattr, _path, torch)
        if _path == ["nn"]:
            _owner, _name = getattr(_owner, _name), "__call__"
        setattr(_owner, _name, _slowed(getattr(_owner, _name), float(_slowdown)))
torch.autograd.Variable._execution_engine = _Engine(torch.autograd.Variable._execution_engine)
