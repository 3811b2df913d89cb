"""Telling whether an installed package is still what was installed."""

from pathlib import Path

from opwatch.builds.build import file_hash
from opwatch.identity import short_hash


def of(package: Path) -> dict[str, str]:
    return {"stamp": _stamp(package), "content": _content(package)}


def is_intact(package: Path, seal: dict[str, str] | None) -> bool:
    """The files are read only if their sizes or times have changed, as they do when a cache is restored."""
    return seal is not None and (seal["stamp"] == _stamp(package) or seal["content"] == _content(package))


def _code(package: Path) -> list[Path]:
    return sorted(path for pattern in ("*.py", "*.so*") for path in package.rglob(pattern) if path.is_file())


def _stamp(package: Path) -> str:
    return short_hash([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, _code(package))])


def _content(package: Path) -> str:
    return short_hash([file_hash(path) for path in _code(package)])
