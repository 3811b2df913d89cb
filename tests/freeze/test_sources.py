"""Real CMake builds of the generated repository."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds.cache import environments, eviction
from opwatch.builds.source import toolchain
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks.known import DEFAULT
from opwatch.frameworks.mxnet.book import book
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.dates import parse_date
from opwatch.pipeline.workspace import Workspace
from tests.support.commands import opwatch, section
from tests.support.repository import BRANCH, RELEASE, night


def pinned(sources, ref, flavor="mkl"):
    return Workspace().pin(f"git+{sources.path}@{ref}", flavor)


@pytest.mark.acceptance
def test_a_commit_is_built_once_incrementally_and_proven(sources, capsys):
    code, docs = sources.commit("Only here"), sources.document("A guide")
    broken = sources.commit("Break", fault="slip;")
    sources.git("reset", "--hard", docs)
    submodule = sources.update_submodule("Update the submodule", 7)
    pins = {ref: pinned(sources, ref) for ref in (RELEASE, code, docs, submodule)}
    assert pins[code].key == pins[docs].key
    assert len({pin.key for pin in pins.values()}) == 3

    made = {ref: environments.obtain(pin) for ref, pin in pins.items()}
    assert (made[docs].commit, made[docs].library) == (docs, made[code].library)
    assert f"Compiling {docs[:12]}" not in capsys.readouterr().err
    assert Path(made[submodule].library).read_bytes() != Path(made[code].library).read_bytes()
    assert "work" in made[code].operators
    assert "MKLDNN" in made[code].features
    log = (locations.cache() / "logs" / f"{pins[submodule].key}.log").read_text()
    assert ("LAUNCHER=ccache" in log, "cost.cc.o" in log, "work.cc.o" in log) == (True, True, False)

    sources.git("branch", "broken", broken)
    with pytest.raises(UnbuildableError, match=r"does not compile: .*cost.cc:\d+:\d+: error: 'slip'.*The log is"):
        environments.obtain(pinned(sources, "broken"))


@pytest.mark.acceptance
def test_the_settings_options_take_effect_or_fail_the_build(sources):
    def build(options):
        sources.configure(tables=section("flavors.native.options", options))
        return environments.obtain(pinned(sources, RELEASE, "native"))

    # The pinned toolchain has no MKL, so this is compiled by the host's, whose compiler also warns.
    on_the_host = build({"USE_BLAS": "mkl", "USE_OPENCV": False, "USE_LAPACK": False})
    assert {"BLAS_MKL", "BLAS_OPEN", "MKLDNN", "OPENCV"} & set(on_the_host.features) == {"BLAS_MKL"}
    with pytest.raises(UnbuildableError, match="configured with USE_CUDNN=ON, and CMake found no library for that"):
        build({"USE_CUDNN": True})
    with pytest.raises(UnbuildableError, match="has no CMake option BLASS"):
        build({"BLASS": "mkl"})


@pytest.mark.parametrize(
    ("version", "declares", "flavor", "expected"),
    [
        ("1.5.1", "", "mkl", {"USE_MKLDNN": "ON", "USE_MKL_IF_AVAILABLE": "ON", "USE_CUDA": "OFF"}),
        ("1.9.1", "", "mkl", {"USE_MKLDNN": "ON", "USE_MKL_IF_AVAILABLE": "OFF"}),
        ("1.9.1", "# USE_ONEDNN is its name in 2.0", "mkl", {"USE_MKLDNN": "ON", "USE_ONEDNN": None}),
        ("2.0.0", "option(USE_ONEDNN", "mkl", {"USE_ONEDNN": "ON", "USE_MKLDNN": None}),
        (
            "1.5.1",
            "",
            "cu92",
            {"USE_CUDA": "ON", "USE_MKLDNN": "OFF", "CUDA_ARCH_NAME": "Auto", "MXNET_CUDA_ARCH": None},
        ),
        ("1.6.0", "", "cu101", {"CUDA_ARCH_NAME": "Manual", "CUDA_ARCH_BIN": "60 70 75", "MXNET_CUDA_ARCH": None}),
        ("1.7.0", "MXNET_CUDA_ARCH", "cu101mkl", {"USE_MKLDNN": "ON", "CUDA_ARCH_NAME": None, "USE_CUDNN": "ON"}),
    ],
)
def test_a_recipe_follows_the_version(version, declares, flavor, expected):
    Path("python/mxnet").mkdir(parents=True)
    Path("python/mxnet/libinfo.py").write_text(f'__version__ = "{version}"\n')
    Path("CMakeLists.txt").write_text(declares)
    options = Recipe(flavor=flavor).choices(Path()).options
    assert {name: options.get(name) for name in expected} == expected
    assert set(book().flavors) == set(DEFAULT.flavors)


def test_a_night_is_the_last_first_parent_commit_before_its_midnight(sources):
    sources.git("checkout", "-b", "side")
    sources.commit("On the side", day=1)
    sources.git("checkout", BRANCH)
    docs, merge = sources.document("A guide", day=2), sources.merge("side", day=4)
    branch = Branch(Workspace(), BRANCH)
    nights = [branch.commit_on(parse_date(night(day))).id for day in range(5)]
    assert nights == [sources.git("rev-parse", RELEASE)] * 2 + [docs] * 2 + [merge]


@pytest.mark.acceptance
def test_a_private_repository_needs_its_token_which_is_kept_nowhere(sources, gitea, monkeypatch):
    token = gitea.post("/users/team/tokens", json={"name": "git", "scopes": ["write:repository"]}).json()["sha1"]
    sources.commit("Private")
    for folder in reversed(sources.repositories):
        url = gitea.post("/user/repos", json={"name": folder.name, "private": True}).json()["clone_url"]
        sources.git("push", "--mirror", url.replace("//", f"//team:{token}@"), folder=folder)
    settings = Path("opwatch.toml")
    settings.write_text(settings.read_text().replace(f'"{sources.path}"', f'"{url}"\ntoken_env = "GIT_TOKEN"'))
    with pytest.raises(InputError, match="GIT_TOKEN is not set"):
        Branch(Workspace(), BRANCH).head("mkl")
    monkeypatch.setenv("GIT_TOKEN", "wrong")
    with pytest.raises(InputError, match="Cannot read the repository"):
        Branch(Workspace(), BRANCH).head("mkl")
    monkeypatch.setenv("GIT_TOKEN", token)
    made = environments.obtain(Branch(Workspace(), BRANCH).head("mkl").pin)
    assert token not in made.model_dump_json()
    kept = [locations.cache() / each for each in ("repositories", "trees", "logs")]
    assert subprocess.run(["grep", "-rqF", token, *kept]).returncode == 1


def test_the_hosts_toolchain_is_checked_for_cuda(monkeypatch):
    cu101 = Recipe(flavor="cu101", toolchain="host")
    monkeypatch.setenv("CUDACXX", "/absent/nvcc")
    with pytest.raises(InputError, match="need /absent/nvcc"):
        toolchain.check(cu101)
    monkeypatch.setenv("CUDACXX", "sh -c 'echo Cuda compilation tools, release 10.1, V10.1.243'")
    with pytest.raises(InputError, match=r"needs CUDA 9\.2, and nvcc is 10\.1"):
        toolchain.check(Recipe(flavor="cu92"))
    monkeypatch.setenv("CXX", "sh -c 'echo \"g++ (Debian 9.1.0-2) 9.3.0\"; echo Free Software Foundation'")
    with pytest.raises(InputError, match="takes GCC up to 8"):
        toolchain.check(cu101)


@pytest.mark.acceptance
def test_the_cache_loses_its_oldest_unused_builds(monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    in_use, kept, _, new = folders = [locations.cache() / f"builds/{number:016}-abcdef" for number in range(4)]
    for age, folder in enumerate(folders):
        folder.mkdir(parents=True)
        (folder / "library").write_bytes(bytes(1000))
        os.utime(folder, (age, age))
    holder = ["flock", "--shared", folders[0].with_suffix(".use"), "sh", "-c", "echo; read line"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        os.utime(folders[0].with_suffix(".use"), (0, 0))
        eviction.trim(3500 / 1e9, keep=[folders[1]])
    assert [folder for folder in folders if folder.exists()] == [in_use, kept, new]


@pytest.mark.acceptance
def test_bad_input_is_refused_before_anything_is_compiled(sources, monkeypatch):
    def refused(*arguments):
        done = opwatch(*arguments, status=2)
        assert "Compiling" not in done.stderr
        return done.stderr

    sources.commit("Later", day=3)
    backfill, ends = ["backfill", "--branch", BRANCH], ["bisect", "--category", "fixture", "--good"]
    assert "Swap --from and --to" in refused(*backfill, "--from", night(3), "--to", night(1))
    assert f"Its first night is {night(0)}" in refused(*backfill, "--from", night(-1), "--to", night(1))
    assert "no night of 2999-01-01" in refused(*backfill, "--from", night(1), "--to", "2999-01-01")
    assert "Did you mean 'v1.9.x'" in refused("gate", "--branch", "v1.9")
    assert "no branch, tag, commit or pull request 'pull/7'" in refused("gate", "--branch", BRANCH, "--ref", "pull/7")
    assert "is not a ref" in refused(*ends, "--upload-pack=touch x", "--bad", BRANCH)
    assert "Give the older commit as --good" in refused(*ends, BRANCH, "--bad", RELEASE)
    assert "Unknown finding" in refused("accept", "abc", "--reason", "x")
    for address in ("ext::sh -c touch% x", "--upload-pack=touch x", "/absent"):
        assert "There is no git repository" in refused("bench", f"git+{address}@main", "--flavor", "mkl")
    assert "s3cret" not in refused("bench", "git+https://me:s3cret@127.0.0.1/mxnet@main", "--flavor", "mkl")
    assert "s3cret" not in refused("bench", "git+https://me:s3cret@127.0.0.1/mxnet", "--flavor", "mkl")
    assert not Path("x").exists()

    with monkeypatch.context() as patch:
        patch.setenv("CXX", "absent++")
        sources.configure(tables=section("flavors.mkl", {"toolchain": "host"}))
        assert "need absent++" in refused("nightly")
    sources.git("clone", "--depth=1", f"file://{sources.path}", Path("shallow").absolute())
    shutil.rmtree(sources.path)
    Path("shallow").rename(sources.path)
    shutil.rmtree(locations.cache() / "repositories")
    assert "is a shallow clone" in refused("gate", "--branch", BRANCH)
