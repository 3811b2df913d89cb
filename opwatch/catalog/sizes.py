"""How large a call is: the shape of its data, the bytes that it moves, and its arithmetic."""

import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from opwatch.verdicts.samples import FORWARD

Shape = list[int]
_DATA_NAMES = ("data", "input", "lhs", "a", "A", "x", "x1", "args", "pred", "weight", "self", "query", "tensors")
# Lists of sizes that are no tensors. `shape` and `size` are the data's, if a sampler has no other.
_SETTINGS = re.compile(
    r"ax[ei]s|kernel.*|strides?|pad.*|dilat.*|reps|begin|end|step|(new_?|output_|target_|pool(ed)?_)?(shape|size)"
    r"|adj|shift|source|destination|indices_or_sections|dims?"
)
_ONE_AN_ELEMENT = re.compile(r"(elemwise_|broadcast_)?(add|plus|sub|minus|subtract|mul|multiply|div|(true_)?divide)")


class Footprint(BaseModel):
    """What the probe saw of one call's tensors."""

    inputs: list[tuple[str, Shape]]  # each with its argument's name
    outputs: list[Shape]
    results: list[Shape]  # the outputs of the forward pass, in either phase
    bytes: int | None


def data_name(inputs: Mapping[str, Any]) -> str | None:
    """The main tensor, by the text of a case alone, so that it is the same for rows of every age."""
    shaped = sorted(name for name, value in inputs.items() if _first_shape(value))
    tensors = (name for name in shaped if not _SETTINGS.fullmatch(name))
    return next((name for name in (*_DATA_NAMES, *tensors, "shape", "size") if name in shaped), None)


def data_shape(inputs: Mapping[str, Any]) -> Shape | None:
    return _first_shape(inputs[name]) if (name := data_name(inputs)) else None


def _first_shape(value: Any) -> Shape | None:
    if not isinstance(value, list) or not value:
        return None
    is_shape = all(type(size) is int and 0 < size < 2**63 for size in value)
    return value if is_shape else next(filter(None, map(_first_shape, value)), None)


def flops(op: str, arguments: Mapping[str, Any], phase: str, seen: Footprint) -> float | None:
    """By the textbook, whatever algorithm runs. A multiplication and an addition are two."""
    if seen.bytes is None or not (seen.inputs and seen.results):
        return None
    name, results = op.rpartition(".")[2].lower(), math.prod(seen.results[0])
    data = dict(reversed(seen.inputs)).get(data_name(arguments) or "", seen.inputs[0][1])
    if products := _products(name, op, arguments, data, seen):
        return 2.0 * products * (1 if phase == FORWARD else 2)  # a gradient for each of the two factors
    if phase == FORWARD and _ONE_AN_ELEMENT.fullmatch(name):
        return results
    return math.prod(data) if phase == FORWARD and name in ("sum", "mean") else None


def _products(name: str, op: str, arguments: Mapping[str, Any], data: Shape, seen: Footprint) -> int | None:
    weights = [shape for argument, shape in seen.inputs if argument in ("weight", "parameters")]
    results = math.prod(seen.results[0])
    if (
        name in ("dot", "batch_dot", "matmul", "linalg_gemm", "linalg_gemm2", "gemm", "gemm2", "mm", "bmm", "mv")
        and data
    ):
        summed = -1 if not arguments.get("transpose_a") else 0 if name == "dot" else -2
        return results * data[summed]
    if factor := next((shape for argument, shape in seen.inputs if argument in ("mat1", "batch1")), None):
        return results * factor[-1]
    if not weights or "+" in op:
        return None
    if re.fullmatch(r"fully_?connected|dense|linear|convolution(_v1)?|conv\dd", name):
        return results * math.prod(weights[0][1:])
    if re.fullmatch(r"deconvolution|conv\ddtranspose|conv_?transpose\dd", name):
        return math.prod(data) * math.prod(weights[0][1:])
    return math.prod(data[:2]) * sum(map(math.prod, weights)) if name in ("rnn", "lstm", "gru") else None
