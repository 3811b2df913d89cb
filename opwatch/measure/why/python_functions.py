"""Which Python functions account for the part of a step's change that its operators don't."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from opwatch.measure.why.changes import TimeChange, time_change
from opwatch.measure.workers import Worker
from opwatch.verdicts.samples import CANDIDATE, SIDES

MAX_FUNCTIONS = 8
LEAST_SHARE = 0.005  # of the step's time
PROCESS_NOISE = 0.15  # of a function's own time: two processes of one build can differ by this much
LEAST_SCALE = 0.2  # the profiler hardly makes any code more than five times slower


class FunctionTime(NamedTuple):
    """One function in one side's turn, for each step."""

    file: str
    name: str
    line: int
    calls: float
    nanoseconds: float


class FunctionShare(BaseModel):
    """Times are for all of its calls in one step, with the built-ins and the standard library that it calls."""

    name: str
    file: str  # from its entry of the import path
    line: int
    calls: float
    baseline_ns: float
    candidate_ns: float
    change_ns: float
    margin_ns: float  # to each end of the change's 95% interval


def profile(worker: Worker, steps: int) -> list[FunctionTime]:
    with worker.awake():
        found = worker.ask("profile_python", steps=steps)
    return [FunctionTime(file, name, line, calls / steps, total / steps) for file, name, line, calls, total in found]


def shares(
    rounds: Sequence[Mapping[str, Sequence[FunctionTime]]], step_ns: float, beside_operators: TimeChange
) -> list[FunctionShare]:
    """The largest loss first. `beside_operators` is how the rest of a step has changed, with nothing profiled."""
    times: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(
        lambda: {side: [0.0] * len(rounds) for side in SIDES}
    )
    seen: dict[tuple[str, str], dict[str, list[FunctionTime]]] = defaultdict(lambda: defaultdict(list))
    for at, turns in enumerate(rounds):
        for side, functions in turns.items():
            for each in functions:  # by name, since lines move from one version to the next
                times[each.file, each.name][side][at] += each.nanoseconds
                seen[each.file, each.name][side].append(each)
    changes = {key: time_change(by_side) for key, by_side in times.items()}
    scale, doubt = _scale(math.fsum(each.change_ns for each in changes.values()), beside_operators)
    found = []
    for key, change in changes.items():
        if abs(change.change_ns) > max(change.noise_ns, PROCESS_NOISE * change.baseline_ns, LEAST_SHARE * step_ns):
            own = seen[key].get(CANDIDATE) or next(iter(seen[key].values()))
            share = FunctionShare(
                file=key[0],
                name=key[1],
                line=max(own, key=lambda each: each.nanoseconds).line,
                calls=round(sum(each.calls for each in own) / len(rounds), 2),
                baseline_ns=scale * change.baseline_ns,
                candidate_ns=scale * max(0, change.baseline_ns + change.change_ns),
                change_ns=scale * change.change_ns,
                margin_ns=scale * math.hypot(change.margin_ns, doubt * change.change_ns),
            )
            found.append(share)
    largest = sorted(found, key=lambda share: -abs(share.change_ns))[:MAX_FUNCTIONS]
    return sorted(largest, key=lambda share: -share.change_ns)


def _scale(profiled_change_ns: float, real: TimeChange) -> tuple[float, float]:
    """The factor that undoes the profiler's slowing of Python, if the step shows it, and its relative error."""
    if abs(real.change_ns) <= real.margin_ns or not profiled_change_ns:
        return 1, 0
    scale = real.change_ns / profiled_change_ns
    if not 0 < scale < 1:
        return 1, 0
    return max(scale, LEAST_SCALE), real.margin_ns / abs(real.change_ns)
