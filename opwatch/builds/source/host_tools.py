"""The host's own compiler and CMake, for a flavor that doesn't use the pinned ones."""

import os
import re
import shlex
import subprocess

from opwatch.errors import InputError
from opwatch.frameworks.mxnet import recipes

MIN_CMAKE = (3, 13)


def compiler(variable: str) -> str:
    """The command, as CC, CXX or CUDACXX give it."""
    return os.environ.get(variable) or {"CC": "cc", "CXX": "c++", "CUDACXX": "nvcc"}[variable]


def check(flavor: str) -> str:
    """Returns the compilers' names and versions."""
    traits = recipes.book().flavors[flavor]
    cmake = _version("cmake", "Install CMake")
    if _numbers(cmake) < MIN_CMAKE:
        raise InputError(
            f"Source builds need CMake 3.13 or later, and this host has {cmake.splitlines()[0]}. Upgrade it."
        )
    cxx = _version(compiler("CXX"), "Install g++, or set CXX")
    compilers = cxx.splitlines()[0]
    if not traits.cuda:
        return compilers
    advice = f"Install the CUDA {traits.cuda} toolkit, or set CUDACXX"
    release = re.findall(r"release (\d+\.\d+)", _version(compiler("CUDACXX"), advice))
    if release != [traits.cuda]:
        raise InputError(f"{flavor} needs CUDA {traits.cuda}, and nvcc is {''.join(release) or 'unknown'}. {advice}.")
    if "Free Software Foundation" in cxx and _numbers(cxx)[0] > (traits.max_gcc or 0):
        raise InputError(
            f"CUDA {traits.cuda} takes GCC up to {traits.max_gcc}, and this host has {compilers}. "
            f"Install g++-{traits.max_gcc}, and set CC and CXX."
        )
    return f"{compilers}, CUDA {traits.cuda}"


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
