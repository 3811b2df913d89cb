"""Whether MXNet's choice of OpenMP, for each element-wise kernel and size, is the faster one."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case, Timing
from opwatch.measure import host
from opwatch.measure.turns import Effort
from opwatch.measure.two_calls import TwoCalls, compare_calls
from opwatch.measure.workers import Worker
from opwatch.progress import say
from opwatch.report.formatting import JsonRow, plural
from opwatch.settings import Settings
from opwatch.studies import curves
from opwatch.studies.curves import CurvePoint
from opwatch.verdicts.samples import BASELINE, CANDIDATE

SIZES = tuple(4**power for power in range(4, 11))  # 256 to a million elements
CURVE_PAIRS, CONFIRMING_PAIRS = 3, 5
EFFORT = Effort(precision=0.015, seconds=0.01)
NEVER = 2**31 - 1  # the overhead that MXNet assumes when it does not tune
ALWAYS_THREADED = {"MXNET_USE_OPERATOR_TUNING": "0"}
# Intel's idle threads would spin for 200 ms before each observation.
OBSERVING = {"MXNET_VERBOSE_TUNING_INFO": "1", "KMP_BLOCKTIME": "1"}


@dataclass
class Kernel:
    case: Case
    phase: str
    points: list[CurvePoint] = field(default_factory=list)
    threaded: set[int] = field(default_factory=set)  # the sizes at which MXNet uses threads
    losses: list[JsonRow] = field(default_factory=list)
    outcome: JsonRow = field(default_factory=lambda: {"status": "ok", "reason": None})

    def at(self, elements: int, threads: int) -> Timing:
        return Timing(self.case.flattened_to(elements).but(threads=threads), self.phase)


class Tuning(NamedTuple):
    rows: list[JsonRow]
    threads: int
    assumed_overhead_ns: int | None  # MXNet's own figure, if it printed one


def tune(build: Build, cases: Sequence[Case], threads: int, settings: Settings) -> Tuning:
    kernels = [Kernel(case, phase) for case in cases for phase in case.phases]
    with hostlock.exclusive("running `opwatch tune`"):
        say(f"timing {plural(len(kernels), 'kernel')} at {len(SIZES)} sizes, with 1 thread and with {threads}")
        _draw_curves(build, kernels, threads, settings)
        timed = [kernel for kernel in kernels if kernel.points]
        assumed = _observe_choices(build, timed, threads, settings)
        _confirm_losses(build, timed, threads, settings)
    return Tuning([_row(kernel, threads, settings.verdicts.threshold) for kernel in kernels], threads, assumed)


def _draw_curves(build: Build, kernels: list[Kernel], threads: int, settings: Settings) -> None:
    compared = [[TwoCalls(kernel.at(size, 1), kernel.at(size, threads)) for size in SIZES] for kernel in kernels]
    sides = {BASELINE: build, CANDIDATE: build.with_variables(ALWAYS_THREADED)}
    compare_calls(sides, [calls for own in compared for calls in own], CURVE_PAIRS, EFFORT, settings.measure)
    for kernel, own in zip(kernels, compared, strict=True):
        if failed := next((calls for calls in own if calls.failure), None):
            kernel.outcome = failed.outcome()
            continue
        for size, calls in zip(SIZES, own, strict=True):
            serial = calls.time_ns(BASELINE) or 0
            kernel.points.append(CurvePoint(size, serial, serial * calls.ratio()["ratio"]))


def _observe_choices(build: Build, kernels: list[Kernel], threads: int, settings: Settings) -> int | None:
    """By which of its threads wake during a call. MXNet tells nobody what it chose."""
    with contextlib.closing(Worker(build, threads, settings.measure, OBSERVING)) as worker:
        worker.settle(host.cores_for(threads))
        for kernel in kernels:
            try:
                for size in SIZES:
                    worker.prepare(*kernel.at(size, threads))
                    if worker.ask("threads_used") > 1:
                        kernel.threaded.add(size)
            except ProbeError as error:
                kernel.points, kernel.outcome = [], {"status": "failed", "reason": error.reason}
        printed = re.search(r"OMP overhead: (\d+) nanoseconds", worker.process.output())
    return int(printed[1]) if printed and int(printed[1]) != NEVER else None


def _confirm_losses(build: Build, kernels: list[Kernel], threads: int, settings: Settings) -> None:
    """Where the curves say that the other way is faster, time MXNet as it comes against that, in new processes."""
    least = 1 + settings.verdicts.threshold
    for choice, other, other_threads in (
        ("serial", build.with_variables(ALWAYS_THREADED), threads),
        ("threads", build, 1),
    ):
        suspects = [
            (
                kernel,
                point.elements,
                TwoCalls(kernel.at(point.elements, other_threads), kernel.at(point.elements, threads)),
            )
            for kernel in kernels
            for point in kernel.points
            if (point.elements in kernel.threaded) == (choice == "threads")
            and (point.threaded_ns / point.serial_ns) ** (1 if choice == "threads" else -1) > least
        ]
        if suspects:
            say(f"confirming {plural(len(suspects), 'size')} at which MXNet chooses {choice}")
        compare_calls(
            {BASELINE: other, CANDIDATE: build},
            [calls for *_, calls in suspects],
            CONFIRMING_PAIRS,
            EFFORT,
            settings.measure,
        )
        for kernel, elements, calls in suspects:
            ratio = calls.ratio()
            if ratio["ratio"] and ratio["ratio"] > least and ratio["ratio_low"] > 1:
                kernel.losses.append({"elements": elements, "choice": choice, **ratio})


def _row(kernel: Kernel, threads: int, threshold: float) -> JsonRow:
    points = kernel.points
    return {
        "op": kernel.case.op,
        "phase": kernel.phase,
        "threads": threads,
        "element_ns": curves.element_cost(points) if points else None,
        "overhead_ns": curves.overhead(points, threads) if points else None,
        "threads_pay_from": curves.break_even(points, threshold) if points else None,
        "mxnet_threads_from": min(kernel.threaded, default=None),
        "losses": sorted(kernel.losses, key=lambda loss: loss["elements"]),
        "curve": [{**point._asdict(), "mxnet_threads": point.elements in kernel.threaded} for point in points],
        **kernel.outcome,
    }
