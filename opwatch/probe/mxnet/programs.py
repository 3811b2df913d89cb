"""Workloads and models as calls, and the choice between those and an operator's call."""

from __future__ import annotations

import gc
import numbers
from typing import Any

import mxnet as mx
import numpy as np

from .. import workloads
from . import models
from .calls import Call, awaited
from .tensors import Tensors


class Program:
    """Like a Call, but it has one phase, in which it does whatever it does."""

    registered = None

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

    def footprint(self, answer: list[Any]) -> None:
        """A step's operators move far more than its inputs and outputs."""

    def first_answer(self) -> list[Any]:
        return awaited(_parts(self.run()))


def _parts(result: Any) -> list[Any]:
    """The tensors, numbers and text in what a step returns. Other objects have no value to compare."""
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result, key=repr)]
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in _parts(part)]
    if isinstance(result, (str, bytes)):  # as bits, so that the next letter is no rounding
        return [np.unpackbits(np.frombuffer(result.encode() if isinstance(result, str) else result, np.uint8))]
    if isinstance(result, (numbers.Number, np.ndarray, np.generic)):
        return [result] if np.asarray(result).dtype.kind in "biufc" else []
    return [result] if isinstance(result, mx.nd.NDArray) else []


def call_of(case: dict[str, Any], phase: str, shared: str | None = None) -> Call | Program:
    return Program(case, shared) if case["workload"] or case["model"] else Call(case, phase, shared)
