"""Finding the pytest-benchmark tests of a file, and their parameters, by reading it. Only the probe may run it.

Parameters that the text does not show are counted later, in a build. The probe fails a test whose count is wrong.
"""

import ast
import contextlib
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from opwatch.catalog import own_files
from opwatch.probe.imports import TEST_FOLDERS

FIXTURE = "benchmark"
UNCOUNTED = {"": (0, 0)}  # the choices of a test whose parameters only pytest can count
MAX_VALUES = 1000  # of one list of parameters
_OF_A_PACKAGE = ("pyproject.toml", "setup.py")
_OF_A_ROOT = (*_OF_A_PACKAGE, "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_SAME_COUNT = ("list", "tuple", "reversed", "sorted")
Label = str | int | float


class FoundTest(NamedTuple):
    """One test, with one value for each of its parameters."""

    name: str  # after its classes, as in TestPool.test_mean
    labels: dict[str, Label]  # each parameter's value, as the file writes it
    choices: dict[str, tuple[int, int]]  # by the names that are parametrized together: which value, and of how many


class _Fixture(NamedTuple):
    takes: list[str]
    values: list[ast.expr] | None  # of its parameter; None if they cannot be counted
    is_always_used: bool


def tests_in(path: Path, source: str) -> Iterator[FoundTest]:
    fixtures: dict[str, _Fixture] = {}
    for conftest in conftests(path):
        with contextlib.suppress(OSError):
            module = _Module(conftest.read_bytes())
            fixtures |= module.fixtures(module.body)
    module = _Module(source)
    yield from module.tests(module.body, (), [], fixtures)


def conftests(path: Path) -> list[Path]:
    """Those that pytest loads for a file, the outermost first."""
    folders = [folder for folder in reversed(path.parents) if folder.is_relative_to(_root(path))]
    return [folder / "conftest.py" for folder in folders if (folder / "conftest.py").is_file()]


def loaded_by(path: Path, source: str | None, import_path: Iterable[Path]) -> dict[str, str]:
    """As `own_files.loaded_by`, with the conftest files, and without the package under test, which is the build's."""
    path = Path(os.path.abspath(path))
    root, found = _root(path), {}
    packages = itertools.takewhile(Path.is_file, (folder / "__init__.py" for folder in path.parents))
    for start in (path, *conftests(path), *packages):
        loaded = own_files.loaded_by(start, source if start == path else None, [*import_path, root])
        for name, digest in {**loaded, start.name: own_files.digest(start)}.items():
            file = Path(os.path.normpath(start.parent / name))
            if file != path and not _is_under_test(file, path, root):
                found[os.path.relpath(file, path.parent)] = digest
    return dict(sorted(found.items()))


def _root(path: Path) -> Path:
    """The folder of its project."""
    marked = (folder for folder in path.parents if any((folder / name).is_file() for name in _OF_A_ROOT))
    return next(marked, path.parent)


def _is_under_test(file: Path, test: Path, root: Path) -> bool:
    if not file.is_relative_to(root) or not any((root / name).is_file() for name in _OF_A_PACKAGE):
        return False
    is_beside = test.parent != root and file.is_relative_to(test.parent)
    is_code = file.suffix in (".py", ".so") and file.name != "conftest.py"
    return is_code and not is_beside and file.relative_to(root).parts[0] not in TEST_FOLDERS


class _Module:
    def __init__(self, source: str | bytes) -> None:
        """A file that doesn't parse has nothing."""
        self.body: list[ast.stmt] = []
        with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            self.body = ast.parse(source).body
        self._constants = _assigned(self.body)
        self._classes = {each.name: each for each in self.body if isinstance(each, ast.ClassDef)}

    def fixtures(self, body: list[ast.stmt]) -> dict[str, _Fixture]:
        """One that is imported may have parameters, and so may any test where a hook makes them."""
        found: dict[str, _Fixture] = {}
        for statement in body:
            if isinstance(statement, ast.ImportFrom):
                found |= {each.asname or each.name: _Fixture([], None, False) for each in statement.names}
            elif isinstance(statement, ast.FunctionDef) and statement.name == "pytest_generate_tests":
                found[statement.name] = _Fixture([], None, True)
        for function in (each for each in body if isinstance(each, ast.FunctionDef)):
            for decorator in (each for each in function.decorator_list if _called(each) == "fixture"):
                given = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
                values = self._values(given["params"]) if "params" in given else []
                fixture = _Fixture(_taken(function), values, bool(_constant(given.get("autouse"))))
                found[str(_constant(given.get("name")) or function.name)] = fixture
        return found

    def tests(
        self, body: list[ast.stmt], classes: tuple[str, ...], marks: list[ast.expr], fixtures: dict[str, _Fixture]
    ) -> Iterator[FoundTest]:
        """Of the file or of a class, whose `marks` and `fixtures` come from what is around it."""
        fixtures = fixtures | self.fixtures(body)
        if own := _assigned(body).get("pytestmark"):
            marks = [*marks, *(self._values(own) or [own])]
        defined = {each.name: each for each in body if isinstance(each, ast.FunctionDef | ast.ClassDef)}
        for name, each in defined.items():
            inner = [*marks, *each.decorator_list]
            if isinstance(each, ast.ClassDef) and name.startswith(("Test", "Bench")):
                yield from self.tests(self._members(each), (*classes, name), inner, fixtures)
            elif isinstance(each, ast.FunctionDef) and name.startswith(("test", "bench")) and name not in fixtures:
                yield from self._variants(".".join((*classes, name)), _taken(each), inner, fixtures)

    def _members(self, owner: ast.ClassDef) -> list[ast.stmt]:
        """With those that it inherits from the file's earlier classes."""
        members = []
        for base in reversed(owner.bases):
            parent = self._classes.get(_called(base))
            if parent and parent.lineno < owner.lineno:
                members += self._members(parent)
        return [*members, *owner.body]

    def _variants(
        self, name: str, takes: list[str], marks: list[ast.expr], fixtures: dict[str, _Fixture]
    ) -> Iterator[FoundTest]:
        used = [*takes, *(each for each in fixtures if fixtures[each].is_always_used)]
        found: dict[tuple[str, ...], list[ast.expr] | None] = {}
        for mark in (self._meaning(each) for each in marks):
            if isinstance(mark, ast.Call) and _called(mark) == "usefixtures":
                used += [str(_constant(each)) for each in mark.args]
            if isinstance(mark, ast.Call) and _called(mark) == "parametrize":
                found |= self._parameters(mark)
        marked = {each for names in found for each in names}
        for each in used:  # which grows by what the fixtures take
            fixture = fixtures.get(each, _Fixture([], [], False))
            used += [other for other in fixture.takes if other not in used]
            if fixture.values != [] and each not in marked:
                found[(each,)] = fixture.values
        if FIXTURE not in used:
            return
        lists = {names: values for names, values in found.items() if values}
        if len(lists) < len(found):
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


def _taken(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]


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
