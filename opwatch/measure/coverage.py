"""Which of a build's registered operators the cases really run."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog import shipped
from opwatch.catalog.case import Case
from opwatch.measure import host
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings

COVERED, EXCLUDED, MISSING = STATUSES = ("covered", "excluded", "missing")


class Coverage(NamedTuple):
    op: str
    status: str
    reason: str
    aliases: list[str]
    run_by: list[str]  # operators as cases name them


def coverage(build: Build, cases: Iterable[Case], settings: MeasureSettings) -> list[Coverage]:
    with hostlock.exclusive("running `opwatch coverage`"):
        run_by, failures = _trace(build, _representatives(cases), settings)
    exclusions, found = shipped.exclusions(build.framework), []
    for op, names in sorted(build.registry.items()):
        failure = next((failures[name.lstrip("_")] for name in names if name.lstrip("_") in failures), None)
        if op in run_by:
            status, reason = COVERED, ""
        elif op in exclusions:
            status, reason = EXCLUDED, exclusions[op]
        elif failure and failure.status == "unsupported":
            status, reason = EXCLUDED, f"This build does not support its case: {failure.reason}"
        else:
            status, reason = MISSING, f"Its case fails: {failure.reason}" if failure else "No case runs it"
        found.append(Coverage(op, status, reason, [name for name in names if name != op], sorted(run_by.get(op, ()))))
    return found


def newly_uncovered(baseline: Build, candidate: Build, cases: Iterable[Case], settings: MeasureSettings) -> list[str]:
    """The operators that the candidate added, and that no case runs."""
    known = {name for names in baseline.registry.values() for name in names}
    added = {op for op, names in candidate.registry.items() if known.isdisjoint(names)}
    found = coverage(candidate, cases, settings) if added else []
    return [each.op for each in found if each.op in added and each.status != COVERED]


def _representatives(cases: Iterable[Case]) -> list[Case]:
    """Of the cases that differ only in their numbers, the smallest. Every version has float32, so that goes first."""
    smallest: dict[Any, Case] = {}
    for case in sorted(cases, key=lambda case: (case.dtype != "float32", case.elements, len(case.inputs_json))):
        kinds = {(name, value if isinstance(value, str) else type(value)) for name, value in case.inputs.items()}
        if case.is_program:  # an operator counts as covered only if it is timed by itself
            continue
        if not case.library or case.op == "Custom":  # a C++ library's operators are not the build's
            smallest.setdefault((case.op, frozenset(kinds)), case)
    return list(smallest.values())


def _trace(
    build: Build, cases: list[Case], settings: MeasureSettings
) -> tuple[dict[str, set[str]], dict[str, ProbeError]]:
    cores = host.cores_for_jobs(settings.jobs, settings.memory_mb)
    shares = [cases[at :: len(cores)] for at in range(len(cores))]
    with ThreadPoolExecutor(len(cores)) as pool:
        try:
            traced = list(pool.map(lambda share, core: dict(_each_traced(build, share, core, settings)), shares, cores))
        finally:  # after Ctrl-C, they then stop at once
            for share in shares:
                share.clear()
    run_by: dict[str, set[str]] = defaultdict(set)
    failures: dict[str, ProbeError] = {}
    for case in reversed(cases):
        found = next(share[case.id] for share in traced if case.id in share)
        if isinstance(found, ProbeError):
            failures[build.framework.family(case.op).lstrip("_")] = found
        else:
            for op in found:
                run_by[op].add(case.op)
    return run_by, failures


def _each_traced(
    build: Build, queue: list[Case], core: int, settings: MeasureSettings
) -> Iterator[tuple[str, list[str] | ProbeError]]:
    """By case id, the operators that it ran."""
    while queue:
        with contextlib.closing(Worker(build, 1, settings)) as worker:
            worker.settle([core])
            while queue:
                case = queue.pop()
                try:
                    yield case.id, worker.ask("trace", case=case.model_dump())
                except ProbeError as error:
                    yield case.id, error
                    if error.is_fatal:
                        break
