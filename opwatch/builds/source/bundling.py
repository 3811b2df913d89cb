"""Copying a compiled library with all that it loads, so that it needs neither its build folder nor the toolchain."""

import fnmatch
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from opwatch.builds.source.compiling import Compile
from opwatch.errors import UnbuildableError

OPENMP = re.compile(r"lib(gomp|omp|iomp5)\b")
# These belong to the host that runs a build: the C library, and the GPU's driver.
_HOSTS_OWN = re.compile(r"(lib(c|m|mvec|dl|rt|util|anl|resolv|pthread|cuda|nvidia-[\w-]+)|ld-linux[\w-]*)\.so")
_LISTED = re.compile(r"^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$", re.MULTILINE)


def dependencies(compile: Compile, library: Path) -> dict[str, Path]:
    """Each library that the loader would take, by the name that it is asked for."""
    listed = dict(_LISTED.findall(compile.ask("ldd", str(library))))
    needed = {name: path for name, path in listed.items() if not _HOSTS_OWN.match(name)}
    if absent := [name for name, path in needed.items() if not path]:
        raise UnbuildableError(
            f"{compile.name} would not load: it needs {absent[0]}, which the loader cannot find. Change the flavor's "
            "options, or with the host's toolchain, add that library's folder to LD_LIBRARY_PATH."
        )
    return {name: Path(path).resolve() for name, path in needed.items()}


def bundle(compile: Compile, package: Path) -> None:
    library = compile.tree.library
    found = {library.name: library, **dependencies(compile, library)}
    # MKLML brings Intel's OpenMP runtime, which also answers the calls that were compiled for GCC's.
    runtimes = sorted(filter(OPENMP.match, found), key=lambda name: name.startswith("libgomp"))
    links = dict.fromkeys(runtimes[1:], runtimes[0])
    files = {path: name for name, path in found.items() if name not in links}
    for path, name in files.items():
        copy = str(shutil.copyfile(path, package / name))
        if compile.ask("patchelf", "--print-rpath", copy).strip().rstrip("/.") not in ("", "$ORIGIN"):
            compile.ask("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", copy)
        # The loader lists a file once, though it may be asked for by other names: liblapack.so.3 is OpenBLAS.
        for needed in set(compile.ask("patchelf", "--print-needed", copy).split()) - set(found):
            if "/" not in needed and (same := files.get((path.parent / needed).resolve())):
                links[needed] = same
    for name, target in links.items():
        (package / name).symlink_to(target)
    for companion in _opened_later(found, compile.tree.book.opened_later):
        shutil.copyfile(companion, package / companion.name)


def _opened_later(libraries: Mapping[str, Path], by_opener: Mapping[str, str]) -> set[Path]:
    """The files that these libraries open while they run, which the loader cannot list."""
    companions: set[Path] = set()
    for opener, opened in by_opener.items():
        for name in fnmatch.filter(libraries, opener):
            companions.update(libraries[name].parent.glob(opened))
    return {path for path in companions if path.name not in libraries}
