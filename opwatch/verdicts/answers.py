"""How far apart two builds' answers to the same inputs are."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Shares of an element's size plus the array's typical size: room for another order of summation or another
# approximation of exp. Several float64 kernels use float32 constants. Whole numbers must be equal.
TOLERANCES = {"float16": 3e-2, "float32": 1e-3, "float64": 1e-6}
FAR = 1e30  # no tolerance covers it, yet finite: infinity stands for another shape or type


class Distance(NamedTuple):
    tolerances: float  # up to 1, the answers agree
    reason: str


IDENTICAL = Distance(0.0, "identical")


def distance(expected: Sequence[NDArray[Any]], actual: Sequence[NDArray[Any]], check: str) -> Distance:
    """`check` is "values", "magnitudes" (signs are arbitrary) or "shape" (the values are random)."""
    if _layout(expected) != _layout(actual):
        return Distance(math.inf, f"the answer is {_layout(actual)}, and was {_layout(expected)}")
    if check == "shape":
        return Distance(0.0, "same shapes and types; values are not compared")
    worst = Distance(0.0, "within tolerance")
    for number, (before, after) in enumerate(zip(expected, actual, strict=True)):
        errors = _errors(abs(before), abs(after)) if check == "magnitudes" else _errors(before, after)
        if errors.size and errors.max() > worst.tolerances:
            at = int(errors.argmax())
            reason = (
                f"{int((errors > 1).sum()):,} of {errors.size:,} values differ in array {number}, "
                f"such as {after.flat[at]:.7g} for {before.flat[at]:.7g}"
            )
            worst = Distance(float(errors[at]), reason if errors[at] > 1 else worst.reason)
    return worst


def _layout(arrays: Sequence[NDArray[Any]]) -> str:
    return ", ".join(f"{array.dtype.name}{list(array.shape)}" for array in arrays)


def _errors(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.float64]:
    if expected.dtype.name not in TOLERANCES:
        return np.where(expected == actual, 0.0, FAR).ravel()
    before, after = expected.astype(np.float64).ravel(), actual.astype(np.float64).ravel()
    sizes = np.abs(before[np.isfinite(before)])
    with np.errstate(all="ignore"):
        # An array of zeros has no size to go by, and may be rounding residue in another build.
        typical = (sizes.mean() if sizes.size else 0) or 1e-3
        errors = np.abs(after - before) / (TOLERANCES[expected.dtype.name] * (np.abs(before) + typical))
    same = (before == after) | (np.isnan(before) & np.isnan(after))
    return np.where(same, 0.0, np.minimum(np.nan_to_num(errors, nan=FAR), FAR))
