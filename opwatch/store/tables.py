"""Writing and reading the published tables."""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.rows import Comparison, FindingEvent, Measurement, Run, Score
from opwatch.store import definitions, guide, schema
from opwatch.store.backend import Backend, Details, fetch
from opwatch.store.layout import RunAddress, flavor_of, table_of, whole_files
from opwatch.store.stored_rows import StoredRows

FEW_FILES = 100  # read one by one, with no cache on the disk
NEWEST_FILES = 40  # of each large table, which `doctor` opens
_read_before: dict[str, dict[tuple[str, Details], list[Any]]] = defaultdict(dict)  # by the store's address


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
        """The rows of a table's file, or none if there is no such file."""
        return self.open_file(key).rows()

    def open_file(self, key: str) -> StoredRows:
        """The same, for a reader who needs only some of its rows or columns."""
        stored = schema.read(self.backend, key)
        return StoredRows(
            schema.arrow_schema(table_of(key)).empty_table() if stored is None else stored, flavor_of(key)
        )

    def read(self, table: str, branch: str | None = None) -> list[Any]:
        """The rows of a table, or of one branch in it, from the runs that are whole."""
        listed, rows = whole_files(self.backend, [table], branch)[table], []
        if len(listed) <= FEW_FILES:
            return self._read_each(listed)
        from opwatch.store import merged  # DuckDB is slow to import

        for file in merged.files(self.backend, table, listed, branch):
            rows += schema.from_parquet(*file).to_pylist()
        return rows

    def _read_each(self, listed: Mapping[str, Details]) -> list[Any]:
        """Only the files that this process has not read before, since each stage of a night asks for them all."""
        known = _read_before[self.backend.address()]
        new = [key for key, details in listed.items() if (key, details) not in known]
        for key, path in zip(new, fetch(self.backend, new), strict=True):
            stored = schema.from_parquet(path, self.backend.address(key))
            known[key, listed[key]] = StoredRows(stored, flavor_of(key)).rows()
        return [dict(row) for file in listed.items() for row in known[file]]

    def prove_readable(self) -> int:
        """Reads all that a night or the gate always reads, the monthly files, and the newest others. Says how many."""
        from opwatch.store import monthly  # DuckDB is slow to import

        count = 0
        for table, files in whole_files(self.backend, definitions.ALL_TABLES).items():
            count += monthly.prove_readable(self.backend, table)
            if table in ("runs", "findings"):
                self.read(table)
                count += len(files)
                continue
            for key in sorted(files, key=lambda key: files[key].written)[-NEWEST_FILES:]:
                with schema.opened(self.backend.get(key) or b"", self.backend.address(key)):
                    count += 1
        return count
