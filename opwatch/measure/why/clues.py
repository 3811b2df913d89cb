"""Gathering what a run's slow cases may have in common, and what their operators cost in its models."""

import contextlib
import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.measure.agenda import Job
from opwatch.measure.conditions import Conditions
from opwatch.measure.why import attribution, fixed_cost, perf, placement, primitives, profile, sides, symbols
from opwatch.measure.why.attribution import TracedCall, TracedStep
from opwatch.measure.why.profile import CodeChange
from opwatch.measure.why.sides import Sides
from opwatch.settings import MeasureSettings
from opwatch.verdicts.overall.code import CodeVerdict, Profiled, like_the_moved
from opwatch.verdicts.overall.grouping import Clue, Clues
from opwatch.verdicts.samples import BASELINE, CANDIDATE, FORWARD, SIDES, TimingId

MAX_SECONDS = 300  # the costliest cases go first, and those that are left go by their operator's name
MAX_CODE_SECONDS = 300  # more, for the machine code, which takes a second or two for each timing
MAX_FIXED_NS = 1e6
MOST = 0.5  # of a slowdown
LEAST_RISE = 0.1  # less is lost in the noise of a short profile, or of one operator inside a model
ROUNDS, TURN_NS = 8, 8e6
WORTH_A_PAIR = 6  # cases; fewer are done sooner than another pair has started
PART = 100  # timings whose machine code is compared before their calls are
# Time in these says nothing about what two operators share.
_EVERYBODYS = re.compile(r"(lib)?python.*|libc(-.*)?|ld-.*|libpthread.*|lib[gi]?omp.*|libstdc\+\+|libffi|kernel|\[.*")


class Slowdown(NamedTuple):
    case: Case
    phase: str
    usual_ns: float = 0  # both are 0 if the alarm is not about the time
    added_ns: float = 0

    @property
    def rise(self) -> float:
        return self.added_ns / self.usual_ns if self.usual_ns else 0

    @property
    def key(self) -> str:
        return TimingId(self.case.id, self.phase).key


def gather_clues(
    builds: Mapping[str, Build], slow: Sequence[Slowdown], models: Sequence[Case], settings: MeasureSettings
) -> Clues:
    """`slow` has the costliest first. The caller holds the host lock."""
    return _Gathering(builds, settings).run(slow, models)


