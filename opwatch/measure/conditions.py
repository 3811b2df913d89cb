"""Which cases can share a pair of processes, and on which cores such pairs work."""

from collections.abc import Iterable
from typing import NamedTuple

from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.agenda import Job
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import SIDES


class Lane(NamedTuple):
    cores: list[int]
    spare_core: int | None  # where a pair's second side can prepare while the first does


class Conditions(NamedTuple):
    """Cases can share a pair of processes if these are the same. The last two have an entry for each side."""

    alone: str  # the id of a case that needs processes of its own
    threads: tuple[int, ...]
    variables: tuple[tuple[tuple[str, str], ...], ...]

    @classmethod
    def of(cls, job: Job, sides: Iterable[str], is_apart: bool = False) -> "Conditions":
        """`is_apart` gives processes of its own to a case that could share them."""
        cases = {side: job.sides[side].case for side in sides}
        return cls(
            job.case.id if is_apart or job.case.needs_own_processes else "",
            tuple(case.threads_of(side) for side, case in cases.items()),
            tuple(tuple(sorted(case.env_of(side).items())) for side, case in cases.items()),
        )

    def lanes(self, cases: Iterable[Case], settings: MeasureSettings) -> list[Lane]:
        """One for each pair that may work side by side with the others.

        Pairs would get in each other's way on a GPU, with threads, or in the files of a user's workload. And one
        build's times are absolute, so no neighbour may slow them.
        """
        cases = list(cases)
        # Two sides that prepared at once on a GPU would choose their kernels in each other's way.
        if any(case.is_on_gpu for case in cases) or max(self.threads) > 1:
            return [Lane(host.cores_for(max(self.threads)), None)]
        if any(case.workload for case in cases) or len(self.threads) != len(SIDES):
            cores = host.cores_for(1)
        else:
            cores = host.cores_for_jobs(settings.jobs, settings.memory_mb)
        compiles = any(case.compile for case in cases)
        if compiles:  # both sides do that at once
            cores = cores[: max(1, len(cores) // 2)]
        if len(cores) == 1:
            return [Lane(cores, host.spare_core(cores[0]))]
        spares = host.spare_cores(cores) if compiles else [None] * len(cores)
        return [Lane([core], spare) for core, spare in zip(cores, spares, strict=True)]
