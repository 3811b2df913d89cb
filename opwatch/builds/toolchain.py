"""The programs that compile MXNet, checked before any compiling starts."""

import os
import re
import shlex
import shutil
import subprocess
from typing import NamedTuple

from opwatch import locations
from opwatch.builds import recipes
from opwatch.errors import InputError

MIN_CMAKE = (3, 13)
# A build runs the repository's own scripts, so it gets no variable that could hold a secret.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CC", "CXX", "MKLROOT", "CUDACXX")
_INHERITED_PREFIXES = ("CMAKE_", "CCACHE_", "PKG_CONFIG_", "CUDA_", "CUDNN_")


class Toolchain(NamedTuple):
    compilers: str  # their names and versions
    generator: str
    has_ccache: bool


def check(flavor: str) -> Toolchain:
    traits = recipes.book().flavors[flavor]
    cmake = _version("cmake", "Install CMake")
    if _numbers(cmake) < MIN_CMAKE:
        raise InputError(
            f"Source builds need CMake 3.13 or later, and this host has {cmake.splitlines()[0]}. Upgrade it."
        )
    if not (shutil.which("ninja") or shutil.which("make")):
        raise InputError("Source builds need ninja or make, and this host has neither. Install one.")
    cxx = _version(os.environ.get("CXX") or "c++", "Install g++, or set CXX")
    compilers = cxx.splitlines()[0]
    if traits.cuda:
        advice = f"Install the CUDA {traits.cuda} toolkit, or set CUDACXX"
        release = re.findall(r"release (\d+\.\d+)", _version(os.environ.get("CUDACXX") or "nvcc", advice))
        if release != [traits.cuda]:
            raise InputError(
                f"{flavor} needs CUDA {traits.cuda}, and nvcc is {''.join(release) or 'unknown'}. {advice}."
            )
        if "Free Software Foundation" in cxx and _numbers(cxx)[0] > (traits.max_gcc or 0):
            raise InputError(
                f"CUDA {traits.cuda} takes GCC up to {traits.max_gcc}, and this host has {compilers}. "
                f"Install g++-{traits.max_gcc}, and set CC and CXX."
            )
        compilers += f", CUDA {traits.cuda}"
    return Toolchain(compilers, "Ninja" if shutil.which("ninja") else "Unix Makefiles", bool(shutil.which("ccache")))


def environment() -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if name in _INHERITED or name.startswith(_INHERITED_PREFIXES)
    }
    return {
        "CCACHE_DIR": str(locations.cache() / "ccache"),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
        "CUDAHOSTCXX": os.environ.get("CXX") or "c++",
        "LC_ALL": "C",
        **inherited,
    }


def _version(program: str, advice: str) -> str:
    try:
        done = subprocess.run([*shlex.split(program), "--version"], capture_output=True, text=True, check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise InputError(f"Source builds need {program}, which this host cannot run. {advice}.") from None
    return done.stdout.strip() or program


def _numbers(banner: str) -> tuple[int, ...]:
    """The last version on the first line: a distribution's own comes before it."""
    versions = re.findall(r"\b(\d+)\.(\d+)\.\d+", banner.splitlines()[0])
    return tuple(map(int, versions[-1])) if versions else (0,)
