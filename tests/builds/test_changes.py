"""What has changed is never measured under its old id: an interpreter, or a file of a case."""

import json
import math
import os
import subprocess
from pathlib import Path

import pytest

from opwatch import hostlock, locations, settings
from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.builds.installation import Installation
from opwatch.catalog import files, shipped, workloads
from opwatch.catalog.case import Case, library_path
from opwatch.errors import InputError
from opwatch.measure import sampler
from opwatch.verdicts.judge import judge
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import TimingId, gather
from opwatch.verdicts.sampling import Survey
from tests.support.builds import LATEST, OLD, customised, obtain, site_packages


def write(path, text):
    """Always with the same date, as an archive or an image may give its files."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    os.utime(path, (1e9, 1e9))


def measure(build, case):
    measuring = settings.load(settings.DEFAULTS).measure
    with hostlock.exclusive():
        return sampler.measure({"candidate": build}, [case], Survey(1, metrics=("time",)), measuring, math.inf).samples


def failures(build, case):
    return {(sample.status, sample.reason) for sample in measure(build, case) if sample.status != "ok"}


def workload(source):
    write("own/w.py", source)
    return workloads.read("own/w.py")[0]


@pytest.fixture
def python():
    return os.path.abspath(customised("env", "", OLD))


def test_an_interpreters_id_covers_every_package(python):
    site = site_packages(python)
    write(site / "linked.pth", str(Path("linked").absolute()))
    receipt = {"url": Path("hooked project").absolute().as_uri(), "dir_info": {"editable": True}}
    write(site / "hooked-1.0.dist-info/direct_url.json", json.dumps(receipt))
    parts = [site / "text/__init__.py", site / "text/words.txt", "env/lib/libblas.so.3"]
    parts += ["linked/mine/__init__.py", "linked/mine/config.json", "hooked project/src/theirs.py"]
    for path in parts:
        write(path, "1")
    build = obtain(python)
    for path in parts:
        write(path, "2")
        assert not build.is_unchanged(), path
        write(path, "1")
    for path in (
        "linked/results.json",
        "linked/mine/run.log",
        "linked/.git/x.py",
        site / "hooked-1.0.dist-info/RECORD",
    ):
        write(path, "no code")
    assert pins.pin(python, Path()) == build.pin
    write(site / "new.py", "")
    assert pins.pin(python, Path()).key == obtain(python).id != build.id
    with pytest.raises(InputError, match="no longer the build that was planned"):
        environments.obtain(build.pin)


@pytest.mark.quick
def test_a_file_that_another_environment_links_to_is_not_taken_for_the_newest():
    for name in ("shared/module.py", "edited/module.py"):
        write(f"site-packages/{name}", "")
    os.utime("site-packages/shared", (1e9, 1e9))
    while os.path.getctime("site-packages/shared/module.py") <= os.path.getctime("site-packages/edited/module.py"):
        Path("elsewhere.py").unlink(missing_ok=True)
        os.link("site-packages/shared/module.py", "elsewhere.py")
    installation = Installation(import_path=["site-packages"], binaries=["missing"], prefixes=[])
    assert installation.newest_file() == "site-packages/edited/module.py"


def test_an_interpreter_is_one_build_for_airflows_tasks_and_for_the_gate(python, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("ours").absolute()))
    write("ours/text.py", "1")
    for_the_gate = pins.pin(python, Path())
    monkeypatch.setenv("PYTHONPATH", str(locations.BUNDLE), prepend=os.pathsep)
    assert pins.pin(python, Path()) == for_the_gate
    write("ours/text.py", "2")
    assert pins.pin(python, Path()) != for_the_gate


def test_a_package_that_was_edited_runs_as_it_is_now_and_only_under_its_new_id(python):
    package = site_packages(python) / "text.py"
    write(package, "def step(): 1 / 1")
    before, case = obtain(python), workload("import text\ndef bench_it(): return text.step")
    assert not failures(before, case)
    write(package, "def step(): 1 / 0")
    with pytest.raises(InputError, match=f"has changed since the run was planned, and its newest file is {package}"):
        measure(before, Case(op="exp", inputs={"data": [4]}))
    assert "ZeroDivisionError" in str(failures(obtain(python), case))


def test_a_module_runs_as_it_is_now_and_only_under_its_new_id():
    source = "def bench_it():\n    import net\n    return net.step"
    write("own/net.py", "def step(): 1 / 1")
    before = workload(source)
    assert not failures(obtain(OLD), before)
    write("own/net.py", "def step(): 1 / 0")
    assert failures(obtain(OLD), before) == {("changed", f"{Path('own/net.py').absolute()} has changed")}
    assert "ZeroDivisionError" in str(failures(obtain(OLD), workload(source)))


def test_a_file_that_changes_while_it_is_measured_gives_no_time():
    write("own/words.txt", "old")
    case = workload("READS = ['words.txt']\ndef bench_it(): return lambda: open('own/words.txt', 'w').write('new')")
    samples = measure(obtain(OLD), case)
    assert [sample.status for sample in samples] == ["changed"]
    judged = judge(TimingId(case.id, "forward"), gather(samples), {}, Rules(0.05, 0.002))
    assert {(each.verdict, each.kind) for each in judged} == {("skipped", "case_changed")}


@pytest.mark.parametrize(
    ("module", "loading"),
    [
        ("net.py", "import pickle; pickle.loads(b'cnet\\nstep\\n.')"),
        ("../lib/net.py", "import sys; sys.path.append('LIB'.lower()); import net"),
    ],
)
def test_an_own_module_that_the_id_misses_is_refused_until_it_is_declared(module, loading):
    write(os.path.normpath(f"own/{module}"), "def step(): ...")
    source = f"{loading}\ndef bench_it(): return int\n"
    assert "net.py, which its id does not cover. List that file in READS" in str(
        failures(obtain(OLD), workload(source))
    )
    assert not failures(obtain(OLD), workload(f"{source}READS = [{module!r}]"))


@pytest.mark.quick
def test_a_compiled_checkouts_id_covers_the_libraries_beside_its_own():
    subprocess.run(["git", "init", "--quiet", "checkout"], check=True)
    for path in ("python/mxnet/__init__.py", "build/libmxnet.so", "build/3rdparty/libdnnl.so.1"):
        write(f"checkout/{path}", "1")
    before = pins.pin("./checkout", Path())
    write("checkout/build/3rdparty/libdnnl.so.1", "2")
    assert pins.pin("./checkout", Path()).key != before.key


@pytest.mark.acceptance
def test_a_library_is_compiled_again_after_its_header_has_changed():
    write("square.cc", '#include "own.h"\n' + library_path("square.cc").read_text())
    ours = next(case for case in shipped.suite("full") if case.library == "square.cc")
    entry = json.dumps([{"op": ours.op, "inputs": ours.inputs, "library": "square.cc"}])
    write("own.h", "")
    assert not failures(obtain(LATEST), files.read(entry)[0])
    write("own.h", "#error edited")
    assert "edited" in str(failures(obtain(LATEST), files.read(entry)[0]))
