"""A script's operators and inputs, as cases. There a tuple is a tensor's shape, and a list or an array its values."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import tempfile
import urllib.parse
from typing import Any

import mxnet as mx
import numpy as np

from .. import operators
from .driver import DRIVER, UsageError


def path_of(op: Any) -> str:
    """A case's name for this function. A script's own wrapper goes by the operator that it is named for."""
    if isinstance(op, str):
        return op
    name = getattr(op, "__name__", repr(op))
    paths = [prefix + name for prefix in (*operators.NAMESPACES, "_internal.") if operators.resolve(prefix + name)]
    if not paths:
        raise UsageError(f"{name} is not an operator of mxnet.nd, np or npx. Pass one such as mx.nd.add.")
    return next((path for path in paths if operators.resolve(path) is op), paths[0])


def is_mxnets_own(op: Any) -> bool:
    code = getattr(op, "__code__", None)
    return isinstance(op, str) or bool(code and code.co_filename.startswith(("<string>", os.path.dirname(mx.__file__))))


def as_case(path: str, inputs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The case, and the inputs as its result records them."""
    case: dict[str, Any] = {"op": path, "inputs": {}, "values": {}}
    recorded = dict(inputs)
    for name, value in inputs.items():
        if _holds_values(path, name, value):
            array = value.asnumpy() if isinstance(value, mx.nd.NDArray) else np.asarray(value)
            descriptor, file = tempfile.mkstemp(".npy", dir=DRIVER.folder)
            with open(descriptor, "wb") as stored:
                np.save(stored, array)
            case["values"][name] = f"file:{urllib.parse.quote(file)} {getattr(value, 'stype', '')}".replace(
                " default", ""
            )
            value = array.shape
            recorded[name] = f"<NDArray {'x'.join(map(str, value))} @{getattr(inputs[name], 'context', mx.cpu())}>"
        case["inputs"][name] = _plain(value)
    return case, recorded


def _holds_values(path: str, name: str, value: Any) -> bool:
    if isinstance(value, list) and not any(isinstance(each, tuple) for each in value):
        with contextlib.suppress(operators.NotInBuildError):
            return name in operators.find(path).tensors or bool(re.fullmatch(r"args\d*", name))
    return isinstance(value, (mx.nd.NDArray, np.ndarray))


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if inspect.isclass(value) and issubclass(value, np.generic):
        return np.dtype(value).name
    return value.item() if isinstance(value, np.generic) else value
