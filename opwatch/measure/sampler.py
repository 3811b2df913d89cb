"""Running a stage: new process pairs, one after another, for as long as any timing wants them."""

import contextlib
import itertools
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from opwatch import room
from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.catalog.sizes import Footprint
from opwatch.errors import InputError
from opwatch.measure import gpu, host
from opwatch.measure.answers import Answers
from opwatch.measure.pair import Effort, Job, Pair, PairMeasurement
from opwatch.settings import MeasureSettings
from opwatch.verdicts.metrics import FIRST_CALL, OUTPUT, TIME
from opwatch.verdicts.rules import MIN_PAIRS
from opwatch.verdicts.samples import Evidence, Sample, TimingId, gather
from opwatch.verdicts.stages import Series, Stage

# Cases that share a pair. Enough to make start-up small; few enough that a short budget finishes some of them.
CASES_PER_PAIR = 150
GLANCE = Effort(precision=0.015, seconds=0.012)
CLOSE_LOOK = Effort(precision=0.004, seconds=0.05, min_blocks=2, depth=2)
# The screen keeps its pairs, and takes doubtful timings back to them: most doubt is the host's noise, which more
# samples remove, and they cost far less than more processes.
REVISITS = (Effort(precision=0.01, seconds=0.03, min_blocks=2), Effort(precision=0.004, seconds=0.12, min_blocks=4))
HEADROOM = 1.5  # times what a pair has needed: the next one meets the cases in another order


Group = Sequence[Job]  # the phases of one case, which a pair takes one after the other


class Conditions(NamedTuple):
    """Cases can share a pair of processes if these are the same. The last two have an entry for each side."""

    alone: str  # the id of a case that needs processes of its own
    threads: tuple[int, ...]
    variables: tuple[tuple[tuple[str, str], ...], ...]

    @classmethod
    def of(cls, job: Job, sides: Iterable[str]) -> "Conditions":
        cases = {side: job.sides[side].case for side in sides}
        return cls(
            job.case.id if job.case.needs_own_processes else "",
            tuple(case.threads_of(side) for side, case in cases.items()),
            tuple(tuple(sorted(case.env_of(side).items())) for side, case in cases.items()),
        )


@dataclass
class Measured:
    samples: list[Sample]
    out_of_time: bool
    gpu_clocks_mhz: list[int]  # one from each pair, read while it worked
    footprints: dict[TimingId, Footprint]


def measure(
    builds: Mapping[str, Build], cases: Iterable[Case], stage: Stage, settings: MeasureSettings, deadline: float
) -> Measured:
    """`builds` holds one or both sides; `deadline` is on the monotonic clock. The caller holds the host lock."""
    groups = [[Job.of(case, phase) for phase in case.phases] for case in cases]
    return measure_jobs(builds, groups, stage, settings, deadline)


def measure_jobs(
    builds: Mapping[str, Build],
    groups: Iterable[Group],
    stage: Stage,
    settings: MeasureSettings,
    deadline: float,
    effort: Effort | None = None,
) -> Measured:
    """`effort` is for every pair, in place of what the stage would take."""
    alike: dict[Conditions, list[Group]] = defaultdict(list)
    for group in groups:
        alike[Conditions.of(group[0], builds)].append(group)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        sampler = _Sampler(builds, stage, settings, deadline, folder, effort)
        finished = all(sampler.finish(alike[conditions], conditions) for conditions in sorted(alike))
    return Measured(sampler.samples, not finished, sampler.gpu_clocks_mhz, sampler.footprints)


