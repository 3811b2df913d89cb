"""The host's own compiler and CMake, for users' packages, and for a flavor that doesn't use the pinned ones."""

import contextlib
import os
import re
import shlex
import subprocess

from opwatch.builds import inheritance
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError
from opwatch.identity import short_hash

MIN_CMAKE = (3, 13)
_FOR_PACKAGES = ("cc", "c++", "gcc", "g++", "ld", "gfortran", "nvcc", "rustc", "cmake")


def compiler(variable: str) -> str:
    """The command, as CC, CXX or CUDACXX give it."""
    return os.environ.get(variable) or {"CC": "cc", "CXX": "c++", "CUDACXX": "nvcc"}[variable]


def identity() -> str:
    """A hash of the versions of the compilers that a package's build may call. The host need not have any."""
    variables = {**inheritance.for_compile(host_tools=True), "LC_ALL": "C"}
    chosen = {name: variables[name] for name in ("CC", "CXX", "FC", "CUDACXX") if variables.get(name)}
    versions = {}
    for program in (*chosen.values(), *_FOR_PACKAGES):
        with contextlib.suppress(OSError, ValueError):
            done = subprocess.run([*shlex.split(program), "--version"], env=variables, cwd="/", capture_output=True)
            versions[program] = done.stdout.decode(errors="replace")
    return short_hash(chosen, versions)


def check(recipe: Recipe) -> str:
    """Returns the compilers' names and versions."""
    flavor, needs = recipe.flavor, recipe.requirements
    cmake = _version("cmake", "Install CMake")
    if _numbers(cmake) < MIN_CMAKE:
        raise InputError(
            f"Source builds need CMake 3.13 or later, and this host has {cmake.splitlines()[0]}. Upgrade it."
        )
    cxx = _version(compiler("CXX"), "Install g++, or set CXX")
    compilers = cxx.splitlines()[0]
    if not needs.cuda:
        return compilers
    advice = f"Install the CUDA {needs.cuda} toolkit, or set CUDACXX"
    release = re.findall(r"release (\d+\.\d+)", _version(compiler("CUDACXX"), advice))
    if release != [needs.cuda]:
        raise InputError(f"{flavor} needs CUDA {needs.cuda}, and nvcc is {''.join(release) or 'unknown'}. {advice}.")
    if "Free Software Foundation" in cxx and _numbers(cxx)[0] > (needs.max_gcc or 0):
        raise InputError(
            f"CUDA {needs.cuda} takes GCC up to {needs.max_gcc}, and this host has {compilers}. "
            f"Install g++-{needs.max_gcc}, and set CC and CXX."
        )
    return f"{compilers}, CUDA {needs.cuda}"


def _version(program: str, advice: str) -> str:
    try:
        done = subprocess.run([*shlex.split(program), "--version"], capture_output=True, text=True, check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise InputError(
            f"Source builds with the host's toolchain need {program}, which this host cannot run. {advice}."
        ) from None
    return done.stdout.strip() or program


def _numbers(banner: str) -> tuple[int, ...]:
    """The last version on the first line: a distribution's own comes before it."""
    versions = re.findall(r"\b(\d+)\.(\d+)\.\d+", banner.splitlines()[0])
    return tuple(map(int, versions[-1])) if versions else (0,)
