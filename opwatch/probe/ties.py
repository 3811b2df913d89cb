"""Answers in a form that is the same whichever of several equal elements an operator has picked.

A case's `picks` says what its operator does. With `values` and `indices`, it picks along an axis, and an answer of one
array holds those. With `windows`, it picks within each feature map. The second of two arrays always holds indices.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .adapter import Adapter, Call, Case

_OVER_ALL_AXES = re.compile(r"(^|\.)(nan)?(arg|a)?(max|min|median)$")  # unless they are given one
_NEVER_TWICE = re.compile(r"sort|topk")  # these pick no element twice


def settled(adapter: Adapter, call: Call, arrays: list[Any]) -> list[Any]:
    """Each index becomes that of the first equal element, and equal elements share their gradients evenly."""
    case = call.case
    if not (case.get("picks") and arrays and call.inputs()) or case["inputs"].get("stable"):
        return arrays
    data = _plain(adapter.as_array(call.inputs()[0]))
    if not data.ndim or isinstance(_axis(case), (list, tuple)):
        return arrays
    firsts = _first_equals(_rows(data, case, data.ndim))
    returns = case["inputs"].get("ret_typ", case["picks"])  # MXNet's topk has the choice
    arrays = [array.copy() for array in arrays]
    if call.phase == "backward" or returns == "mask":
        if arrays[0].shape == data.shape:
            _share(_plain(arrays[0]), firsts, case)
        return arrays
    if len(arrays) == 2 or returns == "indices":
        _point_to_firsts(_plain(arrays[-1]), firsts, case, data.ndim)
    if case["inputs"].get("sorted") is False:  # they may then come in any order
        for array in arrays:
            _plain(array).sort(_axis(case))
    return arrays


def _plain(array: Any) -> Any:
    """A view of the numbers, also where they have the label of a type that NumPy lacks."""
    return array[array.dtype.names[0]] if array.dtype.names else array


def _axis(case: Case) -> int | None:
    default = None if _OVER_ALL_AXES.search(case["op"]) else -1
    axis: int | None = case["inputs"].get("dim", case["inputs"].get("axis", default))
    return axis


def _turned(array: Any, case: Case, rank: int) -> Any:
    """A view whose last axes are those along which the operator picks. `rank` is that of its input."""
    axis = _axis(case)
    if case["picks"] == "windows" or axis is None:
        return array
    return np.moveaxis(array, axis, -1) if array.ndim == rank else array[..., None]


def _rows(array: Any, case: Case, rank: int) -> Any:
    """A matrix with a row for each set of elements among which the operator picks."""
    turned = _turned(array, case, rank)
    if case["picks"] == "windows":
        spatial = re.search(r"([123])[dD]", case["op"])  # as in max_pool2d
        leading = rank - int(spatial[1]) if spatial else 1
    else:
        leading = 0 if _axis(case) is None else turned.ndim - 1
    return turned.reshape(int(np.prod(turned.shape[:leading])), -1)


def _first_equals(rows: Any) -> Any:
    """For each element, the place in its row of the first that equals it. NaN equals NaN."""
    order = np.argsort(rows, kind="stable")
    ranked = np.take_along_axis(rows, order, 1)
    is_new = np.ones(rows.shape, bool)
    is_new[:, 1:] = (ranked[:, 1:] != ranked[:, :-1]) & ~np.isnan(ranked[:, :-1])  # NaN is sorted last
    starts = np.maximum.accumulate(np.where(is_new, np.arange(rows.shape[1]), 0), axis=1)
    firsts = np.empty_like(order)
    np.put_along_axis(firsts, order, np.take_along_axis(order, starts, 1), 1)
    return firsts


def _point_to_firsts(indices: Any, firsts: Any, case: Case, rank: int) -> None:
    """Changes `indices` in place. One that points to no element stays, and a row with a wrong repeat is negated."""
    rows = _rows(indices, case, rank)
    if len(rows) != len(firsts):
        return
    is_valid = (rows >= 0) & (rows < firsts.shape[1]) & (rows == np.floor(rows))
    if _NEVER_TWICE.search(case["op"]):
        has_repeats = (np.diff(np.sort(rows)) == 0).any(axis=1, keepdims=True)
        rows, is_valid = np.where(has_repeats & is_valid, -1 - rows, rows), is_valid & ~has_repeats
    replaced = np.take_along_axis(firsts, np.where(is_valid, rows, 0).astype(np.int64), 1)
    view = _turned(indices, case, rank)
    view[...] = np.where(is_valid, replaced, rows).reshape(view.shape)


def _share(gradient: Any, firsts: Any, case: Case) -> None:
    """Changes `gradient` in place."""
    groups = (firsts + np.arange(len(firsts))[:, None] * firsts.shape[1]).ravel()
    sums = np.bincount(groups, _rows(gradient, case, gradient.ndim).ravel())
    shares = sums[groups]
    if gradient.dtype.kind == "f":  # a mask of integers would round the shares to 0
        shares /= np.bincount(groups)[groups]
    view = _turned(gradient, case, gradient.ndim)
    view[...] = shares.reshape(view.shape)
