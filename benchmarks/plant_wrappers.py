"""Copied beside plant_torch.py or plant_gpu.py, which say through it what happens after a call of PyTorch."""

import functools
from collections.abc import Callable, Iterable
from time import perf_counter_ns
from typing import Any

import torch

After = Callable[[str, str, int], None]  # takes the operator, the phase, and the nanoseconds that the call took

_is_inside = False
_differentiated = ""  # the last operator that was recorded


def spin(nanoseconds: float) -> None:
    end = perf_counter_ns() + nanoseconds
    while perf_counter_ns() < end:
        pass


def place(op: str) -> tuple[Any, str]:
    """The object and the attribute through which the operator is called."""
    _, *path, name = op.split(".")
    owner = functools.reduce(getattr, path, torch)
    return (getattr(owner, name), "__call__") if path == ["nn"] else (owner, name)


def wrap(ops: Iterable[str], after: After) -> None:
    """Has `after` follow each outermost call of these operators, and each backward pass."""
    for op in ops:
        setattr(*place(op), _followed(getattr(*place(op)), op, after))
    torch.autograd.Variable._execution_engine = _Engine(torch.autograd.Variable._execution_engine, after)


def _followed(function: Callable[..., Any], op: str | None, after: After) -> Callable[..., Any]:
    """Without `op`, the function is the backward pass."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        global _is_inside, _differentiated
        if _is_inside:
            return function(*arguments, **options)
        _is_inside, start = True, perf_counter_ns()
        try:
            result = function(*arguments, **options)
        finally:
            _is_inside, elapsed = False, perf_counter_ns() - start
        if op and torch.is_grad_enabled():
            _differentiated = op
        after(op or _differentiated, "forward" if op else "backward", elapsed)
        return result

    return call


class _Engine:
    def __init__(self, real: Any, after: After) -> None:
        self._real, self.run_backward = real, _followed(real.run_backward, None, after)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)
