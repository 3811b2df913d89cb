"""Which operators, at which shapes, and which Python functions account for the change in a step's time."""

import contextlib
import json
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.measure import gpu, host
from opwatch.measure.why import python_functions
from opwatch.measure.why.changes import time_change
from opwatch.measure.why.python_functions import FunctionShare, FunctionTime
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import BASELINE, CANDIDATE, FORWARD, SIDES

MIN_ROUNDS, MAX_ROUNDS, SECONDS = 8, 60, 4
TURN_NS = 10e6  # of steps, so that a short one is timed with warm caches
GPU_HEADROOM = 1.25  # a profiler has buffers of its own
MAX_SHARES = 12
LEAST_SHARE = 0.002  # of the step's time
_KINDS = ("kernel", "stride", "act_type", "pool_type", "mode", "op_type", "axis", "dim")
_FOLLOW_FROM_THE_REST = (
    *("bias", "gamma", "beta", "moving_mean", "moving_var", "running_mean", "running_var"),
    *("pad", "padding", "dilate", "dilation", "lrs", "wds"),
)


class Share(BaseModel):
    """Times are for all of its calls in one step."""

    op: str
    phase: str
    inputs: dict[str, Any] | None  # None if they vary from step to step, or the framework doesn't tell them
    calls: float
    baseline_ns: float
    candidate_ns: float
    change_ns: float
    margin_ns: float | None = None  # to each end of the change's 95% interval; earlier releases stored none


class Attribution(BaseModel):
    """The changes of the shares and of the functions, `others_ns` and `unexplained_ns` add up to the step's."""

    baseline_ns: float
    candidate_ns: float
    shares: list[Share]  # the largest loss first, and the largest gain last
    others_ns: float  # in operators whose own change is small, or within its noise
    unexplained_ns: float  # in the engine, spread thinly over Python, or by chance
    functions: list[FunctionShare] = Field(default_factory=list)  # in the order of the shares
    margin_ns: float | None = None  # of the step's change

    def by_change(self) -> list[Share | FunctionShare]:
        """The operators and the functions together, the largest loss first."""
        listed: list[Share | FunctionShare] = [*self.shares, *self.functions]
        return sorted(listed, key=lambda share: -share.change_ns)


class TracedCall(NamedTuple):
    """One distinct call in one side's turn, for each step."""

    op: str
    phase: str
    inputs: dict[str, Any] | None
    calls: float
    nanoseconds: float


class TracedStep(NamedTuple):
    step_ns: float  # in a process that runs as it is judged, with nothing traced
    traced: Sequence[TracedCall]
    functions: Sequence[FunctionTime] = ()


Round = Mapping[str, TracedStep]
_Key = tuple[str, str, str]


def attribute(builds: Mapping[str, Build], case: Case, settings: MeasureSettings) -> Attribution:
    """The caller holds the host lock."""
    cores = host.idlest_cores(max(map(case.threads_of, SIDES)))
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as plain_pair:

        def pair(into: contextlib.ExitStack, tracing: bool) -> dict[str, Worker]:
            return {
                side: into.enter_context(ready(builds[side], side, case, settings, cores, tracing)) for side in SIDES
            }

        free_before, plain = gpu.free_mb(case.ctx), pair(plain_pair, tracing=False)
        steps = max(1, int(TURN_NS / max(map(_whole_step_ns, plain.values()))))
        if _holds_as_much_again(free_before, gpu.free_mb(case.ctx)):
            traced = pair(stack, tracing=True)
            times: Iterable[dict[str, float]] = _timed_rounds(plain, steps)  # lazily, so the pairs alternate too
        else:
            times = list(_timed_rounds(plain, steps))
            plain_pair.close()
            traced = pair(stack, tracing=True)
        rounds = []
        for each in times:
            calls = {side: trace(traced[side], steps) for side in each}
            functions = {side: python_functions.profile(traced[side], steps) for side in each}
            rounds.append({side: TracedStep(ns, calls[side], functions[side]) for side, ns in each.items()})
        return account(rounds)


def _holds_as_much_again(free_before_mb: int | None, free_mb: int | None) -> bool:
    """Whether a GPU has room for a second pair of processes like the one that has just started on it."""
    return free_before_mb is None or free_mb is None or free_mb > GPU_HEADROOM * (free_before_mb - free_mb)


def _timed_rounds(plain: Mapping[str, Worker], steps: int) -> Iterator[dict[str, float]]:
    end = time.monotonic() + SECONDS
    for number in range(MAX_ROUNDS):
        if number >= MIN_ROUNDS and time.monotonic() > end:
            return
        yield {side: _step_ns(plain[side], steps) for side in SIDES[:: -1 if number % 2 else 1]}


