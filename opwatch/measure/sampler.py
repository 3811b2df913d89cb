"""Running a stage: new process pairs, on one core or several, for as long as any timing wants them."""

import contextlib
import functools
import itertools
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import NamedTuple

from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.catalog.sizes import Footprint
from opwatch.errors import InputError, OpwatchError
from opwatch.measure import host
from opwatch.measure.agenda import Agenda, Claim, Group, Job
from opwatch.measure.answer_check import AnswerFolder
from opwatch.measure.budget import Budget
from opwatch.measure.conditions import Conditions, Lane
from opwatch.measure.gpu_rounds import Clock
from opwatch.measure.pair import Pair, PairSupply
from opwatch.measure.turns import Effort
from opwatch.measure.visit import Visit
from opwatch.measure.workers import may_be_steadied, with_system_allocator
from opwatch.settings import MeasureSettings
from opwatch.verdicts import behaviour
from opwatch.verdicts.metrics import ALL_METRICS, IN_BYTES, OUTPUT, TIME
from opwatch.verdicts.rules import MIN_PAIRS
from opwatch.verdicts.samples import CHANGED, Evidence, Sample, TimingId, gather
from opwatch.verdicts.sampling import CallCounts, SamplingRule, Survey

USUAL_THRESHOLD = 0.05  # the efforts are for this one, and finer for a lower one
GLANCE = Effort(precision=0.015, seconds=0.012, patience=0.12)
CLOSE_LOOK = Effort(precision=0.01, seconds=0.05, rounds=5, patience=0.4, depth=2)


@dataclass
class Measured:
    samples: list[Sample]
    out_of_time: bool
    gpu_clocks_mhz: list[int]  # one from each round that counted
    footprints: dict[TimingId, Footprint]


def measure(
    builds: Mapping[str, Build], cases: Iterable[Case], stage: SamplingRule, settings: MeasureSettings, deadline: float
) -> Measured:
    """`builds` holds one or both sides; `deadline` is on the monotonic clock. The caller holds the host lock."""
    groups = [[Job.of(case, phase) for phase in case.phases] for case in cases]
    return measure_jobs(builds, groups, stage, settings, deadline)


def measure_jobs(
    builds: Mapping[str, Build],
    groups: Iterable[Group],
    stage: SamplingRule,
    settings: MeasureSettings,
    deadline: float,
    effort: Effort | None = None,
) -> Measured:
    """`effort` is for every pair, in place of what the stage would take."""
    groups = list(groups)
    apart = _allocating_otherwise(builds, groups, stage, settings, deadline)
    alike: dict[Conditions, list[Group]] = defaultdict(list)
    for group in groups:
        alike[Conditions.of(group[0], builds, group[0].id.case_id in apart)].append(group)
    _require_unchanged(builds)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        budget = Budget({conditions: alike[conditions] for conditions in sorted(alike)}, deadline, stage, settings)
        sampler = _Sampler(builds, stage, settings, budget, folder, effort)
        finished = budget.spend(lambda conditions, until: sampler.finish(alike[conditions], conditions, until))
    _require_unchanged(builds)
    return Measured(sampler.samples, not finished, sampler.gpu_clocks_mhz, sampler.footprints)


def _allocating_otherwise(
    builds: Mapping[str, Build], groups: list[Group], stage: SamplingRule, settings: MeasureSettings, deadline: float
) -> set[str]:
    """The ids of the cases that need the system's allocator. Where no screen has told, one more pair finds out."""
    jobs = [job for job in itertools.chain(*groups) if job.case.ctx == "cpu" and not job.case.needs_own_processes]
    may_keep_quiet = {job.id: stage.may_keep_quiet_allocator(job.id) for job in jobs}
    if unknown := [[job] for job in jobs if may_keep_quiet[job.id] is None]:
        weighed = measure_jobs(builds, unknown, Survey(1, metrics=IN_BYTES), settings, deadline)
        for timing, evidence in gather(weighed.samples).items():
            # A failure may not repeat, and then nothing says that the quiet allocator is fair.
            may_keep_quiet[timing] = bool(evidence.allocates_alike) or behaviour.either_lacks_it(evidence)
    return {timing.case_id for timing, may in may_keep_quiet.items() if may is False}


