"""The ranking of a program's settings as a table and a few sentences."""

import itertools
from collections.abc import Sequence

from opwatch.report import formatting
from opwatch.report.formatting import JsonRow
from opwatch.report.grid import Table
from opwatch.verdicts.answers import TOLERANCES

SAME_ANSWER = TOLERANCES["float32"]  # the largest move that counts as none


def table(rows: Sequence[JsonRow]) -> Table:
    header = ["Program", "Threads", "Type", "Mode", "Variables", "Step", "Ratio (95%)", "Compile", "Answer", "Note"]
    cells = [
        [
            *(_program(row), str(row["threads"]), _type(row), row["mode"], _variables(row)),
            formatting.duration(row["time_ns"]),
            "the reference" if row["is_reference"] else _ratio(row),
            *(formatting.duration(row["compile_ns"]), row["answer"]),
            f"{row['status']}: {row['reason']}" if row["reason"] else "",
        ]
        for row in rows
    ]
    used = [at for at in range(len(header)) if any(row[at] for row in cells)]
    kept = [[row[at] for at in used] for row in (header, *cells)]
    foldable = tuple(title for title in ("Note", "Answer") if title in kept[0])
    return Table(kept[0], kept[1:], frozenset({"Program", "Variables", "Note"}), foldable)


def conclusions(rows: Sequence[JsonRow]) -> list[str]:
    """For each program: its fastest setting, and the fastest that keeps its answer, where that is another."""
    sentences = []
    for _, group in itertools.groupby((row for row in rows if row["time_ns"]), _program):
        own = list(group)
        best, rivals = own[0], [row for row in own[1:] if row["ratio_low"] <= own[0]["ratio_high"]]
        doubt = f" The intervals don't tell it from the next {len(rivals)}." if rivals else ""
        sentences.append(f"The fastest for {best['op']} is {name_of(best)}.{doubt}")
        exact = next(row for row in own if row["is_reference"] or _keeps_the_answer(row))
        if exact is not best and best["answer_move"] is not None:
            sentences.append(f"The fastest that keeps its answer is {name_of(exact)}.")
    return sentences


def _keeps_the_answer(row: JsonRow) -> bool:
    return row["answer_move"] is not None and row["answer_move"] <= SAME_ANSWER


def _program(row: JsonRow) -> str:
    return f"{row['op']} {formatting.arguments(row['inputs'])}".strip()


def name_of(row: JsonRow) -> str:
    return ", ".join(
        filter(None, [formatting.plural(row["threads"], "thread"), _type(row), row["mode"], _variables(row)])
    )


def _type(row: JsonRow) -> str:
    return f"{row['dtype']} by autocast" if row["autocast"] else str(row["dtype"])


def _variables(row: JsonRow) -> str:
    return " ".join(f"{name}={value}" for name, value in row["variables"].items())


def _ratio(row: JsonRow) -> str:
    return formatting.interval(row["ratio"], row["ratio_low"], row["ratio_high"])
