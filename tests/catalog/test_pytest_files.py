"""Files of pytest-benchmark tests as workloads. They run in this interpreter, as a build without a framework."""

import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch import locations
from opwatch.builds.build import Build, Pin
from opwatch.builds.process import ProbeError, ProbeProcess
from opwatch.catalog import files, pytest_files, workloads
from opwatch.catalog.catalog import Catalog
from opwatch.errors import InputError
from opwatch.frameworks.known import PLAIN
from opwatch.measure import parameters
from opwatch.pipeline.workspace import Workspace

pytestmark = pytest.mark.quick
QUICK_START = {
    "PYTHONPYCACHEPREFIX": "",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_benchmark.plugin",
}
CONFTEST = """
import pytest

@pytest.fixture(params=["a", "b"])
def letter(request):
    state = {"letter": request.param}
    yield state
    state.clear()

@pytest.fixture
def timed(benchmark):
    return benchmark

def pytest_benchmark_update_json(config, benchmarks, output_json):
    pass
"""
TESTS = """
import contextlib, decimal, itertools, time
import pytest
from .helpers import WIDTHS

SIZES = [1, *range(2, 4)]

def test_correctness():
    assert False

@pytest.mark.benchmark(group="ours")
@pytest.mark.parametrize("size", SIZES, ids=["one", "two", "three"])
@pytest.mark.parametrize("word, kind", [("x", int), pytest.param("y", float, id="wide")])
def test_grid(benchmark, size, word, kind, letter):
    benchmark.extra_info["size"] = size
    with decimal.localcontext() as context:
        context.prec = 7
        benchmark(lambda: f"{size} {word} {letter['letter']} {decimal.getcontext().prec}")

class Shared:
    @pytest.mark.parametrize(("left", "right"), list(itertools.product([1, 2], [3])))
    def test_rounds(self, timed, left, right):
        timed.pedantic(lambda a, b: f"{a + b}", (left,), {"b": right}, rounds=5)

class TestSums(Shared):
    pass

@pytest.mark.parametrize("width", WIDTHS)
def test_imported(benchmark, width):
    benchmark(str, width)

@pytest.mark.skipif(True, reason="no GPU")
def test_skipped(benchmark):
    benchmark(str)

def test_lacking(benchmark):
    import no_such_module

def test_prepared(benchmark):
    events = []

    def setup():
        time.sleep(0.06)
        events.append("set")
        return (["b", "a"],), {"joint": "-"}

    def target(letters, joint):
        return joint.join([letters.pop(), *events[:3]])

    benchmark.pedantic(target, setup=setup, teardown=lambda letters, joint: events.append(letters[0]))

if not SIZES:
    def test_absent(benchmark):
        benchmark(str)

def test_idle(benchmark):
    pass

def test_package(benchmark):
    import croniter
    benchmark(lambda: "the build's" if hasattr(croniter, "croniter") else "the checkout's")
"""


@pytest.fixture(autouse=True)
def _project(_empty_folder):
    written = {
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--cov"\n',
        "conftest.py": CONFTEST,
        "croniter/__init__.py": "",
        "tests/__init__.py": "",
        "tests/helpers.py": "WIDTHS = [1, 2]",
        "tests/test_speed.py": TESTS,
    }
    for name, text in written.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def cases(name=""):
    return workloads.read(f"tests/test_speed.py{name}", PLAIN)


def answer(case, cores=None):
    """The text that its step returns, after it has been prepared twice."""
    with contextlib.closing(ProbeProcess(sys.executable, PLAIN.name, True, 4096, QUICK_START)) as probe:
        probe.ask("settle", 60, cores=cores or sorted(os.sched_getaffinity(0)), seed=0, shared=None)
        for _ in range(2):
            probe.ask("prepare", 60, case=case.model_dump(), phase="forward", keep_answer=True, elsewhere=None)
        probe.ask("save_answer", 60, path=str(Path("answer.npz").absolute()))
    with np.load("answer.npz") as arrays:
        return next(iter(arrays.values())).tobytes().decode()


