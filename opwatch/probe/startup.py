"""Importing MXNet quickly, since every process pair pays for it.

Half of the import goes to compiling the 2,500 operator wrappers that MXNet generates as text. Python caches
bytecode for files only, so this caches theirs, keyed by the text itself: MXNet ends up with the same code.
"""

from __future__ import annotations

import builtins
import gc
import hashlib
import importlib.util
import marshal
import os
import sys
from types import CodeType
from typing import Any


def import_mxnet() -> None:
    spec = importlib.util.find_spec("mxnet")
    key = hashlib.sha256(repr((spec and spec.origin, sys.version)).encode()).hexdigest()[:16]
    path = os.path.join(os.environ["PYTHONPYCACHEPREFIX"], f"wrappers-{key}.marshal")
    gc.disable()  # and it stays off: a collection would land inside somebody's timing
    cached = _load(path)
    used: dict[str, CodeType] = {}
    plain_exec = builtins.exec

    def caching_exec(source: Any, names: Any = None, local_names: Any = None, **options: Any) -> None:
        if names is None:
            caller = sys._getframe(1)
            names, local_names = caller.f_globals, caller.f_locals if local_names is None else local_names
            if isinstance(source, str) and names.get("__name__", "").startswith("mxnet."):
                used[source] = cached.get(source) or compile(source, "<string>", "exec", dont_inherit=True)
                source = used[source]
        plain_exec(source, names, local_names, **options)

    builtins.exec = caching_exec  # type: ignore[assignment]
    try:
        importlib.import_module("mxnet")
    finally:
        builtins.exec = plain_exec
    if used.keys() != cached.keys():
        _save(path, used)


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
