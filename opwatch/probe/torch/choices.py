"""The arguments of an operator that have only a few values, by its schemas and its signature."""

from __future__ import annotations

from typing import Any

from . import operators

# A schema says only that these are text. The build refuses those that an operator does not take.
_WORDS = {
    "approximate": ["none", "tanh"],
    "reduce": ["sum", "prod", "mean", "amax", "amin"],
    "reduction": ["none", "mean", "sum"],
    "rounding_mode": ["floor", "trunc"],
    "padding_mode": ["zeros", "border", "reflection"],
    "norm": ["forward", "ortho"],
}
_MODES = {
    "interpolate": ["nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "trilinear"],
    "grid_sample": ["nearest", "bilinear", "bicubic"],
    "pad": ["constant", "reflect", "replicate", "circular"],
    "embedding_bag": ["sum", "mean", "max"],
}
_LEFT_ALONE = ("inplace", "pin_memory", "non_blocking", "requires_grad", "cudnn_enabled", "cudnn_enable")


def of(op: str) -> dict[str, list[Any]]:
    """By the argument's name. An axis has no values, since they depend on the input."""
    operator = operators.find(op)
    kinds = {name: type(each.default).__name__ for name, each in operators.parameters(operator.function).items()}
    if not kinds:
        for schema in operators.schemas(operators.PREFIXES[operator.namespace] + operator.name):
            kinds.update({argument.name: str(argument.type) for argument in schema.arguments})
    choices: dict[str, list[Any]] = {}
    for name, kind in kinds.items():
        if name == "dim":
            choices[name] = []
        elif "str" in kind and name in _WORDS:
            choices[name] = _WORDS[name]
        elif name == "mode" and operator.name in _MODES:
            choices[name] = _MODES[operator.name]
        elif kind in ("bool", "Optional[bool]") and name not in _LEFT_ALONE:
            choices[name] = [False, True]
    return choices
