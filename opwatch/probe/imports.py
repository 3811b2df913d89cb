"""Holding a workload to the modules that its id covers. It is imported before the framework is."""

from __future__ import annotations

import hashlib
import os
import sys
import sysconfig
import time
import traceback
import types
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

from .pytests import TOOLS_VARIABLE, import_root

# What the interpreter can import by itself. The build's id covers that.
STARTING_PATH = [os.path.abspath(entry) for entry in sys.path]
ADDED_MODULES = "added-modules.txt"  # in a build's prefix: the top-level modules of the packages that were added to it
TEST_FOLDERS = ("test", "tests", "testing", "bench", "benches", "benchmark", "benchmarks")
_STARTED = time.time()


class UncoveredModuleError(Exception):
    """It is no ImportError, so that a workload's fallback for a missing package doesn't hide it."""


def hold_to(workload: str, files: dict[str, str], is_test: bool = False) -> None:
    """`files` has the SHA-256 of each file that the id covers, by its path from the workload's folder."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _OwnModuleFinder(workload, files, is_test))


class _OwnModuleFinder:
    def __init__(self, workload: str, files: dict[str, str], is_test: bool) -> None:
        self._workload, self._folder, self._is_test = workload, os.path.dirname(workload), is_test
        self._hashes = {os.path.realpath(os.path.join(self._folder, name)): files[name] for name in files}
        self._added = added_modules(sys.prefix)
        self._of_the_build = tuple(os.path.join(entry, "") for entry in (*STARTING_PATH, os.environ[TOOLS_VARIABLE]))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is None and name in self._added:  # a checkout beside the workload would make both builds the same
            return PathFinder.find_spec(name, [sysconfig.get_path("purelib")], target)
        spec = PathFinder.find_spec(name, path, target)
        if self._is_test and path is None and not self._belongs_to_tests(name, spec):  # pytest adds the checkout too
            spec = PathFinder.find_spec(name, STARTING_PATH, target) or spec
        if self._is_test and path is not None:
            spec = self._test_code_in_checkout(name) or spec
        if not (spec and spec.origin and spec.has_location):
            return spec
        expected = self._hashes.get(os.path.realpath(spec.origin))
        if expected and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin, expected)
        elif not expected and self._is_own(name, os.path.abspath(spec.origin)):
            advice = "Add its package with --with" if self._is_test else "List that file in READS, in the workload"
            raise UncoveredModuleError(f"it loads {spec.origin}, which its id does not cover. {advice}")
        return spec

    def _test_code_in_checkout(self, name: str) -> ModuleSpec | None:
        """Tests may lie inside their package, whose other modules are the build's."""
        *packages, module = name.split(".")
        if module != "conftest" and not {*packages[1:], module}.intersection(TEST_FOLDERS):
            return None
        spec = PathFinder.find_spec(name, [os.path.join(import_root(self._folder), *packages)])
        return spec if self._is_covered(spec) else None

    def _is_covered(self, spec: ModuleSpec | None) -> bool:
        return bool(spec and spec.origin and os.path.realpath(spec.origin) in self._hashes)

    def _belongs_to_tests(self, name: str, spec: ModuleSpec | None) -> bool:
        return self._is_covered(spec) or name in TEST_FOLDERS

    def _is_own(self, name: str, origin: str) -> bool:
        """Whether a module is the user's, as opposed to a part of the build or code that this process generated."""
        if origin.startswith(self._of_the_build) or not os.path.isfile(origin) or os.path.getctime(origin) > _STARTED:
            return False
        beside = os.path.abspath(os.path.join(self._folder, name.partition(".")[0]))
        if origin.startswith((beside + ".", beside + os.sep)):
            return True
        importer = _importing_file()
        return "." not in name and (importer == self._workload or os.path.realpath(importer) in self._hashes)


def added_modules(prefix: str) -> list[str]:
    try:
        with open(os.path.join(prefix, ADDED_MODULES)) as listed:
            return listed.read().split()
    except FileNotFoundError:
        return []


def _importing_file() -> str:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if module != __name__ and not module.startswith(("importlib", "_frozen_importlib")):
            return frame.f_code.co_filename
    return ""


class _Loader(SourceFileLoader):
    """Compiles the very bytes that it has checked. Cached bytecode could be of another text."""

    def __init__(self, name: str, path: str, expected: str) -> None:
        super().__init__(name, path)
        self._expected = expected

    def get_code(self, fullname: str) -> types.CodeType:
        data = self.get_data(self.path)
        if hashlib.sha256(data).hexdigest() != self._expected:
            raise UncoveredModuleError(f"{self.path} has changed")
        return compile(data, self.path, "exec", dont_inherit=True)
