"""What a call's result is made of, and the size and scale of the tensors behind it."""

from __future__ import annotations

import numbers
from typing import Any, Callable, Iterable

import numpy as np


def flattened(result: Any) -> list[Any]:
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in flattened(part)]
    return [] if result is None else [result]


def parts(result: Any, tensor: type) -> list[Any]:
    """The tensors, numbers and text in what a step returns. Other objects have no value to compare."""
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result, key=repr)]
    if isinstance(result, (list, tuple)):
        return [each for part in result for each in parts(part, tensor)]
    if isinstance(result, (str, bytes)):  # as bits, so that the next letter is no rounding
        return [np.unpackbits(np.frombuffer(result.encode() if isinstance(result, str) else result, np.uint8))]
    if isinstance(result, (numbers.Number, np.ndarray, np.generic)):
        return [result] if np.asarray(result).dtype.kind in "biufc" else []
    return [result] if isinstance(result, tensor) else []


def footprint(
    case: dict[str, Any],
    given: dict[str, list[Any]],
    heads: list[Any],
    outputs: list[Any],
    bytes_of: Callable[[Any], int | None],
) -> dict[str, Any]:
    """`given` has the tensors by argument, and `heads` a backward pass's gradients. A sparse tensor has no bytes."""
    written = list(case["inputs"])
    names = sorted(given, key=lambda name: written.index(name) if name in written else len(written))
    sizes = [bytes_of(each) for each in (*(tensor for name in names for tensor in given[name]), *heads, *outputs)]
    return {
        "inputs": [(name, tensor.shape) for name in names for tensor in given[name]],
        "outputs": [tensor.shape for tensor in outputs],
        "results": [tensor.shape for tensor in heads or outputs],
        "bytes": None if None in sizes else sum(filter(None, sizes)),
    }


def labelled(array: Any, dtype: str) -> Any:
    """Values of a type that NumPy lacks, widened. They go in a field that has the type's name."""
    return array.view([(dtype, array.dtype)])


def scale_of(arrays: Iterable[Any]) -> tuple[float, int]:
    """The largest mean size of their elements, and the most elements in one. Indices don't count."""
    sizes, elements = [], 1
    for array in (np.abs(each[each.dtype.names[0]] if each.dtype.names else each) for each in arrays if each.size):
        if array.dtype.kind == "f" and np.isfinite(array).all():
            are_indices = array.min() < array.max() and (array == array // 1).all()
            sizes += [] if are_indices else [float(array.mean(dtype=np.float64))]
        elements = max(elements, array.size)
    return max(sizes, default=0) or 1.0, elements
