"""The probe's side of the protocol: one JSON request a line, one JSON reply a line."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import itertools
import json
import os
import random
import time
from typing import Any, BinaryIO, Iterable, Iterator

import numpy as np

from . import (
    baton,
    compile_cache,
    gaps,
    glances,
    imports,
    memory,
    poisoning,
    process,
    pytests,
    python_profile,
    results,
    threads,
    timing,
    workloads,
)
from .adapter import Adapter, Call, TracedTotal
from .code_pages import CodePages
from .kept_answers import KeptAnswers

SHARED_SEED = 1  # of a case whose random values are to be compared


class Probe:
    """Each public method is a request."""

    call: Call

    def __init__(self, adapter: Adapter) -> None:
        self._adapter, timing.UNTIMED.sync = adapter, adapter.sync
        self.case: dict[str, Any] | None = None  # the last that was prepared
        self.has_run = False  # that case, at least once
        self._phase = "forward"
        self._answers = KeptAnswers(adapter)
        self._code_pages = CodePages()
        self._seeds, self._was_seeded = random.Random(), False
        self.cores: list[int] = []
        self._team: list[int] = []
        self.shared: str | None = None

    def describe(self) -> dict[str, Any]:
        return process.surroundings(self._adapter.describe())

    def import_module(self, name: str) -> None:
        importlib.import_module(name)

    def list_parameters(self, case: dict[str, Any]) -> dict[str, list[str]]:
        imports.hold_to(case["workload"], case["files"], is_test=True)
        return pytests.parameters(case)

    def list_benchmarks(self, case: dict[str, Any]) -> list[str]:
        imports.hold_to(case["workload"], case["files"], is_test=True)
        return pytests.benchmarks(case)

    def compute_on(self, device: int) -> float:
        return self._adapter.compute_on(device)

    def settle(self, cores: list[int], seed: int, shared: str | None) -> int:
        self.cores, self.shared = cores, shared
        self._adapter.seed(seed)
        gc.freeze()  # later collections then look only at what the cases made
        self._code_pages.unmap_shared()
        threads.keep_all_on(cores)
        return os.getpid()

    def prepare(
        self, case: dict[str, Any], phase: str, keep_answer: bool, elsewhere: list[int] | None, warm_long: bool = True
    ) -> dict[str, Any]:
        """Make the case's call, and run it. With `keep_answer`, the answers of its first two runs are kept.

        Without `warm_long`, a long call is not warmed up, and the driver sees when it has become warm.
        """
        with self._working(elsewhere):
            self.__dict__.pop("call", None)
            self._answers.clear()
            gc.collect()
            memory.release_large_top()
            if case["ctx"] != "cpu":
                self._adapter.empty_gpu_pool(case)
            self.case, self._phase, self.has_run = case, phase, False
            self._make_call(case)
            untimed, faults, start = timing.UNTIMED.wall_ns, timing.page_faults(), time.perf_counter_ns()
            answer = self.call.answer()
            first_ns, faults = time.perf_counter_ns() - start, timing.page_faults() - faults
            first_ns -= timing.UNTIMED.wall_ns - untimed
            self.has_run = True
            footprint, kept = self.call.footprint(answer), []
            if keep_answer:
                kept.append(self._answers.keep(self.call, answer))
            del answer
            if keep_answer and self._answers.holds_values:  # now, while both sides have made the same calls
                kept.append(self._answers.keep(self.call, self.call.answer()))
            self._code_pages.copy_shared()
            is_enough = not (warm_long or self._is_on_gpu or self._is_program) and first_ns > timing.LONG_NS
            call_ns = first_ns if is_enough else self._warm_up(first_ns, faults)
            stated = dict(self.call.stated)
            return {"first_ns": first_ns, "call_ns": call_ns, "footprint": footprint, "answers": kept, "stated": stated}

    def compile_anew(self) -> None:
        """The case that this process prepares first is to start with an empty cache of compiled code."""
        compile_cache.CACHE.must_be_empty = True

    def compilation(self) -> dict[str, Any] | None:
        return self.call.compilation()

    def answer_again(self, anew: bool, elsewhere: list[int] | None) -> dict[str, Any]:
        """Keep the answer of one more call. With `anew`, that call is on fresh inputs."""
        with self._working(elsewhere):
            if anew:
                self._make_call(self.__dict__.pop("call").case)
            return self._answers.keep(self.call, self.call.answer())

    def shelter(self) -> dict[str, str]:
        return glances.shelter()

    def echo(self, token: str) -> str:
        return token

    def argument_choices(self, op: str) -> dict[str, Any]:
        return {"choices": self._adapter.argument_choices(op)}

    def glance(self, case: dict[str, Any], phase: str) -> dict[str, Any]:
        """A hunt's `prepare`, which costs little more than the calls themselves."""
        self.__dict__.pop("call", None)
        self._answers.clear()
        glances.collect_garbage()
        if self._team:
            threads.keep_all_on(self.cores)
        self.case, self._phase = case, phase
        try:
            self._make_call(case)
            return glances.glance(self._adapter, self.call, self._answers)
        except Exception as error:
            if poisoning.lost_gpu(self._adapter, error, case):
                raise
            return glances.refusal(self._adapter, error, phase)

    def fastest_call(self, least_ns: float) -> float:
        return glances.fastest_call(self._work, least_ns)

    def sample(self, calls: int, batch: int = 1) -> tuple[float, float, float]:
        return timing.sample(self._work, calls, batch)

    def take_turns(
        self, samples: int, turns: int, calls: int, batch: int, warm_ups: int, own: str, other: str, leads: bool
    ) -> list[tuple[float, float, float]] | None:
        """Each of the samples has `turns` turns of `calls` calls. The `warm_ups` are turns before them."""
        work = functools.partial(timing.turn, self._work, calls, batch)
        done = baton.take_turns(work, warm_ups + samples * turns, own, other, leads)
        if done is None:
            return None
        return [timing.faster_half(itertools.chain(*done[at : at + turns])) for at in range(warm_ups, len(done), turns)]

    def kept_bytes(self) -> int:
        return memory.kept_bytes() + ((self._is_on_gpu and self._adapter.gpu_kept_bytes()) or 0)

    def series(self, calls: int) -> list[tuple[float, float, float]]:
        return timing.series(self._work, calls)

    def watch(self, calls: int) -> tuple[list[int], float]:
        return memory.watch(self._work, calls, self.kept_bytes)

    def gpu_turn(self, device_calls: int, head_start_ns: float, calls: int, batch: int) -> dict[str, Any]:
        """The time on the device, and then the latency. Either is left out if it has no calls."""
        device_ns = self._adapter.gpu_call_ns(self.call.run, device_calls, head_start_ns) if device_calls else None
        return {"device_ns": device_ns, "latency": self.sample(calls, batch) if calls else None}

    def start_tracing(self) -> None:
        self._adapter.start_tracing()

    def trace_steps(self, steps: int, innermost: bool) -> list[TracedTotal]:
        return self._adapter.trace(self.call.run, steps, innermost)

    def profile_python(self, steps: int) -> list[python_profile.FunctionTotal]:
        self._adapter.start_profiling_python()
        return python_profile.profile(self._work, steps, self._adapter.runs_operators)

    def fit_inputs(self, case: dict[str, Any]) -> dict[str, Any]:
        return self._adapter.fit_inputs(case)

    def threads_used(self) -> int:
        return threads.threads_used(self._work)

    def find_team(self) -> list[bool]:
        """For each thread that works on the call, whether it is Python's own."""
        self._team = threads.team(self._work, len(self.cores))
        return [thread == os.getpid() for thread in self._team]

    def pin_team(self) -> None:
        """Until the next untimed work, or the next glance."""
        threads.give_each_a_core(self._team, self.cores)

    def trace(self, case: dict[str, Any]) -> list[str]:
        return self._adapter.operators_run(case, self.shared)

    def load_library(self, library: str, op: str) -> None:
        self._adapter.load_library(library, op)

    def peak_memory(self, elsewhere: list[int] | None) -> int:
        with self._working(elsewhere):
            counted = self._adapter.peak_bytes(self.call.run, self._is_on_gpu)
            return memory.peak_bytes(self._work) if counted is None else counted

    def save_answer(self, path: str, number: int = 0) -> bool:
        """Write one of the answers that were kept since `prepare`, as NumPy's .npz."""
        self._answers.save(self.call, path, number)
        return True

    def input_size(self) -> tuple[float, int]:
        return results.input_size(self._adapter.as_array(each) for each in self.call.inputs() if np.prod(each.shape))

    def _make_call(self, case: dict[str, Any]) -> None:
        if case["seeded"]:
            self._adapter.seed(SHARED_SEED)
        elif self._was_seeded:
            self._adapter.seed(self._seeds.getrandbits(30))
        self._was_seeded = case["seeded"]
        self.call = self._adapter.call(case, self._phase, self.shared)

    @property
    def _work(self) -> timing.Work:
        return timing.Work(self.call.run, self._adapter.sync)

    @property
    def _is_on_gpu(self) -> bool:
        return bool(self.case and self.case["ctx"] != "cpu")

    @property
    def _is_program(self) -> bool:
        return bool(self.case and (self.case["workload"] or self.case["model"]))

    def _warm_up(self, wall: float, faults: float) -> float:
        """Given the first call's cost. Returns a warm call's time."""
        if self._is_on_gpu:
            wall, faults = timing.warm_up_gpu(self._work)
        if self._is_program:  # its steps may differ, so both sides must make the same number
            return timing.sample(self._work, 1)[0]
        return timing.warm_up(self._work, wall, faults)

    @contextlib.contextmanager
    def _working(self, elsewhere: list[int] | None) -> Iterator[None]:
        """Untimed work, on another core if the other side is using ours."""
        threads.keep_all_on(elsewhere or self.cores)
        try:
            yield
        finally:
            threads.keep_all_on(self.cores)  # in any case, since engines and OpenMP start threads on first use


