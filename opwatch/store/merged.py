"""A cache of a table with each month's files merged into one, since a reader pays for every file that it opens."""

import contextlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.probe import atomic
from opwatch.progress import say
from opwatch.store import definitions
from opwatch.store.backend import FETCHERS, Backend, Details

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


def fetch(backend: Backend, keys: Iterable[str]) -> list[Path]:
    with ThreadPoolExecutor(FETCHERS) as pool:
        return list(pool.map(backend.local_path, keys))


def files(backend: Backend, table: str, listed: Mapping[str, Details], part: str | None = None) -> list[Path]:
    """`listed` has the files of the table, or of the `part` that one reader keeps to. Partitions become columns."""
    months: dict[str, dict[str, Details]] = defaultdict(dict)
    for key, details in listed.items():
        months[key.rpartition("/")[0].rpartition("=")[2]][key] = details
    folder = locations.cache() / "merged" / short_hash(backend.address(), part) / table
    columns = list(definitions.columns(table))  # in the name, since a release that knew fewer may have left some out
    wanted = {folder / f"{month}-{short_hash(own, columns)}.parquet": own for month, own in sorted(months.items())}
    lacking = [path for path in wanted if not path.exists()]
    is_slow = sum(len(wanted[path]) for path in lacking) > QUIET_FILES
    for done, path in enumerate(lacking, 1):
        if is_slow:
            say(f"Caching {table} for {path.name[:7]} ({done} of {len(lacking)})")
        _merge(fetch(backend, wanted[path]), path, table)
    for stale in set(folder.glob("*.parquet")) - set(wanted) if lacking else ():
        with contextlib.suppress(FileNotFoundError):
            if time.time() - stale.stat().st_mtime > GRACE_SECONDS:
                stale.unlink()
    return list(wanted)


def _merge(sources: list[Path], target: Path, table: str) -> None:
    """The result has every column, with nulls in the rows of an older format."""
    order = "op" if "op" in definitions.columns(table) else "run"
    try:
        with atomic.writing(target) as partial, database() as connection:
            stored = connection.read_parquet(list(map(str, sources)), hive_partitioning=True, union_by_name=True)
            stored.create_view("stored")
            rows = connection.sql(f"({without_rows(table)}) UNION ALL BY NAME FROM stored").order(order)
            rows.write_parquet(str(partial), compression="zstd", row_group_size=ROW_GROUP)
    except duckdb.Error as error:
        raise OpwatchError(
            f"Cannot cache the store's files ({error}). If one is not readable Parquet, restore it or move it away."
        ) from None
