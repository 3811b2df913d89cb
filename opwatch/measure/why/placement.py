"""Whether a slower case runs other machine code in the candidate, or the same code at other addresses."""

import functools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from opwatch.builds.build import Build
from opwatch.catalog.case import Case
from opwatch.measure.why import attribution, callers, perf, profile, sides
from opwatch.measure.why.callers import CodeMap, FileOffset
from opwatch.measure.why.machine_code import Function, Library, UnreadableError
from opwatch.measure.why.sides import Sides
from opwatch.measure.workers import Worker
from opwatch.verdicts.overall.code import CodeVerdict, Seen, Sighting, judge_code, most_grown
from opwatch.verdicts.samples import BASELINE, CANDIDATE

ROUNDS = 4
# A share of a call is known to about the root of one in the number of hits, which must be well under the slowdown.
HITS_FOR_A_DOUBLING, USUAL_HITS, MOST_HITS = 16, 600, 4000


class _Located(NamedTuple):
    library: Library
    function: Function
    name: str  # the library's, the same in every version


def applies_to(builds: Mapping[str, Build], case: Case) -> bool:
    """Whether the two sides' machine code could explain a slowdown of the case."""
    before, after = builds[BASELINE], builds[CANDIDATE]
    if not case.workload and before.libraries == after.libraries and _stamp(before.library) == _stamp(after.library):
        return False
    # A GPU's kernels are not read, and other settings can make the same code do other work.
    same_threads = case.threads_of(BASELINE) == case.threads_of(CANDIDATE)
    return case.ctx == "cpu" and same_threads and case.env_of(BASELINE) == case.env_of(CANDIDATE)


def compare(program: str, workers: Sides, rise: float) -> CodeVerdict | None:
    """Both workers have the case prepared, and the candidate is known to be slower by `rise`. None if it cannot tell.

    `program` is perf. MOVED holds only if `make_the_same_calls` agrees.
    """
    try:
        maps = {side: CodeMap(worker.pid) for side, worker in workers.items()}
        files = [set(map(_stamp, own.paths())) for own in maps.values()]
        return _profile_and_judge(program, workers, maps, rise) if files[0] != files[1] else None
    except OSError:  # this host does not let a process read its children
        return None


def _profile_and_judge(program: str, workers: Sides, maps: Mapping[str, CodeMap], rise: float) -> CodeVerdict | None:
    call_ns = min(map(_cpu_ns, workers.values()))
    usual_hits = min(MOST_HITS, max(USUAL_HITS, HITS_FOR_A_DOUBLING / rise**2))
    hits = {side: Counter[int]() for side in workers}
    for more_hits in (usual_hits, MOST_HITS):  # the second time only if it is in doubt
        side_ns = more_hits / perf.HITS_A_SECOND * 1e9
        rounds = min(ROUNDS, math.ceil(side_ns / call_ns))
        with perf.recording_addresses(program, (worker.pid for worker in workers.values())) as new_hits:
            profile.take_turns(workers, call_ns, rounds, side_ns / rounds)
        for side, worker in workers.items():
            hits[side].update(new_hits[worker.pid])
        if verdict := _judge(workers[CANDIDATE], maps, hits, call_ns, rise):
            return verdict
    return None


def _judge(
    worker: Worker, maps: Mapping[str, CodeMap], hits: Mapping[str, Counter[int]], call_ns: float, rise: float
) -> CodeVerdict | None:
    """`worker` is the candidate's, whose stacks are read unless the profiles settle it."""
    baseline = _seen(hits[BASELINE], maps[BASELINE], maps[CANDIDATE], [])
    candidate_with = functools.partial(_seen, hits[CANDIDATE], maps[CANDIDATE], maps[BASELINE])
    candidate = candidate_with([])
    if judge_code(baseline, candidate, rise) == CodeVerdict.DIFFERS:
        return CodeVerdict.DIFFERS
    leading = most_grown(baseline, candidate, rise)

    def is_wanted(look: callers.Look) -> bool:
        found = _locate(look.running)
        return found is not None and found.function.fingerprint == leading

    looks = callers.looks(worker, maps[CANDIDATE], call_ns, is_wanted)
    return judge_code(baseline, candidate_with(looks), rise)


def _cpu_ns(worker: Worker) -> float:
    """Of a call. Unlike its wall time, that says how many hits it will get on a busy host."""
    with worker.awake():
        return max(1.0, float(worker.ask("sample", calls=1)[1]))


def make_the_same_calls(workers: Sides, case: Case, phase: str) -> bool:
    """Whether both run the same operators as often, on the same shapes. Python decides that, and not machine code."""
    made = []
    for worker in workers.values():
        with worker.awake():
            worker.ask("start_tracing")
        sides.prepare(worker, case, phase)
        traced = attribution.trace(worker, 1, innermost=True)
        made.append(sorted(repr(call._replace(nanoseconds=0)) for call in traced))
    return made[0] == made[1]


def _seen(hits: Counter[int], code: CodeMap, other_code: CodeMap, looks: list[callers.Look]) -> Seen:
    others = {perf.library_name(path): path for path in other_code.paths()}
    running: Counter[_Located] = Counter()
    for address, count in hits.items():
        if (place := code.find(address)) and (found := _locate(place)):
            running[found] += count
    callers_of: dict[_Located, set[_Located]] = defaultdict(set)
    for look in looks:
        if found := _locate(look.running):
            callers_of[found].update(_callers(look))
    functions = [
        Sighting(
            fingerprint=found.function.fingerprint,
            address=found.function.start,
            hits=running[found],
            has_twin=_has_twin(found, others.get(found.name)),
            callers=frozenset(each.function.fingerprint for each in callers_of.get(found, ())),
        )
        for found in set(running).union(callers_of, *callers_of.values())
    ]
    return Seen(functions, hits.total())


def _callers(look: callers.Look) -> Iterator[_Located]:
    for place in look.stacked:
        # A pointer to a function's start is no place to return to.
        if (caller := _locate(place)) and caller == _locate(place._replace(offset=place.offset - 1)):
            yield caller


def _locate(place: FileOffset) -> _Located | None:
    if not (library := _library(place.path)) or (address := library.address_of(place.offset)) is None:
        return None
    function = library.function_at(address)
    return _Located(library, function, perf.library_name(place.path)) if function else None


@functools.lru_cache(maxsize=100_000)
def _has_twin(found: _Located, other_path: str | None) -> bool:
    other = _library(other_path) if other_path else None
    return other is not None and other.has_twin_of(found.function, found.library)


def _library(path: str) -> Library | None:
    return _opened(path, _stamp(path))


@functools.lru_cache(maxsize=256)
def _opened(path: str, stamp: object) -> Library | None:
    """With its stamp, since an interpreter's owner can replace a library."""
    try:
        return Library(path)
    except UnreadableError:
        return None


def _stamp(path: str) -> tuple[int, int, int] | None:
    """The same for two paths of one file, and another once it has been written to."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns
