"""The ways in, from what is committed."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.packages import conda
from tests.support.commands import ROOT

pytestmark = pytest.mark.acceptance


def shell(command, **options):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def host_with_python_3_13(tmp_path):
    """A PATH that has the system's programs, and no Python but `python3.13`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, program in {path.name: path for each in os.defpath.split(":") for path in Path(each).iterdir()}.items():
        if not name.startswith("python"):
            (folder / name).symlink_to(program)
    (folder / "python3.13").symlink_to(conda.install(["python 3.13.*"], locations.cache() / "conda") / "bin/python3.13")
    return str(folder)


def test_make_nightly_on_a_fresh_clone_with_empty_caches(tmp_path, host_with_python_3_13):
    """On Python 3.13, since every run of `make test` shows that the pins install on 3.11."""
    subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "OPWATCH_CACHE": ""}
    environment["PATH"] = host_with_python_3_13
    start = time.monotonic()
    first = shell("make nightly PYTHON=python3.13", cwd="clone", env=environment)
    print(f"{first}\nmake nightly took {time.monotonic() - start:.0f} s")
    second = shell("make nightly", cwd="clone", env=environment)
    (issue,) = Path("clone/.opwatch/issues").iterdir()
    assert "`BatchNorm`" in issue.read_text()
    assert "v1.6.x: filed" in first
    assert "already filed" in second
    assert shell("git status --short", cwd="clone") == ""


def small_night(package, python, **variables):
    """Installs `package` with the newest dependencies that it allows, and has it find and file a slowdown."""
    subprocess.run(["uv", "venv", "--quiet", "--python", python, "env"], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", "env", package], check=True)
    Path("empty").mkdir()
    command = "../env/bin/opwatch nightly --branch v1.6.x --flavor mkl --op BatchNorm --suite quick"
    shell(command, cwd="empty", env={**os.environ, **variables})
    (issue,) = Path("empty/.opwatch/issues").iterdir()
    assert "BatchNorm" in issue.read_text().splitlines()[0]


def test_installed_from_git():
    small_night(f"git+{ROOT.as_uri()}", sys.executable)


def test_installed_from_a_wheel_on_a_host_with_only_python_3_13(tmp_path, host_with_python_3_13):
    subprocess.run(["uv", "build", "--quiet", "--out-dir", "dist", ROOT], check=True)
    (wheel,) = Path("dist").glob("*.whl")
    assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"opwatch"}
    cache = tmp_path / "cache"
    small_night(wheel, f"{host_with_python_3_13}/python3.13", PATH=host_with_python_3_13, OPWATCH_CACHE=str(cache))
    (interpreter,) = {python.resolve() for python in cache.glob("builds/*/bin/python")}
    assert interpreter.is_relative_to(cache)
    assert interpreter.name == "python3.11"