class _Gathering:
    def __init__(self, builds: Mapping[str, Build], settings: MeasureSettings) -> None:
        self._builds, self._settings = builds, settings
        self._end_of_budget = time.monotonic() + settings.budget_seconds
        self._deadline = min(time.monotonic() + MAX_SECONDS, self._end_of_budget)
        self._clues, self._lock = Clues(), threading.Lock()

    def run(self, slow: Sequence[Slowdown], models: Sequence[Case]) -> Clues:
        timed = [each for each in slow if each.added_ns > 0]
        steps = [Slowdown(model, FORWARD) for model in models if timed]
        one_by_one = self._builds[CANDIDATE].framework.tracing_variables
        self._for_each(slow, self._find_operator, one_by_one)
        self._for_each(steps, self._cost_in_model, one_by_one)
        self._find_fixed_cost(timed)
        leading = {(self._clue(each).operator or each.case.op, each.phase): each for each in reversed(timed)}
        if len({operator for operator, _ in leading}) > 1:
            clear = [each for each in timed if each in leading.values() and each.rise > LEAST_RISE]
            self._for_each(clear, self._find_primitive, primitives.VERBOSE)
            with contextlib.suppress(perf.UnavailableError):
                self._find_functions(clear)
        self._deadline = min(self._deadline + MAX_CODE_SECONDS, self._end_of_budget)
        with contextlib.suppress(perf.UnavailableError):
            self._find_moved_code(timed)
        return self._clues

    def _clue(self, slowdown: Slowdown) -> Clue:
        return self._clues.timings.setdefault(slowdown.key, Clue(is_workload=bool(slowdown.case.workload)))

    def _sessions(
        self, items: Sequence[Slowdown], variables: Mapping[str, str]
    ) -> Iterator[tuple[list[Sides], list[Slowdown]]]:
        """Pairs of processes, and the items that can run in them. Whatever is left in that list gets new pairs."""
        alike: dict[Conditions, list[Slowdown]] = defaultdict(list)
        for item in items:
            alike[Conditions.of(Job.of(item.case, item.phase), SIDES)].append(item)
        for conditions, queue in alike.items():
            while queue and time.monotonic() < self._deadline:
                lanes = conditions.lanes((each.case for each in queue), self._settings)
                with contextlib.ExitStack() as stack:
                    pairs = [
                        stack.enter_context(
                            sides.started(self._builds, queue[0].case, self._settings, variables, lane.cores)
                        )
                        for lane in lanes[: max(1, len(queue) // WORTH_A_PAIR)]
                    ]
                    yield pairs, queue

    def _work_through(self, pairs: list[Sides], queue: list[Slowdown], work: Callable[[Sides, Slowdown], None]) -> None:
        def take() -> Slowdown | None:
            with self._lock:
                return queue.pop(0) if queue and time.monotonic() < self._deadline else None

        def serve(workers: Sides) -> None:
            with contextlib.suppress(ProbeError):  # that case goes without a clue
                while item := take():
                    work(workers, item)

        with ThreadPoolExecutor(len(pairs)) as pool:
            try:
                list(pool.map(serve, pairs))
            except BaseException:  # such as Ctrl-C, after which no pair should start on another case
                self._deadline = 0
                raise

    def _for_each(
        self, items: Sequence[Slowdown], work: Callable[[Sides, Slowdown], None], variables: Mapping[str, str]
    ) -> None:
        for pairs, queue in self._sessions(items, variables):
            self._work_through(pairs, queue, work)

    def _find_operator(self, workers: Sides, slowdown: Slowdown) -> None:
        clue = self._clue(slowdown)
        _prepare_traced(workers, slowdown.case, FORWARD, [CANDIDATE])
        run = attribution.trace(workers[CANDIDATE], 1, innermost=True)
        clue.calls = max(1, sum(each.calls for each in run))
        if len(names := {each.op for each in run}) == 1:
            clue.operator = names.pop()
        elif names and slowdown.added_ns:
            added = _added_by_operator(workers, slowdown.case, slowdown.phase)
            if (worst := max(added, key=added.__getitem__, default="")) and added[worst] >= MOST * slowdown.added_ns:
                clue.operator, clue.calls = worst, max(1, sum(each.calls for each in run if each.op == worst))
                if slowdown.case.workload:
                    clue.caller = _caller(workers, worst, MOST * slowdown.added_ns)

    def _cost_in_model(self, workers: Sides, step: Slowdown) -> None:
        by_operator = _added_by_operator(workers, step.case, FORWARD)
        with self._lock:
            for operator, added in by_operator.items():
                self._clues.model_ns[operator] = self._clues.model_ns.get(operator, 0) + added

    def _find_fixed_cost(self, timed: Sequence[Slowdown]) -> None:
        least: dict[str, float] = {}
        for each in timed:
            if (a_call := each.added_ns / self._clue(each).calls) < least.get(each.phase, MAX_FIXED_NS):
                least[each.phase] = a_call
        if least:
            self._clues.fixed_ns = fixed_cost.measure(
                self._builds, timed[0].case, least, self._settings, self._deadline
            )

    def _find_moved_code(self, timed: Sequence[Slowdown]) -> None:
        if all(build.pin.recipe for build in self._builds.values()):  # which keep their code in place
            return
        if not (readable := [each for each in timed if placement.applies_to(self._builds, each.case)]):
            return
        program = perf.find()
        profiled: dict[str, Profiled] = {}

        def compare_code(workers: Sides, slowdown: Slowdown) -> None:
            for worker in workers.values():
                sides.prepare(worker, slowdown.case, slowdown.phase)
            kernel = (self._clue(slowdown).operator or slowdown.case.op, slowdown.phase, slowdown.case.dtype)
            profiled[slowdown.key] = Profiled(kernel, slowdown.rise, placement.compare(program, workers, slowdown.rise))

        def compare_calls(workers: Sides, slowdown: Slowdown) -> None:
            self._clue(slowdown).has_only_moved = placement.make_the_same_calls(workers, slowdown.case, slowdown.phase)

        one_by_one = self._builds[CANDIDATE].framework.tracing_variables
        # In parts, so that the deadline leaves the costliest with both answers.
        for start in range(0, len(readable), PART):
            part = readable[start : start + PART]
            self._for_each(part, compare_code, {})
            moved = {key for key, each in profiled.items() if each.verdict == CodeVerdict.MOVED}
            self._for_each([each for each in part if each.key in moved], compare_calls, one_by_one)
        alike = like_the_moved(profiled)
        operators = [each for each in readable if each.key in alike and not each.case.is_program]
        self._for_each(operators, compare_calls, one_by_one)

    def _find_primitive(self, workers: Sides, slowdown: Slowdown) -> None:
        spent: dict[str, dict[str, float]] = {}
        for side in (CANDIDATE, BASELINE):
            sides.prepare(worker := workers[side], slowdown.case, slowdown.phase)
            warm = worker.process.printed_bytes()
            with worker.awake():
                worker.ask("sample", calls=1)
            spent[side] = primitives.times(worker.process.output(warm))
            if not spent[CANDIDATE]:
                return
        new = {name: ns for name, ns in spent[CANDIDATE].items() if name not in spent[BASELINE]}
        blamed = (name for name in new if new[name] >= MOST * slowdown.added_ns)
        self._clue(slowdown).shared |= {name: f"the primitive {name}" for name in blamed}

    def _find_functions(self, slow: Sequence[Slowdown]) -> None:
        program = perf.find()
        turns: dict[str, profile.Stretches] = {}

        def take_turns(workers: Sides, slowdown: Slowdown) -> None:
            call_ns = max(sides.prepare(worker, slowdown.case, slowdown.phase) for worker in workers.values())
            turns[slowdown.key] = profile.take_turns(workers, call_ns, ROUNDS, TURN_NS)

        for pairs, queue in self._sessions(slow, {}):
            with perf.recording(program, (worker.pid for workers in pairs for worker in workers.values())) as hits:
                self._work_through(pairs, queue, take_turns)
            for slowdown in (each for each in slow if each.key in turns):
                own = turns.pop(slowdown.key)
                times = profile.call_times(own)
                blamed = (each.symbol or "" for each in profile.changes(own, hits) if is_to_blame(each, times))
                self._clue(slowdown).shared |= {name: f"the function {symbols.short(name)}" for name in blamed}
                self._clue(slowdown).was_profiled = True


def is_to_blame(change: CodeChange, call_ns: Mapping[str, float]) -> bool:
    """It has most of the slowdown, and has not merely grown with the rest, as it would if the call were made twice."""
    added = call_ns[CANDIDATE] - call_ns[BASELINE]
    if not change.symbol or _EVERYBODYS.fullmatch(change.library) or not 0 < MOST * added <= change.change_ns:
        return False
    rest = call_ns[BASELINE] - change.baseline_ns
    return 3 * (added - change.change_ns) * change.baseline_ns <= change.change_ns * rest


def _prepare_traced(workers: Sides, case: Case, phase: str, chosen: Sequence[str] = SIDES) -> float:
    for side in chosen:
        with workers[side].awake():
            workers[side].ask("start_tracing")
    return max(sides.prepare(workers[side], case, phase) for side in chosen)


def _added_by_operator(workers: Sides, case: Case, phase: str) -> dict[str, float]:
    """Only for the operators that are clearly slower in it, all their calls taken together."""
    steps = max(1, min(10, int(TURN_NS / _prepare_traced(workers, case, phase))))
    return _slower_operators(workers, steps, innermost=True)


def _caller(workers: Sides, operator: str, least_ns: float) -> str | None:
    """The operator that the prepared program itself calls, if that is another one and has this much of its slowdown."""
    added = _slower_operators(workers, 1, innermost=False)
    worst = max(added, key=added.__getitem__, default=operator)
    return worst if worst != operator and added[worst] >= least_ns else None


def _slower_operators(workers: Sides, steps: int, innermost: bool) -> dict[str, float]:
    rounds = []
    for number in range(ROUNDS):
        order = SIDES[:: -1 if number % 2 else 1]
        rounds.append({side: _lumped(attribution.trace(workers[side], steps, innermost)) for side in order})
    shares = attribution.account(rounds).shares
    return {share.op: share.change_ns for share in shares if share.change_ns > LEAST_RISE * share.baseline_ns}


def _lumped(calls: list[TracedCall]) -> TracedStep:
    """A step of these calls alone, in which an operator's phases and shapes are not told apart."""
    lumped = [call._replace(phase=FORWARD, inputs=None) for call in calls]
    return TracedStep(math.fsum(call.nanoseconds for call in calls), lumped)
