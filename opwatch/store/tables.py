"""The published tables: store/<table>/branch=<slug>/flavor=<flavor>/month=<YYYY-MM>/<run>.parquet."""

import datetime
import re
import secrets
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.store import schema
from opwatch.store.backend import Backend


def slug(branch: str) -> str:
    """A partition value that every engine reads as the same string, and no two branches share."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]{0,60}", branch) and branch.lower() != "null":
        return branch
    return f"b-{re.sub(r'[^A-Za-z0-9._]+', '-', branch)[:40]}-{short_hash(branch, length=6)}"


class RunAddress(NamedTuple):
    run: str
    date: datetime.date
    branch: str
    flavor: str

    def key(self, table: str, suffix: str = "") -> str:
        partition = f"branch={slug(self.branch)}/flavor={self.flavor}/month={self.date:%Y-%m}"
        return f"{table}/{partition}/{self.run}{suffix}.parquet"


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

    def write(self, address: RunAddress, table: str, data: pa.Table, suffix: str = "") -> None:
        """`suffix`, which starts with a dot, names a file of events that came after the run was published."""
        self.backend.put(address.key(table, suffix), schema.to_parquet(data))

    def read_run(self, address: RunAddress, table: str) -> list[schema.Row]:
        data = self.backend.get(address.key(table))
        return (
            []
            if data is None
            else _rows(pa.BufferReader(data), self.backend.address(address.key(table)), address.flavor)
        )

    def read(self, table: str, branch: str | None = None) -> list[schema.Row]:
        return [
            row
            for path in self.local_files(table, branch)
            for row in _rows(str(path), str(path), path.parent.parent.name.removeprefix("flavor="))
        ]

    def local_files(self, table: str, branch: str | None = None) -> list[Path]:
        """The table's files, of whole runs only."""
        partition = f"/branch={slug(branch)}" if branch else ""
        whole = {_run_of(key) for key in self.backend.files(f"runs{partition}")}
        keys = self.backend.files(f"{table}{partition}")
        return [self.backend.local_path(key) for key in keys if key.endswith(".parquet") and _run_of(key) in whole]


def _run_of(key: str) -> str:
    return Path(key).name.partition(".")[0]


def _rows(source: object, name: str, flavor: str) -> list[schema.Row]:
    try:
        return [{**row, "flavor": flavor} for row in pq.ParquetFile(source).read().to_pylist()]
    except (pa.ArrowException, OSError) as error:
        raise OpwatchError(f"{name} is not readable Parquet ({error}). Restore it, or move it away.") from error
