"""Looking at a point in both builds, in processes that serve for thousands of looks. A look is never evidence."""

import contextlib
import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.hunt.forms import Point
from opwatch.measure import host
from opwatch.measure.answer_check import AnswerCheck, AnswerFolder
from opwatch.measure.workers import Worker
from opwatch.probe.threads import may_pin
from opwatch.probe.timing import LONG_NS
from opwatch.settings import MeasureSettings
from opwatch.verdicts import metrics
from opwatch.verdicts.answers import OTHER_SHAPE
from opwatch.verdicts.samples import BASELINE, CANDIDATE, SIDES

HUNG_SECONDS = 5  # the calls are meant to take a millisecond
LONG_LOOK_SECONDS = 0.1
CLEARLY_WRONG = 2  # tolerances; among many thousand answers, rounding takes a few just beyond one
BROKEN = math.log(100)  # the strength of a failure or a wrong answer, to rank it among ratios
WAKING_NS = 1_500_000  # a turn with several threads lasts this long, since an idle core is slow to join in
MOST_ROUNDS, MOST_LONG_ROUNDS = 7, 2
OWN_DRAW = 0  # of values: those that the case has in any other run

IsSettled = Callable[[Sequence[float]], bool]  # by the log ratios of the rounds so far


class Symptom(StrEnum):
    SLOWER = "slower"
    MEMORY = "memory"
    FAILS = "fails"
    DIES = "dies"  # of an input that the baseline refuses
    ANSWER = "answer"

    @property
    def metric(self) -> str:
        return {Symptom.SLOWER: metrics.TIME, Symptom.MEMORY: metrics.MEMORY}.get(self, metrics.OUTPUT)


@dataclass
class QuickLook:
    point: Point
    failures: dict[str, ProbeError] = field(default_factory=dict)  # by side
    times: dict[str, list[float]] = field(default_factory=lambda: {side: [] for side in SIDES})  # one for each round
    fixed_ns: float = 0  # what the candidate may add to any call, which the ratios leave out
    memory: float = 0  # the log ratio of the peaks, if they were measured
    distance: float = 0  # between the answers, in tolerances

    def call_ns(self, side: str) -> float:
        return min(self.times[side], default=0)

    @property
    def log_ratios(self) -> list[float]:
        return [self._log_ratio(*both) for both in zip(*self.times.values(), strict=True)]

    @property
    def fastest_log_ratio(self) -> float:
        """Of each side's fastest round, which other work on the host has disturbed least."""
        return self._log_ratio(*map(self.call_ns, SIDES))

    def _log_ratio(self, before: float, after: float) -> float:
        return math.log(min(after, max(before, after - self.fixed_ns)) / before)

    def add_round(self, times: Mapping[str, float]) -> None:
        for side, call_ns in times.items():
            self.times[side].append(call_ns)

    def strength(self, symptom: Symptom) -> float | None:
        """How strongly it shows that, as a log ratio. None if the builds did not get far enough to tell."""
        before, after = (self.failures.get(side) for side in SIDES)
        if symptom == Symptom.DIES:
            return BROKEN if before and not before.is_fatal and after and after.status == "crashed" else 0
        if symptom == Symptom.FAILS and not before:
            return BROKEN if after else 0
        if symptom == Symptom.SLOWER and after and after.status == "timeout" and not before:
            return BROKEN
        if self.failures:
            return None
        if symptom == Symptom.ANSWER:
            return BROKEN if self.distance > CLEARLY_WRONG else 0
        if symptom == Symptom.MEMORY:
            return self.memory
        return min(statistics.median(self.log_ratios), self.fastest_log_ratio, key=abs)


