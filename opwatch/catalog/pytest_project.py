"""The project around a pytest-benchmark file: which of its files belong to the test, and which are under test."""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from opwatch.catalog import own_files
from opwatch.probe.imports import TEST_FOLDERS

_OF_A_PACKAGE = ("pyproject.toml", "setup.py")
_OF_A_ROOT = (*_OF_A_PACKAGE, "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")


def conftests(path: Path) -> list[Path]:
    """Those that pytest loads for a file, the outermost first."""
    folders = [folder for folder in reversed(path.parents) if folder.is_relative_to(root_of(path))]
    return [folder / "conftest.py" for folder in folders if (folder / "conftest.py").is_file()]


def loaded_by(path: Path, source: str | None, import_path: Iterable[Path]) -> dict[str, str]:
    """As `own_files.loaded_by`, with the conftest files, and without the package under test, which is the build's."""
    path = Path(os.path.abspath(path))
    root, found = root_of(path), {}
    packages = itertools.takewhile(Path.is_file, (folder / "__init__.py" for folder in path.parents))
    for start in (path, *conftests(path), *packages):
        loaded = own_files.loaded_by(start, source if start == path else None, [*import_path, root])
        for name, digest in {**loaded, start.name: own_files.digest(start)}.items():
            file = Path(os.path.normpath(start.parent / name))
            if file != path and not is_under_test(file, path, root):
                found[os.path.relpath(file, path.parent)] = digest
    return dict(sorted(found.items()))


def root_of(path: Path) -> Path:
    """The folder of its project."""
    marked = (folder for folder in path.parents if any((folder / name).is_file() for name in _OF_A_ROOT))
    return next(marked, path.parent)


def is_under_test(file: Path, test: Path, root: Path) -> bool:
    if not file.is_relative_to(root) or not any((root / name).is_file() for name in _OF_A_PACKAGE):
        return False
    is_beside = test.parent != root and file.is_relative_to(test.parent)
    is_code = file.suffix in (".py", ".so") and file.name != "conftest.py"
    return is_code and not is_beside and file.relative_to(root).parts[0] not in TEST_FOLDERS
