"""Running a case under torch.compile, and asking the compiler what it has done.

PyTorch has no public way to count graph breaks and recompiles. The records that are read here are in 2.1 to 2.13.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import importlib
import inspect
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
import types
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

from .. import compile_cache
from ..adapter import Call, Case
from ..compile_cache import CACHE
from ..imports import STARTING_PATH
from ..pytests import PreparedStep
from . import devices, startup

_REAL_COMPILE = torch.compile
_own_compiles: list[Any] = []  # the arguments with which the workload's set-up has called torch.compile
_RESUMED = re.compile(r"^(<|torch_dynamo_)?resume[ _]in[ _]|(_at_\d+|>)$")  # around the name of a function's rest
MAX_REASON = 120


class CannotCompileError(Exception):
    """This build has no compiler for its Python, or the compiler takes no part of the case."""


class _FrameCompiles:
    """Stands in for the compiler's function that takes one frame, to count and time its calls."""

    def __init__(self) -> None:
        self.counts: collections.Counter[types.CodeType] = collections.Counter()
        self.nanoseconds = 0
        self._real: Callable[..., Any] | None = None

    def watch(self) -> None:
        if not self._real:
            self._real, torch._dynamo.convert_frame._compile = torch._dynamo.convert_frame._compile, self

    def __call__(self, code: types.CodeType, *arguments: Any, **named: Any) -> Any:
        assert self._real
        self.counts[code] += 1
        start = time.perf_counter_ns()
        try:
            return self._real(code, *arguments, **named)
        finally:
            self.nanoseconds += time.perf_counter_ns() - start


_FRAMES = _FrameCompiles()


class WatchedCall(Call):
    """A call that is compiled, or a workload's, which may compile by itself."""

    def __init__(self, case: Case, phase: str, shared: str | None, make: Callable[[], Call]) -> None:
        if os.path.isdir(os.path.join(sys.base_prefix, "conda-meta")):
            os.environ.setdefault("CONDA_PREFIX", sys.base_prefix)  # conda-forge's build finds its headers there
        CACHE.enter(case, phase, shared)
        if case["compile"]:
            _start(case, phase)
        if case["workload"]:
            gc.enable()  # and it stays on
        with _collecting_garbage():
            self._call = make()
        self.case, self.run, self.stated = case, self._call.run, self._call.stated
        self.phase = phase
        self._rest_of_first_ns: float | None = None  # beside compiling frames, as in compiling a backward pass

    def answer(self) -> list[Any]:
        before = devices.random_state()
        answer = self._first_answer() if self._rest_of_first_ns is None else self._call.answer()
        self.left_out, after = self._call.left_out, devices.random_state()
        if self.case["workload"] and (self.draws or after != before):
            self.draws = torch.initial_seed(), after
        return answer

    def inputs(self) -> list[Any]:
        return self._call.inputs()

    def footprint(self, answer: list[Any]) -> dict[str, Any] | None:
        return self._call.footprint(answer)

    def compilation(self) -> dict[str, Any] | None:
        if not _has_compiled():
            return None
        return {
            "was_cold": CACHE.was_empty,
            "was_cached": CACHE.was_filled,
            "nanoseconds": _FRAMES.nanoseconds + (self._rest_of_first_ns or 0),
            "graph_breaks": _graph_breaks(),
            "recompiles": _recompiles(),
        }

    def _first_answer(self) -> list[Any]:
        clock, start = _FRAMES.nanoseconds, time.perf_counter_ns()
        with _collecting_garbage():
            answer = self._call.answer()
        self._rest_of_first_ns = time.perf_counter_ns() - start - (_FRAMES.nanoseconds - clock)
        if self.case["compile"] and not _has_compiled():
            breaks = "".join(f"; it gave up at {each['words']}" for each in _graph_breaks()[:1])
            raise CannotCompileError(f"torch.compile makes no graph of it, so it would run eagerly{breaks}")
        CACHE.offer()
        return answer


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function under torch.compile, unless it is of a workload that has called torch.compile in its own way."""
    if torch.compile is _noting_compile:
        torch.compile = _REAL_COMPILE
    if _own_compiles:
        return function
    if isinstance(function, PreparedStep):
        function.target = compiled(function.target)
        return function
    if isinstance(function, functools.partial):  # which the older compilers cannot look into
        return functools.partial(compiled(function.func), *function.args, **function.keywords)

    def step(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    # The compiler fails on a graph that enters inference mode, unless it is called in that mode.
    result: Callable[..., Any] = torch.compile(step)
    if _enters_inference_mode(function):
        result = torch.inference_mode()(result)
    return result


def _enters_inference_mode(function: Any) -> bool:
    """By a decorator, or by a block in its own text."""
    if not inspect.isfunction(function):
        return False
    decorator = getattr(inspect.getclosurevars(function).nonlocals.get("ctx_factory"), "__self__", None)
    if isinstance(decorator, torch.inference_mode) or "inference_mode" in function.__code__.co_names:
        return True
    return _enters_inference_mode(getattr(function, "__wrapped__", None))


def _start(case: Case, phase: str) -> None:
    """Does all that the compiler needs whatever it compiles, so that none of it is timed."""
    startup.finish_import()
    try:
        _REAL_COMPILE(abs)
    except RuntimeError as error:  # as in "not supported on Python 3.12+"
        raise CannotCompileError(f"PyTorch {torch.__version__} cannot compile here: {error}") from None
    if not _has_compiled():
        importlib.import_module("torch._inductor.compile_fx")
        with contextlib.suppress(Exception):  # what is wrong with the host's compiler shows in the case's own compile
            _test_vector_units()
            _compile_a_trifle()
    _FRAMES.watch()
    if case["workload"]:
        torch.compile = _noting_compile
        return
    torch._dynamo.reset()  # of the case's other phase
    torch._dynamo.utils.counters.clear()
    _FRAMES.counts, _FRAMES.nanoseconds = collections.Counter(), 0
    if phase == "backward" and hasattr(torch._functorch.config, "donated_buffer"):
        torch._functorch.config.donated_buffer = False  # one recorded graph is run again and again


def _test_vector_units() -> None:
    """For each unit, every process would start another interpreter. The build's cache remembers the results."""
    if not hasattr(torch._inductor, "cpu_vec_isa"):  # up to 2.4
        torch._inductor.codecache.pick_vec_isa()
        return
    units = torch._inductor.cpu_vec_isa
    check_build = units.VecISA.check_build

    def remembered(unit: Any, code: str) -> bool:
        program = shutil.which(os.environ.get("CXX", "g++"))
        key = compile_cache.digest(str(unit), code, program, program and os.path.getmtime(program))
        passed, failed = (Path(compile_cache.root(), f"{key}.{result}") for result in ("passed", "failed"))
        if not (passed.exists() or failed.exists()):
            # Twice, since a failure by chance would leave this build with slower code for good.
            (passed if check_build(unit, code) or check_build(unit, code) else failed).touch()
        return passed.exists()

    units.VecISA.check_build = remembered
    try:
        units.pick_vec_isa()
    finally:
        units.VecISA.check_build = check_build


