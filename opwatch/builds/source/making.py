"""A build from source: compiled, copied into an environment of its own, and proven to be what was asked for."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opwatch import hostlock, locations
from opwatch.builds import contents
from opwatch.builds.build import Pin
from opwatch.builds.inspection import inspect
from opwatch.builds.source import bundling, checkouts, pace, toolchain, tree, trials
from opwatch.builds.source.compiling import Compile
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks.compiling import Choices, Recipes
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.identity import short_hash
from opwatch.packages import installer


def label(pin: Pin) -> str:
    return f"{pin.name} ({pin.recipe.flavor})" if pin.recipe else pin.name


def holding_host(pin: Pin) -> contextlib.AbstractContextManager[None]:
    return hostlock.exclusive(f"compiling {label(pin)}")


def make(pin: Pin, folder: Path) -> dict[str, Any]:
    """Fills `folder`, and returns the build's description."""
    if pin.recipe is None:
        return _take_compiled(pin, folder)
    with holding_host(pin), tree.locked(pin.remote.url if pin.remote else pin.source, pin.recipe) as work:
        compile, choices = _configure(pin, pin.recipe, work)
        compile.build(pace.jobs(pin.recipe.requirements.gb_a_job))
        bundling.bundle(compile, _install_package(pin, work.source, folder))
        description = describe(pin, folder)
        _prove(description, choices, compile)
    return description


def variables(pin: Pin, folder: Path) -> dict[str, str]:
    """What the build in `folder` needs in its environment, on this host as it is now."""
    has_cuda = bool(pin.recipe and pin.recipe.requirements.cuda)
    return _book(pin).variables(_library(pin, folder), has_cuda)


def _book(pin: Pin) -> Recipes:
    return FRAMEWORKS[pin.framework].required_recipes()


def _library(pin: Pin, folder: Path) -> Path:
    return installer.packages(folder) / pin.framework / _book(pin).library


def describe(pin: Pin, folder: Path) -> dict[str, Any]:
    python = str(folder / "bin" / "python")
    description = inspect(python, FRAMEWORKS[pin.framework], pin.source, True, variables(pin, folder))
    if not os.path.samefile(description["library"], _library(pin, folder)):
        raise UnbuildableError(
            f"{pin.source} loads {description['library']}, not the library just built. "
            f"Check how {_book(pin).package} finds it."
        )
    # Its id is by what made it: two compiles of one commit can differ in their bytes.
    made_by = short_hash(pin.key, toolchain.identity(pin.recipe)) if pin.recipe else pin.key[:12]
    # No toolchain's id says which cuDNN a host has.
    if libraries := [path for path in description["other_code"] if path in description["library_paths"]]:
        made_by = short_hash(made_by, sorted(contents.hashes(libraries, f"libraries of {folder}").values()))
    return {**description, "id": made_by, "commit": pin.commit}


def _configure(pin: Pin, recipe: Recipe, work: tree.Tree) -> tuple[Compile, Choices]:
    is_resumed = work.is_configured_for(pin)
    if not is_resumed:
        work.fill(pin, recipe)
        _require_unchanged(pin)
    choices = recipe.choices(work.source)
    log = locations.cache() / "logs" / f"{pin.key}.log"
    compile = Compile(work, toolchain.prepare(recipe, choices, work.folder), log, label(pin))
    if not is_resumed:
        compile.configure(choices, recipe.options)
        trials.check(compile, choices)
        work.mark_configured(pin)
    return compile, choices


def _require_unchanged(pin: Pin) -> None:
    if pin.kind != "checkout":
        return
    if pin.inputs != checkouts.inputs(Path(pin.source), _book(pin), compiled=pin.recipe is None):
        raise InputError(f"{pin.source} has changed since it was planned. Start a new run.")


def _take_compiled(pin: Pin, folder: Path) -> dict[str, Any]:
    """The library that a checkout's owner compiled, with the libraries that were built beside it."""
    _require_unchanged(pin)
    library = checkouts.own_library(Path(pin.source), _book(pin))
    assert library
    package = _install_package(pin, Path(pin.source), folder)
    for shared in (library, *checkouts.built_beside(library)):
        shutil.copy(shared, package)
    return describe(pin, folder)


def _install_package(pin: Pin, source: Path, folder: Path) -> Path:
    """Laid out as a wheel is, so that nothing depends on the sources, which will change."""
    installer.make_environment(folder)
    installer.install(FRAMEWORKS[pin.framework].dependencies, folder)
    book, package = _book(pin), _library(pin, folder).parent
    shutil.copytree(source / book.package, package, ignore=shutil.ignore_patterns("__pycache__", book.library))
    for name in book.package_extras:
        if (source / name).is_file():
            (package / name).parent.mkdir(parents=True)
            shutil.copy(source / name, package / name)
    return package


def _prove(description: Mapping[str, Any], choices: Choices, compile: Compile) -> None:
    name, loaded = compile.name, [Path(path) for path in description["library_paths"]]
    passing = [compile.tree.folder, *compile.tools.folders]
    if strays := [path for path in loaded if any(map(path.is_relative_to, passing))]:
        raise UnbuildableError(
            f"{name} loads {strays[0]} by its full path, so it would not work without that folder. Give that library "
            "a soname, or link it statically."
        )
    if len(runtimes := [str(path) for path in loaded if bundling.OPENMP.match(path.name)]) > 1:
        raise UnbuildableError(
            f"{name} loads two OpenMP runtimes, whose threads would fight for the cores: {' and '.join(runtimes)}. "
            "Check the flavor's options, and LD_LIBRARY_PATH."
        )
    if description["features"] is not None and (unmet := compile.tree.book.unmet(choices, description["features"])):
        raise UnbuildableError(
            f"{name} was configured with {', '.join(unmet)}, and its library reports otherwise: CMake switches off "
            f"what it cannot find. Install what is missing, or change the flavor's options. The log is {compile.log}."
        )
