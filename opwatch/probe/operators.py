"""Finding an operator in `mxnet.nd`, and learning which of its arguments are tensors."""

from __future__ import annotations

import ctypes
import functools
import inspect
import re
from typing import Any, Callable, NamedTuple

import mxnet as mx

NAMESPACES = ("contrib", "image", "linalg", "random", "sparse")


class NotInBuildError(Exception):
    """This build lacks the operator, or one of the arguments."""


class Operator(NamedTuple):
    function: Callable[..., Any]
    arguments: frozenset[str]
    tensors: frozenset[str]
    variadic: str | None  # the argument that takes any number of tensors


def public_names() -> list[str]:
    modules = {"": mx.nd, **{f"{name}.": getattr(mx.nd, name, None) for name in NAMESPACES}}
    return sorted(
        prefix + name
        for prefix, module in modules.items()
        for name, value in inspect.getmembers(module, inspect.isfunction)
        if not name.startswith("_")
    )


@functools.lru_cache(maxsize=None)
def find(name: str) -> Operator:
    function: Any = mx.nd
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise NotInBuildError(f"MXNet {mx.__version__} has no operator {name}")
    # Hand-written wrappers such as nd.add are not in the registry, and describe their arguments in prose.
    types = dict(re.findall(r"^\s*(\w+) ?: (.+)$", function.__doc__ or "", re.MULTILINE))
    types.update(_registered_types(name if "." not in name else "_" + name.replace(".", "_")))
    tensors = frozenset(
        argument for argument, kind in types.items() if re.search("ndarray|symbol", kind, re.IGNORECASE)
    )
    variadic = next((argument for argument in tensors if types[argument].endswith("[]")), None)
    return Operator(function, frozenset(types) | frozenset(inspect.signature(function).parameters), tensors, variadic)


def _registered_types(name: str) -> dict[str, str]:
    library, handle = mx.base._LIB, ctypes.c_void_p()
    if library.NNGetOpHandle(name.encode(), ctypes.byref(handle)) != 0:
        return {}
    count = ctypes.c_uint()
    real_name, summary, count_argument, returns = (ctypes.c_char_p() for _ in range(4))
    names, types, descriptions = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    outputs: list[Any] = [real_name, summary, count, names, types, descriptions, count_argument, returns]
    mx.base.check_call(library.MXSymbolGetAtomicSymbolInfo(handle, *map(ctypes.byref, outputs)))
    return {names[index].decode(): types[index].decode() for index in range(count.value)}