def test_the_cases_are_those_that_pytest_collects():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-o", "addopts=", "-k", "grid or rounds"]
    collected = [line for line in subprocess.check_output(command, text=True).splitlines() if "::" in line]
    found = [case for case in cases() if case.op in ("test_grid", "TestSums.test_rounds")]
    assert len({case.id for case in found}) == len(collected) == 14
    assert "test_correctness" not in {case.op for case in cases()}
    assert {case.id for case in Catalog("tests", PLAIN).suite("quick")} == {case.id for case in cases()}
    assert files.read(files.inline(found), PLAIN) == found  # as in an issue's command


def test_a_step_runs_with_its_parameters_inside_its_fixtures_and_by_its_stored_text():
    grid, rounds = cases("::test_grid")[-1], cases("::TestSums::test_rounds")[-1]
    assert (grid.inputs, rounds.inputs) == ({"size": 3, "word,kind": "wide", "letter": "b"}, {"left": 2, "right": 3})
    Path("tests/test_speed.py").write_text("")
    assert (answer(grid), answer(rounds)) == ("3 y b 7", "5")


def test_the_package_under_test_is_the_builds_and_no_part_of_the_id():
    (case,) = cases(":test_package")
    assert sorted(case.files) == ["../conftest.py", "__init__.py", "helpers.py"]
    assert answer(case) == "the build's"


def test_tests_and_their_conftest_may_lie_inside_the_package_under_test():
    fixture = "import pytest\n@pytest.fixture\ndef {0}():\n    return {0!r}\n"
    test = "import croniter\nfrom . import helpers\ndef test_inside(benchmark, outer, inner):\n"
    test += "    benchmark(lambda: f'{outer} {inner} {helpers.WORD} {hasattr(croniter, \"croniter\")}')\n"
    written = {"__init__.py": "", "conftest.py": fixture.format("inner"), "helpers.py": "WORD = 7", "test_in.py": test}
    Path("croniter/tests").mkdir()
    Path("croniter/conftest.py").write_text(fixture.format("outer"))
    for name, text in written.items():
        Path("croniter/tests", name).write_text(text)
    (case,) = workloads.read("croniter/tests/test_in.py", PLAIN)
    assert answer(case) == "outer inner 7 True"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_workloads_own_processes_get_all_cores_however_they_are_started(method):
    Path("loading.py").write_text(
        "import multiprocessing, os\ndef bench_loading():\n"
        f"    pool = multiprocessing.get_context({method!r}).Pool(1)\n"
        "    return lambda: str([len(os.sched_getaffinity(0)), len(pool.apply(os.sched_getaffinity, [0]))])\n"
    )
    (case,) = workloads.read("loading.py", PLAIN)
    cores = sorted(os.sched_getaffinity(0))
    assert answer(case, cores[:1]) == str([1, len(cores)])


def test_an_edit_of_the_checkout_beside_a_workload_counts_only_if_the_builds_lack_that_package():
    Path("beside.py").write_text("import croniter, tests.helpers\ndef bench_beside():\n    return dict\n")
    (case,) = workloads.read("beside.py", PLAIN)
    Path("croniter/__init__.py").write_text("from . import more")
    Path("croniter/more.py").write_text("")
    assert case.changed_file().endswith("croniter/__init__.py has changed")
    assert case.changed_file({"croniter"}) is None
    Path("tests/helpers.py").write_text("")
    assert case.changed_file({"croniter", "helpers"}).endswith("helpers.py has changed")


def counted(found):
    pin = Pin(kind="interpreter", source=sys.executable, key="", framework=PLAIN.name)
    facts = {"packages": {"pytest-benchmark": "5"}, "python_version": "3", "variables": QUICK_START}
    build = Build.model_construct(pin=pin, python=sys.executable, **facts)
    locations.cache().mkdir(exist_ok=True)
    return parameters.counted(found, lambda: build, Workspace().settings.measure)


