"""Each ended month of a table, written once more as one file, since a reader pays for every file that it opens.

A month that gains runs later gains another part. Each part lists the files that it holds in its own metadata, so the
two cannot disagree. A part is replaced only if it is damaged, or if one of those files has changed or gone.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import duckdb

from opwatch.errors import DamagedFileError
from opwatch.store import duck, layout
from opwatch.store.backend import Backend, Details, fetch
from opwatch.store.definitions import MONTHLY_FOLDER, MONTHLY_TABLES

MEND = "Run `opwatch compact`, which writes it again."
_NAME = r"(\d+-\d\d)\.(\d+)\.parquet"
_SOURCES = "opwatch.sources"


class MonthlyFile(NamedTuple):
    table: str
    month: str
    number: int
    sources: Mapping[str, int] | None  # the size of each file that it holds; None if it is damaged

    @property
    def key(self) -> str:
        return f"{MONTHLY_FOLDER}/{self.table}/{self.month}.{self.number}.parquet"


def by_month(listed: Mapping[str, Details]) -> dict[str, dict[str, Details]]:
    months: dict[str, dict[str, Details]] = defaultdict(dict)
    for key, details in listed.items():
        months[layout.month_of(key)][key] = details
    return dict(sorted(months.items()))


def usable(backend: Backend, table: str, listed: Mapping[str, Details]) -> tuple[list[MonthlyFile], dict[str, Details]]:
    """The parts that can stand for some of the listed files, and the files that none of them holds."""
    stored = parts(backend, table)
    _refuse_damaged(backend, stored)
    return _split(stored, listed)


def parts(backend: Backend, table: str) -> list[MonthlyFile]:
    """The table's stored parts, by month and number."""
    found = []
    keys = sorted(backend.details(f"{MONTHLY_FOLDER}/{table}", _NAME))
    if keys:
        with duck.for_files() as connection:
            for key, path in zip(keys, fetch(backend, keys), strict=True):
                month, number, _ = key.rpartition("/")[2].split(".")
                found.append(MonthlyFile(table, month, int(number), _sources(connection, path)))
    return sorted(found, key=lambda part: (part.month, part.number))


def prove_readable(backend: Backend, table: str) -> int:
    """Reads each of the table's parts to its end, and raises if one is damaged. Returns how many there are."""
    stored = parts(backend, table)
    _refuse_damaged(backend, [_read_through(backend, part) for part in stored])
    return len(stored)


def compact(backend: Backend, this_month: str, thorough: bool = False) -> Iterator[MonthlyFile]:
    """Writes the parts that the months before `this_month` lack or need mended, and yields each.

    Imports are left out, since they can be undone. Damage before a part's end is seen only with `thorough`.
    """
    for table, listed in layout.whole_files(backend, MONTHLY_TABLES).items():
        stored = parts(backend, table)
        if thorough:
            stored = [_read_through(backend, part) for part in stored]
        sound, rest = _split(stored, listed)
        waiting = by_month({key: file for key, file in rest.items() if not layout.run_of(key).startswith("import-")})
        for part in stored:
            if part not in sound:  # the month's first such part takes all of its files that no other holds
                mended = part._replace(sources=_sizes(waiting.pop(part.month, {})))
                backend.replace(mended.key, _content(backend, mended))
                yield mended
        for month, files in waiting.items():
            if month < this_month:
                number = 1 + max((part.number for part in stored if part.month == month), default=0)
                added = MonthlyFile(table, month, number, _sizes(files))
                backend.put(added.key, _content(backend, added))
                yield added


def _refuse_damaged(backend: Backend, stored: list[MonthlyFile]) -> None:
    for part in stored:
        if part.sources is None:
            raise DamagedFileError(f"{backend.address(part.key)} is not readable Parquet. {MEND}")


def _read_through(backend: Backend, part: MonthlyFile) -> MonthlyFile:
    """The same part, marked as damaged if it cannot be read to its end."""
    from opwatch.store import schema  # a query need not wait for pyarrow's import

    try:
        schema.prove_whole(backend.local_path(part.key), part.key)
    except DamagedFileError:
        return part._replace(sources=None)
    return part


def _split(stored: list[MonthlyFile], listed: Mapping[str, Details]) -> tuple[list[MonthlyFile], dict[str, Details]]:
    """A part is sound if each of its files is listed with the same size, and no earlier part holds one of them."""
    sound, rest = [], dict(listed)
    for part in stored:
        if part.sources is None:
            continue
        if all(key in rest and rest[key].size == size for key, size in part.sources.items()):
            sound.append(part)
            for key in part.sources:
                del rest[key]
    return sound, rest


def _sizes(files: Mapping[str, Details]) -> dict[str, int]:
    return {key: file.size for key, file in files.items()}


def _sources(connection: duckdb.DuckDBPyConnection, path: Path) -> dict[str, int] | None:
    query = f"SELECT decode(value) FROM parquet_kv_metadata({duck.paths([path])}) WHERE key = '{_SOURCES}'"
    try:
        ((text,),) = connection.sql(query).fetchall()
        return dict(json.loads(text))
    except (duckdb.Error, ValueError):
        return None


def _content(backend: Backend, part: MonthlyFile) -> bytes:
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        path = Path(folder) / "part.parquet"
        duck.merge(fetch(backend, part.sources or ()), path, part.table, notes={_SOURCES: json.dumps(part.sources)})
        return path.read_bytes()
