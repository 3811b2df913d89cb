"""Turning a case into a call that can be repeated."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable

import mxnet as mx
import numpy as np

from .. import results
from ..adapter import Call
from ..results import flattened
from ..values import as_tuple
from . import blocks, libraries, operators
from .tensors import Tensors, dtype_of

HEAD_SLOT = 1000  # head gradients are drawn apart from the inputs


class OperatorCall(Call):
    def __init__(
        self, case: dict[str, Any], phase: str, shared: str | None = None, function: Callable[..., Any] | None = None
    ) -> None:
        """`function` is called in place of the build's own function for the operator."""
        self.case, self.phase = case, phase
        self.registered: str | None = None
        self._tensors = Tensors(case, shared)
        self._parameters: list[Any] = []
        self._heads: list[Any] = []
        if case["library"]:
            libraries.load(case["library"])
        operators.follow_numpy(operators.is_numpy(case["op"]))
        mx.autograd.set_training(False)
        if case["op"].startswith("gluon."):
            forward, self._parameters = blocks.bind(case, self._tensors)
            self.registered = "_CachedOp" if case["inputs"].get("hybridize") else None
        else:
            operator = operators.find(case["op"])
            self.registered = operator.registered
            forward = self._bind(operator, function or operator.function)
        self.run = self._record(forward) if phase == "backward" else forward
        mx.autograd.set_training(case["training"])
        mx.nd.waitall()

    def inputs(self) -> list[Any]:
        return self._tensors.inputs

    def answer(self) -> list[Any]:
        answer = flattened(self.run())
        if self.phase == "backward":
            answer = [tensor.grad for tensor in self._tensors.differentiable + self._parameters]
        elif self.case["updates_inputs"]:
            answer += self._tensors.inputs
        return awaited(answer)

    def footprint(self, answer: list[Any]) -> dict[str, Any]:
        outputs = list(filter(_is_tensor, answer))
        return results.footprint(self.case, self._tensors.by_name, self._heads, outputs, _bytes)

    def _bind(self, operator: operators.Operator, function: Callable[..., Any]) -> Callable[[], Any]:
        spelling = {argument.lower(): argument for argument in operator.arguments}
        positional, named = [], {}
        inputs = dict(self.case["inputs"])
        in_place = inputs.pop("out") if any(isinstance(each, str) for each in flattened(inputs.get("out"))) else None
        # Sorted, because the order of a case's inputs is no part of its id. Length first: args2 before args10.
        for written in sorted(inputs, key=lambda name: (len(name), name)):
            value = inputs[written]
            name = written if written in operator.arguments else spelling.get(written.lower())
            if operator.variadic and (name == operator.variadic or re.fullmatch(r"args?\d*", written)):
                positional += flattened(self._tensor_or_list(written, value))
            elif name is None and not (self.case["library"] or "op_type" in operator.arguments):
                raise operators.lacks(f"argument {written} of {self.case['op']}")
            elif name in operator.tensors and isinstance(value, list):
                named[name] = self._tensor_or_list(written, value)
            else:  # a custom operator's attributes are in no registry
                named[name or written] = as_tuple(value)
        if in_place:
            named["out"] = self._tensors.named(in_place)
        if not self._tensors.inputs:  # samplers and constructors have no input to take these from
            wanted = {"ctx": self._tensors.context, "dtype": dtype_of(self.case["dtype"])}
            named = {**{name: value for name, value in wanted.items() if name in operator.arguments}, **named}
        if operators.is_numpy(self.case["op"]) and not operator.registered:
            # Its decorators rename the leading arguments, so those go by position.
            bound = inspect.signature(function).bind_partial(*positional, **named)
            return functools.partial(function, *bound.args, **bound.kwargs)
        return functools.partial(function, *positional, **named)

    def _tensor_or_list(self, name: str, value: Any) -> Any:
        if isinstance(value, list) and any(isinstance(each, list) for each in value):
            # Text can stand among the tensors, as einsum's subscripts do.
            return [each if isinstance(each, str) else self._tensors.argument(name, each) for each in value]
        return self._tensors.argument(name, value)

    def _record(self, forward: Callable[[], Any]) -> Callable[[], Any]:
        for tensor in self._tensors.differentiable:
            tensor.attach_grad()
        with mx.autograd.record():
            outputs = list(filter(_is_tensor, flattened(forward())))
        # Not ones: under a constant head, softmax and the normalisations have a gradient of zero.
        self._heads = [self._tensors.like(output, "signed", HEAD_SLOT + at) for at, output in enumerate(outputs)]
        return functools.partial(mx.autograd.backward, outputs, self._heads, retain_graph=True)


def awaited(answer: list[Any]) -> list[Any]:
    for array in filter(_is_tensor, answer):
        array.wait_to_read()  # before 1.5, waitall swallows an operator's error
    mx.nd.waitall()
    return answer


def _bytes(tensor: Any) -> int | None:
    return int(tensor.size) * np.dtype(tensor.dtype).itemsize if tensor.stype == "default" else None


def _is_tensor(value: Any) -> bool:
    return isinstance(value, mx.nd.NDArray)
