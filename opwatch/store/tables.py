"""Writing and reading the published tables."""

import secrets
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.rows import Comparison, FindingEvent, Measurement, Run, Score
from opwatch.store import definitions, guide, schema
from opwatch.store.backend import Backend, fetch
from opwatch.store.layout import RunAddress, flavor_of, whole_files

FEW_FILES = 100  # read one by one, with no cache
NEWEST_FILES = 40  # of each large table, which `doctor` opens
_OF_A_RATIO = ("case_id", "phase", "hardware_class", "method_version", "ratio", "noise", "pairs", "slower_since")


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

    def comparisons_with(self, address: RunAddress, verdict: str) -> list[Comparison]:
        """Far quicker than all of a full suite's rows."""
        key = address.key("comparisons")
        stored = schema.read(self.backend, key)
        return [] if stored is None else _with_flavor(stored.filter(pc.field("verdict") == verdict), key)

    def time_ratios(self, address: RunAddress) -> list[Comparison]:
        """The verdicts on the times of the run's own pairing that have a ratio, with only a few of their columns."""
        key = address.key("comparisons")
        if (data := self.backend.get(key)) is None:
            return []
        with schema.opened(data, self.backend.address(key)) as file:
            stored = file.read(["pairing", "metric", *_OF_A_RATIO], use_threads=False)
        is_wanted = (pc.field("pairing") == "own") & (pc.field("metric") == "time") & pc.field("ratio").is_valid()
        return list(stored.filter(is_wanted).select(_OF_A_RATIO).to_pylist())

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
        stored = schema.read(self.backend, key)
        return [] if stored is None else _with_flavor(stored, key)

    def read(self, table: str, branch: str | None = None) -> list[Any]:
        """The rows of a table, or of one branch in it, from the runs that are whole."""
        listed, rows = whole_files(self.backend, [table], branch)[table], []
        if len(listed) <= FEW_FILES:
            for key, path in zip(listed, fetch(self.backend, listed), strict=True):
                rows += _with_flavor(schema.from_parquet(path, self.backend.address(key)), key)
            return rows
        from opwatch.store import merged  # DuckDB is slow to import

        for file in merged.files(self.backend, table, listed, branch):
            rows += schema.from_parquet(*file).to_pylist()
        return rows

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


def _with_flavor(stored: pa.Table, key: str) -> list[Any]:
    flavor = flavor_of(key)
    return [{**row, "flavor": flavor} for row in stored.to_pylist()]
