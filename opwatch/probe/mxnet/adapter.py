"""MXNet behind the probe's interface."""

from __future__ import annotations

import types
from typing import Any, Callable

import mxnet as mx
import numpy as np

from .. import memory
from ..adapter import Adapter, Call, Case, NotInBuildError, TracedTotal
from . import calls, choices, describe, failures, libraries, models, operators, programs, tensors, tracing
from .attribution import profiler
from .attribution.tracer import Tracer


class MXNetAdapter(Adapter):
    _tracer: Tracer
    _leaked_by_tracing = 0

    def __init__(self) -> None:
        self.sync = mx.nd.waitall

    def describe(self) -> dict[str, Any]:
        return describe.describe()

    def seed(self, seed: int) -> None:
        mx.random.seed(seed)

    def call(self, case: Case, phase: str, shared: str | None) -> Call:
        return programs.call_of(case, phase, shared)

    def as_array(self, value: Any) -> Any:
        if not isinstance(value, mx.nd.NDArray):
            return np.array(value)
        return tensors.as_array(value)

    def explain_failure(self, error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
        return failures.explain_failure(error, case, phase)

    def control_calls(self, case: Case) -> list[tuple[str, dict[str, Any]]]:
        if case["op"].startswith("gluon.") and not operators.IS_VERSION_2:
            return [(f"gluon.nn.{name}", {"data": [2, 2], "alpha": 0.5}) for name in ("LeakyReLU", "ELU")]
        return [(name, {"data": [2, 2], "axis": 0}) for name in ("sum", "nansum", "flip")]

    def operators_run(self, case: Case, shared: str | None) -> list[str]:
        return tracing.operators_run(calls.OperatorCall(case, "forward", shared))

    def argument_choices(self, op: str) -> dict[str, list[Any]]:
        return choices.of(op)

    def start_tracing(self) -> None:
        if not hasattr(self, "_tracer"):
            self._tracer = Tracer()

    def trace(self, run: Callable[[], Any], steps: int, innermost: bool) -> list[TracedTotal]:
        """Up to MXNet 1.5, the engine leaks each profiled operator's tensors. Their page faults must not be timed."""
        memory.fault_in(self._leaked_by_tracing)
        before = memory.kept_bytes()
        traced = self._tracer.trace(run, steps)
        self._leaked_by_tracing = memory.kept_bytes() - before
        return traced

    def runs_operators(self, code: types.CodeType | str) -> bool:
        """The engine of a traced process does an operator's work inside the call into MXNet's library."""
        return "mxnet." in code if isinstance(code, str) else "_LIB" in code.co_names

    def compute_on(self, device: int) -> float:
        return float(mx.nd.ones((2,), ctx=mx.gpu(device)).sum().asscalar())

    def empty_gpu_pool(self, case: Case) -> None:
        mx.nd.waitall()
        context = tensors.context_of(case)
        if hasattr(context, "empty_cache"):  # from 1.5
            context.empty_cache()

    def gpu_call_ns(self, run: Callable[[], Any], calls: int, head_start_ns: float) -> float | None:
        """The engine's streams are private. But its profiler times each operator from its launch to its end."""
        if tuple(map(int, mx.__version__.split(".")[:2])) < (1, 6):  # whose profiler leaks each operator's tensors
            return None
        with profiler.recording() as events:
            for _ in range(calls):
                run()
                mx.nd.waitall()  # or calls would overlap on the engine's two streams, and count twice
        return sum(nanoseconds for _, _, nanoseconds in events) / calls

    def fit_inputs(self, case: Case) -> dict[str, Any]:
        model = models.Exported(case)
        given = case["inputs"] or model.fit()
        model.shapes(given)
        return given

    def load_library(self, library: str, op: str) -> None:
        libraries.load(library)
        try:
            operators.find(op)
        except NotInBuildError:
            raise libraries.LibraryError(f"it defines no operator {op}. Check the name.") from None


ADAPTER = MXNetAdapter()
