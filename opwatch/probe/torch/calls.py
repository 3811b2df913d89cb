"""Turning a case into a call that can be repeated."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

from .. import results
from ..adapter import Call, Case
from . import binding, compiler, devices
from .tensors import Tensors

HEAD_SLOT = 1000  # head gradients are drawn apart from the inputs


class NoGradientError(Exception):
    pass


class OperatorCall(Call):
    def __init__(self, case: Case, phase: str, shared: str | None = None) -> None:
        self.case, self.phase = case, phase
        self._tensors = Tensors(case, shared)
        self._heads: list[Any] = []
        torch.set_grad_enabled(False)
        forward, parameters = binding.bind(case, self._tensors, case["training"] or phase == "backward")
        if not self._tensors.is_laid_out:
            raise ValueError(f"no tensor has enough axes for the layout {self._tensors.layout}")
        if case["compile"]:
            forward = compiler.compiled(forward)
        self.run = self._record(forward, self._tensors.differentiable + parameters) if phase == "backward" else forward
        devices.sync()

    def inputs(self) -> list[Any]:
        return self._tensors.inputs

    def answer(self) -> list[Any]:
        parts = results.Parts(self.run(), torch.Tensor)
        devices.sync()
        answer, self.left_out = parts.values, parts.left_out
        updated = self._tensors.inputs if self.phase == "forward" and self.case["updates_inputs"] else []
        # Whether such an operator also returns its inputs depends on the version.
        return [each for each in answer if not any(each is given for given in updated)] + updated

    def footprint(self, answer: list[Any]) -> dict[str, Any]:
        outputs = [each for each in answer if isinstance(each, torch.Tensor)]
        return results.footprint(self.case, self._tensors.by_name, self._heads, outputs, _bytes)

    def _record(self, forward: Callable[[], Any], sources: list[Any]) -> Callable[[], Any]:
        for tensor in sources:
            tensor.requires_grad_()
        with torch.enable_grad():
            outputs = [each for each in results.flattened(forward()) if getattr(each, "requires_grad", False)]
        if not outputs:
            raise NoGradientError
        # Not ones: under a constant head, softmax and the normalisations have a gradient of zero.
        self._heads = [self._tensors.like(output, "signed", HEAD_SLOT + at) for at, output in enumerate(outputs)]
        # What torch.autograd.grad calls. That function would first import SymPy, which takes as long as PyTorch does.
        return functools.partial(
            torch.autograd.Variable._execution_engine.run_backward,
            tuple(outputs),
            tuple(self._heads),
            keep_graph=True,
            create_graph=False,
            inputs=tuple(sources),
            allow_unreachable=True,
            accumulate_grad=False,
        )


def _bytes(tensor: Any) -> int | None:
    return tensor.numel() * tensor.element_size() if tensor.layout == torch.strided else None
