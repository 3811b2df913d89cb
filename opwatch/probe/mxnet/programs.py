"""Workloads and models as calls, and the choice between those and an operator's call."""

from __future__ import annotations

import gc
from typing import Any

import mxnet as mx

from .. import answers, workloads
from ..adapter import Call
from . import models
from .calls import OperatorCall, awaited
from .tensors import Tensors


class Program(Call):
    """It has one phase, in which it does whatever it does."""

    def __init__(self, case: dict[str, Any], shared: str | None) -> None:
        self.case, self._tensors = case, Tensors(case, shared)
        if hasattr(mx, "np"):
            mx.util.set_np_shape(False)
        mx.autograd.set_training(False)
        if case["workload"]:
            self._tensors.context.__enter__()  # for good, as the default of the tensors that it makes
            self.run = workloads.bind(case)
        else:
            self.run = models.bind(case, self._tensors)
        mx.nd.waitall()

    def inputs(self) -> list[Any]:
        """A workload's are the tensors that it holds on to."""
        if self.case["workload"]:
            return [each for each in gc.get_objects() if isinstance(each, mx.nd.NDArray)]
        return self._tensors.inputs

    def first_answer(self) -> list[Any]:
        return awaited(answers.parts(self.run(), mx.nd.NDArray))


def call_of(case: dict[str, Any], phase: str, shared: str | None = None) -> Call:
    return Program(case, shared) if case["workload"] or case["model"] else OperatorCall(case, phase, shared)
