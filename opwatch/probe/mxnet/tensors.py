"""A case's tensors, in MXNet's memory."""

from __future__ import annotations

import functools
from typing import Any

import mxnet as mx
import numpy as np

from .. import results, values
from . import operators

KEPT_ELEMENTS = 1 << 20  # cases share tensors up to this size, 256 MB at the very most
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])  # as MXNet spells the type that NumPy lacks
_SINCE = {"bool": (1, 6), "bfloat16": (1, 7)}  # the first version that has the type


def dtype_of(name: str) -> Any:
    """The type, as MXNet's functions take it."""
    if tuple(map(int, mx.__version__.split(".")[:2])) < _SINCE.get(name, (0, 0)):
        raise operators.lacks(f"type {name}")
    return BFLOAT16 if name == "bfloat16" else name


def as_array(tensor: Any) -> Any:
    array = tensor.asnumpy()
    if array.dtype != BFLOAT16:
        return array
    widened = np.asarray(array["bfloat16"].astype(np.uint32) << np.uint32(16), np.uint32)
    return results.labelled(widened.view(np.float32), "bfloat16")


def context_of(case: dict[str, Any]) -> Any:
    return mx.cpu() if case["ctx"] == "cpu" else mx.gpu(int(case["ctx"][4:-1]))


class Tensors:
    def __init__(self, case: dict[str, Any], shared: str | None) -> None:
        self._case, self._shared = case, shared
        self.context = context_of(case)
        self.dtype_name: str = case["dtype"]
        self.inputs: list[Any] = []
        self.differentiable: list[Any] = []
        self.by_name: dict[str, list[Any]] = {}  # the inputs, and a block's parameters

    def argument(self, name: str, shape: Any, default_rule: str = "positive") -> Any:
        if not isinstance(shape, list) or not all(isinstance(size, int) and size > 0 for size in shape):
            raise ValueError(f"{name} is a tensor: give its shape, such as [32, 64], not {shape}")
        rule = self._case["values"].get(name, default_rule)
        wanted = values.of_argument(self._case, rule, shape, len(self.inputs))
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
        dtype = "bfloat16" if other.dtype == BFLOAT16 else np.dtype(other.dtype).name
        return self.upload(values.contents(rule, tuple(other.shape), dtype, slot, {}))

    def upload(self, wanted: values.Contents) -> Any:
        if np.prod(wanted.shape) > KEPT_ELEMENTS or wanted.storage != values.DENSE:
            tensor = _new_tensor(wanted, self.context, self._shared)
        else:
            tensor = _kept_tensor(wanted, self.context, self._shared).copy()  # an operator may change its inputs
        return tensor.as_np_ndarray() if operators.is_numpy(self._case["op"]) else tensor


def _new_tensor(wanted: values.Contents, context: Any, shared: str | None) -> Any:
    array, dtype = values.draw(wanted, shared), dtype_of(wanted.dtype)
    if wanted.dtype == "bfloat16":  # the upper half of a float32
        array = np.asarray(np.asarray(array).view(np.uint32) >> np.uint32(16), np.uint16)
        return mx.nd.array(array.view(BFLOAT16), ctx=context, dtype=dtype)
    if wanted.storage == "csr":  # built from its parts, since casting to it is itself an operator under test
        rows, columns = np.nonzero(array)
        parts = (array[rows, columns], columns, np.searchsorted(rows, np.arange(len(array) + 1)))
        return mx.nd.sparse.csr_matrix(parts, shape=array.shape, ctx=context, dtype=dtype)
    if wanted.storage == "row_sparse":
        rows = np.flatnonzero(array.reshape(len(array), -1).any(axis=1))
        return mx.nd.sparse.row_sparse_array((array[rows], rows), shape=array.shape, ctx=context, dtype=dtype)
    return mx.nd.array(array, ctx=context, dtype=dtype)


_kept_tensor = functools.lru_cache(maxsize=32)(_new_tensor)
