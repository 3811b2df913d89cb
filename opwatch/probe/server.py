"""The probe's side of the protocol: one JSON request a line, one JSON reply a line."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import json
import os
import re
import time
from typing import Any, Iterator

import mxnet as mx
import numpy as np

from . import memory, timing
from .calls import Call, forget_tensors
from .describe import describe
from .operators import NotInBuildError

OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|out of memory|Cannot allocate", re.IGNORECASE)
NO_GRADIENT = re.compile(r"non-differentiable|not in a computational graph|no inputs in computation graph")
UNKNOWN_ARGUMENT = re.compile(r"Cannot find argument|valid values are")


class Probe:
    """Each public method is a request."""

    call: Call

    def __init__(self) -> None:
        self.answer: list[Any] = []
        self.cores: list[int] = []
        self.shared: str | None = None

    def describe(self) -> dict[str, Any]:
        return describe()

    def settle(self, cores: list[int], seed: int, shared: str | None) -> int:
        self.cores, self.shared = cores, shared
        mx.random.seed(seed)
        gc.freeze()  # later collections then look only at what the cases made
        self._pin(cores)
        return os.getpid()

    def prepare(
        self, case: dict[str, Any], phase: str, keep_answer: bool, elsewhere: list[int] | None
    ) -> dict[str, Any]:
        with self._working(elsewhere):
            self.__dict__.pop("call", None)
            gc.collect()
            self.call = Call(case, phase, self.shared)
            faults, start = timing.page_faults(), time.perf_counter_ns()
            self.answer = self.call.first_answer(keep_answer)
            wall, faults = time.perf_counter_ns() - start, timing.page_faults() - faults
            digest = hashlib.sha1()
            for array in self.answer:
                digest.update(repr((array.shape, array.dtype.name)).encode())
                digest.update(np.ascontiguousarray(array).data)
            return {"call_ns": timing.warm_up(self.call.run, wall, faults), "digest": digest.hexdigest()}

    def sample(self, calls: int, batches: int = 1) -> tuple[float, float, float]:
        return timing.sample(self.call.run, calls, batches)

    def peak_memory(self, elsewhere: list[int] | None) -> int:
        with self._working(elsewhere):
            return memory.peak_bytes(self.call.run)

    def release(self) -> None:
        self.__dict__.pop("call", None)
        self.answer = []
        forget_tensors()
        gc.collect()
        memory.return_free_pages()

    def save_answer(self, path: str) -> None:
        np.savez(path, *self.answer)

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
            except Exception as error:
                reply = {"status": _classify(error, arguments), "reason": _first_line(error)}
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


def _classify(error: Exception, request: dict[str, Any]) -> str:
    _drain_errors()
    text = str(error)
    if isinstance(error, NotInBuildError) or UNKNOWN_ARGUMENT.search(text):
        return "missing"
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text):
        return "out_of_memory"
    if NO_GRADIENT.search(text) or ("case" in request and _only_the_type_fails(request["case"], request["phase"])):
        return "unsupported"
    return "error"


def _only_the_type_fails(case: dict[str, Any], phase: str) -> bool:
    """MXNet words "unsupported type" in dozens of ways, so try the same call in float32."""
    if case["dtype"] == "float32":
        return False
    try:
        Call({**case, "dtype": "float32"}, phase).first_answer(keep=False)
    except Exception:
        _drain_errors()
        return False
    return True


def _drain_errors() -> None:
    """The engine holds on to an error until a sync, where it would be blamed on the next case."""
    with contextlib.suppress(Exception):
        mx.nd.waitall()


def _first_line(error: Exception) -> str:
    """MXNet's message without its time stamp, source line and stack."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith(("Traceback", " "))]
    text = re.sub(r"\[\d\d:\d\d:\d\d\] \S+:\d+: |^MXNetError: ", "", lines[0] if lines else "").strip()
    return (text if isinstance(error, (mx.MXNetError, NotInBuildError)) else f"{type(error).__name__}: {text}")[:300]
