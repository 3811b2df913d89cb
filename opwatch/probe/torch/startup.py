"""Importing PyTorch."""

from __future__ import annotations

import importlib


def import_framework() -> None:
    importlib.import_module("torch")
