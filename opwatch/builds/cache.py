"""One isolated environment per wheel, made once and kept."""

import json
import shutil
import time
from pathlib import Path

from filelock import FileLock

from opwatch import locations
from opwatch.builds import downloads, installer
from opwatch.builds.build import Build, Pin, file_hash
from opwatch.builds.inspection import inspect
from opwatch.errors import InputError
from opwatch.identity import short_hash
from opwatch.progress import say

FINISHED = "build.json"  # written last: a folder without it is an interrupted build
_adopted: dict[str, Build] = {}  # so that a command that pins an interpreter and then uses it asks it once


def holds(pin: Pin) -> bool:
    return _finished(pin) is not None


def adopt(python: str) -> Build:
    """The build in a user's own interpreter, as it is now."""
    description = inspect(python, python, isolated=False)
    build = Build(pin=Pin(kind="interpreter", source=python, key=description["id"]), **description)
    _adopted[python] = build
    return build


def obtain(pin: Pin) -> Build:
    if pin.kind == "interpreter":
        build = _adopted.get(pin.source) or adopt(pin.source)
        _require_same(pin, build.id)
        return build
    folder = _folder(pin)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        return _finished(pin) or _make(pin, folder)


def _folder(pin: Pin) -> Path:
    return locations.cache() / "builds" / f"{pin.key}-{short_hash(installer.COMPANIONS, length=6)}"


def _finished(pin: Pin) -> Build | None:
    python = _folder(pin) / "bin" / "python"
    try:
        build = Build(pin=pin, python=str(python), **json.loads((_folder(pin) / FINISHED).read_bytes()))
    except (OSError, ValueError):
        return None
    return build if python.exists() else None  # the interpreter that it links to can be removed


def _make(pin: Pin, folder: Path) -> Build:
    say(f"Installing {pin.source}")
    start = time.monotonic()
    shutil.rmtree(folder, ignore_errors=True)
    installer.install(_target(pin), folder)
    build = Build(pin=pin, **inspect(str(folder / "bin" / "python"), pin.source, isolated=True))
    (folder / FINISHED).write_text(build.model_dump_json(exclude={"pin", "python"}))
    say(f"Installed MXNet {build.version} ({build.flavor}) in {time.monotonic() - start:.0f} s")
    return build


def _target(pin: Pin) -> str:
    if pin.kind == "requirement":
        return pin.source
    wheel = Path(pin.source) if pin.kind == "wheel" else downloads.kept(pin.key) or downloads.fetch(pin.source)
    _require_same(pin, file_hash(wheel)[:16] if wheel.is_file() else None)
    return str(wheel)


def _require_same(pin: Pin, key: str | None) -> None:
    if key != pin.key:
        raise InputError(f"{pin.source} is no longer the build that was planned. Restore it, or start a new run.")
