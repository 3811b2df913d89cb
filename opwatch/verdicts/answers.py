"""How far apart two builds' answers to the same inputs are."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A distance is None if no value was compared, below 1 for the same answer, and above 1 for wrong values.
# These four stand apart.
ROUNDING_ONLY = 1.0  # the answers differ, but only by rounding
OTHER_DRAWS = math.nextafter(ROUNDING_ONLY, 0)  # they differ, and so do the random numbers that they are made of
NOT_A_NUMBER = 1e30  # the candidate has NaN or infinity where the baseline has a number
OTHER_SHAPE = math.inf  # the shapes or types differ
FAR = 1e29  # the most that wrong values count for

# Shares of an element's size plus the array's typical size: room for another order of summation or another
# approximation of exp. Several float64 kernels use float32 constants.
TOLERANCES = {"bfloat16": 1e-1, "float16": 3e-2, "complex32": 3e-2, "float32": 1e-3, "float64": 1e-6}
TF32_TOLERANCE = 1e-2  # a GPU's matrix units may round float32 to 10 bits, and each cuDNN chooses where
COMPOUNDED_TOLERANCE = 5e-2  # the least for a step that builds on another
# Values that vary by less than this share of their size may owe all their variation to rounding.
_LEAST_VARIATIONS = {"bfloat16": 2.0**-7, "float16": 2.0**-9, "float32": 1e-5, "float64": 1e-7}
_LEAST_VARYING_VALUES = 4
_LOST_VARIATION = 0.8  # gaps that scatter by this share of what the values do leave nothing of the values' pattern
_BFLOAT16_STEP = 2.0**-7
# What is left of terms that cancel, in steps at the size of the inputs: of the result's type, and of each sum on the
# way, which a normalisation magnifies.
_RESULT_STEPS, _SUMMING_STEPS = 4, 64
_WHOLE_BY_CHANCE = 1e-4  # floats that are less likely than this to be whole by chance are indices or counts
_RARE_OVERFLOW = 0.01  # a share of draws with a long tail that may exceed the range of float16 by chance
# In tolerances. Answers that scatter by more are random, and with more room zeros would pass in bfloat16.
_MOST_SCATTER, _ROOM_FOR_SCATTER = 2.5, 2.5
_LISTED_ARRAYS = 8


class Distance(NamedTuple):
    tolerances: float | None
    reason: str

    @property
    def is_wrong(self) -> bool:
        return self.tolerances is not None and self.tolerances > ROUNDING_ONLY


class InputSize(NamedTuple):
    """Of a call's inputs, which decides how much rounding is left where its terms cancel."""

    size: float  # the typical element of the input whose elements are largest
    elements: int  # in the longest input


class Allowance(NamedTuple):
    """How two answers may differ and still be the same."""

    check: str = "values"  # or "magnitudes" if signs are arbitrary, or "shape" if the values are random
    tolerance: float | None = None  # in place of that of the type
    quantised: bool = False  # integers may be one step apart
    cancelling: InputSize | None = None  # given only if the true value of some array is 0
    uninitialised: bool = False  # the arrays may hold anything, even NaN
    vectors_only: bool = False  # only the arrays with the most axes have arbitrary signs, and eigenvalues keep theirs
    compounds: bool = False  # the step builds on the one before it, which magnifies rounding as training does
    tf32: bool = False  # float32 may have gone through a GPU's matrix units
    widening: float = 1  # of the tolerance, for a kernel that adds in another order in each call


IDENTICAL = Distance(0.0, "identical")
ONLY_SHAPES = Distance(None, "same shapes and types; values are not compared")
NO_VALUES = Distance(None, "the result holds no value to compare")


def distance(expected: Sequence[Array], actual: Sequence[Array], allowed: Allowance) -> Distance:
    """The distance of the array that differs most."""
    return farthest(distances(expected, actual, allowed))


def farthest(found: Iterable[Distance]) -> Distance:
    """The largest of the distances. One that compared no value counts only if all are such."""
    return max(found, key=lambda each: -1 if each.tolerances is None else each.tolerances, default=NO_VALUES)


