"""Environments and a user's own package, really installed and measured."""

import datetime
import json
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.builds.composing import Wanted
from opwatch.errors import UnbuildableError
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from tests.support import indexes
from tests.support.builds import LATEST, OLD_TORCH, TORCH
from tests.support.commands import ROOT, by_series, opwatch, rows
from tests.support.package import SETUP, Package

WORK = "def work():\n    for _ in range({passes}):\n        total = sum(range(20_000))\n    return total\n"
BOTH = "import first, second\ndef test_both(benchmark):\n    benchmark(lambda: first.work() + second.work())\n"
SAMPLING = """
import torch
from transformers import TemperatureLogitsWarper

def bench_sampling():
    scores, cool = torch.ones(4, 50_000), TemperatureLogitsWarper(0.7)
    return lambda: torch.multinomial(cool(None, scores).softmax(-1), 1).shape
"""
SLOWER_WARPER = b"""
_warp = TemperatureLogitsWarper.__call__
TemperatureLogitsWarper.__call__ = lambda *given: [_warp(*given) for _ in range(8)][0]
"""
PLAINLY = ("--threshold", 0.5)  # the planted slowdowns are several times that


@pytest.fixture
def _two_packages(monkeypatch):
    """Of which the second has become slow. A file of requirements names each state."""
    for name, version, passes in (("first", "1.0", 1), ("first", "2.0", 1), ("second", "1.0", 1), ("second", "2.0", 8)):
        indexes.wheel("wheels", f"opwatch-test-{name}", version, {f"{name}.py": WORK.format(passes=passes)})
    for version in ("1.0", "2.0"):
        listed = f"--find-links wheels\nopwatch-test-first=={version}\nopwatch-test-second=={version}\n"
        Path(f"{version}.txt").write_text(listed)
    Path("test_both.py").write_text(BOTH)
    monkeypatch.setenv("OPWATCH_CACHE", "cache")


@pytest.mark.usefixtures("_two_packages")
def test_two_requirements_files_are_compared_on_a_pytest_file_and_their_packages_named():
    found = by_series(rows("compare", "1.0.txt", "2.0.txt", "--workload", "test_both.py", *PLAINLY, status=1))
    row = found["test_both", "forward", "time"]
    assert (row["verdict"], row["framework"], row["candidate_origin"]) == ("regressed", "python", "package index")
    assert row["package_changes"] == ["opwatch-test-first 1.0 to 2.0", "opwatch-test-second 1.0 to 2.0"]
    assert list(query("SELECT package_changes FROM runs")["package_changes"][0]) == row["package_changes"]


@pytest.mark.acceptance
@pytest.mark.usefixtures("_two_packages")
@pytest.mark.parametrize("ends", ["files", "interpreters"])
def test_a_bisection_names_the_package_to_blame(ends, monkeypatch):
    good, bad, flags = "1.0.txt", "2.0.txt", ("--workload", "test_both.py")
    if ends == "interpreters":
        good, bad, flags = "1.0/bin/python", "2.0/bin/python", (*flags, "--flavor", "python")
        monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
        for version in ("1.0", "2.0"):
            subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, version], check=True)
            subprocess.run(
                ["uv", "pip", "install", "-q", "-p", f"./{version}", "-r", f"{version}.txt", "numpy"], check=True
            )
    Path("opwatch.toml").write_text("verdicts.threshold = 0.5")
    (step,) = rows("bisect", "--good", good, "--bad", bad, *flags)
    assert step["culprit"] == "opwatch-test-second==2.0"


@pytest.mark.acceptance
@pytest.mark.parametrize("build", [TORCH, LATEST])
def test_a_package_that_does_not_import_is_named_before_anything_is_measured(build):
    wheel = indexes.wheel("wheels", "needy", "1.0", {"needy.py": "import forgotten"})
    printed = opwatch("compare", build, build, "--candidate-with", wheel, "--op", "exp", status=2).stderr
    assert re.search(r"needy \w+ is installed, but `import needy` fails .*No module named 'forgotten'", printed)
    assert "measuring" not in printed


@pytest.mark.acceptance
def test_building_a_package_sees_no_secret_and_leaves_its_folder_alone(monkeypatch):
    package = Package().with_extension()
    package.write({"setup.py": f"import os\nopen('tally/seen.py', 'w').write(repr(dict(os.environ)))\n{SETUP}"})
    for name in ("GITHUB_TOKEN", "ANY_NAME", "UV_INDEX_OURS_PASSWORD"):
        monkeypatch.setenv(name, "tulip4711")
    before, workspace = sorted(package.folder.rglob("*")), Workspace()
    made = workspace.obtain(workspace.pin("./tally"))
    seen = next(Path(made.python).parents[1].rglob("seen.py")).read_text()
    assert ("PATH" in seen, "tulip4711" in seen, sorted(package.folder.rglob("*"))) == (True, False, before)
    package.write({"pyproject.toml": "[build-system"})
    with pytest.raises(UnbuildableError, match=r"tally \w+ does not build \(.*pyproject.toml"):
        workspace.obtain(workspace.pin("./tally"))


