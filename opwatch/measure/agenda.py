"""Which pair of processes measures which job next, when several pairs work side by side."""

import itertools
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from opwatch.catalog.case import Case, Timing
from opwatch.verdicts.metrics import COMPILE, FIRST_CALL, GROWTH, OUTPUT, TAIL
from opwatch.verdicts.rules import MIN_PAIRS
from opwatch.verdicts.samples import BASELINE, SIDES, Evidence, Sample, TimingId
from opwatch.verdicts.sampling import SamplingRule

# Cases that share a pair. Enough to make start-up small; few enough that a short budget finishes some of them.
CASES_PER_PAIR = 150
QUIET = 0.05  # a log ratio of `tail` or `growth` that shows nothing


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


Group = Sequence[Job]  # the phases of one case, which a pair takes one after the other


class Claim(NamedTuple):
    """A job that one pair is about to measure."""

    job: Job
    metrics: set[str]
    place: int = 0  # how many pairs have claimed it before
    was_watched: bool = False  # another pair's long run of calls has shown nothing so far, so a short one will do


class Agenda:
    """Any thread may call it. No job gets more pairs at once than its stage allows before it looks at the result."""

    def __init__(
        self,
        groups: list[Group],
        stage: SamplingRule,
        evidence: dict[TimingId, Evidence],
        deadline: float,
        left_out: Collection[str] = (),
    ) -> None:
        """`left_out` are metrics that other processes measure."""
        self._left_out = set(left_out)
        self._groups, self._stage, self._evidence, self._deadline = groups, stage, evidence, deadline
        self._changed = threading.Condition()
        self._queues: list[list[Job]] = []  # one for each live pair
        self._held: Counter[TimingId] = Counter()
        self._is_stopped = False

    def open_queue(self, last_start: float = math.inf) -> list[Job] | None:
        """The jobs for a new pair, or None once there will be no more, or it is too late to start one."""
        with self._changed:
            while not self._is_over() and time.monotonic() <= last_start:
                queued = Counter(job.id for queue in self._queues for job in queue)
                unserved = (group for group in self._groups if any(self._has_room(job, queued) for job in group))
                chosen = list(itertools.islice(unserved, CASES_PER_PAIR))
                if not chosen and len(self._queues) == 1:
                    # The core would be idle, and this pair is then ready for whatever the other leaves in doubt.
                    chosen = self._groups[:CASES_PER_PAIR]
                if chosen:
                    self._queues.append(self._ordered(chosen))
                    return self._queues[-1]
                self._changed.wait()
            return None

    def close_queue(self, queue: list[Job]) -> None:
        with self._changed:
            self._queues = [each for each in self._queues if each is not queue]
            self._changed.notify_all()

    def claim(self, queue: list[Job]) -> Claim | None:
        """It waits while all that this pair could do depends on what other pairs are measuring."""
        with self._changed:
            while not (self._is_stopped or self._is_late()):
                if job := next((job for job in queue if self._has_room(job)), None):
                    queue.remove(job)
                    return self._claim(job)
                if not any(self._held[job.id] for job in queue):
                    break
                self._changed.wait()
            return None

    def report(self, job: Job, samples: Iterable[Sample]) -> None:
        with self._changed:
            self._evidence[job.id].add_pair(samples)
            self._held[job.id] -= 1
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def is_finished(self) -> bool:
        """Whether every job has all that it wants."""
        with self._changed:
            self._groups = [
                group for group in self._groups if any(self._held[job.id] or self._wants(job) for job in group)
            ]
            return not self._groups

    def _is_over(self) -> bool:
        return self._is_stopped or self.is_finished() or self._is_late()

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _wants(self, job: Job) -> set[str]:
        return self._stage.next_metrics(job.id, self._evidence) - self._left_out

    def _has_room(self, job: Job, queued: Mapping[TimingId, int] | None = None) -> bool:
        taken = self._held[job.id] + (queued[job.id] if queued else 0)
        return bool(self._wants(job)) and taken < self._stage.pairs_at_once(job.id, self._evidence[job.id])

    def _claim(self, job: Job) -> Claim:
        evidence, others = self._evidence[job.id], self._held[job.id]
        self._held[job.id] += 1
        is_quiet = all(abs(each) < QUIET for metric in (TAIL, GROWTH) for each in evidence.log_ratios[metric])
        metrics, place = self._wants(job) - ({OUTPUT} if others else set()), evidence.pairs + others
        if others and place >= MIN_PAIRS[COMPILE] and metrics != {COMPILE} and not self._stage.confirms:
            metrics -= {COMPILE}  # a cold compile is dear, and those under way may be enough
        return Claim(job, metrics, place, was_watched=place > 0 and is_quiet and not self._stage.confirms)

    def _ordered(self, groups: list[Group]) -> list[Job]:
        """Shuffled, so that what a case leaves in the heap meets different successors.

        Those whose first call is wanted go first, and keep their order: what a process does only once, such as loading
        a library, must fall on the same case each time.
        """
        wants_first_call = [any(FIRST_CALL in self._wants(job) for job in group) for group in groups]
        others = [group for group, wants in zip(groups, wants_first_call, strict=True) if not wants]
        return list(itertools.chain(*itertools.compress(groups, wants_first_call), *random.sample(others, len(others))))