def distances(expected: Sequence[Array], actual: Sequence[Array], allowed: Allowance) -> list[Distance]:
    """One for each array, or a single one if the answers have other shapes or types."""
    if _layout(expected) != _layout(actual):
        return [Distance(OTHER_SHAPE, _other_layout(_layout(expected), _layout(actual)))]
    most_axes = max((array.ndim for array in expected), default=0)
    found = []
    for number, (old, new) in enumerate(zip(expected, actual, strict=True)):
        where = f" in array {number}" if len(expected) > 1 else ""
        before, after = values_of(old).ravel(), values_of(new).ravel()
        if allowed.check == "magnitudes" and (old.ndim == most_axes or not allowed.vectors_only):
            before, after = np.abs(before), np.abs(after)
        with np.errstate(all="ignore"):
            found.append(_distance(before, after, _type(old), allowed, where))
    return found


def widening_for(first: Sequence[Array], second: Sequence[Array], allowed: Allowance) -> float:
    """How much more two builds may differ, given two answers of one of them to the same inputs."""
    scatter = distance(first, second, allowed).tolerances or 0
    return max(1, _ROOM_FOR_SCATTER * scatter) if scatter <= _MOST_SCATTER else 1


def values_of(array: Array) -> Array:
    """The plain numbers. Those of a type that NumPy lacks come widened, in a field that has the type's name."""
    return array[_type(array)] if array.dtype.names else array


def _type(array: Array) -> str:
    return array.dtype.names[0] if array.dtype.names else array.dtype.name


def _layout(arrays: Sequence[Array]) -> list[str]:
    return [f"{_type(array)}{list(array.shape)}" for array in arrays]


def _other_layout(before: list[str], after: list[str]) -> str:
    if max(len(before), len(after)) <= _LISTED_ARRAYS:
        return f"the answer is {', '.join(after) or 'nothing'}, and was {', '.join(before) or 'nothing'}"
    for number, (old, new) in enumerate(zip(before, after, strict=False)):
        if old != new:
            return f"array {number} of the answer is {new}, and was {old}"
    return f"the answer has {len(after):,} arrays, and had {len(before):,}"


def _distance(before: Array, after: Array, dtype: str, allowed: Allowance, where: str) -> Distance:
    if allowed.uninitialised:
        return ONLY_SHAPES
    if not before.size:
        return NO_VALUES
    lost = _lost_numbers(before, after)
    if allowed.check == "shape" and dtype == "float16" and np.isinf(after).mean() < _RARE_OVERFLOW:
        lost &= np.isnan(after)
    if lost.any():
        at = int(lost.argmax())
        count = f"{int(lost.sum()):,} of {lost.size:,} values are NaN or infinite{where}"
        return Distance(NOT_A_NUMBER, f"{count}: {after[at]:.7g} for {before[at]:.7g}")
    if allowed.check == "shape":
        return ONLY_SHAPES
    gaps = _gaps(before, after)
    if not gaps.any():
        return IDENTICAL

    errors = np.nan_to_num(gaps / _tolerances(before, after, dtype, allowed), nan=FAR)
    errors = np.where(gaps == 0, 0, np.minimum(errors, FAR))
    largest, differing = float(errors.max()), errors >= 1
    if largest < 1 and allowed.tolerance is None and not allowed.compounds:
        largest = max(largest, _lost_variation(before, after, dtype))
        differing = gaps > 0
    if largest < 1:
        return Distance(largest, "within tolerance")

    at = int(np.where(differing, gaps, 0).argmax())
    count = f"{int(differing.sum()):,} of {differing.size:,} values differ{where}"
    size = f"{count}, by up to {gaps[at]:.3g}: {after[at]:.7g} for {before[at]:.7g}"
    if _is_one_step(gaps, dtype, allowed) or _is_residue(before, after, dtype, allowed):
        return Distance(ROUNDING_ONLY, f"rounding: {size}")
    return Distance(max(largest, math.nextafter(ROUNDING_ONLY, 2)), size)


def _lost_numbers(before: Array, after: Array) -> Array:
    """Where a number has become NaN or infinity.

    An array that has those on the baseline too may have them in other places by chance, as a random mask does. There
    they count only if no number is left, and are otherwise judged as any other value.
    """
    were_numbers, are_numbers = np.isfinite(before), np.isfinite(after)
    if are_numbers.all() or not are_numbers.any():
        return np.asarray(were_numbers & ~are_numbers)
    lost = np.zeros(before.shape, bool)
    for is_such in (np.isnan, np.isinf):
        if not is_such(before).any():
            lost |= is_such(after) & were_numbers
    return lost


