"""Turning a case into a call that can be repeated."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

import mxnet as mx
import numpy as np

from . import operators, values

KEPT_ELEMENTS = 1 << 20  # cases share tensors up to this size, 256 MB at the very most
HEAD_SLOT = 1000  # head gradients are drawn apart from the inputs


class Call:
    """One phase of a case, with its inputs in place."""

    def __init__(self, case: dict[str, Any], phase: str, shared: str | None = None) -> None:
        self.case, self.phase, self.shared = case, phase, shared
        self.context = mx.cpu() if case["ctx"] == "cpu" else mx.gpu(int(case["ctx"][4:-1]))
        self.tensors: list[Any] = []
        self.differentiable: list[Any] = []
        forward = self._bind(operators.find(case["op"]))
        self.run: Callable[[], Any] = self._record(forward) if phase == "backward" else forward
        mx.autograd.set_training(case["training"])
        mx.nd.waitall()

    def first_answer(self, keep: bool) -> list[Any]:
        """Run once on fresh inputs. With `keep`, return the gradients, or the outputs and any updated state."""
        result = self.run()
        arrays = [tensor.grad for tensor in self.differentiable] if self.phase == "backward" else _as_list(result)
        for array in arrays:
            array.wait_to_read()  # before 1.5, waitall swallows an operator's error
        mx.nd.waitall()
        if not keep:
            return []
        answer = [array.asnumpy() for array in arrays]
        if self.phase == "forward" and self.case["updates_inputs"]:
            answer += [tensor.asnumpy() for tensor in self.tensors]
        return answer

    def _bind(self, operator: operators.Operator) -> Callable[[], Any]:
        spelling = {argument.lower(): argument for argument in operator.arguments}
        positional, named = [], {}
        # Sorted, because the order of a case's inputs is no part of its id. Length first: args2 before args10.
        for written in sorted(self.case["inputs"], key=lambda name: (len(name), name)):
            value = self.case["inputs"][written]
            name = written if written in operator.arguments else spelling.get(written.lower())
            if operator.variadic and (name == operator.variadic or re.fullmatch(r"args?\d*", written)):
                shapes = value if isinstance(value, list) and value and isinstance(value[0], list) else [value]
                positional += [self._tensor(written, shape) for shape in shapes]
            elif name is None:
                raise operators.NotInBuildError(
                    f"{self.case['op']} has no argument {written} in MXNet {mx.__version__}"
                )
            elif name in operator.tensors and isinstance(value, list):
                named[name] = self._tensor(written, value)
            else:
                named[name] = tuple(value) if isinstance(value, list) else value
        if not self.tensors:  # samplers and constructors have no input to take these from
            wanted = {"ctx": self.context, "dtype": self.case["dtype"]}
            named = {**{name: value for name, value in wanted.items() if name in operator.arguments}, **named}
        return functools.partial(operator.function, *positional, **named)

    def _tensor(self, name: str, shape: Any) -> Any:
        if not isinstance(shape, list) or not all(isinstance(size, int) and size > 0 for size in shape):
            raise ValueError(f"{name} is a tensor: give its shape, such as [32, 64], not {shape}")
        rule = self.case["values"].get(name, "positive")
        tensor = self._upload(rule, tuple(shape), self.case["dtype"], len(self.tensors))
        self.tensors.append(tensor)
        if not values.is_discrete(rule):
            self.differentiable.append(tensor)
        return tensor

    def _upload(self, rule: str, shape: tuple[int, ...], dtype: str, slot: int) -> Any:
        wanted = values.contents(rule, shape, dtype, slot, self.case["inputs"])
        if np.prod(shape) > KEPT_ELEMENTS:
            return _new_tensor(wanted, self.context, self.shared)
        return _kept_tensor(wanted, self.context, self.shared).copy()  # an operator may change its inputs

    def _record(self, forward: Callable[[], Any]) -> Callable[[], Any]:
        for tensor in self.differentiable:
            tensor.attach_grad()
        with mx.autograd.record():
            outputs = _as_list(forward())
        # Not ones: under a constant head, softmax and the normalisations have a gradient of zero.
        heads = [
            self._upload("signed", output.shape, np.dtype(output.dtype).name, HEAD_SLOT + index)
            for index, output in enumerate(outputs)
        ]
        return functools.partial(mx.autograd.backward, outputs, heads, retain_graph=True)


def _new_tensor(wanted: values.Contents, context: Any, shared: str | None) -> Any:
    return mx.nd.array(values.draw(wanted, shared), ctx=context, dtype=wanted.dtype)


_kept_tensor = functools.lru_cache(maxsize=32)(_new_tensor)
forget_tensors = _kept_tensor.cache_clear


def _as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]
