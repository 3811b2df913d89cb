"""Finding the pytest-benchmark tests of a file, and their parameters, by reading it. Only the probe may run it.

Tests and parameters that the text does not show are listed later, in a build. The probe fails a test whose count is
wrong.
"""

import ast
import contextlib
import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opwatch.catalog.definitions import ALL_NAMES, Definition, Function, Meaning, PythonFile, Reader, Unread, rebound
from opwatch.catalog.pytest_project import conftests, is_under_test, root_of
from opwatch.errors import InputError
from opwatch.probe.pytests import FIXTURE

UNCOUNTED = {"": (0, 0)}  # the choices of a test whose parameters only pytest can count
OTHER_TESTS = "other_tests"  # stands for a file's tests that only pytest can find, until it has listed them
MAX_VALUES = 1000  # of one list of parameters
_MAX_TESTS_READ = 10_000
_SAME_COUNT = ("list", "tuple", "reversed", "sorted")
# pytest's and pytest-benchmark's own, which have no parameters and lead to no other benchmark.
_BUILT_IN = (
    *(FIXTURE, "request", "cache", "monkeypatch", "pytestconfig", "recwarn", "self", "cls"),
    *("tmp_path", "tmp_path_factory", "tmpdir", "tmpdir_factory", "caplog", "capsys", "capsysbinary", "capfd"),
    *("capfdbinary", "record_property", "record_testsuite_property", "record_xml_attribute"),
)
Label = str | int | float


class FoundTest(NamedTuple):
    """One test, with one value for each of its parameters."""

    name: str  # after its classes, as in TestPool.test_mean
    labels: dict[str, Label]  # each parameter's value, as the file writes it
    choices: dict[str, tuple[int, int]]  # by the names that are parametrized together: which value, and of how many
    doubt: str = ""  # why only running it would tell whether it has a benchmark
    is_unseen: bool = False  # this test or class has a part that is installed, so pytest must tell if it has one


class _Fixture(NamedTuple):
    takes: list[str]
    values: list[ast.expr] | None  # of its parameter; None if they cannot be counted
    is_always_used: bool
    doubt: str = ""  # why it may take more than `takes`
    is_unseen: bool = False  # it is imported from an installed package, or is a plugin's


_UNSEEN = _Fixture([], None, False, is_unseen=True)


def tests_in(path: Path, source: str) -> Iterator[FoundTest]:
    """Those that the text shows, and last OTHER_TESTS if pytest may find more. It is refused if pytest cannot tell."""
    has_seen = has_unseen = False
    for test in _candidates(path, source):
        if test.doubt:
            raise InputError(
                f"{path}: cannot tell whether {test.name} has a benchmark, since {test.doubt}. "
                f"Name each test that is to be measured, as {path.name}::NAME or {path.name}::CLASS::NAME."
            )
        if test.is_unseen:
            has_unseen = True
        else:
            has_seen = True
            yield test
    is_of_workloads = re.search(r"^def bench_", source, re.MULTILINE) and not _is_named_for_pytest(path)
    if has_unseen and (has_seen or not is_of_workloads):
        yield FoundTest(OTHER_TESTS, {}, UNCOUNTED)


def tests_named(path: Path, source: str, name: str) -> list[FoundTest]:
    """One for each of its parameters. Where the text leaves a doubt, naming a test says that it has a benchmark."""
    found = list(itertools.islice(_candidates(path, source), _MAX_TESTS_READ))
    if tests := [test for test in found if test.name == name]:
        return tests
    unseen = [test.name for test in found if test.is_unseen]
    is_among_all = ALL_NAMES in unseen and name.startswith(("test", "Test")) and f"def {name}(" not in source
    if is_among_all or any(name.startswith(f"{each}.") for each in unseen):
        return [FoundTest(name, {}, UNCOUNTED)]
    return []


def may_have_tests(path: Path, source: str) -> bool:
    return any(_is_named_for_pytest(path) or not test.is_unseen for test in _candidates(path, source))


def _is_named_for_pytest(path: Path) -> bool:
    return path.stem.startswith("test_") or path.stem.endswith("_test")