def serve(adapter: Adapter, request_fd: int, reply_fd: int) -> None:
    with open(request_fd, "rb") as requests, open(reply_fd, "wb") as replies:
        _answer(Probe(adapter), adapter, requests, replies)


def _answer(probe: Probe, adapter: Adapter, requests: Iterable[bytes], replies: BinaryIO) -> None:
    for line in requests:
        method, arguments = json.loads(line)
        try:
            reply = {"result": getattr(probe, method)(**arguments)}
        except pytests.NotStartedError:
            reply = None
        except BaseException as error:  # a workload may call sys.exit
            case = None if method == "prepare" and probe.has_run else arguments.get("case")
            if probe.case and probe.case["workload"]:
                case = probe.case
                workloads.print_stack(error)
            lost_gpu = probe.case and poisoning.lost_gpu(adapter, error, probe.case)
            reply = lost_gpu or gaps.explain_failure(adapter, error, case, arguments.get("phase", "forward"))
        if reply is None:
            again = functools.partial(_answer, probe, adapter, itertools.chain([line], requests), replies)
            pytests.run(arguments["case"], again)
            return
        # A file name in another encoding brings surrogates into a text, which no table could store.
        replies.write(json.dumps(reply, ensure_ascii=False).encode(errors="replace") + b"\n")
        replies.flush()
