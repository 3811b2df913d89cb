"""What a custom operator costs beyond a built-in one: `square` as each of the three kinds."""

from collections.abc import Sequence

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.catalog import shipped
from opwatch.catalog.case import Case, Timing
from opwatch.measure.turns import Effort
from opwatch.measure.two_calls import TwoCalls, compare_calls
from opwatch.report import formatting
from opwatch.report.formatting import JsonRow
from opwatch.report.grid import Table
from opwatch.settings import MeasureSettings
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.samples import BACKWARD, BASELINE, CANDIDATE, FORWARD, SIDES

BUILT_IN = "square"
KINDS = {"python": "Custom", "c++": "cpp_square"}
SMALL, LARGE = 16, 1 << 20  # elements
PROCESS_PAIRS = 10
EFFORT = Effort(precision=0.004, seconds=0.1, rounds=4, depth=2)


def custom_ops(build: Build, settings: MeasureSettings) -> list[JsonRow]:
    cases = {case.op: case for case in shipped.suite("full")}
    compared = {
        (kind, phase): [_calls(cases[BUILT_IN], cases[op], phase, size) for size in (SMALL, LARGE)]
        for phase in (FORWARD, BACKWARD)
        for kind, op in KINDS.items()
    }
    with hostlock.exclusive("running `opwatch custom-ops`"):
        everything = [calls for both in compared.values() for calls in both]
        compare_calls(dict.fromkeys(SIDES, build), everything, PROCESS_PAIRS, EFFORT, settings, (TIME, OUTPUT))
    return [{"kind": kind, "phase": phase, **_costs(*both)} for (kind, phase), both in compared.items()]


def _calls(built_in: Case, custom: Case, phase: str, size: int) -> TwoCalls:
    return TwoCalls(Timing(built_in.flattened_to(size), phase), Timing(custom.flattened_to(size), phase))


def _costs(small: TwoCalls, large: TwoCalls) -> JsonRow:
    """A call's cost is that of the small size, and an element's the slope between the two."""
    names = ("built_in_call_ns", "built_in_element_ns", "overhead_call_ns", "overhead_element_ns", "outputs_equal")
    if failed := next((calls for calls in (small, large) if calls.failure), None):
        return {**dict.fromkeys(names), **failed.outcome()}
    call, whole = (calls.time_ns(BASELINE) or 0 for calls in (small, large))
    # From the paired ratios, in which the host's changes of speed cancel.
    extra_call, extra_whole = call * (small.ratio()["ratio"] - 1), whole * (large.ratio()["ratio"] - 1)
    answers = [answer for calls in (small, large) for answer in calls.evidence.answers[CANDIDATE]]
    wrong = next((answer.reason for answer in answers if (answer.value or 0) > 1), None)
    figures = (
        call,
        (whole - call) / (LARGE - SMALL),
        extra_call,
        (extra_whole - extra_call) / (LARGE - SMALL),
        not wrong,
    )
    return {**dict(zip(names, figures, strict=True)), "status": "failed" if wrong else "ok", "reason": wrong}


def table(rows: Sequence[JsonRow]) -> Table:
    header = ["Kind", "Phase", "Built-in, a call", "an element", "Overhead, a call", "an element", "Note"]
    return Table(header, [[row["kind"], row["phase"], *_figures(row), _note(row)] for row in rows])


def _figures(row: JsonRow) -> list[str]:
    if row["built_in_call_ns"] is None:
        return [""] * 4
    built_in = [formatting.duration(row["built_in_call_ns"]), f"{row['built_in_element_ns']:.2f} ns"]
    return [*built_in, f"{row['overhead_call_ns'] / 1e3:+.0f} us", f"{row['overhead_element_ns']:+.2f} ns"]


def _note(row: JsonRow) -> str:
    return "outputs equal" if row["status"] == "ok" else f"{row['status']}: {row['reason']}"
