"""What a build says about itself."""

from __future__ import annotations

import ctypes
import importlib
import os
import re
from typing import Any

import mxnet as mx

from .. import process
from . import registry
from .operators import public_names

_NVIDIAS = re.compile(r"libcu(dnn|blas)")  # their kernels are as much a part of an operator as MXNet's own


def describe() -> dict[str, Any]:
    (mx.nd.ones((2,)) + 1).wait_to_read()  # a build that imports but cannot compute is no build
    package = os.path.dirname(mx.__file__)
    nvidias = [path for path in process.loaded_libraries() if _NVIDIAS.match(os.path.basename(path))]
    built_with = features()
    return {
        "version": mx.__version__,
        "commit": _commit(package),
        "features": None if built_with is None else sorted([*built_with, *_versions(nvidias)]),
        "package": package,
        "library": os.path.abspath(mx.base._LIB._name),
        "other_code": nvidias,
        "operators": public_names(),
        "registry": registry.distinct(),
    }


def _versions(libraries: list[str]) -> list[str]:
    """Such as CUDNN_7.6.5. Their files' names need not tell, and asking them needs no GPU."""
    found = []
    for path in libraries:
        name = os.path.basename(path)[len("lib") :].partition(".so")[0]
        if name in ("cudnn", "cublas"):
            numbers = [ctypes.c_int() for _ in range(3)]
            for part, number in enumerate(numbers):  # major, minor, patch
                ctypes.CDLL(path)[f"{name}GetProperty"](part, ctypes.byref(number))
            found.append(f"{name.upper()}_{'.'.join(str(number.value) for number in numbers)}")
    return found


def _commit(package: str) -> str | None:
    try:
        with open(os.path.join(package, "COMMIT_HASH")) as file:
            return file.read().strip() or None
    except FileNotFoundError:
        return None


def features() -> list[str] | None:
    try:
        runtime = importlib.import_module("mxnet.runtime")
    except ImportError:  # before 1.5
        return None
    return sorted(name for name, feature in runtime.Features().items() if feature.enabled)
