"""The answers of a case's calls, which stay in the probe unless the two sides' digests differ."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from . import ties
from .adapter import Adapter, Call


class KeptAnswers:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._kept: list[tuple[list[Any], str]] = []  # each answer's arrays, and their digest

    @property
    def holds_values(self) -> bool:
        """Whether the newest answer has anything to compare."""
        arrays, _ = self._kept[-1]
        return any(array.size for array in arrays)

    def shapes_and_types(self) -> list[str]:
        """Of the newest answer's arrays."""
        arrays, _ = self._kept[-1]
        return [f"{array.dtype.names or array.dtype.name}{array.shape}" for array in arrays]

    def clear(self) -> None:
        self._kept.clear()

    def keep(self, call: Call, answer: list[Any]) -> dict[str, Any]:
        """Copy an answer that the call has just given. Returns what the driver needs to know of it."""
        arrays, left_out = [], list(call.left_out)
        for value in answer:
            try:
                arrays.append(self._adapter.as_array(value))
            except (TypeError, ValueError, RuntimeError):
                if not call.case["workload"]:  # only somebody's own code returns tensors of every kind
                    raise
                left_out.append("a tensor that NumPy cannot hold")
        if self._kept and _are_same(arrays, self._kept[0][0]):  # which is quicker to see than a digest is to make
            self._kept.append(self._kept[0])
        else:
            self._kept.append((arrays, _digest(arrays)))
        return {
            "digest": self._kept[-1][1],
            "holds_values": self.holds_values,
            "left_out": sorted(set(left_out)),
            "draws": call.draws,
        }

    def save(self, call: Call, path: str, number: int) -> None:
        np.savez(path, *ties.settled(self._adapter, call, self._kept[number][0]))


def _are_same(arrays: list[Any], others: list[Any]) -> bool:
    if [(each.shape, each.dtype) for each in arrays] != [(each.shape, each.dtype) for each in others]:
        return False
    return all(np.array_equal(array, other) for array, other in zip(arrays, others))


def _digest(arrays: list[Any]) -> str:
    digest = hashlib.sha1()
    for array in arrays:
        digest.update(repr((array.shape, array.dtype.names, array.dtype.name)).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
