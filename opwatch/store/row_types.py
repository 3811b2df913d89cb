"""Writes opwatch/rows.py, the Python types of the tables' rows, from schemas/."""

from collections.abc import Iterable

from opwatch.store import definitions

_TABLES = {
    "Run": "runs",
    "Measurement": "measurements",
    "Comparison": "comparisons",
    "FindingEvent": "findings",
    "Score": "scores",
    "NightState": "night_states",
}
_GROUPS = {"RunColumns": "run", "CaseColumns": "case", "SizeColumns": "size", "CauseColumns": "cause"}
_GROUPS |= {"EnvironmentColumns": "environment"}
_TYPES = {"string": "str", "strings": "list[str]", "date": "datetime.date", "timestamp": "datetime.datetime"}
_TYPES |= {"ints": "list[int]", "shapes": "list[list[int]]"}
_HEAD = '''"""The rows of the store's tables. `make docs` writes this file from schemas/, which explains each column."""

import datetime
from typing import TypedDict
'''


def source() -> str:
    groups = {name: definitions.group(group) for name, group in _GROUPS.items()}
    groups["RunColumns"] |= definitions.group("framework")
    groups["RunColumns"] |= {"flavor": ["string", "The partition, which readers add as a column"]}
    nullable = definitions.nullable("comparisons")  # which includes every group
    classes = [_class(name, ["TypedDict"], columns, nullable) for name, columns in groups.items()]
    for name, table in _TABLES.items():
        columns = definitions.columns(table)
        bases = [base for base, group in _GROUPS.items() if definitions.group(group).keys() <= columns.keys()]
        own = {column: kind for column, kind in columns.items() if not any(column in groups[base] for base in bases)}
        classes.append(_class(name, bases, own, definitions.nullable(table)))
    return "\n\n".join([_HEAD, *classes])


def _class(name: str, bases: list[str], columns: dict[str, list[str]], nullable: Iterable[str]) -> str:
    fields = []
    for column, (kind, _) in columns.items():
        or_none = " | None" if column in nullable else ""
        fields.append(f"    {column}: {_TYPES.get(kind, kind)}{or_none}\n")
    return f"class {name}({', '.join(bases)}):\n{''.join(fields)}"


if __name__ == "__main__":
    print(source(), end="")
