"""Loading a user's workload. Its process runs nothing else, so it may change whatever it likes."""

from __future__ import annotations

import faulthandler
import gc
import multiprocessing.util
import os
import signal
import sys
import traceback
import types
from typing import Any, Callable, NamedTuple

from . import imports, pytests
from .stacks import MARK, SIGNAL

MAX_TOLERANCE = 0.5  # from there on, an answer of zeros would agree with any other
_ALL_CORES = os.sched_getaffinity(0)  # before the process is pinned


class WorkloadError(Exception):
    pass


class Workload(NamedTuple):
    step: Callable[[], Any]
    stated: dict[str, Any]  # how its answer may differ, under the names that a case has for that


def bind(case: dict[str, Any]) -> Workload:
    """Run its set-up. The text comes with the case, so that a finding is judged by the code that it was found with."""
    path = case["workload"]
    faulthandler.enable()
    faulthandler.register(getattr(signal, SIGNAL))
    gc.enable()  # unlike an operator's call, a step may leave cycles that hold tensors
    _let_children_leave_the_pinned_cores()
    if case["choices"] is not None:
        return _of_test(case)
    name = os.path.splitext(os.path.basename(path))[0]
    if name in sys.modules:
        name += "_workload"
    module = types.ModuleType(name)
    module.__file__, sys.modules[module.__name__] = path, module
    sys.argv = [path]
    sys.path.insert(0, os.path.dirname(path))
    if case["files"] is not None:
        imports.hold_to(path, case["files"])
    exec(compile(case["source"], path, "exec", dont_inherit=True), vars(module))
    if case["op"] not in vars(module):
        raise WorkloadError(f"running the file defined no {case['op']}. Define it at the top level")
    function = vars(module)[case["op"]]
    step = function()
    if not callable(step):
        given = "None" if step is None else f"a {type(step).__name__}"
        raise WorkloadError(f"{case['op']} returned {given}, and no step. Return a function that takes no arguments")
    return Workload(step, _stated_by(function, case["op"]))


def _let_children_leave_the_pinned_cores() -> None:
    """A data loader's processes work beside the step, as they do for users, however they are started."""
    spawn = multiprocessing.util.spawnv_passfds

    def release(process: int = 0) -> None:
        os.sched_setaffinity(process, _ALL_CORES)
        os.sched_setscheduler(process, os.SCHED_OTHER, os.sched_param(0))

    def spawn_released(*arguments: Any) -> int:
        child = spawn(*arguments)
        release(child)
        return child

    os.register_at_fork(after_in_child=release)
    multiprocessing.util.spawnv_passfds = spawn_released  # type: ignore[assignment]


def _of_test(case: dict[str, Any]) -> Workload:
    if not pytests.has_started():
        imports.hold_to(case["workload"], case["files"], is_test=True)
    try:
        step, function = pytests.step()
    except pytests.PytestError as error:
        raise WorkloadError(str(error)) from None
    return Workload(step, _stated_by(function, case["op"]))


def _stated_by(function: Any, name: str) -> dict[str, Any]:
    """What the function's attributes say about how its answer may differ."""
    stated = {key: getattr(function, key) for key in ("tolerance", "quantised", "cancels") if hasattr(function, key)}
    for key, value in stated.items():
        if key == "tolerance" and not (isinstance(value, (int, float)) and 0 <= value < MAX_TOLERANCE):
            raise WorkloadError(f"{name}.tolerance is {value!r}. Give a number from 0 to below {MAX_TOLERANCE}")
        if key != "tolerance" and not isinstance(value, bool):
            raise WorkloadError(f"{name}.{key} is {value!r}. Give True or False")
    return stated


def print_stack(error: BaseException) -> None:
    """In the form in which faulthandler prints that of a crash or a hang."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 1))
    lines = [MARK, *(f'  File "{path}", line {line}' for path, line in reversed(places)), ""]
    os.write(2, "\n".join(lines).encode("ascii", "backslashreplace"))