class _Lookout:
    """One process of each build, on the same cores. One that has died is started again when it is next needed."""

    def __init__(self, builds: Mapping[str, Build], like: Case, settings: MeasureSettings, cores: list[int]) -> None:
        self._builds, self._like, self._settings, self.cores = builds, like, settings, cores
        self._workers: dict[str, Worker] = {}
        self._is_closed = False
        self.start_seconds = 0.0

    def start(self) -> None:
        lacking = [side for side in SIDES if side not in self._workers]
        if not lacking:
            return
        if self._is_closed:
            raise InterruptedError("The hunt has ended")
        began, like = time.monotonic(), self._like
        with host.pinned(self.cores):
            for side in lacking:
                build = self._builds[side].with_variables(like.env_of(side))
                self._workers[side] = Worker(build, like.threads_of(side), self._settings)
        for side in lacking:
            with self._workers[side].awake():
                self._workers[side].settle(self.cores)
            if like.threads_of(side) == 1 and not like.is_on_gpu:  # a copy would lack OpenMP's threads and the GPU
                self._workers[side].ask("shelter")
        self.start_seconds = max(self.start_seconds, time.monotonic() - began)

    def ask(self, side: str, method: str, **arguments: Any) -> Any:
        worker = self._workers[side]
        try:
            with worker.awake():
                reply = worker.ask(method, **arguments)
                if isinstance(reply, dict) and "ended" in reply:
                    _catch_up(worker)
        except ProbeError as error:
            if error.is_fatal:
                self._workers.pop(side).close()
            raise
        if isinstance(reply, dict) and (status := reply.get("ended") or reply.get("refused")):
            raise ProbeError(status, reply["reason"])
        return reply

    def kill(self) -> None:
        """From any thread."""
        self._is_closed = True
        for worker in list(self._workers.values()):
            worker.process.kill()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _catch_up(worker: Worker) -> None:
    """A process that died between two requests leaves one reply too many."""
    token = f"caught up at {time.monotonic_ns()}"
    reply = worker.ask("echo", token=token)
    while reply != token:
        reply = worker.receive()


