"""Writing and reading the published tables."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.rows import Comparison, FindingEvent, Measurement, Run, Score
from opwatch.store import definitions, guide, schema
from opwatch.store.backend import Backend
from opwatch.store.layout import RunAddress, whole_files

FEW_FILES = 100  # read one by one, with no cache
NEWEST_FILES = 40  # of each large table, which `doctor` opens


class DamagedFileError(OpwatchError):
    pass


class Store:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def prove_writable(self) -> None:
        key = f"staging/check-{secrets.token_hex(6)}"
        self.backend.put(key, b"opwatch")
        if self.backend.get(key) != b"opwatch":
            raise OpwatchError(f"{self.backend.address(key)} was written but cannot be read back. Check the store.")
        self.backend.files("staging/check")  # listing is a permission of its own
        self.backend.delete(key)
        self.backend.get(key)  # under some policies, S3 refuses to say that a file is absent

    def write(self, address: RunAddress, table: str, data: pa.Table, suffix: str = "") -> None:
        """`suffix`, which starts with a dot, names a file of events that came after the run was published."""
        self.backend.put(address.key(table, suffix), schema.to_parquet(data))

    def write_run(self, address: RunAddress, tables: Mapping[str, pa.Table]) -> None:
        for table in definitions.TABLES:
            self.write(address, table, tables[table])
        try:
            guide.keep_current(self.backend)
        except OpwatchError as error:  # the run is whole without it
            say(f"Warning: the store's README.md and athena.sql are not up to date: {error}")

    def delete_run(self, address: RunAddress) -> None:
        """`runs` goes first, so that no reader takes the rest for a whole run."""
        for table in reversed(definitions.TABLES):
            self.backend.delete(address.key(table))

    def run(self, address: RunAddress) -> Run | None:
        return next(iter(self.read_file(address.key("runs"))), None)

    def comparisons(self, address: RunAddress) -> list[Comparison]:
        return self.read_file(address.key("comparisons"))

    def measurements(self, address: RunAddress) -> list[Measurement]:
        return self.read_file(address.key("measurements"))

    def scores(self, address: RunAddress) -> list[Score]:
        return self.read_file(address.key("scores"))

    def runs(self, branch: str | None = None) -> list[Run]:
        return self.read("runs", branch)

    def finding_events(self, branch: str | None = None) -> list[FindingEvent]:
        return self.read("findings", branch)

    def read_file(self, key: str) -> list[Any]:
        """No rows if there is no such file."""
        data = self.backend.get(key)
        if data is None:
            return []
        return _rows(key.partition("/")[0], pa.BufferReader(data), self.backend.address(key), _flavor_of(key))

    def read_arrow(self, key: str) -> pa.Table | None:
        """With the columns that the file has."""
        data = self.backend.get(key)
        with _explained(self.backend.address(key)):
            return None if data is None else pq.ParquetFile(pa.BufferReader(data)).read()

    def read(self, table: str, branch: str | None = None) -> list[Any]:
        if len(listed := whole_files(self.backend, [table], branch)[table]) <= FEW_FILES:
            paths = {key: str(self.backend.local_path(key)) for key in listed}
            return [row for key, path in paths.items() for row in _rows(table, path, path, _flavor_of(key))]
        from opwatch.store import merged  # DuckDB is slow to import

        months = map(str, merged.files(self.backend, table, listed, branch))
        return [row for path in months for row in _rows(table, path, path)]

    def prove_readable(self) -> int:
        """Opens all that a night or the gate always reads, and the newest of the other files. Returns how many."""
        count = 0
        for table, files in whole_files(self.backend, definitions.ALL_TABLES).items():
            if table in ("runs", "findings"):
                self.read(table)
                count += len(files)
                continue
            for key in sorted(files, key=lambda key: files[key].written)[-NEWEST_FILES:]:
                with _explained(self.backend.address(key)):
                    pq.read_metadata(pa.BufferReader(self.backend.get(key) or b""))
                count += 1
        return count


def _flavor_of(key: str) -> str:
    return key.split("/")[-3].partition("=")[2]


def _rows(table: str, source: object, name: str, flavor: str | None = None) -> list[Any]:
    """A merged file has its flavors as a column. Most files have a few rows, for which threads only cost time."""
    lacking = {**dict.fromkeys(definitions.columns(table)), "flavor": flavor}  # an older format has fewer columns
    with _explained(name):
        return [{**lacking, **row} for row in pq.ParquetFile(source).read(use_threads=False).to_pylist()]


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DamagedFileError(f"{name} is not readable Parquet ({error}). Restore it, or move it away.") from error
