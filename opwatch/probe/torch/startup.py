"""Importing PyTorch quickly, since every process pair pays for it."""

from __future__ import annotations

import importlib
import sys

from ..deferring import defer

# Nearly a third of the import, and only for tensors without data, which the compiler traces with.
SHAPE_RULES = "torch._meta_registrations"


def import_framework() -> None:
    defer(SHAPE_RULES)
    torch = importlib.import_module("torch")
    if torch.get_num_threads() > 1:  # as users do; unlike the variables, it also stops MKL from choosing fewer
        torch.set_num_threads(torch.get_num_threads())


def finish_import() -> None:
    """For code that may use any part of PyTorch."""
    if not hasattr(sys.modules[SHAPE_RULES], "__file__"):
        del sys.modules[SHAPE_RULES]
        importlib.import_module(SHAPE_RULES)
