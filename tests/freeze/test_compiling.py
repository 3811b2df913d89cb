"""Compiling the generated repository, which has the traits of MXNet's own tree."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import iced_x86
import pytest
from elftools.elf.elffile import ELFFile

from deploy.servers import wait_until
from opwatch import locations
from opwatch.builds.cache import environments
from opwatch.builds.cache.sharing import SharedBuilds
from opwatch.builds.source import compiling, pace
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks.known import DEFAULT
from opwatch.packages import conda
from opwatch.pipeline.workspace import Workspace
from opwatch.store.backend import Folder
from tests.support import kernels
from tests.support.builds import OLD, obtain
from tests.support.commands import OPWATCH, descendants, opwatch, rows, section, still_running
from tests.support.repository import CASES, Sources, head, log_of, night, steps

USE = """
import ctypes, json, mxnet
mxnet.base._LIB.UseLibraries.restype = ctypes.c_float
paths = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
print(json.dumps([mxnet.base._LIB.UseLibraries(), sorted(paths)]))
"""


def tree_of(pin):
    return Path(re.search(r"cmake -S (\S+)/source", log_of(pin))[1])


def loaded_by(build):
    """The libraries of a process that has called BLAS, LAPACK, OpenCV and the bundled projects."""
    kept = {name: os.environ[name] for name in os.environ if name.startswith("OPENBLAS_")}
    answer, paths = json.loads(subprocess.check_output([build.python, "-c", USE], env=kept | build.variables))
    assert answer == 16
    return [Path(path) for path in paths]


def named(pattern, paths):
    return [path for path in paths if re.match(pattern, path.name)]


def places_in_lines(library, pattern):
    """For the functions and arrays with such names: where in a cache line each starts, and each short loop in it."""
    places = {}
    with open(library, "rb") as file:
        elf = ELFFile(file)
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            if not re.fullmatch(pattern, symbol.name):
                continue
            starts = [symbol["st_value"]]
            if symbol["st_info"]["type"] == "STT_FUNC":
                file.seek(next(elf.address_offsets(starts[0])))
                for instruction in iced_x86.Decoder(64, file.read(symbol["st_size"]), ip=starts[0]):
                    if instruction.is_jcc_short_or_near and 0 < instruction.ip - instruction.near_branch_target < 64:
                        starts.append(instruction.near_branch_target)
            places.setdefault(symbol.name, []).extend(start % 64 for start in starts)
    return places


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if not path.is_dir()}


def test_a_checkout_is_left_as_it_was_and_its_build_needs_nothing_else(sources, monkeypatch, capsys):
    sources.edit("Not committed")
    before, store = files_in(sources.path), SharedBuilds(Folder(Path("store").absolute()))
    pin = Workspace().pin(str(sources.path), "mkl")
    monkeypatch.setattr(pace, "REPORT_SECONDS", 0)
    made = environments.obtain(pin)
    assert re.search(r"Compiling \S+ \(mkl\): \d+ of \d+ steps in \d+ s, about \d+ s left", capsys.readouterr().err)
    assert files_in(sources.path) == before
    assert (tree_of(pin) / "source/include/mkldnn/dnnl_config.h").exists()
    assert "GNU 8.5.0" in log_of(pin)
    assert places_in_lines(made.library, r"_Z4Spinv") == {"_Z4Spinv": [0, 0]}
    assert not re.search("example|openmp", "".join(steps(log_of(pin))))

    sources.edit("Edited again")
    again = Workspace().pin(str(sources.path), "mkl")
    environments.obtain(again)
    assert [step for step in steps(log_of(again)) if "Building" in step] == [
        "Building CXX object CMakeFiles/mxnet.dir/src/cost.cc.o"
    ]

    # Another host has neither the build folder nor the toolchain.
    commit = head(sources).model_copy(update={"key": pin.key})
    environments.obtain(commit, store)
    shutil.rmtree(tree_of(pin))
    monkeypatch.setenv("OPWATCH_CACHE", "elsewhere")
    fetched = environments.obtain(commit, store)
    assert (fetched.id, (locations.cache() / "trees").exists()) == (made.id, False)
    paths = [path for path in loaded_by(fetched) if "/numpy" not in str(path)]
    ours = named(r"lib(gomp|omp|openblas|lapack|stdc\+\+|gcc_s|opencv_\w+|jpeg|mkldnn|intgemm)\b", paths)
    assert {path.parent for path in ours} == {Path(fetched.library).parent}
    assert [len(named(pattern, paths)) for pattern in ("libg?omp", "lib(openblas|lapack)", "libopencv")] == [1, 1, 3]


def test_what_would_fail_at_the_link_fails_before_any_step(sources):
    sources.rewrite("CMakeLists.txt", "LIBRARIES lapack)", "LIBRARIES lapack3)")
    sources.commit("Link a library that nothing looks for")
    pin = head(sources)
    with pytest.raises(UnbuildableError, match=r"would fail at the link: ld: cannot find -llapack3"):
        environments.obtain(pin)
    assert steps(log_of(pin)) == []
    fetched = {path.parent.name for path in tree_of(pin).glob("source/3rdparty/**/.git")}
    assert fetched == {"extra", "intgemm", "mkldnn", "tvm"}

    sources.git("submodule", "deinit", "3rdparty/intgemm")
    with pytest.raises(InputError, match="lacks the submodule 3rdparty/intgemm"):
        environments.obtain(Workspace().pin(str(sources.path), "mkl"))


@pytest.mark.acceptance
def test_a_killed_compile_does_only_the_steps_that_were_left(sources, monkeypatch):
    for number in range(30):
        (sources.path / f"src/step_{number}.cc").write_text(f"#include <string>\nstd::string step_{number};\n")
    sources.commit("Add operators")
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    pin = head(sources)
    command = [*OPWATCH, "bench", pin.source, "--flavor", "mkl", "--cases", json.dumps(CASES)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: len(steps(log_of(pin))) >= 20 or first.poll(), 900, "half of the steps", pause=0.02)
        compilers = descendants(first)
        first.send_signal(signal.SIGKILL)
    assert still_running(compilers) == []
    before = log_of(pin)
    done, total = map(int, re.findall(r"^\[(\d+)/(\d+)\]", before, re.MULTILINE)[-1])
    assert 20 <= done < total

    assert "work" in environments.obtain(pin).operators
    resumed = steps(log_of(pin).removeprefix(before))
    print(f"Killed after {done} of {total} steps, and resumed with {len(resumed)}")
    assert total - done <= len(resumed) + 2 <= total - done + 4


def test_a_build_that_prints_its_environment_shows_no_secret(sources, monkeypatch):
    names = ["MXNET_GIT_TOKEN", "CMAKE_KEY", "CCACHE_REMOTE_STORAGE", "CUDA_HOOK", "OPENBLAS_X", "DNNL_X", "ANY"]
    for name in (*names, "OPWATCH_WEBHOOK_URL", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "s3cret")
    monkeypatch.setenv("https_proxy", "http://me:s3cret@127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("MXNET_EXEC_BULK_EXEC_TRAIN", "0")
    monkeypatch.setenv("MXNET_CPU_MEM_POOL_TYPE", "Round")
    shown = Path("shown").absolute()
    sources.rewrite("CMakeLists.txt", "project(mxnet C CXX)", "project(mxnet C CXX)\nexecute_process(COMMAND env)")
    printing = f"import os\nprint(os.environ, file=open({str(shown)!r}, 'a'))\nimport ctypes"
    sources.rewrite("python/mxnet/__init__.py", "import ctypes", printing)
    sources.commit("Print the environment")
    sources.configure(top=f'store.url = "s3://bucket"\ntracker.token_env = "{names[0]}"')
    pin = head(sources)
    environments.obtain(pin)
    assert "LDFLAGS=" in log_of(pin)
    assert re.search(r"'MXNET_EXEC_BULK_EXEC_TRAIN': '0'.*'MXNET_CPU_MEM_POOL_TYPE': 'Round'", shown.read_text())

    # A script keeps its owner's variables, but not opwatch's secrets under any name.
    monkeypatch.delenv("https_proxy")
    monkeypatch.setenv("THEIRS", "for the script")
    Path("script.py").write_text("import mxnet")
    opwatch("exec", "--flavor", "mkl", pin.source, "script.py")
    assert "for the script" in shown.read_text()
    assert "s3cret" not in shown.read_text() + log_of(pin)


def test_a_compile_that_runs_out_of_memory_goes_on_with_fewer_jobs(monkeypatch):
    def run(self, command, watch):
        tried.append(int(command[2]))
        if tried[-1] > fitting:
            raise self._failure("c++: fatal error: Killed signal terminated program cc1plus", "")
        self.tree.library.touch()

    monkeypatch.setattr(compiling.Compile, "run", run)
    work = compiling.Compile(compiling.Tree(Path(), 0, DEFAULT.recipes), None, Path("log"), "it")
    work.tree.output.mkdir()
    tried, fitting = [], 2
    work.build(8)
    assert tried == [8, 4, 2]
    fitting = 0
    with pytest.raises(compiling.OutOfMemoryError) as caught:
        work.build(2)
    assert not isinstance(caught.value, UnbuildableError)


@pytest.mark.parametrize(
    ("cores", "free_gb", "cuda", "jobs"), [(64, 16, False, 5), (4, 200, False, 4), (64, 32, True, 3), (8, 1, True, 1)]
)
def test_the_jobs_fit_the_memory_and_the_cores(monkeypatch, cores, free_gb, cuda, jobs):
    monkeypatch.delenv("CMAKE_BUILD_PARALLEL_LEVEL", raising=False)
    monkeypatch.setattr(pace.room, "available_bytes", lambda: free_gb * 10**9)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    assert pace.jobs(Recipe(flavor="cu101" if cuda else "mkl").requirements.gb_a_job) == jobs


@pytest.mark.acceptance
def test_harmless_commits_shift_no_kernel_loop_or_array_within_its_cache_line(sources):
    def places():
        sources.commit("A change")
        return places_in_lines(
            environments.obtain(head(sources)).library, r"_ZL4Once.*|_Z\d+loop_.*|_ZL\d(table|scratch)"
        )

    kernels.write(sources.path)
    before, draw = places(), random.Random(1)
    for number in range(20):
        kernels.change_harmlessly(sources.path, number, draw)
    assert len(before) > len(kernels.NAMES)
    assert {name: set(own) for name, own in places().items()} == {name: set(own) for name, own in before.items()}
    assert {place for own in before.values() for place in own} == {0}


@pytest.mark.acceptance
@pytest.mark.parametrize("version", ["1.5.1", "1.7.0", "2.0.0"])
def test_each_release_line_compiles_in_both_flavors(wheel, version):
    sources = Sources("upstream", wheel, version)
    if version == "1.5.1":
        (sources.path / "mklml").mkdir()
        shutil.copy(Path(obtain(OLD).library).with_name("libiomp5.so"), sources.path / "mklml")
        sources.commit("Stand in for the download")
    for flavor in ("native", "mkl"):
        made = environments.obtain(head(sources, flavor))
        made.prove_flavor(flavor)
        expected = "libiomp5.so" if (version, flavor) == ("1.5.1", "mkl") else "libgomp.so.1"
        assert [path.name for path in named(r"lib(g|i)?omp", loaded_by(made))] == [expected]


@pytest.mark.acceptance
def test_the_hosts_toolchain_works_with_cmake_4_and_gives_another_id(sources, monkeypatch):
    newest = conda.install(["cmake 4.*"], locations.cache() / "conda") / "bin"
    monkeypatch.setenv("PATH", str(newest), prepend=os.pathsep)
    bare = section("flavors.mkl.options", {"USE_BLAS": "atlas", "USE_OPENCV": False, "USE_LAPACK": False})
    sources.configure(tables=section("flavors.mkl", {"toolchain": "host"}) + bare)
    pin = head(sources)
    first = environments.obtain(pin)
    assert "GNU 8.5.0" not in log_of(pin)
    Path("c++").write_text('#!/bin/sh\n[ "$1" = --version ] && echo "c++ (Upgraded) 99.1.0" || exec c++ "$@"\n')
    Path("c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(Path("c++").absolute()))
    assert environments.obtain(pin).id != first.id


@pytest.mark.acceptance
def test_a_night_on_a_host_that_has_only_git_names_the_slowed_function(sources, monkeypatch):
    sources.commit("Slow", day=1, rounds=300)
    sources.configure(flavors=("mkl", "native"))
    Path("bin").mkdir()
    Path("bin/git").symlink_to(shutil.which("git"))
    for tool in ("sh", "sed", "basename", "uname"):  # which git's own scripts call
        Path("bin", tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    opwatch("nightly", "--date", night(1))
    runs = rows("query", "SELECT flavor, status FROM runs ORDER BY flavor")
    assert runs == [{"flavor": flavor, "status": "complete"} for flavor in ("mkl", "native")]
    (issue,) = Path(".opwatch/issues").glob("*.md")
    assert re.search(r"Time in `Spin(\(\))?` of `libmxnet` grew", issue.read_text())
