"""Running a pytest-benchmark test as a workload. Its step is what it hands to the fixture `benchmark`.

The step is only valid inside that call, among the test's fixtures and `with` blocks. So the call never returns: the
probe goes on answering its requests from there.
"""

from __future__ import annotations

import enum
import functools
import importlib
import os
import sys
import types
import zlib
from typing import Any, Callable, Iterator

from .timing import UNTIMED

FIXTURE = "benchmark"
TOOLS_VARIABLE = "OPWATCH_TOOLS"  # the folder that has pytest for each version of Python, for builds that lack it
NOTHING_COLLECTED = 5  # an exit status of pytest
BY_LABEL = 0  # in place of a choice's count: its first number is then a label's checksum, and no position


class NotStartedError(BaseException):
    """Asks the server to start the test, and to take up the same request inside it."""


class SkippedError(Exception):
    pass


class PytestError(Exception):
    pass


class _Reached:
    """How far this process's test has come."""

    step: Callable[[], Any] | None = None
    function: Any = None
    error: BaseException | None = None


class PreparedStep:
    """What `benchmark.pedantic` makes of a setup or a teardown. Each runs once for every call, and is not timed."""

    def __init__(self, step: functools.partial[Any], setup: Any, teardown: Any) -> None:
        self.target: Callable[..., Any] = step.func
        self._arguments, self._named, self._setup, self._teardown = step.args, step.keywords, setup, teardown

    def __call__(self) -> Any:
        before = UNTIMED.wall_ns
        if self._setup:
            UNTIMED.run(self._take_arguments)
        result = self.target(*self._arguments, **self._named)
        if self._teardown:
            UNTIMED.run(self._tear_down)
        UNTIMED.a_call_ns = UNTIMED.wall_ns - before
        return result

    def _take_arguments(self) -> None:
        """The last call's are freed here too."""
        self._arguments, self._named = self._setup() or (self._arguments, self._named)

    def _tear_down(self) -> None:
        self._teardown(*self._arguments, **self._named)


def tools_folder(tools: str, python_version: str) -> str:
    return os.path.join(tools, "pytest-" + ".".join(python_version.split(".")[:2]))


def choice_of(label: str) -> tuple[int, int]:
    """It finds the value that has this label, wherever a build or a process has it in the list."""
    return zlib.crc32(label.encode()), BY_LABEL


def step() -> tuple[Callable[[], Any], Any]:
    """With the test's function."""
    if _Reached.error:
        raise _Reached.error
    if not _Reached.step:
        raise NotStartedError
    return _Reached.step, _Reached.function


def has_started() -> bool:
    return bool(_Reached.step or _Reached.error)


def run(case: dict[str, Any], serve: Callable[[], None]) -> None:
    """Calls `serve` once the test has reached its benchmark, or has failed to."""

    def hand_over(timed: Callable[[], Any]) -> None:
        _Reached.step = timed
        serve()
        os._exit(0)

    try:
        status = _pytest(case, _plugin(case, hand_over, {}))
        if status == 0:
            raise PytestError("it ended without calling benchmark. Hand the work to that fixture")
        if not _Reached.function:
            raise PytestError(
                f"pytest does not find it in this build (exit status {status}). Run pytest on the file to see why, "
                "and use skipif for a test that needs a condition"
            )
        raise PytestError(f"pytest cannot run it (exit status {status}). Run pytest on the file to see why")
    except BaseException as error:
        _note(error)
    serve()


def parameters(case: dict[str, Any]) -> dict[str, list[str]]:
    """By the names that are parametrized together, a label for each value. The test is not run."""
    labels: dict[str, list[str]] = {}
    _pytest(case, _plugin(case, lambda _: None, labels), "--collect-only")
    if not _Reached.function:
        raise PytestError("pytest does not find it")
    return labels


