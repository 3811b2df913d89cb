"""The tables as Arrow schemas and Parquet bytes."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from opwatch.errors import DamagedFileError, InputError
from opwatch.store.backend import Backend
from opwatch.store.definitions import FORMAT_VERSION, columns

VERSION_KEY = b"opwatch.format_version"  # in a file's metadata
RESTORE = "Restore it, or move it away."
# A night's stages read the same small files many times. What was decoded is remembered by the file's content.
SMALL_BYTES, REMEMBERED_FILES = 1 << 17, 256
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
    return pa.schema(fields, metadata={VERSION_KEY: str(FORMAT_VERSION)})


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
    is_large = len(data) > 1000  # for fewer rows, dictionaries take time and save no space
    pq.write_table(data, sink, compression="zstd", row_group_size=65_536, use_dictionary=is_large)
    return bytes(sink.getvalue())


def from_parquet(source: Path | bytes, name: str, advice: str = RESTORE) -> pa.Table:
    """A file's rows, from its path or its content."""
    decode = _decode_once if _is_small(source) else _decode
    return decode(source, name, advice)


def schema_of(source: Path | bytes, name: str) -> pa.Schema:
    read_schema = _read_schema_once if _is_small(source) else _read_schema
    return read_schema(source, name)


def _is_small(source: Path | bytes) -> bool:
    return isinstance(source, bytes) and len(source) <= SMALL_BYTES


def _decode(source: Path | bytes, name: str, advice: str) -> pa.Table:
    with opened(source, name, advice) as file:
        return file.read(use_threads=False)  # most files have a few rows, for which threads only cost time


def _read_schema(source: Path | bytes, name: str) -> pa.Schema:
    with opened(source, name) as file:
        return file.schema_arrow


_decode_once = functools.lru_cache(REMEMBERED_FILES)(_decode)
_read_schema_once = functools.lru_cache(REMEMBERED_FILES)(_read_schema)


def read(backend: Backend, key: str) -> pa.Table | None:
    data = backend.get(key)
    return None if data is None else from_parquet(data, backend.address(key))


def prove_whole(source: Path | bytes, name: str, advice: str = RESTORE) -> None:
    """Reads a file to its end, with little memory, and raises if it is damaged."""
    with opened(source, name, advice) as file:
        for batch in file.iter_batches():
            batch.validate(full=True)


@contextlib.contextmanager
def opened(source: Path | bytes, name: str, advice: str = RESTORE) -> Iterator[pq.ParquetFile]:
    """Any failure to read the file is an error that gives its `name`, and the advice."""
    try:
        with pq.ParquetFile(source if isinstance(source, Path) else pa.BufferReader(source)) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedFileError(f"{name} is not readable Parquet ({str(error).strip()}). {advice}") from error
