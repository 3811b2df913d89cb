"""The probe's side of the protocol: one JSON request a line, one JSON reply a line."""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import itertools
import json
import os
import time
from typing import Any, Iterator

import mxnet as mx
import numpy as np

from . import baton, memory, threads, timing, workloads
from .costs import LONG_NS
from .mxnet import libraries, models, operators, tracing
from .mxnet.attribution.tracer import Tracer
from .mxnet.calls import Call, copied
from .mxnet.describe import describe
from .mxnet.failures import explain_failure
from .mxnet.programs import Program, call_of
from .mxnet.tensors import context_of, scale_of


class Probe:
    """Each public method is a request."""

    call: Call | Program
    tracer: Tracer
    leaked_by_tracing = 0

    def __init__(self) -> None:
        self.case: dict[str, Any] | None = None  # the last that was prepared
        self.answer: list[Any] = []
        self.cores: list[int] = []
        self.shared: str | None = None

    def describe(self) -> dict[str, Any]:
        return describe()

    def compute_on(self, device: int) -> float:
        return float(mx.nd.ones((2,), ctx=mx.gpu(device)).sum().asscalar())

    def settle(self, cores: list[int], seed: int, shared: str | None) -> int:
        self.cores, self.shared = cores, shared
        mx.random.seed(seed)
        gc.freeze()  # later collections then look only at what the cases made
        self._pin(cores)
        return os.getpid()

    def prepare(
        self, case: dict[str, Any], phase: str, keep_answer: bool, elsewhere: list[int] | None, warm_long: bool = True
    ) -> dict[str, Any]:
        """Without `warm_long`, a long call is made only once, and the driver sees when it has become warm."""
        with self._working(elsewhere):
            self.__dict__.pop("call", None)
            gc.collect()
            if case["ctx"] != "cpu":
                memory.empty_gpu_pool(context_of(case))
            self.case = case
            self.call = call_of(case, phase, self.shared)
            faults, start = timing.page_faults(), time.perf_counter_ns()
            self.answer = self.call.first_answer()
            first_ns, faults = time.perf_counter_ns() - start, timing.page_faults() - faults
            footprint = self.call.footprint(self.answer)
            self.answer = copied(self.answer) if keep_answer else []
            digest = hashlib.sha1()
            for array in self.answer:
                digest.update(repr((array.shape, array.dtype.name)).encode())
                digest.update(np.ascontiguousarray(array).data)
            is_enough = not warm_long and first_ns > LONG_NS and case["ctx"] == "cpu"
            is_enough &= isinstance(self.call, Call)
            call_ns = first_ns if is_enough else self._warm_up(first_ns, faults)
            return {"first_ns": first_ns, "call_ns": call_ns, "digest": digest.hexdigest(), "footprint": footprint}

    def sample(self, calls: int, batch: int = 1) -> tuple[float, float, float]:
        return timing.sample(self.call.run, calls, batch)

    def take_turns(
        self, samples: int, turns: int, calls: int, batch: int, warm_ups: int, own: str, other: str, leads: bool
    ) -> list[tuple[float, float, float]] | None:
        """Each of the samples has `turns` turns of `calls` calls. The `warm_ups` are turns before them."""
        work = functools.partial(timing.turn, self.call.run, calls, batch)
        done = baton.take_turns(work, warm_ups + samples * turns, own, other, leads)
        if done is None:
            return None
        return [timing.faster_half(itertools.chain(*done[at : at + turns])) for at in range(warm_ups, len(done), turns)]

    def kept_bytes(self) -> int:
        return memory.kept_bytes()

    def series(self, calls: int) -> list[tuple[float, float, float]]:
        return timing.series(self.call.run, calls)

    def watch(self, calls: int) -> tuple[list[int], float]:
        return memory.watch(self.call.run, calls)

    def start_tracing(self) -> None:
        if not hasattr(self, "tracer"):
            self.tracer = Tracer()

    def trace_steps(self, steps: int) -> Any:
        """Up to MXNet 1.5, the engine leaks each profiled operator's tensors. Their page faults must not be timed."""
        memory.fault_in(self.leaked_by_tracing)
        before = memory.kept_bytes()
        traced = self.tracer.trace(self.call.run, steps)
        self.leaked_by_tracing = memory.kept_bytes() - before
        return traced

    def fit_inputs(self, case: dict[str, Any]) -> dict[str, Any]:
        model = models.Exported(case)
        given = case["inputs"] or model.fit()
        model.shapes(given)
        return given

    def threads_used(self) -> int:
        return threads.threads_used(self.call.run)

    def trace(self, case: dict[str, Any]) -> list[str]:
        return tracing.operators_run(Call(case, "forward", self.shared))

    def load_library(self, library: str, op: str) -> None:
        libraries.load(library)
        try:
            operators.find(op)
        except operators.NotInBuildError:
            raise libraries.LibraryError(f"it defines no operator {op}. Check the name.") from None

    def peak_memory(self, elsewhere: list[int] | None) -> int:
        with self._working(elsewhere):
            return memory.peak_bytes(self.call.run)

    def save_answer(self, path: str) -> tuple[float, int]:
        """Returns the scale of the inputs."""
        np.savez(path, *self.answer)
        return scale_of(self.call.inputs())

    def _warm_up(self, wall: float, faults: float) -> float:
        """Given the first call's cost. Returns a warm call's time."""
        run, is_on_gpu = self.call.run, self.call.case["ctx"] != "cpu"
        if is_on_gpu:
            wall, faults = timing.warm_up_gpu(run)
        if isinstance(self.call, Program):  # its steps may differ, so both sides must make the same number
            return timing.sample(run, 1)[0]
        return timing.warm_up(run, wall, faults)

    @contextlib.contextmanager
    def _working(self, elsewhere: list[int] | None) -> Iterator[None]:
        """Untimed work, on another core if the other side is using ours."""
        if elsewhere:
            self._pin(elsewhere)
        try:
            yield
        finally:
            self._pin(self.cores)  # in any case, since MXNet and OpenMP start threads on first use

    def _pin(self, cores: list[int]) -> None:
        for thread in map(int, os.listdir("/proc/self/task")):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cores)
                if len(cores) == 1:
                    # Without this, the engine's thread may or may not preempt its caller, by chance.
                    os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def serve(request_fd: int, reply_fd: int) -> None:
    probe = Probe()
    with open(request_fd, "rb") as requests, open(reply_fd, "wb") as replies:
        for line in requests:
            method, arguments = json.loads(line)
            try:
                reply = {"result": getattr(probe, method)(**arguments)}
            except BaseException as error:  # a workload may call sys.exit
                is_workload = probe.case and probe.case["workload"]
                if is_workload:
                    workloads.print_stack(error)
                case = probe.case if is_workload else arguments.get("case")
                reply = explain_failure(error, case, arguments.get("phase", "forward"))
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()
