"""A case's tensors, in MXNet's memory."""

from __future__ import annotations

import functools
from typing import Any

import mxnet as mx
import numpy as np

from .. import values
from . import operators

KEPT_ELEMENTS = 1 << 20  # cases share tensors up to this size, 256 MB at the very most


def context_of(case: dict[str, Any]) -> Any:
    return mx.cpu() if case["ctx"] == "cpu" else mx.gpu(int(case["ctx"][4:-1]))


class Tensors:
    def __init__(self, case: dict[str, Any], shared: str | None) -> None:
        self._case, self._shared = case, shared
        self.context = context_of(case)
        self.inputs: list[Any] = []
        self.differentiable: list[Any] = []
        self.by_name: dict[str, list[Any]] = {}  # the inputs, and a block's parameters

    def argument(self, name: str, shape: Any, default_rule: str = "positive") -> Any:
        if not isinstance(shape, list) or not all(isinstance(size, int) and size > 0 for size in shape):
            raise ValueError(f"{name} is a tensor: give its shape, such as [32, 64], not {shape}")
        rule = self._case["values"].get(name, default_rule)
        wanted = values.contents(rule, tuple(shape), self._case["dtype"], len(self.inputs), self._case["inputs"])
        tensor = self.upload(wanted)
        self.inputs.append(tensor)
        self.by_name.setdefault(name, []).append(tensor)
        if wanted.has_gradient:
            self.differentiable.append(tensor)
        return tensor

    def named(self, names: str | list[str]) -> Any:
        """The inputs that an in-place call writes to."""
        if isinstance(names, list):
            return [self.named(name) for name in names]
        if names not in self.by_name:
            raise ValueError(f"out is {names}, which is not a tensor among the inputs")
        return self.by_name[names][0]

    def like(self, other: Any, rule: str, slot: int) -> Any:
        return self.upload(values.contents(rule, tuple(other.shape), np.dtype(other.dtype).name, slot, {}))

    def upload(self, wanted: values.Contents) -> Any:
        if np.prod(wanted.shape) > KEPT_ELEMENTS or wanted.storage != values.DENSE:
            tensor = _new_tensor(wanted, self.context, self._shared)
        else:
            tensor = _kept_tensor(wanted, self.context, self._shared).copy()  # an operator may change its inputs
        return tensor.as_np_ndarray() if operators.is_numpy(self._case["op"]) else tensor


def _new_tensor(wanted: values.Contents, context: Any, shared: str | None) -> Any:
    array = values.draw(wanted, shared)
    if wanted.storage == "csr":  # built from its parts, since casting to it is itself an operator under test
        rows, columns = np.nonzero(array)
        parts = (array[rows, columns], columns, np.searchsorted(rows, np.arange(len(array) + 1)))
        return mx.nd.sparse.csr_matrix(parts, shape=array.shape, ctx=context, dtype=wanted.dtype)
    if wanted.storage == "row_sparse":
        rows = np.flatnonzero(array.reshape(len(array), -1).any(axis=1))
        return mx.nd.sparse.row_sparse_array((array[rows], rows), shape=array.shape, ctx=context, dtype=wanted.dtype)
    return mx.nd.array(array, ctx=context, dtype=wanted.dtype)


_kept_tensor = functools.lru_cache(maxsize=32)(_new_tensor)
