"""Where a case runs, and waiting for it."""

from __future__ import annotations

import torch

from ..adapter import Case


def enter(case: Case) -> str:
    """Its GPU becomes the current one, to which the sync, the events and the allocator's figures refer."""
    if case["ctx"] == "cpu":
        return "cpu"
    device = f"cuda:{case['ctx'][4:-1]}"
    torch.cuda.set_device(device)
    return device


def sync() -> None:
    """Calls on the CPU have finished when they return. But a workload may use a GPU whatever its context is."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
