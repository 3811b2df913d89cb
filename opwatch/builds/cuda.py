"""The libraries that a CUDA wheel needs, installed from conda-forge into the cache."""

import ctypes
import os
import re
from pathlib import Path

from opwatch import locations
from opwatch.builds import conda, recipes

# Lets a build be imported where there is no driver. It must never hide a real driver's library.
_DRIVER_STAND_IN = ["cuda-compat"]


def wheel_variables(source: str) -> dict[str, str]:
    """The environment that a wheel needs, by its name."""
    named = re.search(r"mxnet[-_]cu(\d+)(\d)", source.rpartition("/")[2], re.IGNORECASE)
    packages = recipes.book().runtimes.get(f"{named[1]}.{named[2]}") if named else None
    if not packages:
        return {}
    cache = locations.cache() / "conda"
    folders = [conda.install(packages, cache) / "lib"]
    if not has_driver():
        folders.append(next(conda.install(_DRIVER_STAND_IN, cache).rglob("libcuda.so.1")).parent)
    return search_path(*folders)


def search_path(*folders: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("LD_LIBRARY_PATH")]))}


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
