"""Telling machine code that has moved from code that has changed, in stripped libraries."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opwatch.catalog import workloads
from opwatch.measure.why import perf, placement, sides
from opwatch.measure.why.callers import CodeMap
from opwatch.measure.why.machine_code import Library, UnreadableError
from opwatch.verdicts.overall.code import CodeVerdict
from opwatch.verdicts.samples import FORWARD, SIDES
from tests.support.builds import LATEST, obtain
from tests.support.sampling import SETTINGS

CODE = """
#include <assert.h>
#include <math.h>
static float values[4096];
static volatile int passes = 1;
__attribute__((noinline)) static void Loop(long n) {
  assert(n > 0);
  for (long i = 0; i < n * passes; ++i) values[i & 4095] = values[i & 4095] * 0.5f + 1.25f;
  values[0] = tanf(values[1]);
}
void Run(long n) { for (int round = 0; round < 50; ++round) Loop(n); }
void* AddressOfLoop(void) { return Loop; }
"""
# Another function, import and array before the loop, whose check is now on another line.
MOVED = "#include <math.h>\nfloat more[99] = {1};\nfloat Unused(float x) { return 1 + erff(x); }\n" + CODE
WORKLOAD = """
import ctypes, os
import mxnet as mx

def step_of(name):
    run = ctypes.CDLL(f"{os.environ['KERNELS']}/lib{name}.so").Run
    return lambda: run(ctypes.c_long(20000))

def bench_moved(): return step_of("moved")
def bench_same(): return step_of("same")
def bench_changed(): return step_of("changed")
def bench_repeated(): return step_of("repeated")

def bench_operator():
    data, times = mx.nd.ones(4), len(os.environ["KERNELS"].rpartition("/")[2])
    return lambda: [mx.nd.exp(data) for _ in range(times)]
"""


def compiled(code, path):
    path = Path(path).absolute()
    path.parent.mkdir(exist_ok=True)
    path.with_name("kernel.c").write_text(code)
    command = ["cc", "-O2", "-fno-toplevel-reorder", "-shared", "-fPIC", "-s", "kernel.c", "-lm", "-o", path]
    subprocess.run(command, cwd=path.parent, check=True)
    return str(path)


def loop_in(path):
    """The library, and its function Loop, which has no name there."""
    loaded = ctypes.CDLL(path)
    loaded.AddressOfLoop.restype = ctypes.c_void_p
    library = Library(path)
    return library, library.function_at(
        library.address_of(CodeMap(os.getpid()).find(loaded.AddressOfLoop() + 5).offset)
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("", "", True),
        ("0.5f", "0.3f", False),
        ("i & 4095] =", "i & 2047] =", False),
        ("passes = 1", "passes = 2", False),
    ],
)
def test_a_function_is_known_by_its_instructions_and_constants_wherever_it_is(old, new, is_same):
    first, loop = loop_in(compiled(CODE, "libfirst.so"))
    second, other = loop_in(compiled(MOVED.replace(old, new), "libsecond.so"))
    assert loop.start != other.start
    assert (loop.fingerprint == other.fingerprint, second.has_twin_of(loop, first)) == (is_same, is_same)


@pytest.fixture(scope="module")
def library_bytes(tmp_path_factory):
    return Path(compiled(CODE, tmp_path_factory.mktemp("kernel") / "libwhole.so")).read_bytes()


@pytest.mark.quick
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_library_is_read_or_refused(library_bytes, data):
    damaged = bytearray(library_bytes[: data.draw(st.sampled_from([0, 60, 700, 8300, None, None, None]))])
    for at in data.draw(st.lists(st.integers(0, 700) | st.integers(8192, 8500), max_size=8)):
        damaged[at : at + 1] = data.draw(st.binary(min_size=1, max_size=1))
    Path("damaged.so").unlink(missing_ok=True)
    Path("damaged.so").write_bytes(damaged)
    with contextlib.suppress(UnreadableError):
        library = Library("damaged.so")
        for address in range(4096, 4800, 16):
            found = library.function_at(address)
            assert found is None or found.start <= address


def test_running_code_is_told_to_have_moved_or_changed():
    """The slowdown is stated and not measured, so no time decides this."""
    expected = {
        "moved": (MOVED, CodeVerdict.MOVED),
        "same": (CODE, None),
        "changed": (MOVED.replace("0.5f", "0.3f"), CodeVerdict.DIFFERS),
        "repeated": (MOVED.replace("round < 50", "round < 75"), CodeVerdict.CALLERS_DIFFER),
    }
    builds = {}
    for side in SIDES:
        for name, (code, _) in expected.items():
            compiled(code if side == "candidate" else CODE, f"{side}/lib{name}.so")
        builds[side] = obtain(LATEST).with_variables({"KERNELS": str(Path(side).absolute())})
    Path("kernels.py").write_text(WORKLOAD)
    cases = {case.op.removeprefix("bench_"): case for case in workloads.read("kernels.py")}
    found = {}
    with sides.started(builds, cases["same"], SETTINGS, builds["baseline"].framework.tracing_variables) as workers:
        for name in expected:
            for worker in workers.values():
                sides.prepare(worker, cases[name], FORWARD)
            found[name] = placement.compare(perf.find(), workers, 0.5)
        assert placement.make_the_same_calls(workers, cases["moved"], FORWARD)
        assert not placement.make_the_same_calls(workers, cases["operator"], FORWARD)
    assert found == {name: verdict for name, (_, verdict) in expected.items()}
