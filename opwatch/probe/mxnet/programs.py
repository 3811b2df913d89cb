"""Workloads and models as calls, and the choice between those and an operator's call."""

from __future__ import annotations

import gc
from typing import Any, Callable

import mxnet as mx

from .. import results, workloads
from ..adapter import Call, require_no_inputs
from . import models, operators, routines
from .calls import OperatorCall, awaited
from .tensors import Tensors


class Program(Call):
    """It has one phase, in which it does whatever it does."""

    _read_back: Callable[[Any], Any] | None = None

    def __init__(self, case: dict[str, Any], shared: str | None) -> None:
        self.case, self._tensors = case, Tensors(case, shared)
        operators.follow_numpy(operators.IS_VERSION_2 and bool(case["workload"]))  # as that version starts
        mx.autograd.set_training(False)
        if case["workload"]:
            self._tensors.context.__enter__()  # for good, as the default of the tensors that it makes
            self.run, self.stated = workloads.bind(case)
        elif case["model"] in routines.BY_NAME:
            require_no_inputs(case)
            self.run, self._read_back = routines.BY_NAME[case["model"]](self._tensors)
        else:
            self.run = models.bind(case, self._tensors)
        mx.nd.waitall()

    def inputs(self) -> list[Any]:
        """A workload's are the tensors that it holds on to."""
        if self.case["workload"]:
            return [each for each in gc.get_objects() if isinstance(each, mx.nd.NDArray)]
        return self._tensors.inputs

    def answer(self) -> list[Any]:
        result = self.run()
        parts = results.Parts(self._read_back(result) if self._read_back else result, mx.nd.NDArray)
        self.left_out = parts.left_out
        return awaited(parts.values)


def call_of(case: dict[str, Any], phase: str, shared: str | None = None) -> Call:
    return Program(case, shared) if case["workload"] or case["model"] else OperatorCall(case, phase, shared)
