"""Installing packages over a build, and building them for it."""

import json
import subprocess
from pathlib import Path

import pytest

from opwatch.builds import composing, inspection, inventory
from opwatch.builds.additions import layer
from opwatch.builds.build import Build
from opwatch.builds.cache import environments as cached
from opwatch.errors import UnbuildableError
from opwatch.packages import installer
from tests.support import indexes
from tests.support.package import Package
from tests.support.tiny_packages import pin

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("_tiny_packages")]


def base_with(*wheels):
    folder = Path("base").absolute()
    installer.make_environment(folder)
    installer.install_exactly([str(each) for each in wheels], folder, ())
    facts = {"id": "base", "library": "", "version": "2.6.0", "commit": None, "features": [], "libraries": []}
    facts |= {"python_version": "3.11", "numpy_version": "", "operators": [], "registry": {}}
    return Build(pin=pin("pypi:torch==2.6.0"), python=str(folder / "bin/python"), **facts)


def layered(name, base, *requirements, hashes=None):
    """The versions that a process there imports, and the packages that the layer itself holds."""
    folder = Path(name).absolute()
    layer.make(folder, base)
    layer.install(folder, base, requirements, (), (), hashes)
    code = "import json, torch, helper; print(json.dumps([torch.VERSION, helper.VERSION]))"
    imported = json.loads(subprocess.check_output([folder / "bin/python", "-c", code]))
    return imported, sorted(inventory.versions([installer.packages(folder)]))


def test_the_framework_stays_and_dependencies_keep_their_versions():
    own = indexes.wheel("own", "torch", "2.6.0", {"torch.py": "VERSION = 'ours'"}, requires=["never-installed"])
    base = base_with(own)
    Path("empty-cache").mkdir(exist_ok=True)
    assert layered("first", base, "vision", "text==1.0") == (["ours", "1.0"], ["helper", "text", "vision"])
    indexes.publish("index", "helper", "2.0")
    indexes.publish("index", "demanding", "1.0", requires=["helper>=2"])
    assert layered("newer", base, "demanding")[0] == ["ours", "2.0"]
    assert layered("later", base, "text==1.1")[0] == ["ours", "1.0"]
    indexes.publish("index", "helper", "3.0")
    layer.remember(["helper==3.0"])
    assert layered("again", base, "demanding")[0] == ["ours", "2.0"]
    with pytest.raises(UnbuildableError, match="Hash mismatch"):
        layered("forged", base, "text==1.2", hashes={"text": ["sha256:" + 64 * "0"]})


BACKEND = """
import os, pathlib, shutil, subprocess, translator, zipfile

def build_wheel(folder, *_):
    compiler = subprocess.check_output([os.environ["CC"], "--version"], text=True).strip()
    path = shutil.copy("tally-1.0-py3-none-any.whl", folder)
    with zipfile.ZipFile(path, "a") as wheel:
        wheel.writestr("tally.py", f"print({compiler!r}, {translator.VERSION!r})")
    return pathlib.Path(path).name
"""


def test_both_commits_are_built_with_the_same_tools_and_their_ids_cover_them(monkeypatch):
    package, compiler = Package(), Path("cc").absolute()
    system = '[build-system]\nrequires = ["translator"]\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    indexes.wheel(package.folder, "tally", "1.0", {})
    first = package.commit("First", {"pyproject.toml": system, "backend.py": BACKEND})
    second = package.commit("Second", {"tally/more.py": ""})
    indexes.publish("index", "numpy", "1.0")
    indexes.publish("index", "translator", "1.0")
    compiler.write_text("#!/bin/sh\necho old")
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    base = base_with()
    described = base.model_dump(exclude={"pin", "installation", "packages", "origin"})
    monkeypatch.setattr(cached, "_without_additions", lambda *_: base)
    monkeypatch.setattr(inspection, "inspect", lambda python, *_: {**described, "python": python})

    def built(commit):
        """The id, and the tools that the installed package says it was built with."""
        build = cached.obtain(pin(package.at(commit), "pypi:torch==2.6.0"))
        return build.id, subprocess.check_output([build.python, "-c", "import tally"], text=True).strip()

    original = built(first)
    indexes.publish("index", "translator", "2.0")
    assert (built(first), built(second)[1], original[1]) == (original, "old 1.0", "old 1.0")
    compiler.write_text("#!/bin/sh\necho new")
    recompiled = built(first)
    Path("empty-cache/dependencies.txt").unlink()
    translated = built(first)
    assert (recompiled[1], translated[1]) == ("new 1.0", "new 2.0")
    assert len({original[0], recompiled[0], translated[0]}) == 3


def test_a_package_in_a_requirements_file_is_built_beside_that_files_framework(monkeypatch):
    package = Package()
    backend = BACKEND.replace("translator", "torch").replace('os.environ["CC"]', '"true"')
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    indexes.wheel(package.folder, "tally", "1.0", {})
    package.commit("First", {"pyproject.toml": system, "backend.py": backend})
    indexes.publish("index", "numpy", "1.0")
    base = base_with().model_copy(update={"pin": composing._plain_python()})
    described = base.model_dump(exclude={"pin", "installation", "packages", "origin"})
    monkeypatch.setattr(cached, "_without_additions", lambda *_: base)
    monkeypatch.setattr(inspection, "inspect", lambda python, *_: {**described, "python": python})
    Path("own.txt").write_text("-e ./tally\ntorch==2.6.0")
    python = cached.obtain(pin("own.txt")).python
    assert subprocess.check_output([python, "-c", "import tally"], text=True).split()[-1] == "2.6.0"
