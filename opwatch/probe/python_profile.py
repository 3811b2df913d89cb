"""The time that a step spends in each Python function, apart from the framework's operators."""

from __future__ import annotations

import collections
import cProfile
import functools
import os
import sys
import sysconfig
import types
from typing import Any, Callable, Tuple, Union

from .compile_cache import CACHE_VARIABLE
from .timing import Work

Code = Union[types.CodeType, str]  # cProfile has a function in C by its description
# A function's file, name and first line, and its calls and nanoseconds over all the steps.
FunctionTotal = Tuple[str, str, int, int, float]
MAX_HOPS = 40  # a recursion in the standard library hands on a part of its time at each
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD = sysconfig.get_path("stdlib") + os.sep
_PARTS_OF_A_FUNCTION = ("<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")


def profile(work: Work, steps: int, runs_operators: Callable[[Code], bool]) -> list[FunctionTotal]:
    """A function has its own time, and that of the built-ins and the standard library that it calls."""
    profiler = cProfile.Profile()
    profiler.enable()
    try:
        for _ in range(steps):
            work.run()
            work.sync()
    finally:
        profiler.disable()
    entries: list[Any] = profiler.getstats()
    seconds = _charged_to_callers(entries, runs_operators)
    return [
        (*_name(entry.code), entry.callcount, 1e9 * seconds[entry.code])
        for entry in entries
        if not (_is_a_helper(entry.code) or runs_operators(entry.code) or entry.code.co_filename.startswith(_OURS))
    ]


def _charged_to_callers(entries: list[Any], runs_operators: Callable[[Code], bool]) -> dict[Code, float]:
    """Each function's seconds. A helper's go to its callers, in proportion to the time that each spent in it."""
    callers: dict[Code, dict[Code, float]] = collections.defaultdict(dict)
    for entry in entries:
        for called in entry.calls or ():
            if called.code != entry.code and called.totaltime and _is_a_helper(called.code):
                callers[called.code][entry.code] = called.totaltime
    seconds: dict[Code, float] = collections.defaultdict(float)
    for entry in entries:
        seconds[entry.code] += entry.inlinetime
    helpers = [code for code in callers if not runs_operators(code)]
    for _ in range(MAX_HOPS):
        for helper in helpers:
            own, total = seconds.pop(helper, 0), sum(callers[helper].values())
            for caller, spent in callers[helper].items() if own else ():
                seconds[caller] += own * spent / total
    return seconds


def _is_a_helper(code: Code) -> bool:
    """Whether it is a built-in, a comprehension or a part of the standard library, which nobody would look at."""
    if isinstance(code, str) or code.co_name in _PARTS_OF_A_FUNCTION or code.co_filename.startswith("<frozen "):
        return True
    return code.co_filename.startswith(_STANDARD) and "-packages" + os.sep not in code.co_filename[len(_STANDARD) :]


def _name(code: types.CodeType) -> tuple[str, str, int]:
    name = getattr(code, "co_qualname", code.co_name).replace("<locals>.", "")
    return _from_import_path(code.co_filename), name, code.co_firstlineno


@functools.lru_cache(maxsize=None)
def _from_import_path(path: str) -> str:
    """The same in every build, wherever that is installed. A file that was generated has another name in each."""
    if CACHE_VARIABLE in os.environ and path.startswith(os.environ[CACHE_VARIABLE]):
        return "<compiled code>"
    folders = [os.path.join(os.path.abspath(entry), "") for entry in sys.path]
    folder = max((each for each in folders if path.startswith(each)), key=len, default=None)
    return path[len(folder) :] if folder else os.path.basename(path)
