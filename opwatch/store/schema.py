"""The tables as schemas/ defines them: Arrow schemas, Parquet bytes and the column docs."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from opwatch import locations

FORMAT_VERSION = 1
# In the order of writing: `runs` is last, as the mark that a run is whole.
TABLES = ("samples", "measurements", "comparisons", "findings", "runs")
PARTITIONS = ("branch", "flavor", "month")
_TYPES = {
    "string": pa.string(),
    "strings": pa.list_(pa.string()),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("ms", "UTC"),  # Spark rejects nanoseconds
}

Row = dict[str, Any]


@functools.cache
def _file(name: str) -> dict[str, Any]:
    return dict(yaml.safe_load((locations.BUNDLE / "schemas" / f"{name}.yaml").read_bytes()))


def views() -> dict[str, dict[str, str]]:
    return _file("_views")


def columns(table: str) -> dict[str, list[str]]:
    shared = {name: column for group in _file(table)["include"] for name, column in _file("_shared")[group].items()}
    return {**shared, **_file(table)["columns"]}


def key(table: str) -> list[str]:
    return list(_file(table)["key"])


@functools.cache
def arrow_schema(table: str) -> pa.Schema:
    fields = [pa.field(name, _TYPES[kind]) for name, (kind, _) in columns(table).items()]
    return pa.schema(fields, metadata={"opwatch.format_version": str(FORMAT_VERSION)})


def to_arrow(table: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Keys that are not columns are left out, and columns that are not keys are null."""
    return pa.Table.from_pylist(list(rows), arrow_schema(table))


def to_parquet(data: pa.Table) -> bytes:
    if "op" in data.column_names:
        data = data.sort_by("op")
    sink = pa.BufferOutputStream()
    pq.write_table(data, sink, compression="zstd", row_group_size=65_536)
    return bytes(sink.getvalue())


def column_docs() -> str:
    """The text of docs/columns.md."""
    lead = "# Columns\n\nGenerated from `schemas/` by `make docs`. [The store](store.md) gives the layout."
    return f"{lead}\n\n{reference()}"


def reference() -> str:
    lines = ["## Views", "", "| View | A row is |", "|---|---|"]
    lines += [*(f"| `{name}` | {view['row']} |" for name, view in views().items()), ""]
    for table in reversed(TABLES):
        keys = ", ".join(f"`{name}`" for name in key(table))
        lines += [
            f"## `{table}`",
            "",
            f"{_file(table)['row']} Key: {keys}.",
            "",
            "| Column | Type | Meaning |",
            "|---|---|---|",
        ]
        lines += [f"| `{name}` | {kind} | {meaning} |" for name, (kind, meaning) in columns(table).items()]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(column_docs(), end="")
