"""Making sure that what looks like a gap in a build is none in the probe.

A case that both builds lack is excused. If the probe itself no longer fitted a framework, every case could look so.
"""

from __future__ import annotations

from .adapter import Adapter, Case, NotInBuildError
from .pytests import SkippedError

GAPS = ("missing", "unsupported")


def explain_failure(adapter: Adapter, error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
    """The `status` and `reason` of a failure. It is a gap only if an operator that every version has still runs."""
    if isinstance(error, SkippedError):
        return {"status": "unsupported", "reason": str(error)[:500]}
    failure = adapter.explain_failure(error, case, phase)
    if case and case["workload"] and isinstance(error, ModuleNotFoundError):
        failure["reason"] += ". Add its package with --with, or with `with` in the flavor's settings"
    if failure["status"] not in GAPS:
        return failure
    if not case:  # as when a call fails that has run before
        return failure if isinstance(error, NotInBuildError) else {**failure, "status": "error"}
    plain: Case = {
        **case,
        "values": {},
        "dtype": "float32",
        "library": None,
        "model": None,
        "workload": None,
        "compile": False,
    }
    for op, inputs in adapter.control_calls(case):
        try:
            if adapter.call({**plain, "op": op, "inputs": inputs}, phase, None).answer():
                return failure
        except Exception as other:
            adapter.explain_failure(other, None, phase)  # which also clears it from the framework
    reason = f"the simplest operators fail in this way too, so opwatch may not fit this build: {failure['reason']}"
    return {"status": "error", "reason": reason}
