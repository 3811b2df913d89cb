"""A hunt's quick look at one call, and a shelter in which a call that aborts costs little."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import time
from typing import Any

from . import timing
from .adapter import Adapter, Call
from .kept_answers import KeptAnswers

PR_SET_PDEATHSIG = 1
OUT_OF_MEMORY_STATUS = 86  # with which a process leaves a heap that is no longer fit to measure on
TURN_NS, ONE_IS_ENOUGH_NS = 300_000, 1_000_000
FEWEST_CALLS, MOST_CALLS = 2, 6


def shelter() -> dict[str, str]:
    """Leaves all further requests to a copy of this process, and makes a new copy whenever one dies.

    Only a copy returns, and so replies. Each later one does that in place of the one that died, and says how it ended.
    """
    reply: dict[str, str] = {}
    while True:
        child = os.fork()
        if not child:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            return reply
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            reply = {"ended": "crashed", "reason": f"ended by signal {os.WTERMSIG(status)}"}
        elif os.WEXITSTATUS(status) == OUT_OF_MEMORY_STATUS:
            reply = {"ended": "out_of_memory", "reason": "it ran out of memory"}
        else:  # the driver has closed its pipe
            os._exit(os.WEXITSTATUS(status))


def glance(adapter: Adapter, call: Call, answers: KeptAnswers) -> dict[str, Any]:
    """Keeps the answer of the first call, and times a few more."""
    start = time.perf_counter_ns()
    answer = call.answer()
    first_ns = time.perf_counter_ns() - start
    kept = answers.keep(call, answer)
    del answer
    call_ns = first_ns if first_ns > timing.LONG_NS else fastest_call(timing.Work(call.run, adapter.sync))
    return {"call_ns": call_ns, "answers": [kept], "stated": {}, "arrays": answers.shapes_and_types()}


def fastest_call(work: timing.Work, least_ns: float = 0) -> float:
    """Of a few calls, and of as many more as it takes to fill `least_ns`."""
    times: list[float] = []
    while sum(times) < least_ns or _wants_another(times):
        start = time.perf_counter_ns()
        work.run()
        work.sync()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def _wants_another(times: list[float]) -> bool:
    if len(times) < FEWEST_CALLS:
        return sum(times) < ONE_IS_ENOUGH_NS
    return len(times) < MOST_CALLS and sum(times) < TURN_NS


def refusal(adapter: Adapter, error: Exception, phase: str) -> dict[str, str]:
    """Without the further calls that would tell a gap in the build from an error. A confirmation makes those."""
    failure = adapter.explain_failure(error, None, phase)
    if failure["status"] == "out_of_memory":
        os._exit(OUT_OF_MEMORY_STATUS)
    return {"refused": failure["status"], "reason": failure["reason"]}


def collect_garbage() -> None:
    """A failure's traceback and a layer hold their tensors in cycles, and the probe collects nothing by itself."""
    if gc.get_count()[0] > 2000:
        gc.collect()
