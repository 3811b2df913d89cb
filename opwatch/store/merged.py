"""A table in few files: the store's monthly parts, and a cache in which the rest of each month is merged into one."""

import contextlib
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.probe import atomic
from opwatch.progress import say
from opwatch.store import definitions, monthly
from opwatch.store.backend import Backend, Details
from opwatch.store.layout import whole_files

MEMORY = "700MB"  # past this, DuckDB works on disk
ROW_GROUP = 32_768  # sorted by op, so that one operator is in few of them
QUIET_FILES = 200  # fewer take too short a time to announce
GRACE_SECONDS = 3600  # for a reader of a month's last merge
_TYPES = {"strings": "VARCHAR[]", "int": "BIGINT", "float": "DOUBLE", "timestamp": "TIMESTAMPTZ"}
_TYPES |= {"ints": "BIGINT[]", "shapes": "BIGINT[][]"}


@contextlib.contextmanager
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    extensions = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory(prefix="opwatch-") as spill,
        duckdb.connect(config={**extensions, "memory_limit": MEMORY, "temp_directory": spill}) as connection,
    ):
        yield connection


def without_rows(table: str) -> str:
    """A SELECT that has the table's columns, with their types."""
    kinds = {name: kind for name, (kind, _) in definitions.columns(table).items()}
    kinds |= dict.fromkeys(definitions.PARTITIONS, "string")
    nulls = ", ".join(f'NULL::{_TYPES.get(kind, kind)} AS "{name}"' for name, kind in kinds.items())
    return f"SELECT {nulls} LIMIT 0"


def compact(backend: Backend, this_month: str) -> Iterator[monthly.Part]:
    """Write the parts that the months before `this_month` lack, and yield each."""
    for table, listed in whole_files(backend, monthly.TABLES).items():
        for part in monthly.lacking(backend, table, listed, this_month):
            with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
                _merge(monthly.fetch(backend, part.sources), path := Path(folder) / "part.parquet", table)
                backend.put(part.key, path.read_bytes())
            yield part


def files(backend: Backend, table: str, listed: Mapping[str, Details], part: str | None = None) -> list[Path]:
    """`listed` has the files of the table, or of the `part` that one reader keeps to. Partitions become columns."""
    usable = [each for each in monthly.parts(backend, table) if each.is_written and each.matches(listed)]
    held = {key for each in usable for key in each.sources}
    with ThreadPoolExecutor(1) as background:
        fetched = background.submit(monthly.fetch, backend, [each.key for each in usable])
        cached = _cached(backend, table, {key: file for key, file in listed.items() if key not in held}, part)
    return sorted([*fetched.result(), *cached], key=lambda path: path.name)


def _cached(backend: Backend, table: str, listed: Mapping[str, Details], part: str | None) -> list[Path]:
    months = monthly.by_month(listed)
    folder = locations.cache() / "merged" / short_hash(backend.address(), part) / table
    columns = list(definitions.columns(table))  # in the name, since a release that knew fewer may have left some out
    wanted = {folder / f"{month}-{short_hash(own, columns)}.parquet": own for month, own in months.items()}
    lacking = [path for path in wanted if not path.exists()]
    is_slow = sum(len(wanted[path]) for path in lacking) > QUIET_FILES
    for done, path in enumerate(lacking, 1):
        if is_slow:
            say(f"Caching {table} for {path.name[:7]} ({done} of {len(lacking)})")
        # The newest month is merged again after every night, so it is not worth the time to sort it.
        _merge(monthly.fetch(backend, wanted[path]), path, table, sort=path != next(reversed(wanted)))
    for stale in set(folder.glob("*.parquet")) - set(wanted) if lacking else ():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - stale.stat().st_mtime > GRACE_SECONDS:
                stale.unlink()
    return list(wanted)


def _merge(sources: list[Path], target: Path, table: str, sort: bool = True) -> None:
    """The result has every column, with nulls in the rows of an older format."""
    order = "op" if "op" in definitions.columns(table) else "run"
    try:
        with atomic.writing(target) as partial, database() as connection:
            stored = connection.read_parquet(list(map(str, sources)), hive_partitioning=True, union_by_name=True)
            stored.create_view("stored")
            rows = connection.sql(f"({without_rows(table)}) UNION ALL BY NAME FROM stored")
            rows = rows.order(order) if sort else rows
            rows.write_parquet(str(partial), compression="zstd", row_group_size=ROW_GROUP)
    except duckdb.Error as error:
        raise OpwatchError(
            f"Cannot merge the store's files ({error}). If one is not readable Parquet, restore it or move it away."
        ) from None
