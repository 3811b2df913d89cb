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

from ...probe.adapter import NotInBuildError
from ...probe.mxnet import operators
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
            case["values"][name] = " ".join([f"file:{urllib.parse.quote(_saved(array))}", *_own_kinds(value)])
            recorded[name] = f"<NDArray {'x'.join(map(str, array.shape))} @{getattr(value, 'context', mx.cpu())}>"
            value = array.shape
        case["inputs"][name] = _plain(value)
    return case, recorded


def _saved(array: Any) -> str:
    descriptor, path = tempfile.mkstemp(".npy", dir=DRIVER.folder)
    with open(descriptor, "wb") as file:
        np.save(file, array)
    return path


def _own_kinds(value: Any) -> list[str]:
    """A type or storage that the script chose for an NDArray outranks `dtype`."""
    kinds = (np.dtype(value.dtype).name, value.stype) if isinstance(value, mx.nd.NDArray) else ()
    return [kind for kind in kinds if kind not in ("float32", "default")]


def _holds_values(path: str, name: str, value: Any) -> bool:
    if isinstance(value, list) and not any(isinstance(each, tuple) for each in value):
        with contextlib.suppress(NotInBuildError):
            return name in operators.find(path).tensors or bool(re.fullmatch(r"args\d*", name))
    return isinstance(value, (mx.nd.NDArray, np.ndarray))


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if inspect.isclass(value) and issubclass(value, np.generic):
        return np.dtype(value).name
    return value.item() if isinstance(value, np.generic) else value
