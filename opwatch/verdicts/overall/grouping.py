"""Which of a run's alarms share a cause, from the clues that were gathered about them. docs/causes.md has the rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opwatch.rows import CauseColumns, Comparison
from opwatch.verdicts.metrics import COMPILER_METRICS, TIME
from opwatch.verdicts.overall import causes
from opwatch.verdicts.rules import BROKE
from opwatch.verdicts.samples import TimingId

# A call's overhead grows with its arguments, so one fixed cost is not the same number of microseconds in every call.
FIXED_COST_SPREAD = 2.5


@dataclass
class Clue:
    """About one timing."""

    operator: str | None = None  # the one that it runs; of several, the one that has most of its slowdown
    calls: float = 1  # of that operator, or else of all
    # A new primitive or a function that has most of its slowdown: in words, by its full name.
    shared: dict[str, str] = field(default_factory=dict)
    was_profiled: bool = False  # so that what `shared` lacks was looked for
    has_only_moved: bool = False  # both builds run the same machine code for it, at other addresses
    is_workload: bool = False
    caller: str | None = None  # in a workload: the operator that its code calls, and that runs `operator`


@dataclass
class Clues:
    timings: dict[str, Clue] = field(default_factory=dict)  # by the timing's key
    fixed_ns: dict[str, float] = field(default_factory=dict)  # by phase: what trivial calls have become slower by
    known: dict[str, str] = field(default_factory=dict)  # causes of slower calls that a search has named, by timing
    model_ns: dict[str, float] = field(default_factory=dict)  # by operator: what it adds to the steps of the models


def assign(alarms: Sequence[Comparison], clues: Clues) -> Iterator[CauseColumns]:
    """The cause of each alarm, in their order."""
    found = [clues.timings.get(TimingId(row["case_id"], row["phase"]).key, Clue()) for row in alarms]
    # A case without a clue of its own goes with the other cases of its function.
    alone = (each for each in zip(alarms, found, strict=True) if each[1].operator and each[1].calls == 1)
    known = {row["op"]: clue.operator for row, clue in alone}
    operators = [clue.operator or known.get(row["op"]) or row["op"] for row, clue in zip(alarms, found, strict=True)]
    general = [_general_cause(row, clue, clues) for row, clue in zip(alarms, found, strict=True)]
    sharing: dict[str, set[str]] = defaultdict(set)
    for operator, clue, cause in zip(operators, found, general, strict=True):
        for thing in () if cause else clue.shared:
            sharing[thing].add(operator)
    groups = _joined(sharing)
    words = {thing: said for clue in found for thing, said in clue.shared.items()}
    types = {(thing, row["dtype"]) for row, clue in zip(alarms, found, strict=True) for thing in clue.shared}
    described = zip(alarms, operators, found, strict=True)
    profiled = {(operator, row["dtype"]) for row, operator, clue in described if clue.was_profiled}
    callers: dict[str, set[str | None]] = defaultdict(set)
    for operator, clue in zip(operators, found, strict=True):
        callers[operator].add(clue.caller)
    for row, operator, clue, cause in zip(alarms, operators, found, general, strict=True):
        if cause:
            yield causes.named(row["branch_name"], cause)
            continue
        is_model = row["category"] == "models" and operator == row["op"]
        own_name = f"the model {operator}" if is_model else causes.of_operator(operator)
        if clue.is_workload and operator == row["op"]:
            own_name = f"the workload {operator}"
        if len(callers[operator]) == 1 and (caller := next(iter(callers[operator]))):
            own_name += f" inside {caller}"
        thing, members = groups.get(operator, ("", {operator}))
        dtype = row["dtype"]
        if (operator, dtype) in profiled and (thing, dtype) not in types:  # another type runs another kernel
            thing, members = "", {operator}
        name = words.get(thing, own_name)
        yield causes.named(row["branch_name"], name, sum(clues.model_ns.get(each, 0) for each in members) or None)


def _general_cause(row: Comparison, clue: Clue, clues: Clues) -> str | None:
    """The name of a cause that is not the work of the alarm's operator, if it has one."""
    if row["verdict"] == BROKE:
        return causes.of_operator(row["op"], broke=True)
    if row["metric"] in COMPILER_METRICS:
        return f"the compiling of {row['op']}"
    if row["metric"] == TIME and (known := clues.known.get(TimingId(row["case_id"], row["phase"]).key)):
        return known
    if _is_fixed_cost(row, clue, clues):
        return causes.FIXED_COST
    return causes.MOVED_CODE if clue.has_only_moved and row["metric"] == TIME else None


def _is_fixed_cost(row: Comparison, clue: Clue, clues: Clues) -> bool:
    least_ns = (row["baseline_value"] or 0) * ((row["ratio_low"] or 1) - 1)
    return row["metric"] == TIME and 0 < least_ns <= FIXED_COST_SPREAD * clue.calls * clues.fixed_ns.get(
        row["phase"], 0
    )


def _joined(sharing: dict[str, set[str]]) -> dict[str, tuple[str, set[str]]]:
    """By operator: the most widely shared thing that it has, and the operators that go with it for that reason."""
    groups: dict[str, tuple[str, set[str]]] = {}
    for thing in sorted(sharing, key=lambda thing: (-len(sharing[thing]), thing)):
        if len(members := sharing[thing] - groups.keys()) > 1:
            groups |= dict.fromkeys(members, (thing, members))
    return groups
