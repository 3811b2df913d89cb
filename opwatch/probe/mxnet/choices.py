"""The arguments of an operator that have only a few values, by the build's registry."""

from __future__ import annotations

import re
from typing import Any

from . import operators, registry

_LEFT_ALONE = re.compile(r"cudnn_\w+|(\w+_)?[ds]type|layout")


def of(op: str) -> dict[str, list[Any]]:
    """By the argument's name. An axis has no values, since they depend on the input."""
    if op.startswith("gluon."):
        return {}
    operator = operators.find(op)
    choices: dict[str, list[Any]] = {}
    if "axis" in operator.arguments:
        choices["axis"] = []
    if "keepdims" in operator.arguments:
        choices["keepdims"] = [False, True]
    registered = registry.look_up(operator.registered) if operator.registered else None
    for name, kind in registered.types.items() if registered else ():
        if _LEFT_ALONE.fullmatch(name):
            continue
        if kind.startswith("boolean"):
            choices[name] = [False, True]
        elif kind.startswith("{"):
            choices[name] = re.findall(r"'(\w+)'", kind.partition("}")[0])
    return choices
