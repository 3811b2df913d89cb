"""The tables and views as schemas/ defines them, and their docs."""

import functools
from collections.abc import Iterable
from typing import Any

import yaml

from opwatch import locations

FORMAT_VERSION = 4
# In the order of writing: `runs` is last, as the mark that a run is whole.
TABLES = ("samples", "measurements", "comparisons", "findings", "scores", "runs")
NIGHT_STATES = "night_states"  # belongs to no run, since a night can fail before it has one
ALL_TABLES = (NIGHT_STATES, *TABLES)
# `samples` has had the same columns in every format, and is too large to copy.
UPGRADED_TABLES = MONTHLY_TABLES = tuple(table for table in ALL_TABLES if table != "samples")
MONTHLY_FOLDER = f"monthly/format-{FORMAT_VERSION}"  # a table's monthly files must all have the same columns
_ALWAYS_FILLED = ("reason_kind", "failed_steps", "new_timings")  # appended, and given a value by the migration
PARTITIONS = ("branch", "flavor", "month")


@functools.cache
def _file(name: str) -> dict[str, Any]:
    return dict(yaml.load((locations.BUNDLE / "schemas" / f"{name}.yaml").read_bytes(), yaml.CSafeLoader))


def views() -> dict[str, dict[str, str]]:
    return _file("_views")


def group(name: str) -> dict[str, list[str]]:
    """Columns that several tables include."""
    return dict(_file("_shared")[name])


def columns(table: str) -> dict[str, list[str]]:
    """Each column's type and meaning."""
    return {**_grouped(table, "include"), **_file(table)["columns"], **_grouped(table, "append")}


def _grouped(table: str, place: str) -> dict[str, list[str]]:
    return {name: column for each in _file(table).get(place, ()) for name, column in group(each).items()}


def nullable(table: str) -> list[str]:
    """In measured rows. An imported row leaves null whatever its file doesn't say."""
    appended = [name for name in _grouped(table, "append") if name not in _ALWAYS_FILLED]
    return [*_file(table).get("nullable", ()), *appended]


def key(table: str) -> list[str]:
    return list(_file(table)["key"])


def column_docs() -> str:
    """The text of docs/columns.md."""
    lead = "# Columns\n\nGenerated from `schemas/` by `make docs`. [The store](store.md) gives the layout."
    return f"{lead}\n\n{reference()}"


def reference() -> str:
    """The views and columns as Markdown. A column that several tables share is described once."""
    lines = ["## Views", "", "| View | A row is |", "|---|---|"]
    lines += [f"| `{name}` | {view['row']} |" for name, view in views().items()]
    lines += ["", "## Shared columns", "", "Each table has these besides its own.", ""]
    shared = _shared_columns()
    for tables, described in shared.items():
        where = "every table" if len(tables) == len(ALL_TABLES) else _in_code(tables)
        lines += [f"### In {where}", "", *_column_table(described)]
    for table in reversed(ALL_TABLES):
        own = columns(table)
        for tables, described in shared.items():
            if table in tables:
                own = {name: column for name, column in own.items() if name not in described}
        lines += [f"## `{table}`", "", f"{_file(table)['row']} Key: {_in_code(key(table))}.", "", *_column_table(own)]
    return "\n".join(lines)


def _shared_columns() -> dict[tuple[str, ...], dict[str, list[str]]]:
    """The columns that more than one table takes from a group, by the tables that have them."""
    shared: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for name in _file("_shared"):
        tables = []
        for table in reversed(ALL_TABLES):
            if name in (*_file(table).get("include", ()), *_file(table).get("append", ())):
                tables.append(table)
        if len(tables) > 1:
            shared.setdefault(tuple(tables), {}).update(group(name))
    return shared


def _in_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _column_table(described: dict[str, list[str]]) -> list[str]:
    rows = [f"| `{name}` | {kind} | {meaning} |" for name, (kind, meaning) in described.items()]
    return ["| Column | Type | Meaning |", "|---|---|---|", *rows, ""]


if __name__ == "__main__":
    print(column_docs(), end="")