def _compile_a_trifle() -> None:
    """A build's first compile on a host also writes bytecode and precompiles headers, which would pass for a slowdown.

    It happens in a child, so that this process is like every later one.
    """
    done = Path(compile_cache.root(), "has-compiled")
    if done.exists():
        return
    with tempfile.TemporaryDirectory(dir=compile_cache.root()) as folder:
        child = os.fork()
        if not child:
            try:
                os.environ[compile_cache.CACHE_VARIABLE] = folder
                _REAL_COMPILE(lambda numbers: (numbers @ numbers).exp())(torch.ones(16, 16))
                done.touch()
            finally:
                os._exit(0)
        os.waitpid(child, 0)


def _noting_compile(*arguments: Any, **options: Any) -> Any:
    """A library that compiles one of its helpers as it is imported has not compiled the workload's step."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    imported = (frame for frame in frames if frame.f_code.co_name == "<module>" and frame.f_back)
    if not any(frame.f_code.co_filename.startswith(tuple(STARTING_PATH)) for frame in imported):
        _own_compiles.append(options)
    return _REAL_COMPILE(*arguments, **options)


@contextlib.contextmanager
def _collecting_garbage() -> Iterator[None]:
    """As in a user's process, where collecting is a good part of a compile's time."""
    was_enabled = gc.isenabled()
    gc.enable()
    try:
        yield
    finally:
        if not was_enabled:
            gc.disable()


def _has_compiled() -> bool:
    return "torch._dynamo" in sys.modules and torch._dynamo.utils.counters["stats"]["unique_graphs"] > 0


def _graph_breaks() -> list[dict[str, Any]]:
    """One for each line. The compiler reports it again for each function that it is called from, and each recompile."""
    found: dict[tuple[str, int], dict[str, Any]] = {}
    for each in torch._dynamo.utils.graph_break_reasons:
        if each.user_stack:
            frame = each.user_stack[-1]
            incident = _incident(frame.filename, frame.lineno, frame.name, each.reason, 1)
            found.setdefault((frame.filename, frame.lineno), incident)
    return list(found.values())


def _recompiles() -> list[dict[str, Any]]:
    """One for each function that was compiled more than once, with the last guard that failed."""
    found = []
    for code, count in _FRAMES.counts.items():
        if count > 1:
            failures = torch._dynamo.utils.guard_failures.get(code) or ["a guard failed"]  # 2.1 keeps none
            reason = re.sub(r"^\d+/\d+: ", "", str(failures[-1]))
            found.append(_incident(code.co_filename, code.co_firstlineno, code.co_name, reason, count - 1))
    return found


def _incident(path: str, line: int, function: str, reason: str, count: int) -> dict[str, Any]:
    file, function = os.path.basename(path), _RESUMED.sub("", function) if "resume" in function else function
    place = "the step" if path == __file__ else f"{function} at {file}:{line}"
    why = re.sub(r"( at)? 0x[0-9a-f]+", "", (reason.strip().splitlines() or [""])[0])[:MAX_REASON]
    return {"function": f"{file} {function}", "count": count, "words": f"{place} ({why})"}
