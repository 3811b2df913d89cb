"""Which generated inputs have an answer that the frameworks do not promise. Only its shapes and types are compared."""

import re
from collections.abc import Set

from opwatch.catalog.case import Case
from opwatch.names import DTYPES, has_gradient

# Any value of these leaves a defined answer defined. Others can add scratch outputs, random draws or an open order.
_HARMLESS_ARGUMENTS = {
    *("dim", "axis", "keepdim", "keepdims", "exclude", "layout", "descending", "is_ascend", "largest", "k"),
    *("reduction", "approximate", "align_corners", "antialias", "ceil_mode", "count_include_pad"),
    *("unbiased", "is_causal", "transpose_a", "transpose_b", "exponent", "other", "scalar", "norm", "rounding_mode"),
    *("kernel_size", "kernel", "stride", "padding", "pad", "dilation", "dilate", "repeats", "shifts", "scale_factor"),
}
_WIDE_TYPES = ("float32", "float64", "int32", "int64", "complex64", "complex128")  # they hold every distinct value
_MAKING_TIES = {"ties", "zeros", "denormal", "inf", "nan", "expanded"}
_IN_ANY_ORDER = re.compile(r"[._]eig(vals)?$")
_GROWING_IN_PLACE = re.compile(r"\.(resize|resize_as|set)_$")  # nothing is written to the elements that they add
_TO_INTEGERS = re.compile(r"cast|astype|hist|bincount|unique|\.(to|int|long)$", re.IGNORECASE)
_NEEDING_FINITE_VALUES = (
    "linear_algebra",
    "quantisation",
    "detection",
    "image",
    "sorting",
    "pooling",
    "optimiser",
    "random",
)
_MOVING = ("array_manipulation", "indexing", "sorting")  # their operators do no arithmetic that could overflow
_EXACT_IN_INTEGERS = ("binary", "reduction", "gemm")
ONLY_SHAPES = {"check": "shape", "uninitialised": True, "seeded": False}  # the fields of such a case


def in_chosen_type(case: Case) -> Case:
    """For a case whose type a flag has set. Its author chose values that give a defined answer in floats."""
    if has_gradient(case.dtype) or has_defined_answer(case.but(dtype="float32"), case.dtype, set(), set()):
        return case
    return case.but(**ONLY_SHAPES)


def has_defined_answer(start: Case, dtype: str, words: Set[str], arguments: Set[str]) -> bool:
    """For the case `start` in that type, with these layouts and special values, and with these arguments changed."""
    if start.seeded or arguments - _HARMLESS_ARGUMENTS:  # no release promises another's random numbers
        return False
    if _IN_ANY_ORDER.search(start.op) or _GROWING_IN_PLACE.search(start.op):
        return False
    rules = [rule.split() for rule in start.values.values()]
    fillings = {filling for filling, *rest in rules if not set(rest).intersection(DTYPES)}
    is_narrow = dtype not in _WIDE_TYPES
    if "counting" in fillings and is_narrow:  # its indices repeat, and the last write is any of them
        return False
    if "distinct" in fillings and not start.picks and (is_narrow or words & _MAKING_TIES):
        return False
    if start.category == "normalisation" and words & {"ties", "expanded"}:  # a variance of 0 magnifies rounding
        return False
    if words & {"nan", "inf"}:
        has_no_promise = start.category in _NEEDING_FINITE_VALUES or _TO_INTEGERS.search(start.op)
        if has_no_promise or dtype.startswith("complex"):
            return False
    if has_gradient(dtype) or (dtype == start.dtype and "zeros" not in words):
        return True
    is_exact = start.category in _EXACT_IN_INTEGERS and not is_narrow and "zeros" not in words
    return start.category in _MOVING or is_exact
