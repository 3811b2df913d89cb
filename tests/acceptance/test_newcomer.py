"""The ways in, from what is committed."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import ROOT

pytestmark = pytest.mark.acceptance


def shell(command, **options):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_make_nightly_on_a_fresh_clone_with_empty_caches(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, "clone"], check=True)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "OPWATCH_CACHE": ""}
    start = time.monotonic()
    first = shell("make nightly", cwd="clone", env=environment)
    print(f"{first}\nmake nightly took {time.monotonic() - start:.0f} s")
    second = shell("make nightly", cwd="clone", env=environment)
    (issue,) = Path("clone/.opwatch/issues").iterdir()
    assert "`BatchNorm`" in issue.read_text()
    assert "v1.6.x: filed" in first
    assert "already filed" in second
    assert shell("git status --short", cwd="clone") == ""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_without_a_checkout(source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(["uv", "build", "--quiet", "--out-dir", "dist", ROOT], check=True)
        (package,) = Path("dist").glob("*.whl")
        assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(package).namelist()} == {"opwatch"}
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, "env"], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", "env", package], check=True)
    Path("empty").mkdir()
    shell("../env/bin/opwatch nightly --branch v1.6.x --flavor mkl --op BatchNorm --suite quick", cwd="empty")
    (issue,) = Path("empty/.opwatch/issues").iterdir()
    assert "BatchNorm" in issue.read_text().splitlines()[0]
