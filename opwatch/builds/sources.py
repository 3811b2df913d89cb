"""A build from source: compiled, copied into an environment of its own, and proven to be what was asked for."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opwatch import hostlock, locations
from opwatch.builds import checkouts, cuda, installer, recipes, toolchain, tree
from opwatch.builds.build import Pin, file_hash
from opwatch.builds.inspection import inspect
from opwatch.builds.repository import Repository
from opwatch.errors import InputError, UnbuildableError
from opwatch.identity import short_hash


def make(pin: Pin, folder: Path) -> dict[str, Any]:
    """Fills `folder`, and returns the build's description."""
    if pin.kind == "checkout" and pin.inputs != checkout_inputs(Path(pin.source), compiled=pin.recipe is None):
        raise InputError(f"{pin.source} has changed since it was planned. Start a new run.")
    if pin.recipe is None:
        library = checkouts.own_library(Path(pin.source))
        assert library
        return _install(pin, Path(pin.source), library, folder)
    log = locations.cache() / "logs" / f"{pin.key}.log"
    origin, tools = pin.remote.url if pin.remote else pin.source, toolchain.check(pin.recipe.flavor)
    with hostlock.exclusive(), tree.locked(origin, pin.recipe, tools) as work:
        source = work.check_out(Repository(pin.remote), pin.commit) if pin.remote and pin.commit else Path(pin.source)
        options = pin.recipe.cmake_options(source)
        description = _install(pin, source, work.compile(source, options, pin.recipe.options, log, pin.name), folder)
        _prove(description, options, work.folder, f"{pin.name} ({pin.recipe.flavor})", log)
    return description


def checkout_inputs(checkout: Path, compiled: bool) -> str:
    """With `compiled`, the developer's own library counts too."""
    library = checkouts.own_library(checkout) if compiled else None
    return short_hash(checkouts.inputs(checkout), library and file_hash(library))


def _install(pin: Pin, source: Path, library: Path, folder: Path) -> dict[str, Any]:
    """Laid out as a wheel is, so that nothing depends on the sources, which will change."""
    installer.install(None, folder)
    package = installer.packages(folder) / "mxnet"
    shutil.copytree(source / "python/mxnet", package, ignore=shutil.ignore_patterns("__pycache__", "libmxnet.so"))
    for shared in library.parent.rglob("lib*.so*"):
        if shared.is_file() and (shared == library or shared.name != library.name):
            shutil.copy(shared, package)
    for name in ("include/mxnet/lib_api.h", "src/lib_api.cc"):  # for C++ operators
        if (source / name).is_file():
            (package / name).parent.mkdir(parents=True)
            shutil.copy(source / name, package / name)
    return describe(pin, folder)


def describe(pin: Pin, folder: Path) -> dict[str, Any]:
    library = installer.packages(folder) / "mxnet" / "libmxnet.so"
    variables = {"MXNET_LIBRARY_PATH": str(library), **cuda.search_path(library.parent)}
    description = inspect(str(folder / "bin" / "python"), pin.source, isolated=True, variables=variables)
    if not os.path.samefile(description["library"], library):
        raise UnbuildableError(
            f"{pin.source} loads {description['library']}, not the library just built. Check python/mxnet/libinfo.py."
        )
    # Its id is by recipe: two compiles of one commit can differ in their bytes.
    return {**description, "id": pin.key[:12], "commit": pin.commit}


def _prove(description: Mapping[str, Any], options: Mapping[str, str], work: Path, name: str, log: Path) -> None:
    if strays := [path for path in description["library_paths"] if Path(path).is_relative_to(work)]:
        raise UnbuildableError(
            f"{name} loads {strays[0]}, which the next compile would replace. Set the option CMAKE_SKIP_BUILD_RPATH."
        )
    if description["features"] is not None and (unmet := recipes.unmet(options, description["features"])):
        raise UnbuildableError(
            f"{name} was configured with {', '.join(unmet)}, and its library reports otherwise: CMake switches off "
            f"what it cannot find. Install what is missing, or change the flavor's options. The log is {log}."
        )
