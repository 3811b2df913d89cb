"""The tables as Arrow schemas and Parquet bytes."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from opwatch.errors import InputError
from opwatch.store.definitions import FORMAT_VERSION, columns

_TYPES = {
    "string": pa.string(),
    "strings": pa.list_(pa.string()),
    "int": pa.int64(),
    "ints": pa.list_(pa.int64()),
    "shapes": pa.list_(pa.list_(pa.int64())),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("ms", "UTC"),  # Spark rejects nanoseconds
}


@functools.cache
def arrow_schema(table: str) -> pa.Schema:
    fields = [pa.field(name, _TYPES[kind]) for name, (kind, _) in columns(table).items()]
    return pa.schema(fields, metadata={"opwatch.format_version": str(FORMAT_VERSION)})


def to_arrow(table: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Keys that are not columns are left out, and columns that are not keys are null."""
    try:
        return pa.Table.from_pylist(list(rows), arrow_schema(table))
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[:80]!a} is not Unicode text, so it cannot be stored. Correct it.") from None


def to_parquet(data: pa.Table) -> bytes:
    if "op" in data.column_names:
        data = data.sort_by("op")
    sink = pa.BufferOutputStream()
    pq.write_table(data, sink, compression="zstd", row_group_size=65_536)
    return bytes(sink.getvalue())
