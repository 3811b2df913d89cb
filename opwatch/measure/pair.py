"""Measuring one case in one pair of processes: its answers, its times in alternation, a run of calls, its memory."""

import contextlib
import operator
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case, Timing
from opwatch.measure import host, tails
from opwatch.measure.answers import Answers
from opwatch.measure.workers import Worker
from opwatch.probe.costs import FAULT_NS
from opwatch.settings import MeasureSettings
from opwatch.verdicts.answers import Scale
from opwatch.verdicts.metrics import FIRST_CALL, GROWTH, MEMORY, OUTPUT, TAIL, TIME, USUAL, WATCHED
from opwatch.verdicts.samples import BASELINE, SIDES, Sample, TimingId, block_ratios
from opwatch.verdicts.stages import Series

BATCH_NS = 330_000  # long enough to dilute the sync, and short enough that most batches miss the timer's interrupt
# The other side's sample empties the caches, and the last level takes about five calls to fill again. Timed cold, a
# memory-bound case hides most of a kernel's slowdown. In a call too long to repeat in this time, that matters little.
REFILL_NS = 3_500_000
COMPUTE_BOUND_NS = 4  # an element
MAX_BLOCKS, MAX_SINGLE_CALLS = 64, 15
REQUEST_NS = 1e9  # of calls in one request, so that a long series is no time-out
MAX_RETAKES, LONG_CALL_NS = 2, 20_000_000  # disturbances average out within a long call
# Calls in a row are watched in three stretches, which together take in a slow call that comes once in 36.
STRETCH_CALLS, MAX_STRETCH_CALLS, STRETCH_NS = 12, 100, 2_000_000
LONGEST_WATCHED_NS = {False: 5e6, True: 250e6}  # for an operator, and for a program; longer calls would cost too much


@dataclass(frozen=True)
class Effort:
    """Sample until the pair's log ratio has this standard error, or for this long."""

    precision: float
    seconds: float
    min_blocks: int = 1
    depth: int = 1  # scales a sample up, for warmer caches and so a truer size of a change
    confirms: bool = False  # what it measures can raise an alarm
    single_calls: bool = False  # sync after each call, so that Python never competes with a kernel's threads


@dataclass(frozen=True)
class Pair:
    number: int
    workers: dict[str, Worker]
    spare_core: int | None  # where one side can do untimed work while the other does its own

    @classmethod
    def start(
        cls,
        number: int,
        builds: Mapping[str, Build],
        threads: Mapping[str, int],
        cores: list[int],
        settings: MeasureSettings,
        folder: str,
    ) -> Self:
        pair = cls(number, {}, host.spare_core(cores[0]) if len(cores) == 1 else None)
        with contextlib.ExitStack() as stack:
            stack.enter_context(pair)
            for side in random.sample(list(builds), len(builds)):
                pair.workers[side] = Worker(builds[side], threads[side], settings)
            for worker in pair.workers.values():
                with worker.awake():
                    worker.settle(cores, folder)
            stack.pop_all()
        return pair

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()


class Job(NamedTuple):
    """What each side of a pair runs, and the name under which the samples go."""

    id: TimingId
    sides: Mapping[str, Timing]

    @classmethod
    def of(cls, case: Case, phase: str) -> Self:
        """The same on both sides."""
        return cls(TimingId(case.id, phase), dict.fromkeys(SIDES, Timing(case, phase)))

    @property
    def case(self) -> Case:
        return self.sides[BASELINE].case


