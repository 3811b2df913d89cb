"""What the store needs from a place that keeps files, and the local folder that provides it."""

import contextlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Protocol

from opwatch.errors import InputError, OpwatchError
from opwatch.probe import atomic

FETCHERS = 8  # requests at once, within the ten connections that boto3 keeps
ANY_NAME = r"(?s).*"
_PARTIAL = ".partial-" + "[a-z0-9_]" * 8  # the folder in which atomic.writing prepares a file


class Details(NamedTuple):
    size: int
    written: float  # seconds since the epoch


class Backend(Protocol):
    @property
    def keeps_deleted_files(self) -> bool:
        """True once a delete has shown that the bucket has versioning."""

    def address(self, key: str = "") -> str: ...

    def put(self, key: str, data: bytes) -> None:
        """Add a whole file, unless the key exists: the first writer wins."""

    def replace(self, key: str, data: bytes) -> None:
        """For what people read, and for a migration. A reader of Parquet that overlaps it can fail."""

    def swap(self, key: str, expected: bytes, data: bytes) -> bool:
        """Replaces the file only if it holds `expected`, and says whether it did. Of several who try, one succeeds."""

    def get(self, key: str) -> bytes | None: ...

    def top(self) -> dict[str, float]:
        """The names at the top of the store, each with the time when it was written if it is a file."""

    def files(self, prefix: str) -> list[str]:
        """The sorted keys under a folder."""

    def details(self, prefix: str, named: str = ANY_NAME) -> dict[str, Details]:
        """The files under a folder. Of the folder's own entries, only those that match `named` are looked at."""

    def leftovers(self, prefix: str, named: str = ANY_NAME) -> dict[str, Details]:
        """The hidden files of unfinished writes in a folder, and under its entries that match `named`."""

    def local_path(self, key: str) -> Path:
        """A readable copy of a listed file."""

    def delete(self, key: str) -> None: ...


def fetch(backend: Backend, keys: Collection[str]) -> list[Path]:
    """A readable copy of each listed file, several at a time."""
    if len(keys) == 1:
        return list(map(backend.local_path, keys))
    with ThreadPoolExecutor(FETCHERS) as pool:
        return list(pool.map(backend.local_path, keys))


def write_file(path: Path, data: bytes, replace: bool = False, scratch: Path | None = None) -> None:
    """Writes a whole file or none. It is prepared in `scratch`, or else beside `path`."""
    with atomic.writing(path, replace, scratch) as partial, partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


class Folder:
    """Links are followed. Whatever cannot be read is an error, since it would otherwise pass for having no files."""

    keeps_deleted_files = False

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def address(self, key: str = "") -> str:
        return str(self._root / key)

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data, replace=False)

    def replace(self, key: str, data: bytes) -> None:
        self._write(key, data, replace=True)

    def swap(self, key: str, expected: bytes, data: bytes) -> bool:
        from filelock import FileLock  # a query need not wait for its import

        with self._explained(), FileLock((self._root / key).with_name(".swap.lock"), mode=0o666):
            if self.get(key) != expected:
                return False
            self.replace(key, data)
            return True

    def get(self, key: str) -> bytes | None:
        with self._explained():
            try:
                return (self._root / key).read_bytes()
            except FileNotFoundError:
                self._refuse_dangling_link(self._root / key)
                return None

    def top(self) -> dict[str, float]:
        found = {}
        with self._explained():
            for name in self._names(str(self._root)):
                with contextlib.suppress(FileNotFoundError):
                    found[name] = (self._root / name).lstat().st_mtime
        return found

    def files(self, prefix: str) -> list[str]:
        return sorted(self.details(prefix))

    def details(self, prefix: str, named: str = ANY_NAME) -> dict[str, Details]:
        found = {}
        with self._explained():
            for path, status in self._walk(self.address(prefix), named):
                if not stat.S_ISDIR(status.st_mode):
                    found[self._key(path)] = Details(status.st_size, status.st_mtime)
        return found

    def leftovers(self, prefix: str, named: str = ANY_NAME) -> dict[str, Details]:
        folders, found = [self._root / prefix], {}
        with self._explained():
            for path, status in self._walk(self.address(prefix), named):
                if stat.S_ISDIR(status.st_mode):
                    folders.append(Path(path))
            for folder in folders:
                for file in folder.glob(f"{_PARTIAL}/file*"):
                    with contextlib.suppress(FileNotFoundError):
                        status = file.stat()
                        found[self._key(str(file))] = Details(status.st_size, status.st_mtime)
        return found

    def local_path(self, key: str) -> Path:
        return self._root / key

    def delete(self, key: str) -> None:
        path = self._root / key
        with self._explained():
            path.unlink(missing_ok=True)
        # A top folder stays, since another process may be about to write in it.
        if key.count("/") > 1 or path.parent.match(_PARTIAL):
            with contextlib.suppress(OSError):
                path.parent.rmdir()

    def _key(self, path: str) -> str:
        return path[len(str(self._root)) + 1 :]

    def _write(self, key: str, data: bytes, replace: bool) -> None:
        """Prepares the file outside the tables, where other tools would read what a killed writer has left."""
        path = self._root / key
        with self._explained():
            try:
                write_file(path, data, replace, scratch=self._root)
            except OSError:  # a link may lead to another disk, or a migration may have cleared the scratch file away
                self._refuse_dangling_link(path)
                write_file(path, data, replace)

    def _walk(
        self, folder: str, named: str = ANY_NAME, above: tuple[os.stat_result, ...] = ()
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Each file and folder under `folder` that is not hidden. `above` has the folders that led to it."""
        is_wanted = re.compile(named).fullmatch
        for name in self._names(folder):
            if name.startswith(".") or not is_wanted(name):
                continue
            path = f"{folder}/{name}"
            try:
                status = os.stat(path)
            except FileNotFoundError:
                self._refuse_dangling_link(Path(path))
                continue  # it was deleted a moment ago
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                if any(os.path.samestat(status, outer) for outer in above):
                    raise InputError(f"{path} leads back to a folder that holds it. Correct or remove that link.")
                yield from self._walk(path, above=(*above, status))

    def _names(self, folder: str) -> list[str]:
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            self._refuse_dangling_link(Path(folder))
            return []

    def _refuse_dangling_link(self, absent: Path) -> None:
        """Raises if the path is absent because a link on the way to it leads nowhere."""
        for path in (absent, *absent.parents):
            if path.is_symlink() and not path.exists():
                raise InputError(
                    f"{path} is a link to {path.readlink()}, which does not exist. Restore that, or remove the link."
                )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{error.strerror} at {error.filename}" if error.filename else error.strerror
            if isinstance(error, PermissionError | NotADirectoryError | FileExistsError):
                raise InputError(
                    f"Cannot use {self._root} as the store: {cause}. "
                    "Correct that path's permissions, or set store.url or OPWATCH_HOME to a writable folder."
                ) from error
            raise OpwatchError(f"Cannot use the store at {self._root}: {cause}. Check that disk.") from error
