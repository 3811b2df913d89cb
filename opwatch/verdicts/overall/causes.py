"""Alarms by their cause, and the causes by what they cost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

from opwatch.identity import short_hash
from opwatch.rows import CauseColumns, FindingEvent
from opwatch.verdicts.findings import Finding, Judged, difference, severity
from opwatch.verdicts.metrics import COUNTED, DEVICE, IN_BYTES, PAID_ONCE, TAIL, TIME
from opwatch.verdicts.rules import BROKE

FIXED_COST = "a fixed cost on every call"
MOVED_CODE = "the same machine code at other addresses"
Row = TypeVar("Row", bound=Judged)


def named(branch: str, name: str, model_ns: float | None = None) -> CauseColumns:
    """The id is the same in every flavor and night of a branch, and tells itself from a finding's by its length."""
    return {"cause": f"c{short_hash(branch, name, length=6)}", "cause_name": name, "cause_model_ns": model_ns}


def of_operator(op: str, broke: bool = False) -> str:
    return f"a fault in {op}" if broke else f"the operator {op}"


def with_cause(row: Row, opened: Judged) -> Row:
    """A later row about a finding, under the cause with which that finding was opened."""
    cause = {"cause": opened["cause"], "cause_name": opened["cause_name"], "cause_model_ns": opened["cause_model_ns"]}
    return cast(Row, {**row, **cause})


class Cause(NamedTuple, Generic[Row]):
    id: str
    name: str
    rows: list[Row]  # the costliest first
    model_ns: float | None

    @property
    def broke(self) -> bool:
        return self.rows[0]["verdict"] == BROKE

    @property
    def is_fixed_cost(self) -> bool:
        return self.id == named(self.rows[0]["branch_name"], FIXED_COST)["cause"]

    @property
    def is_moved_code(self) -> bool:
        return self.id == named(self.rows[0]["branch_name"], MOVED_CODE)["cause"]

    @property
    def worst(self) -> Row:
        """The highest ratio on the metric that costs most."""
        return min((row for row in self.rows if row["metric"] == self.rows[0]["metric"]), key=severity)

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(row["op"] for row in (self.worst, *self.rows)))

    @property
    def added_ns(self) -> list[float]:
        """What it adds to one call of each of its timings, in the flavor where that is most in all."""
        return self._added(TIME, TAIL) or self._added(DEVICE)

    @property
    def cost_ns(self) -> float:
        return self.model_ns or sum(self.added_ns)

    def _added(self, *metrics: str) -> list[float]:
        by_flavor: dict[str, dict[tuple[str, str], float]] = defaultdict(dict)
        for row in reversed(self.rows):  # so that of a timing's metrics, the costliest counts
            if row["metric"] in metrics and difference(row) > 0:
                by_flavor[row["flavor"]][row["case_id"], row["phase"]] = difference(row)
        return max((list(own.values()) for own in by_flavor.values()), key=sum, default=[])


def ranked(alarms: Iterable[Row]) -> list[Cause[Row]]:
    """What broke comes first. Then come the causes that cost time, then memory, then only a first call or a compile.

    Code that has only moved comes last, since no change to its source would mend it.
    """
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in sorted(alarms, key=costliest_first):
        groups[row["cause"] or ""].append(row)
    causes = [Cause(name, rows[0]["cause_name"] or "", rows, _in_models(rows)) for name, rows in groups.items()]
    return sorted(
        causes, key=lambda cause: (not cause.broke, cause.is_moved_code, -cause.cost_ns, costliest_first(cause.rows[0]))
    )


def costliest_findings(findings: Iterable[Finding]) -> list[FindingEvent]:
    """Each finding counts as it was last reported."""
    causes = ranked(with_cause(finding.reported, finding.opened) for finding in findings)
    return [row for cause in causes for row in cause.rows]


def leading_rows(causes: Sequence[Cause[Row]], limit: int) -> list[Row]:
    """Cause by cause. If they are too many, each cause keeps its costliest, so that a large one hides no other."""
    places = sorted((depth, at) for at, cause in enumerate(causes) for depth in range(len(cause.rows)))[:limit]
    return [causes[at].rows[depth] for at, depth in sorted((at, depth) for depth, at in places)]


def costliest_first(row: Judged) -> tuple[bool, bool, bool, float, tuple[bool, bool, float]]:
    metric = row["metric"]
    is_a_time = metric not in (*IN_BYTES, *COUNTED)
    return row["verdict"] != BROKE, metric in PAID_ONCE, not is_a_time, -difference(row), severity(row)


def _in_models(rows: Sequence[Judged]) -> float | None:
    return max(filter(None, (row["cause_model_ns"] for row in rows)), default=None)