def _gaps(before: Array, after: Array) -> Array:
    """Infinite where only one side is a number."""
    if before.dtype.kind in "biu":  # as unsigned numbers, which neither overflow nor lose the last digits
        larger, smaller = np.maximum(before, after).astype(np.uint64), np.minimum(before, after).astype(np.uint64)
        return np.asarray(larger - smaller, dtype=np.float64)
    gaps = np.abs(after.astype(np.result_type(after, np.float64)) - before)
    same = (before == after) | (np.isnan(before) & np.isnan(after))
    if before.dtype.kind == "c":
        same |= _are_the_same_infinity(before, after)
    return np.where(same, 0.0, np.where(np.isnan(gaps), np.inf, gaps))


def _are_the_same_infinity(before: Array, after: Array) -> Array:
    """For complex numbers. Beside an infinite part, it is up to the kernel whether the other is a number or NaN."""
    same, opposite = np.zeros((2, *before.shape), bool)
    for old, new in ((before.real, after.real), (before.imag, after.imag)):
        same |= np.isinf(old) & (new == old)
        opposite |= np.isinf(old) & (new == -old)
    return np.asarray(same & ~opposite)


def _tolerances(before: Array, after: Array, dtype: str, allowed: Allowance) -> Array | float:
    """The gap that each element may have. Integers, indices and counts have none."""
    if before.dtype.kind in "biu" or _are_whole_numbers(before, after, dtype):
        return 0.0
    share = allowed.tolerance
    if share is None:
        share = TOLERANCES.get(_float_type(before, dtype), 0)
        if allowed.tf32 and _float_type(before, dtype) == "float32":
            share = TF32_TOLERANCE
        if allowed.compounds:
            share = max(share, COMPOUNDED_TOLERANCE)
    sizes = np.abs(before).astype(np.float64)
    finite = sizes[np.isfinite(sizes)]
    typical = finite.mean() if finite.size else 0
    return allowed.widening * share * (sizes + typical)


def _are_whole_numbers(before: Array, after: Array, dtype: str) -> bool:
    """Whether floats stand for integers, as some frameworks' indices do. Large floats are whole for lack of digits."""
    if before.dtype.kind != "f" or (before != np.rint(before)).any() or (after != np.rint(after)).any():
        return False
    sizes = np.unique(np.abs(np.concatenate([before, after]))).astype(np.float64)
    chances = np.minimum(sizes[sizes > 0] * _step(before, dtype), 1)
    # Half floats round to whole numbers so soon that one large value among small ones may well be a step off.
    return bool(chances.prod() < _WHOLE_BY_CHANCE and chances.max() < 1)


def _lost_variation(before: Array, after: Array, dtype: str) -> float:
    """From 1 on, the values no longer rise and fall with the baseline's.

    Values that lie close together, as long sums do, are within the tolerance of each other in any order.
    """
    finite = np.isfinite(before) & np.isfinite(after)
    if finite.sum() < _LEAST_VARYING_VALUES:
        return 0.0
    wide = np.result_type(before, np.float64)
    old, new = before[finite].astype(wide), after[finite].astype(wide)
    variation = float(old.std())
    if not variation > _LEAST_VARIATIONS.get(_float_type(before, dtype), 0) * np.abs(old).mean():
        return 0.0
    return float(np.nan_to_num((new - old).std() / variation / _LOST_VARIATION))


def _is_one_step(gaps: Array, dtype: str, allowed: Allowance) -> bool:
    """Whether quantised values have only been rounded the other way. A type such as qint8 says that they are such."""
    is_quantised = dtype.startswith(("qint", "quint")) or (allowed.quantised and dtype.startswith(("int", "uint")))
    return is_quantised and bool(gaps.max() <= 1)


def _is_residue(before: Array, after: Array, dtype: str, allowed: Allowance) -> bool:
    """Whether both arrays are what rounding leaves of terms that cancel, which grows with the number of terms."""
    inputs = allowed.cancelling
    if inputs is None or before.dtype.kind in "biu":
        return False
    step = _step(before, dtype)
    summing_step = min(step, float(np.finfo(np.float32).eps))  # half floats are summed as float32
    residue = inputs.size * max(_RESULT_STEPS * step, _SUMMING_STEPS * summing_step * math.sqrt(inputs.elements))
    return bool((np.abs(before) <= residue).all() and (np.abs(after) <= residue).all())


def _float_type(array: Array, dtype: str) -> str:
    """For complex numbers, the type of their two parts."""
    return dtype if dtype in TOLERANCES else array.real.dtype.name


def _step(array: Array, dtype: str) -> float:
    """From 1 to the next number of a float type."""
    return _BFLOAT16_STEP if dtype == "bfloat16" else float(np.finfo(array.dtype).eps)