class PairMeasurement:
    def __init__(self, pair: Pair, order: Sequence[str], job: Job, first_round: int = 0) -> None:
        """`order` has the sides, with the one that goes first in front."""
        self._pair, self._job, self.next_round = pair, job, first_round
        self._case, self._phase = job.sides[BASELINE]
        self._live = list(order)
        self.samples: list[Sample] = []
        self.footprint: Mapping[str, Any] | None = None
        self.spoiled = False  # a process died, so the pair is over

    def take(self, metrics: set[str], effort: Effort | Series, answers: Answers) -> None:
        requests = {
            side: {"case": case.model_dump(), "phase": phase, "keep_answer": OUTPUT in metrics}
            for side, (case, phase) in self._job.sides.items()
        }
        confirms = isinstance(effort, Effort) and effort.confirms
        prepared = self._untimed("prepare", requests, at_once=not (confirms and FIRST_CALL in metrics))
        self.footprint = prepared[max(prepared)]["footprint"] if prepared else None  # the candidate's, if it runs
        if OUTPUT in metrics and len(prepared) == len(SIDES):
            digests = {side: reply["digest"] for side, reply in prepared.items()}
            for side, found in answers.compare(self._case, self._phase, digests, self._save_answer).items():
                self._record(OUTPUT, side, value=found.tolerances, reason=found.reason)
        if TIME in metrics and prepared:
            call_ns = [reply["call_ns"] for reply in prepared.values()]
            if isinstance(effort, Series):
                self._count_off(max(call_ns), effort)
            else:
                self._alternate(call_ns, effort)
        if metrics.intersection(WATCHED) and len(self._live) == len(SIDES):
            self._watch(metrics, prepared, confirms)
        if MEMORY in metrics:  # last, since it empties the heap
            for side, peak in self._untimed("peak_memory", {}).items():
                self._record(MEMORY, side, value=float(peak))

    def keep_busy(self, is_done: Callable[[], bool]) -> None:
        """Go on calling, untimed, while something else watches the device."""
        while self._live and not is_done():
            self._each(operator.methodcaller("ask", "sample", calls=1))

    def _watch(self, metrics: set[str], prepared: Mapping[str, Any], confirms: bool) -> None:
        """What the timed samples leave out: the first call, the slow calls, and the memory that calls keep."""
        # The confirmation allows more, so that a suspect near the limit is never lost to it.
        longest = LONGEST_WATCHED_NS[self._case.is_program] * (4 if confirms else 1)
        timed = [sample.value or 0 for sample in self.samples if sample.metric == TIME]
        call_ns = min(timed or [reply["call_ns"] for reply in prepared.values()])
        if call_ns > longest and TAIL in metrics and not timed:  # it may have been a first call's time
            call_ns = min(
                (each[0] for each in self._each(lambda worker: worker.ask("sample", calls=1)).values()), default=0
            )
        is_short = 0 < call_ns <= longest
        calls = min(max(STRETCH_CALLS, int(STRETCH_NS / call_ns)), MAX_STRETCH_CALLS) if is_short else 1
        watch = operator.methodcaller("ask", "watch", calls=calls if metrics & {TAIL, GROWTH} else 1)
        runs = [self._each(watch)]
        if TAIL in metrics and is_short and any(tails.has_slow_calls(times) for times, _ in runs[0].values()):
            runs += [self._each(watch, reverse=True), self._each(watch)]  # a build's own slow calls come again
        for side in self._live:
            times, kept = tails.typical([run[side][0] for run in runs]), runs[0][side][1]
            self._record(USUAL, side, value=tails.usual(times))
            if FIRST_CALL in metrics:
                self._record(FIRST_CALL, side, value=float(prepared[side]["first_ns"]))
            if GROWTH in metrics:
                self._record(GROWTH, side, value=kept)
            if TAIL in metrics and is_short:
                self._record(TAIL, side, value=tails.mean_with_slow_calls(times), calls=len(times), batches=1)
            elif TAIL in metrics:
                self._record(TAIL, side, reason=f"a call takes over {longest / 1e6:g} ms, so only a few were made")

    def _count_off(self, call_ns: float, series: Series) -> None:
        total, step = series.warmup + series.runs, max(1, int(REQUEST_NS / call_ns))
        for start in range(0, total, step):
            replies = self._each(operator.methodcaller("ask", "series", calls=min(step, total - start)))
            self.samples += [
                self._sample(TIME, side, run, 0, wall, 1, 1, cpu, faults)
                for side, timed in replies.items()
                for run, (wall, cpu, faults) in enumerate(timed, start - series.warmup)
                if run >= 0
            ]

    def _alternate(self, call_ns: list[float], effort: Effort) -> None:
        calls, batches = _sample_size(call_ns, self._case.elements, effort.depth)
        if effort.single_calls:
            calls, batches = 1, min(calls * batches, MAX_SINGLE_CALLS)
        times: dict[str, list[float]] = {side: [] for side in SIDES}
        start, retakes = time.monotonic(), MAX_RETAKES if max(call_ns) < LONG_CALL_NS else 0
        for block in range(MAX_BLOCKS):
            samples = self._block(calls, batches)
            while retakes and _is_disturbed(samples):
                samples, retakes = self._block(calls, batches), retakes - 1
            self.samples += samples
            self.next_round += 2
            for sample in samples:
                times[sample.side].append(sample.value or 0)
            next_block_ends = (time.monotonic() - start) * (block + 2) / (block + 1)
            enough = next_block_ends > effort.seconds or _is_precise(block_ratios(*times.values()), effort.precision)
            if not self._live or (enough and block + 1 >= effort.min_blocks):
                return

    def _block(self, calls: int, batches: int) -> list[Sample]:
        """Two rounds, ABBA."""
        samples = []
        for second in (0, 1):
            replies = self._each(
                lambda worker: worker.ask("sample", calls=calls, batches=batches), reverse=bool(second)
            )
            samples += [
                self._sample(TIME, side, self.next_round + second, position, wall, calls, batches, cpu, faults)
                for position, (side, (wall, cpu, faults)) in enumerate(replies.items())
            ]
        return samples

    def _untimed(self, method: str, arguments: Mapping[str, dict[str, Any]], at_once: bool = True) -> dict[str, Any]:
        """`arguments` are by side. The sides work at once if there is a spare core; threaded ones wake in turn."""
        if not at_once:
            sides = {worker: side for side, worker in self._pair.workers.items()}
            return self._each(lambda worker: worker.ask(method, **arguments[sides[worker]], elsewhere=None))
        spare = self._pair.spare_core
        for side, elsewhere in zip(self._live, (None, None if spare is None else [spare]), strict=False):
            self._pair.workers[side].process.send(method, **arguments.get(side, {}), elsewhere=elsewhere)
        return self._each(Worker.receive)

    def _each(self, request: Callable[[Worker], Any], reverse: bool = False) -> dict[str, Any]:
        replies = {side: self._ask(side, request) for side in self._live[:: -1 if reverse else 1]}
        return {side: reply for side, reply in replies.items() if side in self._live}

    def _ask(self, side: str, request: Callable[[Worker], Any]) -> Any:
        worker = self._pair.workers[side]
        try:
            with worker.awake():
                return request(worker)
        except ProbeError as error:
            self._live.remove(side)
            self.spoiled |= error.is_fatal
            self._record(OUTPUT, side, status=error.status, reason=worker.why_it_failed(self._case, error))
            return None

    def _save_answer(self, side: str, path: str) -> Scale | None:
        scale = self._ask(side, lambda worker: worker.ask("save_answer", path=path))
        return Scale(*scale) if scale else None

    def _sample(self, metric: str, side: str, *fields: Any, **named: Any) -> Sample:
        return Sample(*self._job.id, metric, side, self._pair.number, *fields, **named)

    def _record(self, metric: str, side: str, **fields: Any) -> None:
        self.samples.append(self._sample(metric, side, **fields))


