"""All that a user's own interpreter can load: Python itself, its packages, editable ones, and native libraries."""

import glob
import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel

from opwatch import locations
from opwatch.builds import contents
from opwatch.identity import short_hash

_SITE_FOLDERS = ("site-packages", "dist-packages")
_CODE = re.compile(r".*\.(py|pyc|pth|so(\.[\d.]+)?)")
_NOTES = (".log", ".out", ".md")
# They say how and where a package was installed, and differ between two installations of one wheel.
_RECEIPTS = re.compile(r".*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)")
# The system's libraries and the GPU's driver belong to the host, and are the same for both builds.
_OF_THE_HOST = re.compile(r"(/usr)?/lib(64)?/.*|.*/lib(cuda\.so|nvidia-)[^/]*")


class Installation(BaseModel, frozen=True):
    """Where an interpreter's code is."""

    import_path: list[str]
    binaries: list[str]  # the interpreter, and the libraries that it loads with its framework
    prefixes: list[str]  # its own, and that of the Python which a virtual environment was made from

    @classmethod
    def described(cls, description: Mapping[str, Any]) -> Self:
        """From what the probe says of its process."""
        import_path = list(dict.fromkeys(description["import_path"]))
        folders = tuple(os.path.realpath(folder) + "/" for folder in import_path)
        binaries = [description["executable"]]
        for library in description["library_paths"]:
            is_counted = library in description["other_code"] or not _OF_THE_HOST.fullmatch(library)
            if is_counted and not library.startswith(folders):
                binaries.append(library)
        return cls(import_path=import_path, binaries=binaries, prefixes=description["prefixes"])

    def digest(self) -> str:
        """A hash of the files as they are now. It doesn't depend on where they are installed."""
        native = contents.hashes(self._native_files(), f"native {self.prefixes}")
        folders = []
        for folder, paths in self._files_by_folder().items():
            found = contents.hashes(paths, f"folder {folder}")
            folders.append(short_hash({path.removeprefix(folder): found[path] for path in paths}, length=32))
        return short_hash(sorted(set(native.values())), folders, length=32)

    def newest_file(self) -> str:
        """The one that was written last, as a hint of what has changed."""
        paths = itertools.chain(self._native_files(), *self._files_by_folder().values())
        return max(filter(os.path.exists, paths), key=_written_at, default=self.binaries[0])

    def _native_files(self) -> list[str]:
        """conda and some wheels keep libraries outside the import path, and some are loaded only when they are used."""
        paths = list(self.binaries)
        for prefix in self.prefixes:
            for path in glob.glob(f"{glob.escape(prefix)}/lib/*.so*"):
                if not os.path.islink(path) and not _OF_THE_HOST.fullmatch(path):
                    paths.append(path)
        return paths

    def _files_by_folder(self) -> dict[str, list[str]]:
        """In the order of the import path, without the folders from which nothing can be imported."""
        listed = {folder: _files_of(folder) for folder in (*self.import_path, *self._editable_projects())}
        return {folder: paths for folder, paths in listed.items() if paths}

    def _editable_projects(self) -> list[str]:
        """Those that are imported through a hook, and so have no folder on the import path."""
        plain = [Path(folder) for folder in self.import_path if not folder.endswith(_SITE_FOLDERS)]
        projects = []
        for folder in self.import_path:
            for receipt in sorted(glob.glob(f"{glob.escape(folder)}/*.dist-info/direct_url.json")):
                project = _editable_project(Path(receipt))
                if project and not any(each.is_relative_to(project) for each in plain):
                    projects.append(project)
        return projects


def _written_at(path: str) -> float:
    """Installers link files from their caches, and each new link elsewhere counts as a change of the file itself."""
    status = os.stat(path)
    if status.st_nlink == 1:
        return status.st_ctime
    return max(status.st_mtime, os.path.getmtime(os.path.dirname(path)))


def _editable_project(receipt: Path) -> str | None:
    """The folder that a package was installed from, if it was installed as editable."""
    try:
        origin = json.loads(receipt.read_bytes())
        return unquote(urlsplit(origin["url"]).path) if origin["dir_info"]["editable"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _files_of(folder: str) -> list[str]:
    if os.path.isfile(folder):  # a zip archive
        return [folder]
    if folder.endswith(_SITE_FOLDERS):
        return [path for path in _installed_files(folder, set()) if not _RECEIPTS.fullmatch(path)]
    return list(importable_files(folder))


def _installed_files(folder: str, seen: set[str]) -> Iterator[str]:
    """Every file, since only installers write here."""
    for entry in _entries(folder, seen):
        if entry.is_dir():
            yield from _installed_files(entry.path, seen)
        elif entry.is_file():
            yield entry.path


def importable_files(folder: str) -> Iterator[str]:
    """The code under a folder, and the data inside its packages.

    People work in such a folder, so their logs and results don't count, nor their environments or opwatch's own files.
    """
    return _importable_files(folder, {str(locations.cache()), os.path.realpath(locations.home())}, in_package=False)


def _importable_files(folder: str, seen: set[str], in_package: bool) -> Iterator[str]:
    for entry in _entries(folder, seen):
        if entry.name.startswith(".") or entry.name in _SITE_FOLDERS or entry.name.endswith(_NOTES):
            continue
        if entry.is_file() and (in_package or _CODE.fullmatch(entry.name)):
            yield entry.path
        elif entry.is_dir() and not _is_environment(entry.path):
            yield from _importable_files(entry.path, seen, in_package or os.path.exists(f"{entry.path}/__init__.py"))


def _is_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.exists(f"{folder}/conda-meta")


def _entries(folder: str, seen: set[str]) -> list[os.DirEntry[str]]:
    """Links are followed, and `seen` has the folders not to enter again. What we cannot list, the build cannot load."""
    real = os.path.realpath(folder)
    if real in seen:
        return []
    seen.add(real)
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if entry.name != "__pycache__"), key=lambda entry: entry.name)
    except OSError:
        return []
