"""Plain Python behind the probe's interface. It runs workloads, and has no operators."""

from __future__ import annotations

import os
import platform
import random
from typing import Any, Callable

import numpy as np

from .. import results, workloads
from ..adapter import Adapter, Call, Case, NotInBuildError, TracedTotal


class WorkloadCall(Call):
    def __init__(self, case: Case) -> None:
        self.case = case
        self.run, self.stated = workloads.bind(case)

    def inputs(self) -> list[Any]:
        return []

    def answer(self) -> list[Any]:
        parts = results.Parts(self.run(), np.ndarray)
        self.left_out = parts.left_out
        return parts.values


class PythonAdapter(Adapter):
    def __init__(self) -> None:
        self.sync = lambda: None

    def describe(self) -> dict[str, Any]:
        return {
            "version": platform.python_version(),
            "commit": None,
            "features": [],
            "package": os.path.dirname(np.__file__),
            "library": np.__file__,
            "other_code": [],
            "operators": [],
            "registry": {},
        }

    def seed(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)

    def call(self, case: Case, phase: str, shared: str | None) -> Call:
        if not case["workload"]:
            raise NotInBuildError("a build without a framework runs only workloads")
        return WorkloadCall(case)

    def as_array(self, value: Any) -> Any:
        array = np.array(value)
        if array.dtype.kind in "OSUMm":  # text, dates and objects are compared by how they are written
            return results.labelled(np.frombuffer(repr(array.tolist()).encode(), np.uint8), "text")
        return array

    def explain_failure(self, error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
        reason = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
        if not isinstance(error, workloads.WorkloadError):
            reason = f"{type(error).__name__}: {reason}".rstrip(": ")
        return {"status": "out_of_memory" if isinstance(error, MemoryError) else "error", "reason": reason[:500]}

    def control_calls(self, case: Case) -> list[tuple[str, dict[str, Any]]]:
        return []

    def operators_run(self, case: Case, shared: str | None) -> list[str]:
        return []

    def trace(self, run: Callable[[], Any], steps: int, innermost: bool) -> list[TracedTotal]:
        return []

    def compute_on(self, device: int) -> float:
        raise NotInBuildError("a build without a framework cannot wait for a GPU")

    def empty_gpu_pool(self, case: Case) -> None:
        """It has none."""


ADAPTER = PythonAdapter()
