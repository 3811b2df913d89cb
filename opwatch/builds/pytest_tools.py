"""pytest and pytest-benchmark, kept beside the builds for those that lack them. They are no part of a build's id."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from opwatch import locations
from opwatch.builds.build import Build
from opwatch.packages import installer
from opwatch.probe.pytests import tools_folder

REQUIREMENTS = ("pytest>=7,<10", "pytest-benchmark>=4,<6")  # the older ones are for Python 3.7


def provide(builds: Iterable[Build]) -> None:
    for build in builds:
        folder = Path(tools_folder(str(locations.cache() / "tools"), build.python_version))
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists() and "pytest-benchmark" not in build.packages:
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                installer.install_apart(REQUIREMENTS, partial, build.python)
                partial.rename(folder)