def _candidates(path: Path, source: str) -> Iterator[FoundTest]:
    path = Path(os.path.abspath(path))
    root = root_of(path)
    folders = [folder for folder in path.parents if folder.is_relative_to(root)]
    reader = Reader([*folders, root.parent], lambda file: not is_under_test(file, path, root))
    modules = []
    for conftest in conftests(path):
        with contextlib.suppress(OSError):
            modules.append(_Module(reader.read(conftest, conftest.read_bytes()), reader))
    own = _Module(reader.read(path, source), reader)
    fixtures: dict[str, _Fixture] = {}
    for module in (*modules, own):
        fixtures = module.plugin_fixtures() | fixtures | module.fixtures(module.file.names)
    yield from own.tests(own.file.names, (), own.marks(own.file.body), fixtures)


class _Module:
    def __init__(self, file: PythonFile, reader: Reader) -> None:
        self.file, self._reader = file, reader
        unsure = rebound(file.body)
        self._constants = {name: value for name, value in _assigned(file.body).items() if name not in unsure}

    def plugin_fixtures(self) -> dict[str, _Fixture]:
        """Those of the project's own files that it lists in `pytest_plugins`."""
        found: dict[str, _Fixture] = {}
        if listed := _assigned(self.file.body).get("pytest_plugins"):
            for name in self._values(listed) or [listed]:
                plugin = self._reader.module(str(_constant(name)), self.file)
                if isinstance(plugin, PythonFile):
                    found |= self.fixtures(plugin.names)
        return found

    def fixtures(self, names: dict[str, Meaning]) -> dict[str, _Fixture]:
        """One that is imported may have parameters, and so may any test where a hook makes them."""
        found: dict[str, _Fixture] = {}
        for name, meaning in names.items():
            if name == "pytest_generate_tests":
                found[name] = _Fixture([], None, True)
            elif isinstance(meaning, Unread):
                found[name] = _UNSEEN
            elif isinstance(meaning, Definition) and isinstance(meaning.node, Function):
                for decorator in (each for each in meaning.node.decorator_list if _called(each) == "fixture"):
                    given = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
                    values = self._values(given["params"]) if "params" in given else []
                    takes, doubt = _taken(meaning)
                    is_always_used = bool(_constant(given.get("autouse")))
                    fixture = _Fixture(takes, values if self._shows(meaning) else None, is_always_used, doubt)
                    found[str(_constant(given.get("name")) or name)] = fixture
        return found

    def marks(self, body: list[ast.stmt]) -> list[ast.expr]:
        own = _assigned(body).get("pytestmark")
        return (self._values(own) or [own]) if own else []

    def tests(
        self,
        names: dict[str, Meaning],
        classes: tuple[Definition, ...],
        marks: list[ast.expr],
        fixtures: dict[str, _Fixture],
        prefix: str = "",
    ) -> Iterator[FoundTest]:
        """Of the file or of a class. `classes` has that class, those around it, and their bases."""
        for name, meaning in names.items():
            if isinstance(meaning, Unread) and name.startswith(("test", "Test", ALL_NAMES)):
                yield FoundTest(prefix + name, {}, UNCOUNTED, is_unseen=True)
            if not isinstance(meaning, Definition) or meaning in classes:
                continue
            inner = [*marks, *meaning.node.decorator_list]
            if isinstance(meaning.node, ast.ClassDef) and name.startswith(("Test", "Bench")):
                yield from self._tests_of_class(prefix + name, meaning, classes, marks, fixtures)
            elif isinstance(meaning.node, Function) and name.startswith(("test", "bench")) and name not in fixtures:
                takes, doubt = _taken(meaning)
                is_shown = all(map(self._shows, (*classes, meaning)))
                test = _Fixture(takes, [] if is_shown else None, False, doubt)
                yield from self._variants(prefix + name, test, inner, fixtures)

    def _tests_of_class(
        self,
        name: str,
        owner: Definition,
        around: tuple[Definition, ...],
        marks: list[ast.expr],
        fixtures: dict[str, _Fixture],
    ) -> Iterator[FoundTest]:
        """With those that it inherits."""
        members: dict[str, Meaning] = {}
        for each in _lineage(owner):
            if isinstance(each, Definition):
                self._reader.bind(each.node.body, each.file, members)
                marks = [*marks, *each.node.decorator_list, *self.marks(each.node.body)]
                around = (*around, each)
            elif isinstance(each, Unread):
                yield FoundTest(name, {}, UNCOUNTED, is_unseen=True)
        yield from self.tests(members, around, marks, fixtures | self.fixtures(members), f"{name}.")

    def _shows(self, definition: Definition) -> bool:
        """Whether this file's text tells its parameters."""
        return definition.is_certain and definition.file is self.file

    def _variants(
        self, name: str, function: _Fixture, marks: list[ast.expr], fixtures: dict[str, _Fixture]
    ) -> Iterator[FoundTest]:
        used = [*function.takes, *(each for each in fixtures if fixtures[each].is_always_used)]
        doubt, is_unseen = function.doubt, False
        found: dict[tuple[str, ...], list[ast.expr] | None] = {}
        for mark in (self._meaning(each) for each in marks):
            if isinstance(mark, ast.Call) and _called(mark) == "usefixtures":
                used += [str(_constant(each)) for each in mark.args]
            if isinstance(mark, ast.Call) and _called(mark) == "parametrize":
                found |= self._parameters(mark)
        marked = {each for names in found for each in names}
        for each in used:  # which grows by what the fixtures take
            fixture = fixtures.get(each, _Fixture([], [], False) if each in _BUILT_IN else _UNSEEN)
            used += [other for other in fixture.takes if other not in used]
            if fixture.values != [] and each not in marked:
                found[(each,)] = fixture.values
            if each not in marked:
                doubt, is_unseen = doubt or fixture.doubt, is_unseen or fixture.is_unseen
        if FIXTURE not in used:
            is_unseen &= not name.startswith("bench")  # a workload, whose decorator may give it its arguments
            if doubt or is_unseen:
                yield FoundTest(name, {}, UNCOUNTED, doubt, is_unseen)
            return
        lists = {names: values for names, values in found.items() if values}
        if len(lists) < len(found) or function.values is None:
            yield FoundTest(name, {}, UNCOUNTED)
            return
        labelled = {names: _labels(names, values) for names, values in lists.items()}
        for positions in itertools.product(*(range(len(values)) for values in lists.values())):
            test = FoundTest(name, {}, {})
            for (names, labels), at in zip(labelled.items(), positions, strict=True):
                test.labels.update(labels[at])
                test.choices[",".join(names)] = at, len(labels)
            yield test

    def _parameters(self, mark: ast.Call) -> dict[tuple[str, ...], list[ast.expr] | None]:
        """The names, and their values. Those are None if they cannot be counted."""
        given = dict(zip(("argnames", "argvalues"), mark.args, strict=False))
        given |= {str(each.arg): each.value for each in mark.keywords}
        if not ("argnames" in given and "argvalues" in given and (values := self._values(given["argvalues"]))):
            return {(): None}
        written = self._values(given["argnames"]) or [self._meaning(given["argnames"])]
        names = " ".join(str(_constant(each)) for each in written).replace(",", " ").split()
        return {tuple(names): values if all(map(_constant, written)) else None}

    def _meaning(self, node: ast.expr) -> ast.expr:
        """What a name at the file's top level stands for."""
        return self._constants.get(node.id, node) if isinstance(node, ast.Name) else node

    def _values(self, node: ast.expr, depth: int = 0) -> list[ast.expr] | None:
        """The elements of a collection, as far as its text shows them. None if only running it would tell how many."""
        if depth > 10:
            return None
        match self._meaning(node):
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Dict(keys=elements) if all(elements):
                parts = []
                for each in filter(None, elements):
                    parts.append(self._values(each.value, depth + 1) if isinstance(each, ast.Starred) else [each])
                return _joined(parts)
            case ast.BinOp(left, ast.Add(), right):
                return _joined([self._values(left, depth + 1), self._values(right, depth + 1)])
            case ast.ListComp(generators=loops) | ast.GeneratorExp(generators=loops):
                if not any(loop.ifs for loop in loops):
                    return _numbered(_product([self._values(loop.iter, depth + 1) for loop in loops]))
            case ast.Call(func=ast.Attribute(table, "keys" | "values" | "items"), args=[]):
                return self._values(table, depth + 1)
            case ast.Call(args=arguments, keywords=[]) as call:
                return self._values_of_call(_called(call), arguments, depth + 1)
        return None

    def _values_of_call(self, function: str, arguments: list[ast.expr], depth: int) -> list[ast.expr] | None:
        if function == "range":
            with contextlib.suppress(ValueError, TypeError):
                numbers = range(*(ast.literal_eval(self._meaning(each)) for each in arguments))
                return [ast.Constant(number) for number in numbers[:MAX_VALUES]]
        parts = [self._values(each, depth) for each in arguments]
        if function == "product":
            return _product(parts)
        if function == "zip" and all(parts):
            return [ast.Tuple(list(each)) for each in zip(*filter(None, parts), strict=False)]
        if function in _SAME_COUNT and len(parts) == 1:
            return parts[0] if function in ("list", "tuple") else _numbered(parts[0])
        return None


