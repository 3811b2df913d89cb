"""Causes in words, the same in the terminal, the gate, the dashboard and issues."""

from collections.abc import Sequence
from typing import Any

from opwatch.report import formatting
from opwatch.report.grid import Table
from opwatch.report.prose import Sentence
from opwatch.report.story import CauseStory
from opwatch.verdicts.findings import difference
from opwatch.verdicts.overall.causes import Cause

MAX_OPS = 4


def cost(cause: Cause[Any]) -> str:
    """The figure by which it is ranked."""
    if cause.model_ns:
        return f"+{formatting.duration(cause.model_ns)} in the models"
    if cause.cost_ns:
        calls = len(cause.added_ns)
        return f"+{formatting.duration(cause.cost_ns)} {f'over {calls} calls' if calls > 1 else 'a call'}"
    return formatting.cost(cause.rows[0])


def _typical_ns(cause: Cause[Any]) -> float:
    return sorted(map(difference, cause.rows))[(len(cause.rows) - 1) // 2]


def headline(cause: Cause[Any]) -> str:
    """For a title, where nothing is markup."""
    if cause.is_fixed_cost and cause.cost_ns:
        return f"every call takes {formatting.duration(_typical_ns(cause))} longer"
    text = f"{cause.worst['op']} {formatting.change(cause.worst)}"
    if cause.cost_ns and (costs := cost(cause)):
        text += f" ({costs})"
    return text


def operators(cause: Cause[Any]) -> str:
    return formatting.first_few(cause.ops, MAX_OPS)


def sentence(cause: Cause[Any]) -> Sentence:
    counted = ", ".join(filter(None, [cost(cause), formatting.plural(len(cause.rows), "alarm")]))
    where = Sentence(" in {}", operators(cause)) if len(cause.ops) > 1 else Sentence("")
    worst = Sentence(f". At worst, {{}} {formatting.change(cause.worst)}.", cause.worst["op"])
    return Sentence(f"{cause.id}, {{}}: {counted}", cause.name) + where + worst


def table(causes: Sequence[Cause[Any]]) -> Table:
    rows = [
        [
            *(cause.id, cause.name, cost(cause), str(len(cause.rows))),
            formatting.change(cause.worst),
            "" if cause.name.endswith(f" {operators(cause)}") else operators(cause),
        ]
        for cause in causes
    ]
    header = ["Cause", "What they share", "Cost", "Alarms", "At worst", "Operators"]
    outside = frozenset({"Cause", "What they share", "Operators"})
    return Table(header, rows, outside, ("Operators", "At worst", "What they share"))


def table_of_stories(told: Sequence[CauseStory]) -> Table:
    """What blocks comes before what costs more, so the table says which do, unless all do."""
    listed = table([each.cause for each in told])
    if all(each.blocks for each in told):
        return listed
    states = ("blocks" if each.blocks else each.findings[0].state for each in told)
    rows = [[*row, state] for row, state in zip(listed.rows, states, strict=True)]
    return listed._replace(header=[*listed.header, "State"], rows=rows)
