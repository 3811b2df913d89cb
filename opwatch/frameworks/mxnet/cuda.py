"""The libraries that a CUDA wheel needs, installed from conda-forge into the cache."""

import ctypes
import os
import re
from pathlib import Path

from opwatch import locations
from opwatch.frameworks.mxnet.book import book
from opwatch.packages import conda

# Lets a build be imported where there is no driver. It must never hide a real driver's library.
_DRIVER_STAND_IN = ["cuda-compat"]


def wheel_variables(source: str) -> dict[str, str]:
    """The environment that a wheel needs, by its name."""
    named = re.search(r"mxnet[-_]cu(\d+)(\d)", source.rpartition("/")[2], re.IGNORECASE)
    packages = book().runtimes.get(f"{named[1]}.{named[2]}") if named else None
    if not packages:
        return {}
    return search_path(conda.install(packages, locations.cache() / "conda") / "lib", *driver_stand_in())


def driver_stand_in() -> list[Path]:
    """The folder of a libcuda.so.1, if this host has none."""
    if has_driver():
        return []
    return [next(conda.install(_DRIVER_STAND_IN, locations.cache() / "conda").rglob("libcuda.so.1")).parent]


def search_path(*folders: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]))}


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