def _assigned(body: list[ast.stmt]) -> dict[str, ast.expr]:
    found = {}
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
                found[name] = value
    return found


def _called(node: ast.expr) -> str:
    """The last part of a name, or of the name that is called."""
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "attr", None) or getattr(named, "id", "")


def _constant(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _taken(definition: Definition) -> tuple[list[str], str]:
    """The fixtures that a function takes or asks for, in any of its forms, and why there may be more."""
    names, doubt = [], ""
    for form in _lineage(definition):
        if not (isinstance(form, Definition) and isinstance(form.node, Function)):
            continue
        names += _without_defaults(form.node.args)
        for node in ast.walk(form.node):
            if isinstance(node, ast.Call) and _called(node) == "getfixturevalue":
                given = [*node.args, *(each.value for each in node.keywords)]
                names += [str(_constant(each)) for each in given if _constant(each)]
                if not all(map(_constant, given)):
                    doubt = f"{form.node.name} computes the name that it gives to getfixturevalue"
    return names, doubt


def _without_defaults(arguments: ast.arguments) -> list[str]:
    """pytest takes only these for fixtures."""
    positional = arguments.args[: max(0, len(arguments.args) - len(arguments.defaults))]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return [each.arg for each in positional] + [each.arg for each, default in keywords if default is None]


def _lineage(meaning: Meaning) -> list[Meaning]:
    """A class after all that it inherits from, each once."""
    found: list[Meaning] = []
    if isinstance(meaning, Definition):
        for base in reversed(meaning.bases):
            found += [each for each in _lineage(base) if each not in found]
    return [*found, meaning]


def _joined(parts: list[list[ast.expr] | None]) -> list[ast.expr] | None:
    return None if None in parts else list(itertools.chain(*filter(None, parts)))[:MAX_VALUES]


def _product(parts: list[list[ast.expr] | None]) -> list[ast.expr] | None:
    if not all(parts):
        return None
    return [ast.Tuple(list(each)) for each in itertools.islice(itertools.product(*filter(None, parts)), MAX_VALUES)]


def _numbered(values: list[ast.expr] | None) -> list[ast.expr] | None:
    """For values of which only the count is known."""
    return None if values is None else [ast.Constant(f"#{number}") for number in range(1, len(values) + 1)]


def _labels(names: tuple[str, ...], values: list[ast.expr]) -> list[dict[str, Label]]:
    """For each value, what each of the names gets. Values that are written alike are numbered."""
    found: list[dict[str, Label]] = []
    for value in values:
        parts = [value]
        if isinstance(value, ast.Call) and _called(value) == "param":
            parts = [each.value for each in value.keywords if each.arg == "id"] or value.args
        elif isinstance(value, ast.Tuple | ast.List) and len(names) > 1:
            parts = value.elts
        if len(parts) == len(names):
            labels = {name: _label(part) for name, part in zip(names, parts, strict=True)}
        else:
            labels = {",".join(names): _label(parts[0] if len(parts) == 1 else value)}
        if labels in found:
            labels = {",".join(names): f"#{len(found) + 1}"}
        found.append(labels)
    return found


def _label(node: ast.expr) -> Label:
    value = _constant(node)
    if isinstance(value, int | float) and math.isfinite(min(value, 2**53)) and value < 2**53:
        return value
    return ascii(value)[1:-1][:60] if isinstance(value, str) else ast.unparse(node)[:60]