def benchmarks(case: dict[str, Any]) -> list[str]:
    """The tests of the case's file that get the fixture `benchmark`, or one that nothing defines and so may get it."""
    names: list[str] = []

    class Listing:
        def pytest_itemcollected(self, item: Any) -> None:
            taken = set(getattr(item, "fixturenames", ()))
            if FIXTURE in taken or (taken and taken.difference(["request"], item._fixtureinfo.name2fixturedefs)):
                names.append(".".join([*item.parent.nodeid.split("::")[1:], item.originalname]))

    plugins = [_plugin(case, lambda _: None, {}), Listing()]
    status = _main(case["workload"], "test bench", "Test Bench", plugins, "--collect-only")
    if status not in (0, NOTHING_COLLECTED):
        raise PytestError(f"pytest cannot collect its tests (exit status {status})")
    return list(dict.fromkeys(names))


def _pytest(case: dict[str, Any], plugin: object, *more: str) -> int:
    *classes, function = case["op"].split(".")
    return _main("::".join([case["workload"], *classes, function]), function, " ".join(classes), [plugin], *more)


def _main(test: str, functions: str, classes: str, plugins: list[object], *more: str) -> int:
    """`functions` and `classes` say how the names of those that are to be collected start."""
    settings = ["addopts=", f"python_functions={functions}", f"python_classes={classes}"]
    flags = ["--quiet", "--capture=no", "--assert=plain", "-pno:cacheprovider", "-pno:faulthandler", *more]
    flags += [f"--override-ini={each}" for each in settings]
    return int(importlib.import_module("pytest").main([test, *flags], plugins))


def _note(error: BaseException | None) -> None:
    _Reached.error = _Reached.error or error


def _plugin(
    case: dict[str, Any], hand_over: Callable[[Callable[[], Any]], None], labels: dict[str, list[str]]
) -> object:
    """It runs the case's own text with the case's own parameters, and fills `labels` for all that there are."""
    sys.path.append(tools_folder(os.environ[TOOLS_VARIABLE], sys.version))
    pytest = importlib.import_module("pytest")

    def note(error: BaseException) -> None:
        if isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
            error = SkippedError(f"pytest skips it: {error}")
        elif isinstance(error, pytest.FixtureLookupError):
            error = PytestError(
                f"it takes the fixture {error.argname}, which nothing defines. Add its plugin with --with"
            )
        _note(error)

    class StoredFile(pytest.Module):  # type: ignore[misc, name-defined]
        def _getobj(self) -> types.ModuleType:
            try:
                return _imported(case["workload"], case["source"])
            except BaseException as error:
                note(error)
                raise

    class Plugin:
        @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator]
        def pytest_load_initial_conftests(self) -> Iterator[None]:
            _take_over(importlib.import_module("pytest_benchmark.fixture").BenchmarkFixture, hand_over)
            outcome: Any = yield
            if outcome.excinfo:
                note(outcome.excinfo[1].__cause__ or outcome.excinfo[1])

        @pytest.hookimpl(optionalhook=True)  # type: ignore[untyped-decorator]
        def pytest_collect_directory(self, path: Any, parent: Any) -> Any:
            """As a package, it would be imported from the checkout, and not from the build."""
            return pytest.Dir.from_parent(parent, path=path)

        def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
            return StoredFile.from_parent(parent, path=module_path)

        @pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_generate_tests(self, metafunc: Any) -> None:
            if metafunc.definition.nodeid.split("::")[1:] == case["op"].split("."):
                _Reached.function = metafunc.function
                metafunc.parametrize = _choosing(metafunc.parametrize, case, labels)

        def pytest_runtest_makereport(self, call: Any) -> None:
            if call.excinfo:
                note(call.excinfo.value)

    return Plugin()


def import_root(folder: str) -> str:
    """The nearest folder, from this one up, that is no package."""
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        folder = os.path.dirname(folder)
    return folder


