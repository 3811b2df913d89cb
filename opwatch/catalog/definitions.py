"""What the names of a Python file stand for, as far as reading it and the files that it imports can tell."""

import ast
import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
ALL_NAMES = "*"  # among a file's names, it stands for those that it imports with a star from an unread module


class Definition(NamedTuple):
    """A function or a class."""

    node: Function | ast.ClassDef
    file: "PythonFile"
    bases: list["Meaning"]  # with what its name stood for before, if it is not certain to replace that
    is_certain: bool  # it is in no block, such as an `if`


class Unread(NamedTuple):
    """Something from a module whose text is not at hand."""

    module: str


class PythonFile:
    """A file that doesn't parse has nothing."""

    def __init__(self, path: Path, source: str | bytes) -> None:
        self.path = path
        self.body: list[ast.stmt] = []
        self.names: dict[str, Meaning] = {}
        with contextlib.suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            self.body = ast.parse(source).body


Meaning = Definition | PythonFile | Unread | None  # None is for what can hold no test, such as the standard library


class Reader:
    """It looks for absolute imports in `folders`, and reads the files that `may_read` accepts, each once."""

    def __init__(self, folders: list[Path], may_read: Callable[[Path], bool]) -> None:
        self._folders, self._may_read = folders, may_read
        self._files: dict[Path, PythonFile] = {}

    def read(self, path: Path, source: str | bytes) -> PythonFile:
        file = self._files[path] = PythonFile(path, source)
        self.bind(file.body, file, file.names)
        return file

    def bind(self, body: list[ast.stmt], file: PythonFile, names: dict[str, Meaning]) -> None:
        """Adds to `names` what the statements of a file, or of a class in it, define and import."""
        for statement in _statements(body):
            match statement:
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    bases = [self._meaning(each, file.names | names) for each in getattr(statement, "bases", ())]
                    if statement not in body:
                        bases.append(names.get(statement.name))
                    names[statement.name] = Definition(statement, file, bases, statement in body)
                case ast.Import():
                    for alias in statement.names:
                        bound = alias.name if alias.asname else alias.name.partition(".")[0]
                        names[alias.asname or bound] = self.module(bound, file)
                case ast.ImportFrom():
                    module = self.module(statement.module or "", file, statement.level)
                    for alias in statement.names:
                        if alias.name != "*":
                            names[alias.asname or alias.name] = self._member(module, alias.name)
                        elif isinstance(module, PythonFile):
                            names.update(module.names)
                        elif module:
                            names[ALL_NAMES] = module
                case ast.Assign([ast.Name(name)], ast.Name() | ast.Attribute() as value):
                    if statement in body or name not in names:
                        names[name] = self._meaning(value, file.names | names)

    def module(self, name: str, importer: PythonFile, level: int = 0) -> Meaning:
        """By its name as `importer` writes it, after `level` dots."""
        parts = name.split(".")
        if not level and parts[0] in sys.stdlib_module_names:
            return None
        folders = importer.path.parents[level - 1 : level] if level else self._folders
        return self._first(folder.joinpath(*parts) for folder in folders) or Unread(name)

    def _first(self, stems: Iterable[Path]) -> PythonFile | None:
        """The first module or package that there is at one of these paths, which have no suffix."""
        for stem in stems:
            for path in (stem / "__init__.py", Path(f"{stem}.py")):
                with contextlib.suppress(OSError, ValueError, RecursionError):
                    if self._may_read(path):
                        return self._files.get(path) or self.read(path, path.read_bytes())
            if os.path.isdir(stem) and self._may_read(stem / "__init__.py"):
                return PythonFile(stem / "__init__.py", "")
        return None

    def _member(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, Definition):
            return Unread(owner.node.name)
        if not isinstance(owner, PythonFile):
            return owner
        if name in owner.names:
            return owner.names[name]
        return self._first([owner.path.parent / name]) or Unread(owner.path.name)

    def _meaning(self, node: ast.expr, names: dict[str, Meaning]) -> Meaning:
        match node:
            case ast.Name("object"):
                return None
            case ast.Name(name):
                return names.get(name, Unread(name))
            case ast.Attribute(owner, name):
                return self._member(self._meaning(owner, names), name)
            case ast.Subscript(generic):
                return self._meaning(generic, names)
        return Unread(ast.unparse(node))


def rebound(body: list[ast.stmt]) -> set[str]:
    """The names that a block, such as an `if`, may give another value."""
    found = set()
    for statement in body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            names = (each for each in _statements([statement]) if isinstance(each, ast.Name))
            found |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
    return found


def _statements(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """With those in blocks such as `if`, `try` and `with`, but not those in functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, Function | ast.ClassDef | ast.expr):
            yield from _statements(ast.iter_child_nodes(node))
