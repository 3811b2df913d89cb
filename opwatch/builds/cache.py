"""One isolated environment per build, made once and kept."""

import json
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from opwatch import locations
from opwatch.builds import cuda, downloads, eviction, installer, recipes, sources, toolchain
from opwatch.builds.build import Build, Pin, file_hash
from opwatch.builds.inspection import inspect
from opwatch.errors import InputError
from opwatch.identity import short_hash
from opwatch.progress import say

FINISHED = "build.json"  # written last: a folder without it is an interrupted build
_adopted: dict[str, Build] = {}  # so that a command that pins an interpreter and then uses it asks it once
_added: list[Pin] = []


def holds(pin: Pin) -> bool:
    return pin.kind == "interpreter" or _finished(pin, _folder(pin)) is not None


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
    eviction.hold(folder)
    with FileLock(folder.with_suffix(".lock")):
        return _finished(pin, folder) or _make(pin, folder)


def trim(limit_gb: float, keep: Iterable[Pin]) -> None:
    """Does nothing unless this process has added a build since."""
    if not _added:
        return
    _added.clear()
    kept = [(_folder(pin), locations.cache() / "wheels" / pin.key) for pin in keep if pin.kind != "interpreter"]
    eviction.trim(limit_gb, [folder for folders in kept for folder in folders])


def last_compile_seconds() -> float | None:
    made = sorted((locations.cache() / "builds").glob(f"*/{FINISHED}"), key=lambda path: -path.stat().st_mtime)
    return next(filter(None, (json.loads(path.read_bytes()).get("compile_seconds") for path in made)), None)


def _folder(pin: Pin) -> Path:
    """After a new compiler or recipe, the baseline is compiled again too."""
    means = [toolchain.check(pin.recipe.flavor).compilers, recipes.book().model_dump()] if pin.recipe else []
    return locations.cache() / "builds" / f"{pin.key}-{short_hash(installer.COMPANIONS, *means, length=6)}"


def _finished(pin: Pin, folder: Path) -> Build | None:
    python = folder / "bin" / "python"
    try:
        stored = json.loads((folder / FINISHED).read_bytes())
        # Commits that differ only in their docs share a build.
        build = Build(pin=pin, python=str(python), **{**stored, "commit": pin.commit or stored.get("commit")})
    except (OSError, ValueError):
        return None
    # The interpreter that it links to can be removed, and the cache moved.
    return build if python.exists() and Path(build.library).is_relative_to(folder) else None


def _make(pin: Pin, folder: Path) -> Build:
    say(f"Compiling {pin.name} ({pin.recipe.flavor})" if pin.recipe else f"Installing {pin.source}")
    start = time.monotonic()
    _added.append(pin)
    shutil.rmtree(folder, ignore_errors=True)
    if pin.inputs:
        description = {**sources.make(pin, folder), "commit": pin.commit}
    else:
        installer.install(_target(pin), folder)
        description = inspect(str(folder / "bin" / "python"), pin.source, True, cuda.wheel_variables(pin.source))
    build, seconds = Build(pin=pin, **description), time.monotonic() - start
    if not Path(build.library).is_relative_to(folder):
        raise InputError(f"{pin.source} loads {build.library}, not its own library. Take that off LD_LIBRARY_PATH.")
    stored = {**build.model_dump(exclude={"pin", "python"}), "compile_seconds": seconds if pin.recipe else None}
    (folder / FINISHED).write_text(json.dumps(stored))
    say(f"{'Compiled' if pin.recipe else 'Installed'} MXNet {build.version} ({build.flavor}) in {seconds:.0f} s")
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