class _Sampler:
    def __init__(
        self,
        builds: Mapping[str, Build],
        stage: Stage,
        settings: MeasureSettings,
        deadline: float,
        folder: str,
        effort: Effort | None,
    ) -> None:
        self._builds, self._stage, self._settings = builds, stage, settings
        self._deadline, self._folder, self._effort = deadline, folder, effort
        self._answers = Answers(folder, remember=stage.confirms)
        self._evidence: dict[TimingId, Evidence] = defaultdict(Evidence)
        self._leaders: dict[TimingId, int] = defaultdict(lambda: random.randrange(2))
        self._taken: dict[TimingId, list[Sample]] = defaultdict(list)
        self._rounds: Counter[tuple[TimingId, int]] = Counter()  # timed so far, by pair
        self._pairs = 0
        self._kept: list[Pair] = []
        self._rested = 0  # pairs since the last revisit that were fit to keep, whether there was room or not
        self._clocks: dict[int, int | None] = {}  # by pair
        self.footprints: dict[TimingId, Footprint] = {}

    @property
    def gpu_clocks_mhz(self) -> list[int]:
        return [clock for clock in self._clocks.values() if clock]

    @property
    def samples(self) -> list[Sample]:
        return [sample for taken in self._taken.values() for sample in taken]

    def finish(self, groups: list[Group], conditions: Conditions) -> bool:
        """Whether every job got all that it wanted before the deadline."""
        try:
            cores = host.cores_for(max(conditions.threads))
        except InputError as error:
            self._refuse(groups, str(error))
            return True
        queue: list[Group] = []
        try:
            while groups := [group for group in groups if any(map(self._wants, group))]:
                if self._is_late():
                    return False
                queue = queue or self._queue(groups[:CASES_PER_PAIR])
                self._run_pair(queue, conditions, cores)
                if self._rested == MIN_PAIRS[TIME]:
                    self._revisit(groups, cores)
                    self._close_kept()
        finally:
            self._close_kept()
        return True

    def _queue(self, groups: list[Group]) -> list[Group]:
        """It is taken from its end. Shuffled, so that what a case leaves in the heap meets different successors.

        Those whose first call is wanted go first, and keep their order: what a process does only once, such as loading
        a library, must fall on the same case each time.
        """
        wants_first_call = [any(FIRST_CALL in self._wants(job) for job in group) for group in groups]
        others = [group for group, wants in zip(groups, wants_first_call, strict=True) if not wants]
        return [*random.sample(others, len(others)), *reversed(list(itertools.compress(groups, wants_first_call)))]

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _close_kept(self) -> None:
        self._rested = 0
        while self._kept:
            self._kept.pop().close()

    def _wants(self, job: Job) -> set[str]:
        return self._stage.next_metrics(job.id, self._evidence)

    def _run_pair(self, queue: list[Group], conditions: Conditions, cores: list[int]) -> None:
        """Work through `queue`, leaving in it what a dead process or the deadline kept this pair from."""
        self._pairs += 1
        # An idle process still holds a CUDA context of up to 1 GB, and a GPU that runs short fails one side's case.
        # And a workload's threads may go on working.
        may_keep = self._stage.revisits and all(job.case.ctx == "cpu" and not job.case.workload for job, *_ in queue)
        start = time.monotonic()
        threads = dict(zip(self._builds, conditions.threads, strict=True))
        builds = {
            side: build.with_variables(dict(variables))
            for (side, build), variables in zip(self._builds.items(), conditions.variables, strict=True)
        }
        pair = Pair.start(self._pairs, builds, threads, cores, self._settings, self._folder)
        with contextlib.ExitStack() as stack:
            stack.enter_context(pair)
            # A pair started for a few doubtful cases may as well sample for half as long as it took to start.
            seconds = (time.monotonic() - start) / 2 / sum(map(len, queue))
            close_look = replace(CLOSE_LOOK, seconds=max(CLOSE_LOOK.seconds, seconds), confirms=self._stage.confirms)
            with host.pinned(cores):
                while queue and not self._is_late():
                    if not all(self._first_look(pair, job, close_look) for job in queue.pop()):
                        return
            if may_keep and all(worker.rest() for worker in pair.workers.values()):
                self._rested += 1
                if room.available_bytes() > HEADROOM * sum(worker.highest_bytes for worker in pair.workers.values()):
                    self._kept.append(pair)
                    stack.pop_all()

    def _first_look(self, pair: Pair, job: Job, close_look: Effort) -> bool:
        """Returns whether the pair can go on."""
        if not (metrics := self._wants(job)):
            return True
        evidence = self._evidence[job.id]
        is_glance = not self._stage.confirms and evidence.pairs < MIN_PAIRS[TIME]
        effort = self._effort or self._stage.series(evidence) or (GLANCE if is_glance else close_look)
        measurement = self._take(pair, job, metrics, effort, evidence.pairs)
        evidence.add_pair(measurement.samples)
        return not measurement.spoiled

    def _revisit(self, groups: list[Group], cores: list[int]) -> None:
        """In the pairs' own order. Going back only to those that look odd would shrink the spread unfairly."""
        doubtful = [job for group in groups for job in group if self._is_doubtful(job)]
        with host.pinned(cores):
            for effort, pair, job in itertools.product(REVISITS, self._kept, doubtful):
                if self._rounds[job.id, pair.number] and self._is_doubtful(job) and not self._is_late():
                    measurement = self._take(pair, job, {TIME}, effort, pair.number)
                    self._evidence[job.id] = gather(self._taken[job.id])[job.id]
                    if measurement.spoiled:
                        return

    def _is_doubtful(self, job: Job) -> bool:
        return self._stage.is_doubtful(job.id, self._evidence[job.id])

    def _take(self, pair: Pair, job: Job, metrics: set[str], effort: Effort | Series, swaps: int) -> PairMeasurement:
        order = sorted(pair.workers, reverse=(self._leaders[job.id] + swaps) % 2 == 1)
        measurement = PairMeasurement(pair, order, job, self._rounds[job.id, pair.number])
        measurement.take(metrics, effort, self._answers)
        was_timed = any(sample.metric == TIME for sample in measurement.samples)
        if job.case.ctx != "cpu" and was_timed and pair.number not in self._clocks:
            # An idle GPU lowers its clock, and asking the driver during a timed call could slow that call.
            with ThreadPoolExecutor(1) as background:
                reading = background.submit(gpu.clock_mhz, job.case.ctx)
                measurement.keep_busy(reading.done)
            self._clocks[pair.number] = reading.result()
        if measurement.footprint and job.id not in self.footprints:
            self.footprints[job.id] = Footprint(**measurement.footprint)
        self._taken[job.id] += measurement.samples
        self._rounds[job.id, pair.number] = measurement.next_round
        return measurement

    def _refuse(self, groups: list[Group], reason: str) -> None:
        for job in itertools.chain(*groups):
            refusals = (Sample(*job.id, OUTPUT, side, 0, status="unsupported", reason=reason) for side in self._builds)
            self._taken[job.id] += refusals