def test_parameters_that_the_text_does_not_show_are_counted_in_the_build():
    found = counted(cases("::test_imported"))
    assert [case.inputs for case in found] == [{"width": 1}, {"width": 2}]
    assert [case.id for case in files.read(files.inline(found), PLAIN)] == [case.id for case in found]
    assert answer(found[1]) == "2"


def test_a_value_is_found_by_its_label_wherever_a_build_has_it():
    Path("tests/test_speed.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('word, size', eval(open('values').read()))\n"
        "def test_it(benchmark, word, size): benchmark(lambda: word * size)"
    )
    Path("values").write_text("[('a', 1), ('b', 2)]")
    first, second = counted(cases())
    Path("values").write_text("[('b', 2), ('a', 3)]")
    assert answer(second) == "bb"
    assert counted(cases())[0].id == second.id
    with pytest.raises(ProbeError, match=r"word,size does not have the value .*a.*1.* in this build"):
        answer(first)


def test_a_list_that_a_condition_may_replace_is_counted_in_the_build():
    source = "N = [1]\nif NEW: N = [2]\n@parametrize('n', N)\ndef test_it(benchmark, n): pass"
    assert [each.choices for each in pytest_files.tests_in(Path("test_it.py"), source)] == [pytest_files.UNCOUNTED]


HIDDEN = """
import contextlib
import numpy as np
from . import shared
from .shared import Base, wrapped, plain, test_borrowed

if True:
    def test_if(benchmark): pass
else:
    def test_if(): pass
try:
    def test_try(benchmark): pass
finally:
    with contextlib.nullcontext():
        class TestWith:
            def test_it(self, benchmark): pass

def test_wrapped(wrapped): pass
def test_plain(plain, np=np): pass
def test_asking(request): request.getfixturevalue("benchmark")(str, "asked")
class TestHeir(Base): pass
class TestDotted(shared.Base): pass
"""
SHARED = """
import pytest

@pytest.fixture
def wrapped(benchmark): return benchmark
@pytest.fixture
def plain(): pass
def test_borrowed(benchmark): pass
class Base:
    @pytest.mark.parametrize("size", [7])
    def test_it(self, wrapped, size): wrapped(str, size)
"""


def test_no_benchmark_is_left_out_however_it_is_defined():
    Path("tests/shared.py").write_text(SHARED)
    Path("tests/test_speed.py").write_text(HIDDEN)
    functions = {f"test_{name}" for name in ("if", "try", "wrapped", "asking", "borrowed")}
    assert {case.op for case in cases()} == functions | {f"Test{name}.test_it" for name in ("With", "Heir", "Dotted")}
    assert answer(*cases("::test_asking")) == "asked"
    assert answer(*counted(cases("::TestHeir::test_it"))) == "7"


def test_a_folder_keeps_a_file_that_never_spells_out_the_fixture():
    Path("tests/test_speed.py").write_text("def test_it(timed): pass")
    assert [case.op for case in Catalog("tests", PLAIN).suite("quick")] == ["test_it"]


def test_a_file_in_which_only_running_would_show_a_benchmark_is_refused_until_its_tests_are_named():
    text = "def test_it(request): request.getfixturevalue(NAME)\ndef test_seen(benchmark): pass"
    Path("tests/test_speed.py").write_text(text)
    with pytest.raises(InputError, match=r"whether test_it has a benchmark.*Name each test"):
        cases()
    assert [case.op for case in cases("::test_it") + cases("::test_seen")] == ["test_it", "test_seen"]