def _sample_size(call_ns: list[float], elements: int, depth: int) -> tuple[int, int]:
    """Calls in a batch, and batches in a sample: the same for both sides, so that the sync weighs the same on each."""
    pace = max(min(call_ns), max(call_ns) / 20)  # the faster side's, unless that would keep the other busy for long
    if pace > max(BATCH_NS, COMPUTE_BOUND_NS * elements):  # busy computing, wherever its data is
        return 1, min(2, 1 + int(REFILL_NS / pace))
    calls = max(1, int(depth * BATCH_NS / pace))
    return calls, min(depth * (3 if calls > 2 else 4 if calls > 1 else 7), 1 + int(depth * REFILL_NS / pace))


def _is_disturbed(block: list[Sample]) -> bool:
    """Whether the host changed speed, or a heap was still growing. It never looks at how the sides compare."""
    for side in SIDES:
        times = [sample.value or 0 for sample in block if sample.side == side]
        if times and max(times) > 1.25 * min(times):
            return True
    return any((sample.page_faults or 0) * FAULT_NS > 0.05 * (sample.value or 0) for sample in block)


def _is_precise(blocks: list[float], precision: float) -> bool:
    if len(blocks) < 4:
        return False
    mean = statistics.fmean(blocks)
    return sum((block - mean) ** 2 for block in blocks) / (len(blocks) - 1) / len(blocks) <= precision**2
