"""What a build says about itself."""

from __future__ import annotations

import importlib
import os
from typing import Any

import mxnet as mx

from . import registry
from .operators import public_names


def describe() -> dict[str, Any]:
    (mx.nd.ones((2,)) + 1).wait_to_read()  # a build that imports but cannot compute is no build
    package = os.path.dirname(mx.__file__)
    return {
        "version": mx.__version__,
        "commit": _commit(package),
        "features": features(),
        "package": package,
        "library": os.path.abspath(mx.base._LIB._name),
        "other_code": [],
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