class Lanes:
    """Each lane is a thread that looks on a core of its own. A look with more threads waits for all the others."""

    def __init__(self, builds: Mapping[str, Build], settings: MeasureSettings, folder: str, most: int | None) -> None:
        timeout = min(settings.timeout_seconds, HUNG_SECONDS)
        self._builds, self._settings = builds, settings.model_copy(update={"timeout_seconds": timeout})
        self._folder = AnswerFolder(folder, remembers=False)
        self.cores = host.cores_for_jobs(settings.jobs, settings.memory_mb)[:most]
        self._all_cores = host.idlest_cores(host.this_host().cores)
        self._turnstile, self._busy = threading.Lock(), {core: threading.Lock() for core in self.cores}
        self._looking_since = dict.fromkeys(self.cores, math.inf)
        self._lane_alone: int | None = None  # its thread
        self._lookouts: dict[tuple[Any, ...], _Lookout] = {}
        self._is_closed, self._started_in = False, 0.0
        self.fixed_ns: dict[str, float] = {}  # by phase: what the candidate may add to any call

    @property
    def start_seconds(self) -> float:
        """Of a pair of processes."""
        return max((each.start_seconds for each in list(self._lookouts.values())), default=self._started_in)

    @property
    def is_held_up(self) -> bool:
        """Whether a lane is in a look that may go on for seconds."""
        return time.monotonic() - min(self._looking_since.values()) > LONG_LOOK_SECONDS

    def look(
        self, core: int, point: Point, is_settled: IsSettled, with_memory: bool, draw: int = OWN_DRAW
    ) -> QuickLook:
        look, case = QuickLook(point, fixed_ns=self.fixed_ns.get(point.phase, 0)), point.case
        with self._lookout(core, case) as lookout:
            replies, written = {}, {**case.model_dump(), "draw": draw}
            for side in SIDES:
                try:
                    replies[side] = lookout.ask(side, "glance", case=written, phase=point.phase)
                except ProbeError as error:
                    look.failures[side] = error
                    if side == BASELINE and error.is_fatal:  # then nothing that the candidate does is a find
                        break
            if not look.failures:
                with contextlib.suppress(ProbeError):  # `ask` has noted it
                    self._compare(look, lookout, written, replies, is_settled, with_memory)
        return look

    def choices(self, core: int, case: Case) -> dict[str, list[Any]]:
        """The values that the baseline lists for the operator's arguments."""
        with self._lookout(core, case) as lookout, contextlib.suppress(ProbeError):
            return dict(lookout.ask(BASELINE, "argument_choices", op=case.op)["choices"])
        return {}

    def _compare(
        self,
        look: QuickLook,
        lookout: _Lookout,
        written: dict[str, Any],
        replies: dict[str, Any],
        is_settled: IsSettled,
        with_memory: bool,
    ) -> None:
        def ask(side: str, method: str, **arguments: Any) -> Any:
            try:
                return lookout.ask(side, method, **arguments)
            except ProbeError as error:
                look.failures[side] = error
                raise

        case, phase = look.point.case, look.point.phase
        first_round = {side: reply["call_ns"] for side, reply in replies.items()}
        is_long, least_ns = max(first_round.values()) > LONG_NS, WAKING_NS if len(lookout.cores) > 1 else 0
        if least_ns and not (is_long or case.is_on_gpu) and may_pin([ask(side, "find_team") for side in SIDES]):
            for side in SIDES:
                ask(side, "pin_team")
            first_round = {side: ask(side, "fastest_call", least_ns=least_ns) for side in SIDES}
        look.add_round(first_round)
        most = MOST_LONG_ROUNDS if is_long else MOST_ROUNDS
        while len(look.log_ratios) < most and not is_settled(look.log_ratios):
            order = SIDES[::-1] if len(look.log_ratios) % 2 else SIDES
            look.add_round({side: ask(side, "fastest_call", least_ns=least_ns) for side in order})
        if replies[BASELINE]["arrays"] != replies[CANDIDATE]["arrays"]:
            look.distance = OTHER_SHAPE
        elif case.check_for(phase) != "shape":
            check = AnswerCheck(case, phase, self._folder, ask, replies)
            look.distance = check.distances()[CANDIDATE].tolerances or 0
        if look.distance > CLEARLY_WRONG:
            again = ask(BASELINE, "glance", case=written, phase=phase)
            kept = "arrays" if look.distance == OTHER_SHAPE else "answers"
            if again[kept] != replies[BASELINE][kept]:  # it is random, or holds memory that nothing has written to
                look.distance = 0
        if with_memory:
            peaks = [ask(side, "peak_memory", elsewhere=None) for side in SIDES]
            if metrics.log_ratio(metrics.MEMORY, *peaks) > 0.1:  # an engine may free a temporary sooner or later
                peaks[0] = max(peaks[0], ask(BASELINE, "peak_memory", elsewhere=None))
            look.memory = metrics.log_ratio(metrics.MEMORY, *peaks)

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """The other lanes wait, so that this one's looks with more threads need not each wait for them."""
        with self._holding(self.cores):
            self._lane_alone = threading.get_ident()
            try:
                yield
            finally:
                self._lane_alone = None

    @contextlib.contextmanager
    def _holding(self, cores: list[int]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._lane_alone != threading.get_ident():
                with self._turnstile:  # which keeps a lane from taking its core again while another waits for all
                    for core in cores:
                        stack.enter_context(self._busy[core])
            yield

    @contextlib.contextmanager
    def _lookout(self, core: int, case: Case) -> Iterator[_Lookout]:
        threads = max(map(case.threads_of, SIDES))
        with self._holding([core] if threads == 1 else self.cores):
            if self._is_closed:
                raise InterruptedError("The hunt has ended")
            cores = [core] if threads == 1 else self._all_cores[:threads]
            key = (*cores, threads, *(tuple(sorted(case.env_of(side).items())) for side in SIDES))
            if key not in self._lookouts:
                self._lookouts[key] = _Lookout(self._builds, case, self._settings, cores)
            self._looking_since[core] = time.monotonic()
            try:
                self._lookouts[key].start()
                yield self._lookouts[key]
            finally:
                self._looking_since[core] = math.inf

    def renew(self) -> None:
        """The next looks get new processes. No lane may be looking."""
        self._started_in = self.start_seconds
        self.close()
        self._lookouts.clear()

    def kill(self) -> None:
        """From any thread. Each lane then fails in its present look or its next."""
        self._is_closed = True
        for lookout in list(self._lookouts.values()):
            lookout.kill()

    def close(self) -> None:
        for lookout in self._lookouts.values():
            lookout.close()
