"""Noticing that a kernel's fault has ruined this process's CUDA context.

After a bad address, a failed assertion or a failed launch, every later CUDA call fails too. Only a new process helps.
"""

from __future__ import annotations

import contextlib
import re

from .adapter import GPU_IS_FULL, Adapter, Case

_LASTING = re.compile(
    r"illegal (memory access|instruction|address)|device-side assert triggered|unspecified launch failure"
    r"|misaligned address|launch timed out|hardware stack error|invalid program counter|uncorrectable (ECC|NVLink)"
)


def lost_gpu(adapter: Adapter, error: BaseException, case: Case) -> dict[str, str] | None:
    """The failure as a crash, which ends the process, or None if its GPU still works."""
    text = str(error)
    # cuDNN and cuBLAS report such a fault in words of their own, so the GPU itself is tried too.
    is_worth_trying = case["ctx"] != "cpu" and not GPU_IS_FULL.search(text)
    if _LASTING.search(text) or (is_worth_trying and not _still_computes(adapter, case)):
        return {**adapter.explain_failure(error, None, "forward"), "status": "crashed"}
    return None


def _still_computes(adapter: Adapter, case: Case) -> bool:
    with contextlib.suppress(Exception):
        adapter.sync()  # MXNet holds on to an ordinary error until the next sync
    try:
        adapter.compute_on(int(case["ctx"][4:-1]))
    except Exception:
        return False
    return True