def _imported(path: str, source: str) -> types.ModuleType:
    """Under the name that pytest would give it. The text is the case's, whatever the file has by now."""
    root = import_root(os.path.dirname(path))
    names = os.path.splitext(os.path.relpath(path, root))[0].split(os.sep)
    sys.path.insert(0, root)
    module = types.ModuleType(".".join(names))
    module.__file__, module.__package__, sys.modules[module.__name__] = path, ".".join(names[:-1]), module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _choosing(
    parametrize: Callable[..., None], case: dict[str, Any], labels: dict[str, list[str]]
) -> Callable[..., None]:
    """pytest's `parametrize`, but for the one value that the case stands for."""

    def with_one(
        argnames: Any, argvalues: Any, indirect: Any = False, ids: Any = None, scope: Any = None, **_: Any
    ) -> None:
        values, key = list(argvalues), ",".join(_names(argnames))
        labels[key] = _labels(values)
        try:
            chosen = [values[_position(case, key, labels[key])]] if values or key in case["choices"] else []
        except PytestError as error:
            _note(error)
            chosen = []
        parametrize(argnames, chosen, indirect=indirect, scope=scope)

    return with_one


def _names(argnames: Any) -> list[str]:
    return argnames.replace(",", " ").split() if isinstance(argnames, str) else list(argnames)


def _position(case: dict[str, Any], key: str, labels: list[str]) -> int:
    """Of the case's value, among those that the names in `key` have here."""
    at, count = case["choices"].get(key, (0, 1))
    if count == BY_LABEL:
        choices = [choice_of(label) for label in labels]
        if (at, count) not in choices:
            raise PytestError(
                f"{key} does not have the value {case['inputs'].get(key)} in this build. "
                "Write the values as a list, in the file or in its conftest.py"
            )
        return choices.index((at, count))
    if count != len(labels):
        raise PytestError(
            f"{key} has {len(labels)} values here, and had another count when the cases were selected. "
            "Write them as a list, in the file or in its conftest.py"
        )
    return int(at)


def _labels(values: list[Any]) -> list[str]:
    """Values that are written alike are numbered."""
    texts = [_text(value) for value in values]
    labels = []
    for at, text in enumerate(texts):
        label = text[1:-1] if isinstance(values[at], str) and text.startswith("'") else text
        if len(label) > 60:
            label = f"{label[:51]} {zlib.crc32(text.encode()):08x}"
        earlier = texts[:at].count(text)
        labels.append(f"{label} #{earlier + 1}" if earlier else label)
    return labels


def _text(value: Any, depth: int = 0) -> str:
    """It is the same in every process: it has no address, no order of a set, and no content of an array."""
    kind = type(value).__name__
    if depth > 4:
        return kind
    if kind == "ParameterSet":
        return _text(value.values[0] if len(value.values) == 1 else tuple(value.values), depth)
    if isinstance(value, enum.Enum):
        return ascii(value.name)[1:-1]
    if isinstance(value, (str, bytes)):
        return ascii(value)
    if isinstance(value, (list, tuple)):
        return "(" + ", ".join(_text(each, depth + 1) for each in value) + ")"
    if isinstance(value, (set, frozenset, dict)):
        members = value.items() if isinstance(value, dict) else value
        return "{" + ", ".join(sorted(_text(each, depth + 1) for each in members)) + "}"
    if hasattr(value, "__name__"):
        return ascii(value.__name__)[1:-1]
    if getattr(value, "shape", ()):
        return kind + _text(tuple(value.shape), depth + 1)
    if " at 0x" in str(value) or hasattr(value, "__dataclass_fields__"):
        return kind + _text(getattr(value, "__dict__", {}), depth + 1)
    return ascii(str(value))[1:-1]


def _take_over(fixture: Any, hand_over: Callable[[Callable[[], Any]], None]) -> None:
    """Replaces the two methods of pytest-benchmark's fixture that would time a function."""

    def call(_: Any, function_to_benchmark: Any, *args: Any, **kwargs: Any) -> None:
        hand_over(functools.partial(function_to_benchmark, *args, **kwargs))

    def pedantic(_: Any, target: Any, args: Any = (), kwargs: Any = None, setup: Any = None, **more: Any) -> None:
        step = functools.partial(target, *args, **(kwargs or {}))
        hand_over(PreparedStep(step, setup, more.get("teardown")) if setup or more.get("teardown") else step)

    fixture.__call__, fixture.pedantic = call, pedantic
