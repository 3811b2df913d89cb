"""Users' workloads: functions that return the step to be timed, and pytest-benchmark tests. The probe runs them."""

import importlib.util
import itertools
import re
import symtable
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opwatch.catalog import pytest_files
from opwatch.catalog.case import CUSTOM, Case
from opwatch.credentials import line_with_credentials
from opwatch.errors import InputError, hint
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import DEFAULT, WITH_OPERATORS
from opwatch.probe.pytests import FIXTURE

PREFIX = "bench_"
MAX_BYTES = 256 << 10  # each case carries its file's text
MAX_FUNCTIONS = 100  # each gets processes of its own
_NAME = r"[A-Za-z_]\w{0,99}"


def split(written: str) -> tuple[str, str | None]:
    """FILE.py, FILE.py:NAME or pytest's FILE.py::CLASS::NAME, as the file and the function."""
    found = re.fullmatch(r"(.*\.py)::?([^/]*)", written, re.IGNORECASE | re.DOTALL)
    return (found[1], found[2].strip().replace("::", ".") or None) if found else (written, None)


def read(written: str, framework: Framework = DEFAULT) -> list[Case]:
    file, name = split(written)
    path = Path(file).expanduser().absolute()
    if cases := named(path, name, framework) if name else functions(path, framework):
        return cases
    raise InputError(
        f"{path} has no function whose name starts with {PREFIX}, and no test that takes the fixture "
        f"{FIXTURE}. Add one, or name a function as {file}:NAME."
    )


def functions(path: Path, framework: Framework, category: str = CUSTOM) -> list[Case]:
    source = _source(path)
    tests = list(itertools.islice(pytest_files.tests_in(path, source), MAX_FUNCTIONS + 1))
    names = [name for name in _top_level(source, only_defined=True) if name.startswith(PREFIX)]
    names = [name for name in names if all(name != test.name for test in tests)]
    require_few(path, len(names) + len(tests))
    cases = [_case(path, name, source, framework, category) for name in names]
    return cases + [_test_case(path, test, source, framework, category) for test in tests]


def named(path: Path, name: str, framework: Framework, category: str = CUSTOM) -> list[Case]:
    """A function's one case, or one for each of a test's parameters."""
    source = _source(path)
    if tests := pytest_files.tests_named(path, source, name):
        require_few(path, len(tests))
        return [_test_case(path, test, source, framework, category) for test in tests]
    if name not in _top_level(source, only_defined=False):
        raise InputError(f"{path} has no function {name!r}. {hint(name, _top_level(source, only_defined=True))}")
    return [_case(path, name, source, framework, category)]


def in_place_of(others: Case, names: Iterable[str]) -> list[Case]:
    """The tests that a file's OTHER_TESTS stands for, given the names of all that pytest has found in it."""
    path = Path(others.workload or "")
    seen = {test.name for test in pytest_files.tests_in(path, others.source or "")}
    unseen = [name for name in names if name not in seen]
    require_few(path, len(unseen))
    return [others.but(op=_checked(path, name)) for name in unseen]


def function(path: Path, name: str, inputs: dict[str, Any], framework: Framework) -> Case:
    """The one case of that name. For a test, `inputs` are its parameters."""
    cases = named(path, name, framework)
    if case := next((each for each in cases if each.inputs == inputs), None):
        return case
    if cases[0].choices == pytest_files.UNCOUNTED:  # the cases file says which of its parameters these are
        return cases[0].but(inputs=inputs)
    if not cases[0].inputs:
        raise InputError(f"The workload {name} makes its own inputs. Remove its inputs.")
    raise InputError(f"The test {name} has parameters. Give one set as its inputs, such as {cases[0].inputs_json}.")


def require_few(path: Path | str, count: int) -> None:
    if count > MAX_FUNCTIONS:
        raise InputError(f"{path} has more than the limit of {MAX_FUNCTIONS} workloads. Split it.")


def seems_to_have_any(path: Path) -> bool:
    """It never fails, since a DAG asks each time it is parsed. What is wrong with a file is said when it is read."""
    try:
        text = path.read_bytes().replace(b"\0", b"").decode(errors="replace")
    except OSError:
        return True
    if f"def {PREFIX}" in text or ("def test" in text and FIXTURE in text):
        return True
    return "test" in text.lower() and pytest_files.may_have_tests(path, text)


def line_of(case: Case) -> int:
    """Where its function starts."""
    found = re.search(rf"^[ \t]*(async )?def {case.op.rpartition('.')[2]}\b", case.source or "", re.MULTILINE)
    return found.string.count("\n", 0, found.start()) + 1 if found else 1


def _test_case(path: Path, test: pytest_files.FoundTest, source: str, framework: Framework, category: str) -> Case:
    return _case(path, test.name, source, framework, category, inputs=test.labels, choices=test.choices)


def _case(path: Path, name: str, source: str, framework: Framework, category: str, **of_test: Any) -> Case:
    """It is of `framework`, unless its file imports only another."""
    importing = r"^[ \t]*(import ([\w. ]+, *)*|from )"
    imported = [each.name for each in WITH_OPERATORS if re.search(rf"{importing}{each.name}\b", source, re.MULTILINE)]
    owner = imported[0] if imported and framework.name not in imported else framework.name
    fields = {"inputs": {}, "workload": str(path), "source": source, "category": category, **of_test}
    return Case(op=_checked(path, name), framework=owner, **fields).with_files()


def _checked(path: Path, name: str) -> str:
    if not re.fullmatch(rf"(?!__){_NAME}(\.(?!__){_NAME}){{0,3}}", name, re.ASCII):
        raise InputError(f"{path}: {name[:100]!r} cannot name a case. Use up to 100 ASCII letters, digits and _.")
    return name


def _source(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 10} KiB. Move some of it to a module.")
        source = importlib.util.decode_source(data)
    except OSError as error:
        raise InputError(f"Cannot read the workload {path}: {error.strerror}. Check the path.") from error
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    if line := line_with_credentials(source):
        raise InputError(
            f"{path}, line {line}: it holds a password or a token, and a workload's text is stored with the results. "
            "Have the workload read it from a file."
        )
    return source


def _top_level(source: str, only_defined: bool) -> list[str]:
    try:
        symbols = symtable.symtable(source, "workload", "exec").get_symbols()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Such a file costs only its own cases, which fail in the probe with the line.
        return list(dict.fromkeys(re.findall(rf"^def ({_NAME})", source, re.MULTILINE)))
    bound = (each for each in symbols if each.is_assigned() or each.is_imported())
    return [each.get_name() for each in bound if each.is_namespace() or not only_defined]