def _require_unchanged(builds: Mapping[str, Build]) -> None:
    """Samples count only if they are of the builds whose ids they will be stored under."""
    for build in builds.values():
        if build.installation and not build.is_unchanged():
            raise InputError(
                f"{build.pin.source} has changed since the run was planned, and its newest file is "
                f"{build.installation.newest_file()}. Start a new run, and leave it alone meanwhile."
            )


class _Shift(NamedTuple):
    """How the pairs that work off one agenda are started, and until when."""

    conditions: Conditions
    until: float
    settings: MeasureSettings
    steadied: bool


class _Sampler:
    """Each lane is a thread that runs one pair after another on cores of its own."""

    def __init__(
        self,
        builds: Mapping[str, Build],
        stage: SamplingRule,
        settings: MeasureSettings,
        budget: Budget,
        folder: str,
        effort: Effort | None,
    ) -> None:
        self._builds, self._stage, self._settings = builds, stage, settings
        self._budget, self._folder, self._effort = budget, folder, effort
        self._installed = set.intersection(*(build.added_modules for build in builds.values()))
        self._answers = AnswerFolder(folder, remembers=stage.confirms)
        self._evidence: dict[TimingId, Evidence] = defaultdict(Evidence)
        self._leaders: dict[TimingId, int] = defaultdict(lambda: random.randrange(2))
        self._numbers = itertools.count(1)
        self._live: set[Pair] = set()
        self._is_ending = self._uses_gpu = False
        self._clocks: dict[str, Clock] = {}  # by context
        self.samples: list[Sample] = []
        self.footprints: dict[TimingId, Footprint] = {}

    @property
    def gpu_clocks_mhz(self) -> list[int]:
        return [reading for clock in self._clocks.values() for reading in clock.steady_readings]

    def finish(self, groups: list[Group], conditions: Conditions, until: float) -> bool:
        """Whether every job got all that it wanted. No pair starts after `until`."""
        settings = with_system_allocator(self._settings) if conditions.alone else self._settings
        try:
            lanes = conditions.lanes((group[0].case for group in groups), self._settings)
        except InputError as error:
            self._refuse(groups, str(error))
            return True
        contexts = {group[0].case.ctx for group in groups} - {"cpu"}
        self._clocks |= {ctx: Clock(ctx) for ctx in contexts - self._clocks.keys()}
        self._uses_gpu = bool(contexts)
        # A pair that has started for a single case would be wasted if it did not measure it.
        deadline = self._budget.deadline if conditions.alone else until
        for steadied, left_out in self._kinds_of_process(settings):
            agenda = Agenda(groups, self._stage, self._evidence, deadline, left_out)
            if not self._work_off(agenda, lanes, _Shift(conditions, until, settings, steadied)):
                return False
        return True

    def _kinds_of_process(self, settings: MeasureSettings) -> list[tuple[bool, Collection[str]]]:
        """Whether each has the framework's steadying variables, and the metrics that it leaves to the other.

        Bytes cannot be counted without them. They go first, since they need few pairs, and a noisy time can take the
        whole budget.
        """
        has_any = any(build.framework.steadying_variables for build in self._builds.values())
        if has_any and self._stage.confirms and not may_be_steadied(settings):
            return [(True, set(ALL_METRICS) - {*IN_BYTES, OUTPUT}), (False, IN_BYTES)]
        return [(True, ())]

    def _work_off(self, agenda: Agenda, lanes: list[Lane], shift: _Shift) -> bool:
        self._is_ending = False
        with ThreadPoolExecutor(len(lanes)) as pool:
            run = functools.partial(self._run_lane, agenda, shift, len(lanes) == 1)
            running = [pool.submit(run, lane.cores, lane.spare_core) for lane in lanes]
            try:
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    ended.result()
                for each in () if agenda.is_finished() else running:  # out of time, but a case in hand is finished
                    each.result()
            finally:  # after an error or Ctrl-C, or for a pair that is still starting and no longer needed
                self._is_ending = True
                agenda.stop()
                for pair in list(self._live):
                    pair.kill()
        return agenda.is_finished()

    def _run_lane(
        self, agenda: Agenda, shift: _Shift, is_alone: bool, cores: list[int], spare_core: int | None
    ) -> None:
        conditions, until, settings, steadied = shift
        threads = dict(zip(self._builds, conditions.threads, strict=True))
        builds = {
            side: build.with_variables(dict(variables))
            for (side, build), variables in zip(self._builds.items(), conditions.variables, strict=True)
        }
        if not is_alone:
            os.sched_setaffinity(0, cores)  # this thread's, and so its pairs' as they start
        # A GPU has one pair at a time, so the next ones may as well import their framework meanwhile.
        idle_cores = host.cores_apart_from(cores) if self._uses_gpu else []
        with PairSupply(self._numbers, builds, threads, settings, idle_cores, steadied) as supply:
            while queue := agenda.open_queue(min(until, self._budget.last_start(conditions))):
                start = time.monotonic()
                self._use_pair(agenda, queue, supply, cores, spare_core)
                self._budget.note_pair(conditions, time.monotonic() - start)

    def _use_pair(
        self, agenda: Agenda, queue: list[Job], supply: PairSupply, cores: list[int], spare_core: int | None
    ) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(agenda.close_queue, queue)
            start = time.monotonic()
            pair = stack.enter_context(supply.take())
            pair.spare_core = spare_core
            self._live.add(pair)
            stack.callback(self._live.remove, pair)
            try:
                pair.settle(cores, self._folder)
            except OpwatchError:
                if not self._is_ending:
                    raise
            # A pair started for a few doubtful cases may as well sample for half as long as it took to start.
            spare_seconds = (time.monotonic() - start) / 2 / len(queue)
            stack.enter_context(host.pinned(cores))
            while (claim := agenda.claim(queue)) and self._visit(pair, claim, agenda, spare_seconds):
                pass

    def _visit(self, pair: Pair, claim: Claim, agenda: Agenda, spare_seconds: float) -> bool:
        """Returns whether the pair can go on."""
        job = claim.job
        if self._has_changed(job, pair, agenda):
            return True
        order = sorted(pair.workers, reverse=(self._leaders[job.id] + claim.place) % 2 == 1)
        visit = Visit(pair, order, claim, self._stage.confirms)
        visit.take(
            self._effort or self._effort_for(claim, spare_seconds), self._answers, self._clocks.get(job.case.ctx)
        )
        if self._has_changed(job, pair, agenda):
            return False  # its processes may have loaded the new file
        if visit.footprint and job.id not in self.footprints:
            self.footprints[job.id] = Footprint(**visit.footprint)
        self.samples.extend(visit.samples)
        agenda.report(job, visit.samples)
        return not visit.spoiled

    def _has_changed(self, job: Job, pair: Pair, agenda: Agenda) -> bool:
        """Whether a file of the case is no longer what its id says. If so, that is all that this pair reports of it."""
        cases = {case.id: case for case, _ in job.sides.values()}.values()
        changes = (case.changed_file(self._installed) for case in cases)
        if not (change := next(filter(None, changes), None)):
            return False
        samples = [Sample(*job.id, OUTPUT, side, pair.number, status=CHANGED, reason=change) for side in self._builds]
        self.samples.extend(samples)
        agenda.report(job, samples)
        return True

    def _effort_for(self, claim: Claim, spare_seconds: float) -> Effort | CallCounts:
        evidence = self._evidence[claim.job.id]
        if series := self._stage.series(evidence):
            return series
        fineness = USUAL_THRESHOLD / (self._stage.threshold(claim.job.id, evidence) or USUAL_THRESHOLD)
        is_glance = not self._stage.confirms and claim.place < MIN_PAIRS[TIME]
        if is_glance:
            return GLANCE.finer(max(1, fineness)).lasting(spare_seconds / 4)
        return CLOSE_LOOK.finer(max(1, fineness)).lasting(spare_seconds)

    def _refuse(self, groups: list[Group], reason: str) -> None:
        for job in itertools.chain(*groups):
            self.samples += (
                Sample(*job.id, OUTPUT, side, 0, status="unsupported", reason=reason) for side in self._builds
            )
