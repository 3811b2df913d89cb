"""What the store needs from a place that keeps files, and the local folder that provides it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from opwatch.errors import InputError, OpwatchError
from opwatch.probe import atomic

FETCHERS = 8  # requests at once, within the ten connections that boto3 keeps


class Details(NamedTuple):
    size: int
    written: float  # seconds since the epoch


class Backend(Protocol):
    keeps_deleted_files: bool  # true once a delete has shown that the bucket has versioning

    def address(self, key: str = "") -> str: ...

    def put(self, key: str, data: bytes) -> None:
        """Add a whole file, unless the key exists: the first writer wins."""

    def replace(self, key: str, data: bytes) -> None:
        """For what people read, and for a migration. A reader of Parquet that overlaps it can fail."""

    def get(self, key: str) -> bytes | None: ...

    def files(self, prefix: str) -> list[str]:
        """The sorted keys under a folder."""

    def details(self, prefix: str) -> dict[str, Details]: ...

    def local_path(self, key: str) -> Path:
        """A readable copy of a listed file."""

    def delete(self, key: str) -> None: ...


def write_file(path: Path, data: bytes, replace: bool = False) -> None:
    with atomic.writing(path, replace) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


class Folder:
    keeps_deleted_files = False

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def address(self, key: str = "") -> str:
        return str(self._root / key)

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            write_file(self._root / key, data)

    def get(self, key: str) -> bytes | None:
        with self._explained(), contextlib.suppress(FileNotFoundError):
            return (self._root / key).read_bytes()
        return None

    def files(self, prefix: str) -> list[str]:
        return sorted(self.details(prefix))

    def details(self, prefix: str) -> dict[str, Details]:
        found, start = {}, len(str(self._root)) + 1
        for folder, folders, names in os.walk(self._root / prefix):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for path in (f"{folder}/{name}" for name in names if not name.startswith(".")):
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(path)
                    found[path[start:]] = Details(status.st_size, status.st_mtime)
        return found

    def replace(self, key: str, data: bytes) -> None:
        with self._explained():
            write_file(self._root / key, data, replace=True)

    def local_path(self, key: str) -> Path:
        return self._root / key

    def delete(self, key: str) -> None:
        with self._explained():
            (self._root / key).unlink(missing_ok=True)
        if key.count("/") > 1:  # another process may be about to write in a top folder
            with contextlib.suppress(OSError):
                (self._root / key).parent.rmdir()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(
                f"Cannot use {self._root} as the store: {error.strerror}. "
                "Set store.url or OPWATCH_HOME to a writable folder."
            ) from error
        except OSError as error:
            raise OpwatchError(f"Cannot use the store at {self._root}: {error.strerror}. Check that disk.") from error
