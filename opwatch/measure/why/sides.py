"""Two processes that are started to look into cases, and not to judge them."""

import contextlib
from collections.abc import Iterator, Mapping

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.workers import Worker, may_be_steadied, with_system_allocator
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import SIDES

Sides = Mapping[str, Worker]


@contextlib.contextmanager
def started(
    builds: Mapping[str, Build],
    like: Case,
    settings: MeasureSettings,
    variables: Mapping[str, str] | None = None,
    cores: list[int] | None = None,
) -> Iterator[Sides]:
    """With the threads and the variables of that case."""
    if like.needs_own_processes:
        settings = with_system_allocator(settings)
    steadied = may_be_steadied(settings)
    with contextlib.ExitStack() as stack:
        workers = {}
        for side in SIDES:
            build = builds[side].with_variables(like.env_of(side))
            worker = Worker(build, like.threads_of(side), settings, variables, steadied)
            workers[side] = stack.enter_context(contextlib.closing(worker))
        cores = cores or host.idlest_cores(max(map(like.threads_of, SIDES)))
        for worker in workers.values():
            with worker.awake():
                worker.settle(cores)
        yield workers


def prepare(worker: Worker, case: Case, phase: str) -> float:
    """Returns a call's time."""
    try:
        with worker.awake():
            return float(worker.prepare(case, phase)["call_ns"])
    except ProbeError as error:
        raise ProbeError(error.status, worker.why_it_failed(case, error)) from None
