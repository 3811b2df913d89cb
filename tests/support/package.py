"""A user's own package in a git repository: a C++ extension, and its pytest-benchmark tests."""

import datetime
import os
import subprocess
from pathlib import Path

PROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "tally"
version = "1.0"
dependencies = {dependencies!r}
[tool.setuptools]
packages = ["tally"]
"""
SETUP = """
from setuptools import Extension, setup
setup(ext_modules=[Extension("tally._sums", ["tally/sums.cc"])])
"""
SUMS = """
#include <Python.h>
static PyObject* squares(PyObject*, PyObject* count) {
    volatile long sum = 0;
    for (int pass = 0; pass < PASSES; ++pass) {
        sum = 0;
        for (long each = PyLong_AsLong(count); each > 0; --each) sum = sum + each * each;
    }
    return PyLong_FromLong(sum);
}
static PyMethodDef methods[] = {{"squares", squares, METH_O, ""}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sums", "", -1, methods};
PyMODINIT_FUNC PyInit__sums() { return PyModule_Create(&module); }
"""
SPEED = """
import pytest
import tally


@pytest.mark.parametrize("count", [100_000])
def test_squares(benchmark, count):
    assert benchmark(tally.squares, count) > 0
"""


class Package:
    def __init__(self, folder="tally", dependencies=()):
        self.folder, self.days_ago = Path(folder).absolute(), 30
        self.folder.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.write({"pyproject.toml": PROJECT.format(dependencies=list(dependencies)), "tally/__init__.py": ""})

    def with_extension(self):
        """Its first commit, which is tagged v1."""
        files = {"setup.py": SETUP, "tally/__init__.py": "from ._sums import squares\n", "tests/__init__.py": ""}
        self.commit("Add the sums", {**files, **self.passes(1), "tests/test_speed.py": SPEED})
        self.git("tag", "v1")
        return self

    @staticmethod
    def passes(count):
        """The file that makes it do its work so many times."""
        return {"tally/sums.cc": SUMS.replace("PASSES", str(count))}

    def at(self, ref):
        return f"git+{self.folder}@{ref}"

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, subject, files=None):
        """Each is a day after the one before, unless `days_ago` is set."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        self.days_ago -= 1
        return self.git("rev-parse", "HEAD")

    def git(self, *arguments):
        day = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(self.days_ago)
        facts = {"NAME": "Ada", "EMAIL": "ada@example.invalid", "DATE": f"{day}T12:00:00Z"}
        variables = {f"GIT_{role}_{name}": text for role in ("AUTHOR", "COMMITTER") for name, text in facts.items()}
        command = ["git", "-C", self.folder, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, env=os.environ | variables, text=True).strip()
