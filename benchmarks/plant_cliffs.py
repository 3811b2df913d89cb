"""The `sitecustomize` of a build in which chosen operators take twice as long, for some inputs only.

cliffs.json lies beside it. Both builds of a hunt get the wrappers, and only the candidate's repeat the call. The
hunt's code knows nothing of this.
"""

import functools
import importlib.machinery
import json
import math
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

with open(os.path.join(os.path.dirname(__file__), "cliffs.json")) as _file:
    _PLAN = json.load(_file)


def _layout(tensor: Any) -> str:
    if tensor.is_contiguous():
        return "contiguous"
    if tensor.dim() > 1 and tensor.mT.is_contiguous():
        return "transposed"
    return "sliced" if tensor.stride(-1) == 2 else "other"


def _applies(cliff: dict[str, Any], tensor: Any) -> bool:
    kind, value = cliff["kind"], cliff["value"]
    if kind == "type":
        return bool(getattr(tensor.dtype, "__name__", str(tensor.dtype).rpartition(".")[2]) == value)
    if kind == "layout":
        return bool(_layout(tensor) == value)
    if kind == "threads":
        return os.environ.get("OMP_NUM_THREADS") == str(value)
    return bool(value[0] <= (math.prod(tensor.shape) if kind == "elements" else tensor.shape[-1]) <= value[1])


def _with_cliff(function: Callable[..., Any], cliff: dict[str, Any], wait: Callable[[], Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        tensor = options.get(cliff["tensor"], arguments[0] if arguments else None)
        if getattr(tensor, "shape", None) and _applies(cliff, tensor) and _PLAN["is_candidate"]:
            _applies(cliff, tensor)  # which is a good part of a small call's time
            function(*arguments, **options)
            wait()
        return function(*arguments, **options)

    return call


class _PlantingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        root = getattr(module, "nd", module)
        for cliff in _PLAN["cliffs"]:
            *path, name = cliff["op"].removeprefix("torch.").split(".")
            owner = functools.reduce(getattr, path, root)
            setattr(owner, name, _with_cliff(getattr(owner, name), cliff, getattr(root, "waitall", lambda: None)))


class _PlantingFinder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == _PLAN["framework"] else None
        if spec and spec.origin:
            spec.loader = _PlantingLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _PlantingFinder())
