"""What a pair of processes shows of a compiled case: its cold compile, its graph breaks and its recompiles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from opwatch.credentials import without_credentials
from opwatch.verdicts.metrics import COMPILE, GRAPH_BREAKS, RECOMPILES
from opwatch.verdicts.samples import BASELINE, CANDIDATE

FIRST_STEPS, MORE_STEPS, MORE_STEPS_NS = 2, 28, 1e9
MAX_NAMED = 5

Each = Callable[..., dict[str, Any]]  # makes a request of the sides that are alive, and gives their replies


class Incident(BaseModel):
    """The graph breaks, or the recompiles, in one function."""

    function: str  # with its file's name. Lines and wording differ between versions, so they don't tell two apart
    count: int
    words: str  # where and why


class Compiled(BaseModel):
    """What one process has compiled for its case."""

    was_cold: bool  # it started with an empty cache
    was_cached: bool  # it started with the cache that another process has filled for this case
    nanoseconds: float  # of its first call, and of any compiling before and after that
    graph_breaks: list[Incident]
    recompiles: list[Incident]


class CompilerFigure(NamedTuple):
    metric: str
    side: str
    value: float
    names: str | None = None


def run_until_settled(each: Each) -> dict[str, float]:
    """Both sides make some more calls, so that most recompiles come before any timing. Returns a warm call's time."""
    walls = {side: [wall for wall, *_ in timed] for side, timed in each("series", calls=FIRST_STEPS).items()}
    slowest = max((min(own) for own in walls.values()), default=MORE_STEPS_NS)
    for side, timed in each("series", calls=min(MORE_STEPS, int(MORE_STEPS_NS / slowest))).items():
        walls[side] += [wall for wall, *_ in timed]
    return {side: min(own) for side, own in walls.items()}


def figures(seen: Mapping[str, Compiled], warm_ns: Mapping[str, float]) -> Iterator[CompilerFigure]:
    """The candidate's counts come with the names of what was counted."""
    are_cold = all(each.was_cold for each in seen.values())
    for side, own in seen.items():
        if are_cold:
            yield CompilerFigure(COMPILE, side, max(0, own.nanoseconds - warm_ns[side]))
        for metric in (GRAPH_BREAKS, RECOMPILES):
            incidents = getattr(own, metric)
            names = None
            if side == CANDIDATE:
                names = changes(getattr(seen.get(BASELINE, own), metric), incidents)
            yield CompilerFigure(metric, side, total(incidents), names)


def total(incidents: Sequence[Incident]) -> int:
    return sum(each.count for each in incidents)


def changes(before: Sequence[Incident], after: Sequence[Incident]) -> str:
    """In words: those that are new and those that are gone, or else those that both builds have."""
    parts = []
    for label, found in (("new", _more_than(after, before)), ("gone", _more_than(before, after))):
        if found:
            parts.append(f"{label}: {_listed(found)}")
    if parts:
        return "; ".join(parts)
    return f"in both builds: {_listed(after)}" if after else "none in either build"


def _more_than(incidents: Sequence[Incident], others: Sequence[Incident]) -> list[Incident]:
    """Those of the functions that have more of them here than among the others, without the ones that are the same."""
    found = []
    for function in dict.fromkeys(each.function for each in incidents):
        own, theirs = ([each for each in listed if each.function == function] for listed in (incidents, others))
        if total(own) > total(theirs):
            found += [each for each in own if each not in theirs]
    return found


def _listed(incidents: Sequence[Incident]) -> str:
    names = [each.words if each.count == 1 else f"{each.words}, {each.count} times" for each in incidents]
    if len(names) > MAX_NAMED:
        names[MAX_NAMED:] = [f"and {len(names) - MAX_NAMED} more"]
    return without_credentials(", ".join(names))  # a guard's failure quotes the program's own values
