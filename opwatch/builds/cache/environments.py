"""One isolated environment per build, made once and kept."""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from opwatch import locations
from opwatch.builds import downloads, inventory, nightlies
from opwatch.builds.build import Build, Pin, interpreter_id
from opwatch.builds.cache import eviction, integrity, layers
from opwatch.builds.cache.sharing import SharedBuilds
from opwatch.builds.contents import file_hash
from opwatch.builds.inspection import inspect
from opwatch.builds.installation import Installation
from opwatch.builds.source import host_tools, making, toolchain
from opwatch.errors import InputError, OpwatchError
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.identity import short_hash
from opwatch.packages import installer
from opwatch.progress import say

FINISHED = "build.json"  # written last: a folder without it is an interrupted build
LAYOUT_VERSION = 3  # raised when that file changes, so that an older release's folder is not taken for damaged
# By interpreter and framework, so that a command that pins an interpreter and then uses it asks it once.
_adopted: dict[tuple[str, str], Build] = {}
_added: list[Pin] = []


def holds(pin: Pin) -> bool:
    if pin.base:
        return holds(pin.base) and (_folder(pin) / layers.FINISHED).exists()
    return pin.kind == "interpreter" or _finished(pin, _folder(pin)) is not None


def adopt(python: str, framework: Framework) -> Build:
    """The build in a user's own interpreter, as it is now."""
    description = inspect(python, framework, python, isolated=False)
    framework_key, installation = description["id"], Installation.described(description)
    key = interpreter_id(framework_key, installation)
    pin = Pin(kind="interpreter", source=python, key=key, framework=framework.name, framework_key=framework_key)
    build = Build(pin=pin, installation=installation, **{**description, "id": key})
    _adopted[python, framework.name] = build
    return build


def _interpreter(pin: Pin) -> Build:
    """The pinned build, if the interpreter still is that."""
    build = _adopted.get((pin.source, pin.framework))
    if not build or build.id != pin.key or not build.is_unchanged():
        build = adopt(pin.source, FRAMEWORKS[pin.framework])
    pin.require_key(build.id)
    return build


def obtain(pin: Pin, shared: SharedBuilds | None = None) -> Build:
    if not pin.base:
        return inventory.completed(_without_additions(pin, shared))
    if not (_folder(pin) / layers.FINISHED).exists():
        _added.append(pin)
    return layers.obtain(pin, obtain(pin.base, shared), _folder(pin))


def _without_additions(pin: Pin, shared: SharedBuilds | None) -> Build:
    framework = FRAMEWORKS[pin.framework]
    if pin.kind == "interpreter":
        return _interpreter(pin)
    folder = _folder(pin)
    eviction.hold(folder)
    if pin.kind == "checkout" or not framework.is_movable:  # uncommitted edits are their owner's
        shared = None
    compiles = pin.recipe and not _finished(pin, folder) and not (shared and shared.has(folder.name))
    # The host's lock comes first, since its holder may be about to ask for this build.
    with making.holding_host(pin) if compiles else contextlib.nullcontext(), FileLock(folder.with_suffix(".lock")):
        finished = _finished(pin, folder)
        build = _on_this_host(finished, folder) if finished else _make(pin, folder, shared)
        if shared and not shared.has(folder.name):
            try:
                shared.upload(folder.name, installer.packages(folder))
            except OpwatchError as error:  # a developer may only be allowed to read
                say(f"Warning: {pin.name} is not shared, so other hosts must make it themselves: {error}")
    return build


def trim(limit_gb: float, keep: Iterable[Pin]) -> None:
    """Does nothing unless this process has added a build since."""
    if not _added:
        return
    _added.clear()
    kept = []
    for pin in keep:
        for each in filter(None, (pin, pin.base)):
            kept += [_folder(each), locations.cache() / "wheels" / each.key]
    eviction.trim(limit_gb, kept)


def last_compile_seconds() -> float | None:
    made = sorted((locations.cache() / "builds").glob(f"*/{FINISHED}"), key=lambda path: -path.stat().st_mtime)
    return next(filter(None, (json.loads(path.read_bytes()).get("compile_seconds") for path in made)), None)


