"""What a build says about itself."""

from __future__ import annotations

import importlib
import os
from typing import Any

import mxnet as mx

from .. import nvidia, process
from . import registry
from .operators import public_names


def describe() -> dict[str, Any]:
    (mx.nd.ones((2,)) + 1).wait_to_read()  # a build that imports but cannot compute is no build
    package = os.path.dirname(mx.__file__)
    nvidias = [path for path in process.loaded_libraries() if nvidia.is_library(path)]
    built_with = features()
    return {
        "version": mx.__version__,
        "commit": _commit(package),
        "features": None if built_with is None else sorted([*built_with, *nvidia.versions(nvidias)]),
        "package": package,
        "library": os.path.abspath(mx.base._LIB._name),
        "other_code": nvidias,
        "operators": public_names(),
        "registry": registry.distinct(),
    }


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
