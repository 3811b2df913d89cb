"""Running a stage: new process pairs, one after another, for as long as any subject wants them."""

import contextlib
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.answers import Answers
from opwatch.measure.pair import Effort, Pair, Turn
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import BACKWARD, FORWARD, OUTPUT, Evidence, Sample, Subject
from opwatch.verdicts.stages import Confirm, Stage

# Cases that share a pair. Enough to make start-up small; few enough that a short budget finishes some of them.
CASES_PER_PAIR = 150
SCREEN_EFFORT = Effort(precision=0.015, seconds=0.016)
DOUBT_PRECISION, DOUBT_SECONDS = 0.004, 0.05


@dataclass
class Measured:
    samples: list[Sample]
    out_of_time: bool


def measure(
    builds: Mapping[str, Build], cases: Iterable[Case], stage: Stage, settings: MeasureSettings, deadline: float
) -> Measured:
    """`builds` holds one or both sides; `deadline` is on the monotonic clock. The caller holds the host lock."""
    by_threads: dict[int, list[Case]] = defaultdict(list)
    for case in cases:
        by_threads[case.threads].append(case)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        sampler = _Sampler(builds, stage, settings, deadline, folder)
        finished = all(sampler.finish(group, threads) for threads, group in sorted(by_threads.items()))
    return Measured(sampler.samples, out_of_time=not finished)


class _Sampler:
    def __init__(
        self, builds: Mapping[str, Build], stage: Stage, settings: MeasureSettings, deadline: float, folder: str
    ) -> None:
        self._builds, self._stage, self._settings = builds, stage, settings
        self._deadline, self._folder = deadline, folder
        self._answers = Answers(Path(folder), remember=isinstance(stage, Confirm))
        self._evidence: dict[Subject, Evidence] = defaultdict(Evidence)
        self._leaders: dict[Subject, int] = defaultdict(lambda: random.randrange(2))
        self._pairs = 0
        self.samples: list[Sample] = []

    def finish(self, cases: list[Case], threads: int) -> bool:
        """Whether every case got all that it wanted before the deadline."""
        if threads > host.this_host().cores:
            self._refuse(cases, f"{threads} threads need as many cores, and this host has {host.this_host().cores}")
            return True
        cores = host.idlest_cores(threads)
        queue: list[Case] = []
        while cases := [case for case in cases if any(self._wants(case, phase) for phase in case.phases)]:
            if time.monotonic() > self._deadline:
                return False
            # Shuffled, so that what one case leaves in the heap doesn't always meet the same successor.
            queue = queue or random.sample(cases[:CASES_PER_PAIR], min(len(cases), CASES_PER_PAIR))
            self._run_pair(queue, threads, cores)
        return True

    def _wants(self, case: Case, phase: str) -> set[str]:
        if phase == BACKWARD and self._evidence[Subject(case.id, FORWARD)].failed:
            return set()
        subject = Subject(case.id, phase)
        return self._stage.wants(subject, self._evidence[subject])

    def _run_pair(self, queue: list[Case], threads: int, cores: list[int]) -> None:
        """Work through `queue`, leaving in it what a dead process or the deadline kept this pair from."""
        self._pairs += 1
        start = time.monotonic()
        with contextlib.ExitStack() as stack:
            workers = {
                side: stack.enter_context(contextlib.closing(Worker(self._builds[side], threads, self._settings)))
                for side in random.sample(list(self._builds), len(self._builds))
            }
            for worker in workers.values():
                worker.settle(cores, self._folder)
            pair = Pair(self._pairs, workers, host.spare_core(cores[0]) if threads == 1 else None)
            # A pair started for a few doubtful cases may as well sample for as long as it took to start.
            seconds = max(DOUBT_SECONDS, (time.monotonic() - start) / 2 / sum(len(case.phases) for case in queue))
            doubt = Effort(DOUBT_PRECISION, seconds, min_blocks=2)
            stack.enter_context(host.pinned(cores))
            while queue and time.monotonic() <= self._deadline:
                case = queue.pop()
                if not all(self._take_turn(pair, case, phase, doubt) for phase in case.phases):
                    return

    def _take_turn(self, pair: Pair, case: Case, phase: str, doubt: Effort) -> bool:
        """Whether the pair can go on."""
        if not (metrics := self._wants(case, phase)):
            return True
        subject = Subject(case.id, phase)
        evidence = self._evidence[subject]
        order = sorted(pair.workers, reverse=(self._leaders[subject] + evidence.pairs) % 2 == 1)
        turn = Turn(pair, order, case, phase)
        turn.take(metrics, doubt if self._stage.is_doubtful(evidence) else SCREEN_EFFORT, self._answers)
        evidence.add_pair(turn.samples)
        self.samples += turn.samples
        return not turn.spoiled

    def _refuse(self, cases: list[Case], reason: str) -> None:
        self.samples += [
            Sample(case.id, phase, OUTPUT, side, 0, status="unsupported", reason=reason)
            for case in cases
            for phase in case.phases
            for side in self._builds
        ]
