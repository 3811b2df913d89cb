"""Measuring one case in one pair of processes: its answers, its times in alternation, a run of calls, its memory."""

import itertools
import operator
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opwatch.builds.process import ProbeError
from opwatch.measure import compiling, tails
from opwatch.measure.agenda import Claim
from opwatch.measure.answer_check import AnswerCheck, AnswerFolder
from opwatch.measure.gpu_rounds import Clock, GpuRounds
from opwatch.measure.pair import Pair
from opwatch.measure.turns import LEAST_ROUNDS, Effort, Round, Turns
from opwatch.measure.workers import Worker
from opwatch.probe.threads import may_pin
from opwatch.probe.timing import FAULT_NS
from opwatch.verdicts.metrics import (
    COMPILE,
    DEVICE,
    FIRST_CALL,
    GROWTH,
    MEMORY,
    OUTPUT,
    TAIL,
    TIME,
    USUAL,
    WATCHED,
    log_ratio,
)
from opwatch.verdicts.samples import BASELINE, SIDES, Sample, round_ratios
from opwatch.verdicts.sampling import CallCounts

REQUEST_NS = 1e9  # of calls in one request, so that a long series is no time-out
MAX_RETAKES = 2
LONGEST_PINNED_NS = 50e6  # within a longer call, the kernel parts its threads by itself
PAIRS_TO_FILL_A_CACHE = 4  # of compiled code; that many may start side by side
MORE_PEAKS, ALIKE_PEAKS = 3, 0.03
# Calls in a row are watched in three stretches, which together take in a slow call that comes once in 36.
BRIEF_CALLS, STRETCH_CALLS, MAX_STRETCH_CALLS, STRETCH_NS = 1, 12, 100, 2_000_000
LONGEST_WATCHED_NS = {False: 5e6, True: 250e6}  # for an operator, and for a program; longer calls would cost too much
REPEATED_NS, REPEATED_CALLS, REPEATED_LONG_CALLS = 2e8, 60, 8  # before the last answer of a confirmation
A_FEW_ROUNDS = Effort(precision=1, seconds=0)


