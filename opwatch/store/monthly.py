"""Each ended month of a table, written once more as one file, since a reader pays for every file that it opens.

A month that gains runs later gains another part, so no file is replaced and no row is there twice. A part's list of
sources is written before it, and the first writer of that list decides what the part holds.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from opwatch.errors import OpwatchError
from opwatch.store import definitions
from opwatch.store.backend import FETCHERS, Backend, Details

FOLDER = f"monthly/format-{definitions.FORMAT_VERSION}"  # a table's files must all have the same columns
TABLES = tuple(table for table in definitions.ALL_TABLES if table != "samples")


class Part(NamedTuple):
    table: str
    month: str
    number: int
    sources: Mapping[str, int]  # the size of each file that it holds
    is_written: bool = False

    @property
    def key(self) -> str:
        return f"{FOLDER}/{self.table}/{self.month}.{self.number}.parquet"

    @property
    def list_key(self) -> str:
        """In a folder of its own, where no reader of the table meets it."""
        return f"{FOLDER}/sources/{self.table}/{self.month}.{self.number}.json"

    def matches(self, listed: Mapping[str, Details]) -> bool:
        """False if a source has been moved away or repaired since."""
        return all(key in listed and listed[key].size == size for key, size in self.sources.items())


def fetch(backend: Backend, keys: Iterable[str]) -> list[Path]:
    with ThreadPoolExecutor(FETCHERS) as pool:
        return list(pool.map(backend.local_path, keys))


def by_month(listed: Mapping[str, Details]) -> dict[str, dict[str, Details]]:
    months: dict[str, dict[str, Details]] = defaultdict(dict)
    for key, details in listed.items():
        months[key.rpartition("/")[0].rpartition("=")[2]][key] = details
    return dict(sorted(months.items()))


def parts(backend: Backend, table: str) -> list[Part]:
    written, lists = backend.details(f"{FOLDER}/{table}"), backend.files(f"{FOLDER}/sources/{table}")
    found = []
    for key, path in zip(lists, fetch(backend, lists), strict=True):
        try:
            month, number, _ = path.name.split(".")
            part = Part(table, month, int(number), dict(json.loads(path.read_bytes())))
        except (ValueError, TypeError):
            raise OpwatchError(
                f"{backend.address(key)} is damaged. Delete {backend.address(FOLDER)}, and run `opwatch compact`."
            ) from None
        found.append(part._replace(is_written=part.key in written))
    return found


def lacking(backend: Backend, table: str, listed: Mapping[str, Details], this_month: str) -> Iterator[Part]:
    """The parts that are still to be written, each with its list in place. Imports are left out: they can be undone."""
    known = parts(backend, table)
    yield from (part for part in known if not part.is_written and part.matches(listed))
    held = {key for part in known for key in part.sources}
    left = {key: file for key, file in listed.items() if key not in held and "/import-" not in key}
    for month, files in by_month(left).items():
        if month < this_month:
            number = 1 + max((part.number for part in known if part.month == month), default=0)
            part = Part(table, month, number, {key: file.size for key, file in files.items()})
            backend.put(part.list_key, ours := json.dumps(part.sources).encode())
            if backend.get(part.list_key) == ours:
                yield part
