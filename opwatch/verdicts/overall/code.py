"""What the machine code that a slower case was seen to run says about its slowdown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

PAGE = 4096  # the loader places a library anew in each process, and keeps only an address within its page
MOST = 0.5  # of a slowdown
TELLING = 0.25  # of a slowdown
FEW_HITS = 12  # a function with no more can go unseen on the other side by chance
FEWEST_HITS = 100  # in a whole profile


class CodeVerdict(StrEnum):
    MOVED = "moved"  # the same instructions at other addresses have most of the slowdown
    DIFFERS = "differs"  # a telling part of the time goes to instructions that the other build does not run
    CALLERS_DIFFER = "callers_differ"  # what takes the time is the same, but not all that calls it


class Sighting(NamedTuple):
    """A function that was seen running, or on a stack."""

    fingerprint: str  # of its instructions, without their addresses
    address: int  # in its library
    hits: int  # how often the profile found it running
    has_twin: bool  # whether the other build has the same instructions, run or not
    callers: frozenset[str]  # the fingerprints of those that were on the stack while it ran, if one was read


class Seen(NamedTuple):
    """One build's calls of a case."""

    functions: Sequence[Sighting]
    hits: int  # also those in no function that could be read


class Profiled(NamedTuple):
    """A slower timing, and what its own profile said."""

    kernel: tuple[str, str, str]  # its operator, phase and type
    rise: float
    verdict: CodeVerdict | None


def like_the_moved(profiled: Mapping[str, Profiled]) -> set[str]:
    """The timings whose profile said nothing, though their kernel has only moved in one that is slower still.

    A small input spends too little of its call in the kernel for a profile to tell.
    """
    steepest: dict[tuple[str, str, str], float] = defaultdict(float)
    for each in profiled.values():
        if each.verdict == CodeVerdict.MOVED:
            steepest[each.kernel] = max(steepest[each.kernel], each.rise)
    differing = {each.kernel for each in profiled.values() if each.verdict not in (None, CodeVerdict.MOVED)}
    unclear = {key: each for key, each in profiled.items() if each.verdict is None and each.kernel not in differing}
    return {key for key, each in unclear.items() if each.rise <= steepest[each.kernel]}


def judge_code(baseline: Seen, candidate: Seen, rise: float) -> CodeVerdict | None:
    """The candidate is slower by `rise`. None if the slowdown may lie elsewhere, as in the kernel or generated code."""
    if min(baseline.hits, candidate.hits) < FEWEST_HITS:
        return None
    before, after = _times(baseline, 1), _times(candidate, 1 + rise)
    if max(_unshared(baseline, before, after), _unshared(candidate, after, before)) >= TELLING * rise:
        return CodeVerdict.DIFFERS
    moved, running = _moved(baseline, candidate), [each for each in candidate.functions if each.hits > FEW_HITS]
    # A loop that has moved can lose its time in a function that it calls, such as the C library's.
    affected = moved | {each.fingerprint for each in running if each.callers & moved}
    if sum(after[each] - before[each] for each in affected if before[each] and after[each]) < MOST * rise:
        return None
    callers = {caller for each in running if each.fingerprint in affected for caller in each.callers}
    if any(each.fingerprint in callers and not each.has_twin for each in candidate.functions):
        return CodeVerdict.CALLERS_DIFFER
    leading = most_grown(baseline, candidate, rise)
    is_known = leading in affected and any(each.fingerprint == leading and each.callers for each in running)
    return CodeVerdict.MOVED if is_known else None


def most_grown(baseline: Seen, candidate: Seen, rise: float) -> str | None:
    """The fingerprint of the function that has most of the slowdown. MOVED needs its callers."""
    before, after = _times(baseline, 1), _times(candidate, 1 + rise)
    return max(after, key=lambda fingerprint: after[fingerprint] - before[fingerprint], default=None)


def _times(seen: Seen, call: float) -> dict[str, float]:
    """By fingerprint, in calls of the baseline."""
    times: dict[str, float] = defaultdict(float)
    for each in seen.functions:
        times[each.fingerprint] += call * each.hits / max(1, seen.hits)
    return times


def _unshared(seen: Seen, own: dict[str, float], others: dict[str, float]) -> float:
    """The time in functions that the other build lacks, or has and does not run."""
    unshared = set()
    for each in seen.functions:
        if not others.get(each.fingerprint) and (not each.has_twin or each.hits > FEW_HITS):
            unshared.add(each.fingerprint)
    return sum(own[fingerprint] for fingerprint in unshared)


def _moved(baseline: Seen, candidate: Seen) -> set[str]:
    """The functions that both have, and that the candidate does not run where the baseline does."""
    before, after = _places(baseline), _places(candidate)
    return {fingerprint for fingerprint in before.keys() & after.keys() if not before[fingerprint] & after[fingerprint]}


def _places(seen: Seen) -> dict[str, set[int]]:
    places = defaultdict(set)
    for each in seen.functions:
        places[each.fingerprint].add(each.address % PAGE)
    return places
