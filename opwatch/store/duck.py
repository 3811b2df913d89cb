"""Reading and merging a table's files with DuckDB."""

import atexit
import contextlib
import functools
import glob
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import duckdb

from opwatch.errors import OpwatchError
from opwatch.probe import atomic
from opwatch.store import definitions

MEMORY = "700MB"  # past this, DuckDB works on disk
ROW_GROUP = 32_768  # sorted by op, so that one operator is in few of them
_TYPES = {"strings": "VARCHAR[]", "int": "BIGINT", "float": "DOUBLE", "timestamp": "TIMESTAMPTZ"}
_TYPES |= {"ints": "BIGINT[]", "shapes": "BIGINT[][]"}
_PARTITIONS = "branch=([^/]+)/flavor=([^/]+)/month=([^/]+)/[^/]+$"


@contextlib.contextmanager
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(prefix="opwatch-") as spill, _connect(spill) as connection:
        yield connection


def for_files() -> duckdb.DuckDBPyConnection:
    """For statements that only read and write files. They share a database, which is slow to start."""
    return _shared_database().cursor()


@functools.cache
def _shared_database() -> duckdb.DuckDBPyConnection:
    """It makes its temporary folder only if it needs one."""
    connection = _connect(f"{tempfile.gettempdir()}/opwatch-{secrets.token_hex(8)}")
    connection.execute("SET enable_external_file_cache = false")  # a file may be replaced between two statements
    atexit.register(connection.close)
    return connection


def _connect(spill: str) -> duckdb.DuckDBPyConnection:
    extensions = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**extensions, "memory_limit": MEMORY, "temp_directory": spill})


def text(value: object) -> str:
    """A literal, since DuckDB imports pandas to convert a parameter."""
    return "'" + str(value).replace("'", "''") + "'"


def texts(values: Iterable[object]) -> str:
    return f"[{', '.join(map(text, values))}]"


def paths(files: Iterable[Path]) -> str:
    """A list of files for DuckDB to read, in which no character is taken for a wildcard."""
    return texts(glob.escape(str(file)) for file in files)


def without_rows(table: str) -> str:
    """A SELECT that has the table's columns, with their types."""
    kinds = {name: kind for name, (kind, _) in definitions.columns(table).items()}
    kinds |= dict.fromkeys(definitions.PARTITIONS, "string")
    nulls = ", ".join(f'NULL::{_TYPES.get(kind, kind)} AS "{name}"' for name, kind in kinds.items())
    return f"SELECT {nulls} LIMIT 0"


def nightly_rows(table: str, files: Sequence[Path]) -> str:
    """A SELECT of runs' files. The partitions come from each path's end, since the store's own can hold a `=` too."""
    if not files:
        return without_rows(table)
    columns = [f'"{name}"' for name in definitions.columns(table)]
    for number, name in enumerate(definitions.PARTITIONS, 1):
        columns.append(f"regexp_extract(filename, '{_PARTITIONS}', {number}) AS {name}")
    return f"SELECT {', '.join(columns)} FROM read_parquet({paths(files)}, hive_partitioning = false, filename = true)"


def merged_rows(table: str, files: Sequence[Path]) -> str:
    """A SELECT of files that `merge` wrote."""
    return f"FROM read_parquet({paths(files)}, hive_partitioning = false)" if files else without_rows(table)


def merge(
    sources: Sequence[Path], target: Path, table: str, sort: bool = True, notes: Mapping[str, str] | None = None
) -> None:
    """Writes runs' files as one, in which the partitions are columns. `notes` go in its metadata."""
    rows = nightly_rows(table, sources)
    if sort:
        rows = f"FROM ({rows}) ORDER BY {'op' if 'op' in definitions.columns(table) else 'run'}"
    options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {ROW_GROUP}"
    if notes:
        pairs = ", ".join(f"{text(name)}: {text(note)}" for name, note in notes.items())
        options += f", KV_METADATA {{{pairs}}}"
    try:
        with atomic.writing(target) as partial, for_files() as connection:
            connection.execute(f"COPY ({rows}) TO {text(partial)} ({options})")
    except (duckdb.Error, UnicodeDecodeError) as error:
        from opwatch.store import schema  # a query that goes well need not wait for pyarrow's import

        for source in sources:
            schema.prove_whole(source, str(source))
        raise OpwatchError(f"Cannot merge the store's files ({error}). Check the disks, and try again.") from None
