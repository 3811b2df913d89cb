"""PyTorch behind the probe's interface."""

from __future__ import annotations

import functools
import types
from typing import Any, Callable

import numpy as np
import torch

from .. import results
from ..adapter import Adapter, Call, Case, TracedTotal
from . import choices, compiler, devices, failures, operators, profiler, programs, registry, startup


class TorchAdapter(Adapter):
    def __init__(self) -> None:
        self.sync = devices.sync

    def describe(self) -> dict[str, Any]:
        return registry.describe()

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def call(self, case: Case, phase: str, shared: str | None) -> Call:
        make = functools.partial(programs.call_of, case, phase, shared)
        return compiler.WatchedCall(case, phase, shared, make) if case["compile"] or case["workload"] else make()

    def as_array(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return np.array(value)
        if value.is_quantized:
            return results.labelled(np.array(value.int_repr().cpu().numpy()), str(value.dtype).rpartition(".")[2])
        tensor = value.detach().to_dense().cpu().resolve_conj().resolve_neg()
        if tensor.dtype == torch.bfloat16:
            return results.labelled(np.array(tensor.float().numpy()), "bfloat16")
        if tensor.dtype == torch.complex32:  # as a GPU's FFT of float16 gives
            return results.labelled(np.array(tensor.to(torch.complex64).numpy()), "complex32")
        return np.array(tensor.numpy())

    def explain_failure(self, error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
        return failures.explain_failure(error, case, phase)

    def control_calls(self, case: Case) -> list[tuple[str, dict[str, Any]]]:
        if case["op"].startswith(f"{operators.MODULE}.") and case["op"].count(".") == 2:
            return [(f"{operators.MODULE}.{name}", {"input": [2], "dim": 0}) for name in ("Softmax", "Softmin", "GLU")]
        namespace = operators.ATEN if case["op"].startswith(operators.ATEN) else "torch"
        return [(f"{namespace}.{name}", {"input": [2], "other": [2]}) for name in ("mul", "atan2", "hypot")]

    def operators_run(self, case: Case, shared: str | None) -> list[str]:
        return registry.operators_run(case, shared)

    def argument_choices(self, op: str) -> dict[str, list[Any]]:
        return choices.of(op)

    def start_tracing(self) -> None:
        startup.finish_import()  # torch.profiler brings in the compiler

    def trace(self, run: Callable[[], Any], steps: int, innermost: bool) -> list[TracedTotal]:
        return profiler.trace(run, steps, innermost)

    def start_profiling_python(self) -> None:
        profiler.give_symbols_frames()

    def runs_operators(self, code: types.CodeType | str) -> bool:
        return isinstance(code, str) and "torch." in code

    def compute_on(self, device: int) -> float:
        return float(torch.ones(2, device=f"cuda:{device}").sum())

    def empty_gpu_pool(self, case: Case) -> None:
        devices.sync()
        torch.cuda.empty_cache()

    def gpu_call_ns(self, run: Callable[[], Any], calls: int, head_start_ns: float) -> float | None:
        return devices.busy_ns(run, calls, head_start_ns)

    def peak_bytes(self, run: Callable[[], Any], is_on_gpu: bool) -> int:
        if not is_on_gpu:
            return profiler.peak_bytes(run)
        devices.sync()
        torch.cuda.reset_peak_memory_stats()
        before = self.gpu_kept_bytes()
        run()
        devices.sync()
        return int(torch.cuda.max_memory_allocated()) - before

    def gpu_kept_bytes(self) -> int:
        return int(torch.cuda.memory_allocated())


ADAPTER = TorchAdapter()