@contextlib.contextmanager
def ready(
    build: Build, side: str, case: Case, settings: MeasureSettings, cores: list[int], tracing: bool
) -> Iterator[Worker]:
    variables = {**case.env_of(side), **(build.framework.tracing_variables if tracing else {})}
    with contextlib.closing(Worker(build, case.threads_of(side), settings, variables)) as worker:
        try:
            with worker.awake():
                worker.settle(cores)
                if tracing:
                    worker.ask("start_tracing")
                worker.prepare(case, FORWARD)
        except ProbeError as error:
            raise ProbeError(error.status, worker.why_it_failed(case, error)) from None
        yield worker


def trace(worker: Worker, steps: int, innermost: bool = False) -> list[TracedCall]:
    """Where operators call others, `innermost` gives each its own time. Otherwise the outermost has it all."""
    with worker.awake():
        found = worker.ask("trace_steps", steps=steps, innermost=innermost)
    return [TracedCall(op, phase, inputs, calls / steps, total / steps) for op, phase, inputs, calls, total in found]


def _whole_step_ns(worker: Worker) -> float:
    """With the work around it that is not timed, which a trace must wait for too."""
    start = time.perf_counter_ns()
    _step_ns(worker, 1)
    return time.perf_counter_ns() - start


def _step_ns(worker: Worker, steps: int) -> float:
    with worker.awake():
        return statistics.fmean(wall for wall, _, _ in worker.ask("series", calls=steps))


def account(rounds: Sequence[Round]) -> Attribution:
    """Each change is estimated from the differences within rounds, in which the host's drift cancels."""
    keys = _keys(rounds)
    times: dict[_Key, dict[str, list[float]]] = defaultdict(lambda: {side: [0.0] * len(rounds) for side in SIDES})
    calls: dict[_Key, dict[str, float]] = defaultdict(lambda: dict.fromkeys(SIDES, 0.0))
    inputs: dict[_Key, dict[str, Any] | None] = {}
    for at, turns in enumerate(rounds):
        for side, turn in turns.items():
            for each in turn.traced:
                key = keys[_key(each)]
                times[key][side][at] += each.nanoseconds
                calls[key][side] += each.calls / len(rounds)
                inputs[key] = each.inputs if key[2] else None
    whole = time_change({side: [turns[side].step_ns for turns in rounds] for side in SIDES})
    shares, in_operators, longer_step_ns = [], 0.0, whole.baseline_ns + max(0, whole.change_ns)
    for key, by_side in times.items():
        own, change, margin, noise = time_change(by_side)
        in_operators += change
        if abs(change) > max(noise, LEAST_SHARE * longer_step_ns):
            figures = {
                "baseline_ns": own,
                "candidate_ns": max(0, own + change),
                "change_ns": change,
                "margin_ns": margin,
            }
            count = round(calls[key][CANDIDATE] or calls[key][BASELINE], 2)
            shares.append(Share(op=key[0], phase=key[1], inputs=inputs[key], calls=count, **figures))
    largest = sorted(shares, key=lambda share: -abs(share.change_ns))[:MAX_SHARES]
    rest = whole._replace(change_ns=whole.change_ns - in_operators)
    profiles = [{side: turn.functions for side, turn in turns.items()} for turns in rounds]
    functions = python_functions.shares(profiles, longer_step_ns, rest)
    return Attribution(
        baseline_ns=whole.baseline_ns,
        candidate_ns=whole.baseline_ns + whole.change_ns,
        margin_ns=whole.margin_ns,
        shares=sorted(largest, key=lambda share: -share.change_ns),
        others_ns=in_operators - math.fsum(share.change_ns for share in largest),
        functions=functions,
        unexplained_ns=rest.change_ns - math.fsum(share.change_ns for share in functions),
    )


def telling(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What tells an operator's calls apart. The other arguments come and go with versions, and crowd a line."""
    return {
        name: value
        for name, value in inputs.items()
        if name in _KINDS or (isinstance(value, list) and name not in _FOLLOW_FROM_THE_REST)
    }


def _key(call: TracedCall) -> _Key:
    return call.op, call.phase, json.dumps(telling(call.inputs), sort_keys=True) if call.inputs else ""


def _keys(rounds: Sequence[Round]) -> dict[_Key, _Key]:
    """An operator's shapes count apart only if each comes in every round of some side, and both sides can tell them."""
    seen: dict[_Key, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for at, turns in enumerate(rounds):
        for side, turn in turns.items():
            for each in turn.traced:
                seen[_key(each)][side].add(at)
    steady = {key for key, sides in seen.items() if any(len(each) == len(rounds) for each in sides.values())}
    lumped = {key[:2] for key, sides in seen.items() if not key[2] and len(sides) == 1}
    # A call may be written another way on each side, as an optimiser's list of weights is. That is no loss and gain.
    alone = {side: {key[:2] for key, sides in seen.items() if list(sides) == [side]} for side in SIDES}
    rewritten = {key for key, sides in seen.items() if len(sides) == 1 and key[:2] in set.intersection(*alone.values())}
    return {key: key if key in steady - rewritten and key[:2] not in lumped else (*key[:2], "") for key in seen}