@pytest.mark.acceptance
def test_an_extension_is_compiled_against_the_pytorch_that_it_runs_on():
    package = Package(dependencies=["torch"])
    setup = "from setuptools import setup\nfrom torch.utils.cpp_extension import BuildExtension, CppExtension\n"
    setup += "setup(ext_modules=[CppExtension('tally._made', ['made.cc'])], cmdclass={'build_ext': BuildExtension})"
    source = "#include <pybind11/pybind11.h>\n#include <torch/version.h>\n"
    source += 'PYBIND11_MODULE(_made, module) { module.attr("minor") = TORCH_VERSION_MINOR; }'
    package.commit(
        "First", {"setup.py": setup, "made.cc": source, "tally/__init__.py": "import torch\nfrom ._made import minor"}
    )
    workspace = Workspace()
    for release, minor in ((OLD_TORCH, "6"), (TORCH, "7")):
        made = workspace.obtain(workspace.pin(package.at("main"), added=[Wanted([release], Path())]))
        assert (
            subprocess.check_output([made.python, "-c", "import tally; print(tally.minor)"], text=True).strip() == minor
        )


@pytest.mark.acceptance
def test_a_packages_own_tests_serve_the_nightly_the_bisection_the_gate_and_the_fix():
    package = Package(dependencies=["torch"]).with_extension()
    package.commit("Add a name", {"tally/about.py": "NAME = 'tally'\n"})
    package.commit("Mistype", {"tally/sums.cc": "int broken = undeclared;"})
    package.commit("Mend it", {**package.passes(1), "tally/about.py": ""})
    slow = package.commit("Check the sum again and again", package.passes(4))
    package.commit("Add a licence", {"tally/licence.py": ""})
    Path("opwatch.toml").write_text(
        'catalog = "tally/tests"\ncategories = ["test_speed"]\nverdicts.threshold = 0.5\n'
        f'[branches.main]\nrepository = "tally"\nbaseline = "v1"\nflavors.cpu_mkl.with = ["{TORCH}"]'
    )
    opwatch("nightly", "--date", now().date() - datetime.timedelta(3))
    (issue,) = Path(".opwatch/issues").glob("*.md")
    assert re.search(
        r"PyTorch is from conda-forge in both builds.*Packages that differ: `tally 1.0", issue.read_text(), re.S
    )
    command = re.search(r"^opwatch (compare .*)", issue.read_text(), re.MULTILINE)[1]
    assert "regressed" in opwatch(*shlex.split(command), status=1).stdout
    (finding,) = query("SELECT finding FROM open_findings WHERE metric = 'time' LIMIT 1")["finding"]
    bisected = opwatch("bisect", "--finding", finding, "--format", "json")
    assert [step["culprit"] for step in json.loads(bisected.stdout)] == [slow]
    assert re.search(r"Skipped: tally \w+ does not build \(tally/sums.cc", bisected.stderr)
    assert "test_squares" in opwatch("gate", "--branch", "main", status=1).stdout
    package.write(package.passes(1))
    assert ": fixed" in opwatch("compare", "--finding", finding, "./tally").stdout
    package.commit("Check it once")
    opwatch("gate", "--branch", "main", "--measure")


@pytest.mark.acceptance
def test_the_three_commands_of_the_readme():
    commands = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1].splitlines()
    Path("serve.py").write_text(SAMPLING)
    package = Package().with_extension()
    package.git("checkout", "--quiet", "-b", "topic")
    package.git("update-ref", "refs/pull/1/head", package.commit("Be slow", package.passes(4)))
    Path("tests").symlink_to(package.folder / "tests")
    words = [shlex.split(each.replace("$REPOSITORY", str(package.folder)))[1:] for each in commands]
    assert re.search(
        r"bench_sampling .* regressed(.|\n)*the operator aten::exponential_", opwatch(*words[0], status=1).stdout
    )
    assert re.search(r"^- \+.* ms in aten::multinomial", opwatch(*words[1]).stdout, re.MULTILINE)
    assert re.search(r"test_squares .* regressed", opwatch(*words[2], status=1).stdout)


@pytest.mark.acceptance
def test_of_transformers_and_numpy_the_one_with_the_planted_slowdown_is_named():
    subprocess.run(["python", "-m", "pip", "download", "--quiet", "--no-deps", "transformers==4.46.3"], check=True)
    (released,) = Path().glob("transformers-*.whl")
    planted = Path("planted", released.name).absolute()
    planted.parent.mkdir()
    with zipfile.ZipFile(released) as original, zipfile.ZipFile(planted, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name) + (SLOWER_WARPER if name.endswith("/logits_process.py") else b""))
    Path("serve.py").write_text(
        SAMPLING.replace("torch.multinomial(cool(None, scores).softmax(-1), 1).shape", "cool(None, scores)")
    )
    Path("opwatch.toml").write_text("verdicts.threshold = 0.5")
    before = ("--base-with", "transformers==4.46.3", "--base-with", "numpy==1.26.4")
    after = ("--candidate-with", "numpy==2.2.6", "--candidate-with", planted)
    (step,) = rows("bisect", "--good", TORCH, "--bad", TORCH, *before, *after, "--workload", "serve.py")
    assert step["culprit"] == str(planted)


@pytest.mark.acceptance
@pytest.mark.parametrize("release", [OLD_TORCH, TORCH])
def test_conda_forges_pytorch_gets_a_torchvision_that_loads_into_it(release):
    workspace = Workspace()
    made = workspace.obtain(workspace.pin(release, added=[Wanted(["timm==1.0.15"], Path())]))
    code = "import timm, torch, torchvision; print(torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5).tolist())"
    assert subprocess.check_output([made.python, "-c", code], text=True).strip() == "[0]"
    assert "torchvision" in made.packages
