"""Keeping the cache within its size, by removing what has gone unused longest and no process is using."""

import contextlib
import fcntl
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import IO

from opwatch import locations
from opwatch.progress import say

# The names that opwatch gives each kind of folder. Any other folder there is somebody else's.
_KINDS = {
    "builds": "[0-9a-f]{16}-[0-9a-f]{6}",
    "trees": "[0-9a-f]{12}",
    "wheels": "[0-9a-f]{16}",
    "compiled": "[0-9a-f]{12}",
}
_held: dict[Path, IO[str]] = {}


def hold(folder: Path) -> None:
    """Safe from every process's trimming, until this one ends or trims."""
    mark = folder.with_suffix(".use")
    mark.parent.mkdir(parents=True, exist_ok=True)
    if folder not in _held:
        _held[folder] = mark.open("a")
        fcntl.flock(_held[folder], fcntl.LOCK_SH)
    mark.touch()


def trim(limit_gb: float, keep: Collection[Path]) -> None:
    for folder in set(_held) - set(keep):
        _held.pop(folder).close()
    folders = _folders()
    sizes = {folder: size(folder) for folder in folders}
    excess = sum(sizes.values()) - limit_gb * 1e9
    # A tree saves hours of compiling, so it outlasts the builds.
    for folder in sorted(folders, key=lambda folder: (folder.parent.name == "trees", _last_use(folder))):
        if excess > 0 and folder not in keep and remove(folder):
            excess -= sizes[folder]
    if excess > 0:
        say(f"Warning: what is in use takes {excess / 1e9:.1f} GB more than cache_gb allows. Raise that setting.")


def unused_since(moment: float) -> list[Path]:
    return [folder for folder in _folders() if _last_use(folder) < moment]


def _folders() -> list[Path]:
    found = []
    for kind, own in _KINDS.items():
        for path in (locations.cache() / kind).glob("*"):
            if re.fullmatch(f"(removed-)*{own}", path.name) and path.is_dir():
                found.append(path)
    return found


def _last_use(folder: Path) -> float:
    with contextlib.suppress(OSError):
        return max(path.stat().st_mtime for path in (folder, folder.with_suffix(".use")) if path.exists())
    return 0


def size(folder: Path) -> int:
    total = 0
    with contextlib.suppress(OSError):  # another process may be changing it
        for path in folder.rglob("*"):
            total += path.lstat().st_size
    return total


def remove(folder: Path) -> bool:
    """Unless a process is using it."""
    with folder.with_suffix(".use").open("a") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        # Renamed first, so that an interruption leaves no folder that looks whole.
        doomed = folder.with_name(f"removed-{folder.name}")
        shutil.rmtree(doomed, ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder.rename(doomed))
        shutil.rmtree(locations.cache() / "bytecode" / folder.relative_to("/"), ignore_errors=True)
    return True
