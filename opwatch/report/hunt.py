"""A hunt in words: its results, how far each reaches, and what it tried."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opwatch.frameworks import known
from opwatch.hunt.finds import AxisRange, Find, Haul, Reach, Sweep
from opwatch.progress import rough_time
from opwatch.report import formatting
from opwatch.report.formatting import plural
from opwatch.report.grid import Table
from opwatch.rows import Comparison
from opwatch.verdicts.overall.causes import Cause, ranked
from opwatch.verdicts.rules import BROKE

_VALUES = {
    "nan": "holds NaN",
    "inf": "holds infinities",
    "denormal": "holds denormal values",
    "zeros": "holds zeros",
    "ties": "has ties",
    "sorted": "is sorted",
    "descending": "is sorted in descending order",
}
_AXES = {-1: "the last axis", -2: "the second last axis", -3: "the third last axis"}
_FEW_TYPES = 4


class HuntResult(NamedTuple):
    """The confirmed finds of one cause."""

    cause: Cause[Comparison]
    find: Find  # the worst

    @property
    def headline(self) -> str:
        row = self.cause.worst
        what = row["reason"] if row["verdict"] == BROKE else formatting.span(row)
        return f"{self.cause.id}: {row['op']} {formatting.change(row)}: {what}"

    def details(self) -> list[str]:
        row, values = self.cause.worst, self.find.case.values
        filled = "".join(f"; {name} is {rule}" for name, rule in values.items())
        lines = [f"Input: {formatting.inputs(row)}, {row['phase']}{filled}", f"Reach: {reach(self.find.reach)}"]
        if others := self.cause.ops[1:]:
            lines.append(f"Also in {formatting.first_few(others, 12)}. They share {self.cause.name}.")
        return lines


def results(alarms: Iterable[Comparison], finds: Sequence[Find]) -> list[HuntResult]:
    """What broke, and then the largest ratio first. Their sizes were reduced, so their costs say little."""
    causes = sorted(ranked(alarms), key=lambda each: (not each.broke, each.is_moved_code, -(each.worst["ratio"] or 0)))
    return [HuntResult(cause, find_of(cause.worst, finds)) for cause in causes]


def find_of(row: Comparison, finds: Sequence[Find]) -> Find:
    own = [find for find in finds if (find.case.id, find.phase) == (row["case_id"], row["phase"])]
    return min(own, key=lambda find: find.metric != row["metric"])


def script(find: Find, metric: str) -> str:
    return known.FRAMEWORKS[find.case.framework].script(find.case.model_dump(), find.phase, metric) or ""


def table(found: Sequence[HuntResult]) -> Table:
    rows = []
    for result in found:
        worst, operators = result.cause.worst, formatting.first_few(result.cause.ops, 2)
        rows.append([result.cause.id, operators, worst["phase"], formatting.change(worst), reach(result.find.reach)])
    outside = frozenset({"Cause", "Operators", "Reach"})
    return Table(["Cause", "Operators", "Phase", "At worst", "Reach"], rows, outside, ("Reach", "At worst"))


def reach(found: Reach | None) -> str:
    """As in "every shape, only in float16"."""
    if found is None:
        return "not learnt"
    parts = [*_sizes(found), _types(found.types), _layouts(found.layouts, found.laid_out)]
    if found.threads.quiet:
        parts.append(f"only with {_listed([plural(count, 'thread') for count in found.threads.showing], 'or')}")
    parts += [f"only when {name} {_VALUES[word.partition(':')[0]]}" for name, word in found.values.items()]
    if found.broadcast:
        parts.append(f"only when {found.broadcast} is broadcast")
    if found.rank:
        parts.append(f"with {found.rank} {'axis' if found.rank == 1 else 'axes'}")
    if found.arguments:
        parts.append(f"with {formatting.arguments(found.arguments)}")
    return ", ".join(filter(None, parts))


def _sizes(found: Reach) -> list[str]:
    parts = [f"only when {_listed(list(map(_axis, found.axes)))}"] if found.axes else []
    least, most = (count and f"{float(f'{count:.2g}'):,.0f}" for count in (found.least_elements, found.most_elements))
    elements = f"elements in {found.counted}" if found.counted else "elements"
    if least and most:
        parts.append(f"from about {least} to {most} {elements}")
    elif least or most:
        parts.append(f"from about {least} {elements}" if least else f"up to about {most} {elements}")
    return parts or ["every shape" if found.has_open_sizes else "at this shape"]


def _axis(found: AxisRange) -> str:
    subject = found.argument
    if found.axis:
        subject = f"{_AXES.get(found.axis, f'the {-found.axis}th last axis')} of {found.argument}"
    conditions = []
    if found.least and found.most:
        conditions.append(str(found.most) if found.least == found.most else f"from {found.least:,} to {found.most:,}")
    elif found.least:
        conditions.append(f"at least {found.least:,}")
    elif found.most:
        conditions.append("1" if found.most == 1 else f"under {found.most + 1:,}")
    if found.multiple_of:
        conditions.append(f"a multiple of {found.multiple_of}")
    if found.no_multiple_of:
        conditions.append(f"no multiple of {found.no_multiple_of}")
    if found.is_patchy:
        conditions.append("of certain lengths")
    return f"{subject} is {' and '.join(conditions)}"


def _types(types: Sweep) -> str:
    if not types.showing:
        return ""
    if not types.quiet:
        return "in every type" if len(types.showing) > _FEW_TYPES else f"in {_listed(types.showing)}"
    if len(types.showing) > _FEW_TYPES >= len(types.quiet):
        return f"in every type but {_listed(types.quiet)}"
    return f"only in {_listed(types.showing)}"


def _layouts(layouts: Sweep, tensor: str | None) -> str:
    if not layouts.quiet:
        return ""
    if "contiguous" in layouts.showing and len(layouts.showing) > 1:
        return f"not when {tensor} is {_listed(layouts.quiet, 'or')}"
    return f"only when {tensor} is {_listed(layouts.showing, 'or')}"


def _listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def tried(haul: Haul) -> list[str]:
    """What the hunt's silence covers, in sentences."""
    counts = haul.tried
    sentences = [
        f"With the seed {haul.seed}, it tried {plural(counts.inputs, 'input')} in {rough_time(counts.seconds)}, and "
        f"compared {counts.compared:,} of them: of {len(counts.operators):,} operators out of "
        f"{counts.operators_in_all:,}, with up to {counts.most_elements:,} elements.",
        f"Both builds refused {counts.refused:,}, {counts.fatal:,} killed or hung the baseline, and only the candidate "
        f"ran {counts.new:,}.",
        f"By type: {_counted(counts.types)}.",
    ]
    if counts.kinds:
        sentences.append(f"Among them: {_counted(counts.kinds)}.")
    if counts.changed_operators:
        sentences.append(f"It spent more on {plural(counts.changed_operators, 'operator')} whose code differs.")
    if haul.left_over:
        sentences.append(f"The time had no room to confirm {haul.left_over:,} more that looked worse.")
    return [*sentences, "It does not look for changes under 30%, and an input that it did not try may be worse."]


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