PLUGIN = """
import pytest

@pytest.fixture(params=[4])
def fast(benchmark, request): return lambda function: benchmark(function, request.param)
@pytest.fixture
def helpful(): pass
def test_starred(benchmark): pass
class Base:
    def test_inherited(self, benchmark): pass
"""


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("def test_it(fast): fast(str)", ["test_it"]),
        ("def test_it(helpful, tmp_path): pass", []),
        (
            "from installed import *\nclass TestIt(Base): pass\ndef test_odd(undefined): pass",
            ["test_starred", "TestIt.test_inherited", "test_odd"],
        ),
    ],
)
def test_benchmarks_that_come_from_installed_packages_are_found_by_pytest(text, found, monkeypatch, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "installed.py").write_text(PLUGIN)
    monkeypatch.setitem(QUICK_START, "PYTHONPATH", str(site))
    monkeypatch.setitem(QUICK_START, "PYTEST_PLUGINS", "pytest_benchmark.plugin,installed")
    Path("tests/test_speed.py").write_text(f"{text}\ndef test_seen(benchmark): pass")
    seen, others = cases()
    assert (seen.op, others.op) == ("test_seen", "other_tests")
    listed = counted([seen, others])[1:]
    assert sorted(case.op for case in listed) == sorted(found)
    assert [case.id for case in files.read(files.inline([seen, *listed]), PLAIN)[1:]] == [case.id for case in listed]
    if found == ["test_it"]:
        assert answer(listed[0]) == "4"


def test_a_file_of_workloads_is_not_taken_for_tests_because_of_a_helper():
    Path("steps.py").write_text("from installed import *\ndef test_accuracy(model): pass\ndef bench_it(): return list")
    assert [case.op for case in workloads.read("steps.py", PLAIN) + workloads.read("steps.py:bench_it", PLAIN)] == [
        "bench_it",
        "bench_it",
    ]


def test_the_setup_and_teardown_of_a_pedantic_benchmark_run_around_each_call_and_are_not_timed():
    (case,) = cases("::test_prepared")
    assert answer(case) == "a-set-b-set"  # by its second preparation
    with contextlib.closing(ProbeProcess(sys.executable, PLAIN.name, True, 4096, QUICK_START)) as probe:
        probe.ask("settle", 60, cores=sorted(os.sched_getaffinity(0)), seed=0, shared=None)
        first = probe.ask("prepare", 60, case=case.model_dump(), phase="forward", keep_answer=False, elsewhere=None)
        sampled, watched = probe.ask("sample", 60, calls=6000, batch=6), probe.ask("watch", 60, calls=1000)
    assert max(first["first_ns"], sampled[0], min(watched[0])) < 6e7  # which is the least that a setup takes


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("test_imported", "error", "width has 2 values here, and had another count"),
        ("test_skipped", "unsupported", "pytest skips it: no GPU"),
        ("test_lacking", "error", "No module named 'no_such_module'. Add its package with --with"),
        ("test_absent", "error", "pytest does not find it in this build"),
        ("test_idle", "error", "ended without calling benchmark"),
    ],
)
def test_a_test_that_times_nothing_says_why(name, status, reason):
    with pytest.raises(ProbeError, match=reason) as raised:
        answer(*cases(f"::{name}"))
    assert raised.value.status == status


def collections():
    """Texts of Python that make a collection."""
    simple = st.sampled_from(["[1, 2]", "(0.5,)", "['a', 'a', 'b']", "range(3)", "range(1, 9, 4)", "{'x': 1, 'y': 2}"])
    forms = ["list({}) + list({})", "[*{}, *{}]", "product({}, {})", "zip({}, {})", "[a for a in {} for b in {}]"]
    return st.recursive(simple, lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=4)


def test_parameters_are_counted_as_python_counts_them():
    @given(collections())
    def check(text):
        source = f"@parametrize('value', {text})\ndef test_it(benchmark, value): pass"
        found = list(pytest_files.tests_in(Path("tests/test_it.py").absolute(), source))
        assert len({str(each.labels) for each in found}) == len(list(eval(text, {"product": itertools.product})))

    check()