class Visit:
    def __init__(self, pair: Pair, order: Sequence[str], claim: Claim, confirms: bool) -> None:
        """`order` has the sides, with the one that goes first in front. With `confirms`, it can raise an alarm."""
        self._pair, self._claim, self._job, self._confirms = pair, claim, claim.job, confirms
        self._case, self._phase = claim.job.sides[BASELINE]
        self._live = list(order)
        # The confirmation allows more, so that a suspect near the limit is never lost to it.
        self._longest_watched = LONGEST_WATCHED_NS[self._case.is_program] * (4 if confirms else 1)
        self._kept: list[dict[str, int]] = []  # each side's memory, between calls that are too long to watch
        self.samples: list[Sample] = []
        self.footprint: Mapping[str, Any] | None = None
        self.spoiled = False  # a process died, so the pair is over

    def take(self, effort: Effort | CallCounts, folder: AnswerFolder, clock: Clock | None = None) -> None:
        """`clock` is that of the case's GPU, if it runs on one."""
        metrics = self._claim.metrics
        asked = {"keep_answer": OUTPUT in metrics, "warm_long": isinstance(effort, CallCounts) or TIME not in metrics}
        requests = {
            side: {"case": case.model_dump(), "phase": phase, **asked}
            for side, (case, phase) in self._job.sides.items()
        }
        for side, worker in self._pair.workers.items():
            worker.allow_time_for(self._job.sides[side].case)
        if COMPILE in metrics:
            self._each("compile_anew")
            with self._pair.sharing_cores_evenly(self._live):
                prepared = self._untimed("prepare", requests)
        else:
            times_first_call = self._confirms and FIRST_CALL in metrics
            prepared = self._untimed("prepare", requests, at_once=not times_first_call)
        if any(case.compile or case.workload for case, _ in self._job.sides.values()):
            self._look_at_compiler()
            prepared = {side: reply for side, reply in prepared.items() if side in self._live}
        self.footprint = prepared[max(prepared)]["footprint"] if prepared else None  # the candidate's, if it runs
        if self._case.workload:
            for side in prepared:
                self._pair.workers[side].hold_its_children()
        check = None
        if OUTPUT in metrics and len(prepared) == len(SIDES):
            check = AnswerCheck(self._case, self._phase, folder, self._ask_if_live, prepared)
        if prepared:
            self._time([reply["call_ns"] for reply in prepared.values()], effort, clock)
        if metrics.intersection(WATCHED) and len(self._live) == len(SIDES):
            self._watch(prepared)
        if MEMORY in metrics:  # after all that is timed, since it empties the heap
            for side, peak in self._peaks().items():
                self._record(MEMORY, side, value=float(peak))
        if check:
            self._finish_check(check, max(reply["call_ns"] for reply in prepared.values()))

    def _look_at_compiler(self) -> None:
        """Record what was compiled. A first call counts only if all that it compiled was in the cache."""
        is_compiled = any(case.compile for case, _ in self._job.sides.values())
        warm_ns = compiling.run_until_settled(self._each) if is_compiled else {}
        seen = {side: compiling.Compiled(**reply) for side, reply in self._each("compilation").items() if reply}
        if not all(each.was_cached for each in seen.values()):
            metrics = self._claim.metrics
            if FIRST_CALL in metrics and COMPILE not in metrics and self._claim.place >= PAIRS_TO_FILL_A_CACHE:
                for side in seen:
                    self._record(FIRST_CALL, side, reason="it compiles anew in every process")
            self._claim = self._claim._replace(metrics=metrics - {FIRST_CALL})
        if is_compiled and seen.keys() == self._pair.workers.keys():
            for metric, side, value, names in compiling.figures(seen, warm_ns):
                if metric in self._claim.metrics:
                    self._record(metric, side, value=value, reason=names)

    def _time(self, call_ns: list[float], effort: Effort | CallCounts, clock: Clock | None) -> None:
        metrics = self._claim.metrics
        if not (clock or self._case.is_program) and max(call_ns) < LONGEST_PINNED_NS:
            self._part_threads()
        if isinstance(effort, CallCounts):
            self._count_off(max(call_ns), effort)
            metrics, effort = metrics - {TIME}, A_FEW_ROUNDS
        if clock:
            self._alternate_on_gpu(call_ns, effort, metrics, clock)
        elif TIME in metrics:
            self._alternate(call_ns, effort)

    def _part_threads(self) -> None:
        """In a short turn the kernel often leaves two threads on one core, which halves a side's speed by chance."""
        if all(case.threads_of(side) == 1 for side, (case, _) in self._job.sides.items()):
            return
        if may_pin(list(self._each("find_team").values())):
            self._each("pin_team")

    def _finish_check(self, check: AnswerCheck, call_ns: float) -> None:
        """Compare the answer of one more call, and record how the answers differ."""
        if check.wants_last_answer and not check.has_found_fault:
            if self._confirms:  # which may time nothing, and must yet reach a fault that the screen's calls reached
                self._repeat(call_ns)
            if len(self._live) == len(SIDES):
                kept = self._untimed("answer_again", {side: {"anew": check.needs_fresh_inputs} for side in SIDES})
                if len(kept) == len(SIDES):
                    check.add(kept)
        for side, found in check.distances().items():
            self._record(OUTPUT, side, value=found.tolerances, reason=found.reason)

    def _repeat(self, call_ns: float) -> None:
        """Make at least as many calls as a pair of the screen does."""
        least = REPEATED_CALLS if call_ns <= self._longest_watched else REPEATED_LONG_CALLS
        total, step = max(least, int(REPEATED_NS / call_ns)), max(1, int(REQUEST_NS / call_ns))
        for start in range(0, total, step):
            self._each("sample", calls=min(step, total - start))

    def _count_off(self, call_ns: float, series: CallCounts) -> None:
        total, step = series.warmup + series.runs, max(1, int(REQUEST_NS / call_ns))
        for start in range(0, total, step):
            self.samples += [
                self._sample(TIME, side, run, 0, wall, 1, 1, cpu, faults)
                for side, timed in self._each("series", calls=min(step, total - start)).items()
                for run, (wall, cpu, faults) in enumerate(timed, start - series.warmup)
                if run >= 0
            ]

    def _alternate(self, call_ns: list[float], effort: Effort) -> None:
        turns, retakes, done, start = self._turns(call_ns, effort), MAX_RETAKES, 0, time.monotonic()
        while self._live:
            rounds = self._rounds(turns, effort, done) if turns.by_baton else self._round(turns)
            if not rounds:
                continue
            if not done and retakes and _was_cold(rounds[-1], turns):
                turns, retakes = self._turns([wall for wall, *_ in rounds[-1].values()], effort), retakes - 1
                start = time.monotonic()
                continue
            self._record_rounds(rounds, turns, done)
            done, ratios = done + len(rounds), round_ratios(*map(self._times, SIDES))
            is_paired = len(self._live) == len(SIDES)
            if effort.is_met(ratios, time.monotonic() - start) if is_paired else done >= effort.rounds:
                return

    def _alternate_on_gpu(self, call_ns: list[float], effort: Effort, metrics: set[str], clock: Clock) -> None:
        turns = Turns.suiting(call_ns, 0, effort, by_baton=False)  # what a call moves never meets the CPU's caches
        rounds = GpuRounds(self._each, clock, metrics, turns, max(call_ns))
        calls = rounds.device_calls
        rounds.take(effort)
        self._record_rounds(rounds.latencies, turns)
        for number, times in enumerate(rounds.device_times):
            for position, (side, nanoseconds) in enumerate(times.items()):
                self._record(DEVICE, side, round=number, position=position, value=nanoseconds, calls=calls, batches=1)
        for side in self._live if rounds.left_out else ():
            self._record(DEVICE, side, reason=rounds.left_out)

    def _record_rounds(self, rounds: list[Round], turns: Turns, done: int = 0) -> None:
        for number, replies in enumerate(rounds, done):
            for position, (side, (wall, cpu, faults)) in enumerate(replies.items()):
                self.samples.append(
                    self._sample(TIME, side, number, position, wall, turns.batch, turns.batches, cpu, faults)
                )

    def _turns(self, call_ns: list[float], effort: Effort) -> Turns:
        # Only the driver can stop an idle side's threads, and a user's own code may do anything to a pipe.
        is_plain = all(case.threads_of(side) == 1 and not case.workload for side, (case, _) in self._job.sides.items())
        moved_bytes = (self.footprint or {}).get("bytes") or 0
        return Turns.suiting(call_ns, moved_bytes, effort, by_baton=is_plain and len(self._live) == len(SIDES))

    def _round(self, turns: Turns) -> list[Round]:
        """A long call's rounds also serve to see what memory it keeps."""
        is_marked = GROWTH in self._claim.metrics and turns.pace_ns > self._longest_watched
        if is_marked and not self._kept:
            self._kept.append(self._each("kept_bytes"))
        replies = self._each("sample", calls=turns.calls * turns.in_a_sample, batch=turns.batch)
        if is_marked:
            self._kept.append(self._each("kept_bytes"))
        return [replies] if replies else []

    def _rounds(self, turns: Turns, effort: Effort, done: int) -> list[Round]:
        if len(self._live) < len(SIDES):
            return self._round(turns)
        fitting = int(effort.seconds / turns.round_seconds)
        count = max(1, min(done // 2, fitting - done)) if done else max(2, min(LEAST_ROUNDS, fitting))
        each = {"turns": turns.in_a_sample, "calls": turns.calls, "batch": turns.batch}
        replies = self._pair.pass_baton(self._live, samples=count, warm_ups=turns.warm_ups(done), **each)
        for side, reply in replies.items():
            if isinstance(reply, ProbeError):
                self._lose(side, reply)
        if not all(isinstance(reply, list) for reply in replies.values()):
            return []
        return [dict(zip(replies, both, strict=True)) for both in zip(*replies.values(), strict=True)]

    def _times(self, side: str) -> list[float]:
        return [sample.value or 0 for sample in self.samples if (sample.metric, sample.side) == (TIME, side)]

    def _watch(self, prepared: Mapping[str, Any]) -> None:
        """What the timed samples leave out: the first call, the slow calls, and the memory that calls keep."""
        metrics, timed = self._claim.metrics, [wall for side in SIDES for wall in self._times(side)]
        call_ns = min(timed or [reply["call_ns"] for reply in prepared.values()])
        if call_ns > self._longest_watched and TAIL in metrics and not timed:  # it may have been a first call's time
            call_ns = min((wall for wall, *_ in self._each("sample", calls=1).values()), default=0)
        is_short = 0 < call_ns <= self._longest_watched
        if is_short or not timed or (GROWTH in metrics and len(self._kept) < 3):
            watched = self._calls_in_a_row(call_ns, is_short)
        else:
            watched = {side: (self._times(side), self._kept_a_call(side)) for side in SIDES}
        for side in self._live:
            times, kept = watched[side]
            self._record(USUAL, side, value=tails.usual(times))
            if FIRST_CALL in metrics:
                self._record(FIRST_CALL, side, value=float(prepared[side]["first_ns"]))
            if GROWTH in metrics:
                self._record(GROWTH, side, value=kept)
            if TAIL in metrics and is_short:
                self._record(TAIL, side, value=tails.mean_with_slow_calls(times), calls=len(times), batches=1)
            elif TAIL in metrics:
                reason = f"a call takes over {self._longest_watched / 1e6:g} ms, so only a few were made"
                self._record(TAIL, side, reason=reason)

    def _calls_in_a_row(self, call_ns: float, is_short: bool) -> dict[str, tuple[Sequence[float], float]]:
        """Each side's times, and the bytes that a call keeps."""
        least = BRIEF_CALLS if self._claim.was_watched else STRETCH_CALLS
        is_wanted = is_short and self._claim.metrics & {TAIL, GROWTH}
        calls = (
            min(max(least, int(STRETCH_NS * least / STRETCH_CALLS / call_ns)), MAX_STRETCH_CALLS) if is_wanted else 1
        )
        first = self._each("watch", calls=calls)
        runs = [{side: times for side, (times, _) in first.items()}]
        is_judged, witnesses = is_short and TAIL in self._claim.metrics, 2 if self._confirms else 1
        while is_judged and len(self._live) == len(SIDES) and tails.is_in_doubt(runs, witnesses):
            runs.append({side: times for side, (times, _) in self._each("watch", calls=calls).items()})
        chosen = tails.telling([run for run in runs if run.keys() == first.keys()], witnesses)
        return {side: (chosen[side], kept) for side, (_, kept) in first.items()}

    def _peaks(self) -> dict[str, int]:
        """A peak can depend on when the engine frees a temporary. Sides that differ try again; the highest counts."""
        peaks = self._untimed("peak_memory", {})
        for _ in range(MORE_PEAKS):
            if len(peaks) < len(SIDES) or abs(log_ratio(MEMORY, *peaks.values())) < ALIKE_PEAKS:
                break
            peaks = {side: max(peaks[side], peak) for side, peak in self._untimed("peak_memory", {}).items()}
        return peaks

    def _kept_a_call(self, side: str) -> float:
        """The lower median, so that what is allocated only once doesn't count."""
        steps = [after[side] - before[side] for before, after in itertools.pairwise(self._kept)]
        calls = next(sample.batches or 1 for sample in self.samples if sample.metric == TIME)
        return max(0, statistics.median_low(steps or [0])) / calls

    def _untimed(self, method: str, arguments: Mapping[str, dict[str, Any]], at_once: bool = True) -> dict[str, Any]:
        """`arguments` are by side. The sides work at once if there is a spare core."""
        if not at_once or (spare := self._pair.spare_core) is None:
            sides = {worker: side for side, worker in self._pair.workers.items()}
            return self._in_turn(lambda worker: worker.ask(method, **arguments.get(sides[worker], {}), elsewhere=None))
        for side, elsewhere in zip(self._live, (None, [spare]), strict=False):
            self._pair.workers[side].process.send(method, **arguments.get(side, {}), elsewhere=elsewhere)
        return self._in_turn(Worker.receive)

    def _each(self, method: str, **arguments: Any) -> dict[str, Any]:
        return self._in_turn(operator.methodcaller("ask", method, **arguments))

    def _in_turn(self, request: Callable[[Worker], Any]) -> dict[str, Any]:
        replies = {side: self._ask(side, request) for side in list(self._live)}
        return {side: reply for side, reply in replies.items() if side in self._live}

    def _ask(self, side: str, request: Callable[[Worker], Any]) -> Any:
        worker = self._pair.workers[side]
        try:
            with worker.awake():
                return request(worker)
        except ProbeError as error:
            self._lose(side, error)
            return None

    def _lose(self, side: str, error: ProbeError) -> None:
        self._live.remove(side)
        self.spoiled |= error.is_fatal
        reason = self._pair.workers[side].why_it_failed(self._case, error)
        status = "unsupported" if self._case.invalid and not error.is_fatal else error.status
        self._record(OUTPUT, side, status=status, reason=reason)

    def _ask_if_live(self, side: str, method: str, **arguments: Any) -> Any:
        if side not in self._live:
            return None
        return self._ask(side, operator.methodcaller("ask", method, **arguments))

    def _sample(self, metric: str, side: str, *fields: Any, **named: Any) -> Sample:
        return Sample(*self._job.id, metric, side, self._pair.number, *fields, **named)

    def _record(self, metric: str, side: str, **fields: Any) -> None:
        self.samples.append(self._sample(metric, side, **fields))


def _was_cold(replies: Round, turns: Turns) -> bool:
    """Whether a heap was still growing, or the turns were sized by a first call. It never compares the sides."""
    is_growing = any(faults * FAULT_NS > 0.02 * wall for wall, _, faults in replies.values())
    return is_growing or max(wall for wall, *_ in replies.values()) < turns.pace_ns / 3
