"""Importing MXNet quickly, since every process pair pays for it.

Half of the import goes to generating and compiling 2,500 operator functions, of which a process calls a few. Here each
starts as a stand-in, and takes on the code that MXNet generates when it is first called.
"""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, Callable

from ..deferring import defer

Maker = Callable[[Any, str, str], Any]  # MXNet's own: from a handle and two names to a function
REGISTERING = ("_init_op_module", "_init_np_op_module")  # in mxnet.base; each takes a Maker
RARELY_USED = ("mxnet.onnx", "mxnet.contrib.onnx", "mxnet.test_utils")
_recipes: dict[Any, Callable[[], Any]] = {}  # by stand-in


def import_framework() -> None:
    defer("requests")  # MXNet uses it only to download models
    if os.path.exists(os.path.join(os.path.dirname(os.__file__), "distutils", "version.py")):
        # MXNet imports distutils, and the copy that setuptools puts in its place loads slowly.
        sys.meta_path[:] = [each for each in sys.meta_path if type(each).__name__ != "DistutilsMetaFinder"]
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        importlib.import_module("mxnet")
    finally:
        sys.meta_path.remove(finder)


def is_generated(function: Any) -> bool:
    """Whether MXNet made it from its registry, and nobody wrote it by hand."""
    return function in _recipes or function.__code__.co_filename == "<string>"


def generate(function: Any) -> Any:
    """Give a stand-in its own code, signature and text. Any other function stays as it is."""
    if function in _recipes:
        real = _recipes[function]()
        for name in ("__code__", "__defaults__", "__kwdefaults__", "__doc__"):
            setattr(function, name, getattr(real, name))
        del _recipes[function]
    return function


def _first_call(*arguments: Any, _generate: Any, **named: Any) -> Any:
    return _generate()(*arguments, **named)


def _standing_in(make: Maker) -> Maker:
    def stand_in(handle: Any, name: str, function_name: str) -> Any:
        function = FunctionType(_first_call.__code__, make.__globals__, function_name)
        function.__kwdefaults__, function.__doc__ = {"_generate": functools.partial(generate, function)}, ""
        function.__qualname__ = function_name
        _recipes[function] = functools.partial(make, handle, name, function_name)
        return function

    return stand_in


def _with_stand_ins(register: Callable[..., None]) -> Callable[..., None]:
    def replaced(value: Any) -> Any:
        return _standing_in(value) if isinstance(value, FunctionType) else value

    return lambda *given, **named: register(*map(replaced, given), **{key: replaced(named[key]) for key in named})


class _BaseLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for name in (name for name in REGISTERING if hasattr(module, name)):
            setattr(module, name, _with_stand_ins(getattr(module, name)))


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in ("mxnet.base", *RARELY_USED) else None
        if not (spec and spec.origin and isinstance(spec.loader, importlib.machinery.SourceFileLoader)):
            return None
        spec.loader = importlib.util.LazyLoader(spec.loader) if name in RARELY_USED else _BaseLoader(name, spec.origin)
        return spec
