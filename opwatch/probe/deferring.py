"""Leaving out of a framework's import what a probe seldom needs."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any


def defer(name: str) -> None:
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
