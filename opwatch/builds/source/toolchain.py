"""The programs and libraries that compile a framework: pinned ones from conda-forge, or the host's own."""

import os
import platform
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from opwatch import locations
from opwatch.builds import inheritance
from opwatch.builds.source import cuda_toolkit, host_tools
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError
from opwatch.frameworks.compiling import Choices
from opwatch.identity import short_hash
from opwatch.packages import conda

_TRIPLE = "x86_64-conda-linux-gnu"
_HELPERS = ["ninja 1.*", "patchelf 0.17.*"]  # for the host's toolchain, where the host lacks them


class Toolchain(NamedTuple):
    variables: dict[str, str]  # the whole environment of a compile; its PATH has cmake, ninja and patchelf
    options: dict[str, str]  # for CMake
    folders: list[Path]  # where the pinned one is installed
    nvcc: str | None  # its path, for a CUDA flavor


def check(recipe: Recipe) -> str:
    """Says what would compile the recipe, or why nothing here can. It installs nothing."""
    if recipe.uses_host_tools:
        return host_tools.check(recipe)
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise InputError('The pinned toolchain is for x86-64 Linux. Set the flavor\'s toolchain = "host".')
    return "the pinned toolchain from conda-forge"


def identity(recipe: Recipe) -> str:
    """A hash of all that shapes a build besides its sources and the settings."""
    needs = recipe.requirements
    return short_hash(check(recipe) if recipe.uses_host_tools else needs.packages_id, needs.rules_id, _flags(recipe))


def prepare(recipe: Recipe, choices: Choices, tree: Path) -> Toolchain:
    """Installs what is missing."""
    tools = _host(recipe) if recipe.uses_host_tools else _pinned(recipe, choices, tree)
    # They go in the command, since some sources overwrite CMAKE_CXX_FLAGS.
    flags = shlex.join(_flags(recipe))
    variables = {
        "CCACHE_DIR": str(locations.cache() / "ccache"),
        "CCACHE_BASEDIR": str(tree),
        "LC_ALL": "C",
        **inheritance.for_compile(recipe.uses_host_tools),
        **tools.variables,
        **{name: f"{tools.variables[name]} {flags}" for name in ("CC", "CXX")},
    }
    languages = ("C", "CXX", "CUDA") if shutil.which("ccache", path=variables["PATH"]) else ()
    launchers = {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in languages}
    options = launchers | tools.options
    if tools.nvcc:
        variables.setdefault("CUDACXX", shlex.quote(tools.nvcc))  # the host's own may have flags in it
        options["CUDA_NVCC_EXECUTABLE"] = tools.nvcc  # for sources that find CUDA the old way
    return tools._replace(variables=variables, options=options)


def _flags(recipe: Recipe) -> list[str]:
    """For every C and C++ file. -w wins over a bundled project's -Werror.

    A tight loop can take twice as long across two cache lines as within one. So each function, loop and array starts on
    a line, where no change to other code, to data or to the order of the link can shift it. A loop that is entered by a
    jump into its middle counts among the jumps.
    """
    flags = ["-w", "-falign-functions=64", "-falign-loops=64", "-falign-jumps=64"]
    if not recipe.uses_host_tools:  # only GCC for x86 knows this one
        flags.append("-malign-data=cacheline")
    return flags


def _pinned(recipe: Recipe, choices: Choices, tree: Path) -> Toolchain:
    prefix = conda.install(choices.packages, locations.cache() / "conda", exactly="the pinned toolchain")
    installer = recipe.requirements.toolkit
    toolkits = [cuda_toolkit.install(installer)] if installer else []
    programs = {"CC": "gcc", "CXX": "g++", "FC": "gfortran"}
    paths = {variable: str(prefix / "bin" / f"{_TRIPLE}-{name}") for variable, name in programs.items()}
    # --as-needed drops OpenCV's highgui, which sources link and never call, and whose Qt is not installed.
    linking = ["-Wl,--as-needed"]
    for folder in (prefix / "lib", *(toolkit / "lib64" for toolkit in toolkits)):
        linking += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    linking += [f"-L{toolkit}/lib64/stubs" for toolkit in toolkits]  # libcuda, which is the driver's
    variables = {
        **{variable: shlex.quote(path) for variable, path in paths.items()},
        "PATH": os.pathsep.join([*(str(folder / "bin") for folder in (prefix, *toolkits)), os.defpath]),
        "HOME": str(tree),
        "LDFLAGS": shlex.join(linking),
    }
    # CMake looks nowhere else, so that no library of the host finds its way into a build.
    roots = [prefix, prefix / _TRIPLE / "sysroot", *toolkits, tree]
    options = {
        "CMAKE_PREFIX_PATH": str(prefix),
        "CMAKE_FIND_ROOT_PATH": ";".join(map(str, roots)),
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        **{f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": "ONLY" for kind in ("LIBRARY", "INCLUDE", "PACKAGE")},
    }
    for toolkit in toolkits:
        variables["CUDAHOSTCXX"] = paths["CXX"]
        # For sources that find CUDA the old way.
        options |= {"CUDA_TOOLKIT_ROOT_DIR": str(toolkit), "CUDA_HOST_COMPILER": paths["CXX"]}
    return Toolchain(variables, options, [prefix, *toolkits], str(toolkits[0] / "bin/nvcc") if toolkits else None)


def _host(recipe: Recipe) -> Toolchain:
    host_tools.check(recipe)
    path = os.environ.get("PATH", os.defpath)
    if not all(shutil.which(package.split()[0]) for package in _HELPERS):
        path += f"{os.pathsep}{conda.install(_HELPERS, locations.cache() / 'conda') / 'bin'}"
    compilers = {variable: host_tools.compiler(variable) for variable in ("CC", "CXX")}
    nvcc = shutil.which(shlex.split(host_tools.compiler("CUDACXX"))[0]) if recipe.requirements.cuda else None
    return Toolchain({**compilers, "CUDAHOSTCXX": compilers["CXX"], "PATH": path}, {}, [], nvcc)
