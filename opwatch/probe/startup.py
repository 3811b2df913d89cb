"""Importing MXNet quickly, since every process pair pays for it.

Half of the import goes to compiling the 2,500 operator wrappers that MXNet generates as text. Python caches
bytecode for files only, so this caches theirs, keyed by the text itself: MXNet ends up with the same code.
"""

from __future__ import annotations

import builtins
import ctypes
import gc
import hashlib
import importlib.util
import marshal
import os
import sys
from types import CodeType, ModuleType
from typing import Any

# A wrapper's text holds its operator's address, which differs in each process. The cached code holds this instead.
ANY_HANDLE = 987_654_321_987_654_321


def import_mxnet() -> None:
    spec = importlib.util.find_spec("mxnet")
    package = os.path.dirname((spec and spec.origin) or "").lstrip("/")
    key = hashlib.sha256(sys.version.encode()).hexdigest()[:16]
    path = os.path.join(os.environ["PYTHONPYCACHEPREFIX"], package, f"wrappers-{key}.marshal")
    gc.disable()  # and it stays off: a collection would land inside somebody's timing
    _defer("requests")  # MXNet uses it only to download models
    cached = _load(path)
    used: dict[str, CodeType] = {}
    plain_exec = builtins.exec

    def caching_exec(source: Any, names: Any = None, local_names: Any = None, **options: Any) -> None:
        if names is None:
            caller = sys._getframe(1)
            names, local_names = caller.f_globals, caller.f_locals if local_names is None else local_names
            handle = caller.f_locals.get("handle") if names.get("__name__", "").startswith("mxnet.") else None
            if isinstance(source, str) and isinstance(handle, ctypes.c_void_p) and hasattr(CodeType, "replace"):
                text = source.replace(str(handle.value), str(ANY_HANDLE))
                used[text] = cached.get(text) or compile(text, "<string>", "exec", dont_inherit=True)
                source = _with_handle(used[text], handle.value)
        plain_exec(source, names, local_names, **options)

    builtins.exec = caching_exec
    try:
        importlib.import_module("mxnet")
    finally:
        builtins.exec = plain_exec
    if used.keys() != cached.keys():
        _save(path, used)


def _defer(name: str) -> None:
    """Let `import name` succeed at once, and load the module when something in it is first used."""

    def load(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(importlib.import_module(name), attribute)

    stand_in = ModuleType(name)
    stand_in.__dict__["__getattr__"] = load
    sys.modules.setdefault(name, stand_in)


def _with_handle(constant: Any, handle: int | None) -> Any:
    if isinstance(constant, CodeType):
        return constant.replace(co_consts=tuple(_with_handle(inner, handle) for inner in constant.co_consts))
    return handle if constant == ANY_HANDLE else constant


def _load(path: str) -> dict[str, CodeType]:
    try:
        with open(path, "rb") as file:
            return dict(marshal.loads(file.read()))
    except (OSError, EOFError, ValueError, TypeError):
        return {}


def _save(path: str, codes: dict[str, CodeType]) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = f"{path}.{os.getpid()}"
    with open(partial, "wb") as file:
        marshal.dump(codes, file)
    os.replace(partial, path)