def _folder(pin: Pin) -> Path:
    """After a change of the toolchain or the recipe, the baseline is compiled again too."""
    means = [toolchain.identity(pin.recipe)] if pin.recipe else []
    if any(each.needs_building for each in pin.additions):
        means.append(host_tools.identity())
    made_with = short_hash(LAYOUT_VERSION, FRAMEWORKS[pin.framework].dependencies, *means, length=6)
    return locations.cache() / "builds" / f"{pin.key}-{made_with}"


def _finished(pin: Pin, folder: Path) -> Build | None:
    python = folder / "bin" / "python"
    try:
        stored = json.loads((folder / FINISHED).read_bytes())
        # Commits that differ only in their docs share a build.
        build = Build(pin=pin, python=str(python), **{**stored, "commit": pin.commit or stored.get("commit")})
    except (OSError, ValueError):
        return None
    # The interpreter that it links to can be removed, and the cache moved.
    is_usable = python.exists() and Path(build.library).is_relative_to(folder)
    return build if is_usable and integrity.is_intact(folder / "lib", stored["fingerprint"]) else None


def _on_this_host(build: Build, folder: Path) -> Build:
    """The host's driver and libraries may have changed since the build was made, and hosts can share a cache."""
    if json.loads((folder / FINISHED).read_bytes())["uses_host_libraries"]:
        return Build(pin=build.pin, **_describe(build.pin, folder))
    if build.pin.inputs:
        return build.with_variables(making.variables(build.pin, folder))
    return build.with_variables(build.framework.library_variables(build.pin.source))


def _uses_host_libraries(description: dict[str, Any]) -> bool:
    """Whether a library that counts for its id, such as cuDNN, is not one that opwatch installed."""
    counted = set(description["other_code"]) & set(description["library_paths"])
    return not all(Path(path).is_relative_to(os.path.realpath(locations.cache())) for path in counted)


def _make(pin: Pin, folder: Path, shared: SharedBuilds | None) -> Build:
    if is_damaged := (folder / FINISHED).exists():
        say(f"Warning: the cached build of {pin.name} is damaged or was moved, so it is made again.")
    start = time.monotonic()
    _added.append(pin)
    shutil.rmtree(folder, ignore_errors=True)
    if fetched := bool(shared and _fetch(pin, folder, shared)):
        done, description = "Fetched", _describe(pin, folder)
    elif pin.inputs:
        say(f"Compiling {making.label(pin)}" if pin.recipe else f"Installing {pin.source}")
        done, description = "Compiled" if pin.recipe else "Installed", making.make(pin, folder)
    else:
        say(f"Installing {pin.source}")
        FRAMEWORKS[pin.framework].install(_target(pin), folder, is_damaged, nightlies.own_index(pin))
        done, description = "Installed", _describe(pin, folder)
    build, seconds = Build(pin=pin, **description), time.monotonic() - start
    if not Path(build.library).is_relative_to(folder):
        raise InputError(f"{pin.source} loads {build.library}, not its own library. Take that off LD_LIBRARY_PATH.")
    stored = {
        **build.model_dump(exclude={"pin", "python", "installation", "variables"}),
        "uses_host_libraries": _uses_host_libraries(description),
        "compile_seconds": seconds if pin.recipe and not fetched else None,
        "fingerprint": integrity.fingerprint(folder / "lib"),
    }
    (folder / FINISHED).write_text(json.dumps(stored))
    say(f"{done} {build.framework.title} {build.version} ({build.flavor}) in {seconds:.0f} s")
    return build


def _fetch(pin: Pin, folder: Path, shared: SharedBuilds) -> bool:
    if shared.has(folder.name):
        say(f"Fetching {pin.name} from the store")
        installer.make_environment(folder)
        if shared.download(folder.name, installer.packages(folder)):
            return True
        shutil.rmtree(folder)
    return False


def _describe(pin: Pin, folder: Path) -> dict[str, Any]:
    if pin.inputs:
        return making.describe(pin, folder)
    framework = FRAMEWORKS[pin.framework]
    return inspect(str(folder / "bin" / "python"), framework, pin.source, True, framework.library_variables(pin.source))


def _target(pin: Pin) -> str:
    if pin.kind == "requirement":
        return pin.source
    wheel = Path(pin.source) if pin.kind == "wheel" else downloads.kept(pin.key) or downloads.fetch(pin.source)
    pin.require_key(file_hash(wheel)[:16] if wheel.is_file() else None)
    return str(wheel)
