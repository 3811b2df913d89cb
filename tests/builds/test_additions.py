"""Naming packages beside a build, for a comparison, a branch or a bisection."""

from pathlib import Path

import pytest

from opwatch.builds import inheritance
from opwatch.builds.build import Pin
from opwatch.errors import InputError, UnbuildableError
from opwatch.pipeline.adhoc import pin_sides
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.night.plan import NightRequest, draft_runs
from opwatch.pipeline.release import proof
from opwatch.pipeline.release.bisect_plan import BisectRequest, plan_bisection
from opwatch.pipeline.workspace import Workspace
from opwatch.report import environments
from opwatch.settings import AddedPackages
from tests.support import indexes
from tests.support.commands import branch, in_process
from tests.support.package import Package
from tests.support.tiny_packages import pin, sources

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("_tiny_packages")]


def line(**request):
    plan = plan_bisection(Workspace(), BisectRequest(workloads=["ours.py"], **request))
    return [plan.changes.get(each.key, each.name) for each in plan.line]


def test_a_requirement_is_pinned_to_the_newest_that_fits_the_framework():
    older = pin("torch==2.6.0", "Vision", "text<2")
    assert sources(older) == ["vision==0.6.0", "text==1.2"]
    assert older.key == pin("torch==2.6.0", "text==1.2", "vision==0.6.0").key != older.base.key
    assert Pin.model_validate_json(older.model_dump_json()) == older
    with pytest.raises(UnbuildableError, match=r"beside PyTorch 2.6.0 .*vision.* depends on torch==2.7.0"):
        pin("torch==2.6.0", "vision==0.7.0")


def test_a_flag_outranks_the_branch_which_outranks_the_flavor():
    indexes.wheel("settings/wheels", "helper", "3.0")
    flavor = '[flavors.cpu_mkl]\nwith = ["text==1.0", "wheels/helper-3.0-py3-none-any.whl", "torch==2.6.0"]\n'
    watched = branch("ours", "torch==2.7.0", "torch==2.7.0", "cpu_mkl", 'candidate_with = "text==1.1"')
    Path("settings/opwatch.toml").write_text(flavor + watched)
    workspace = Workspace(Path("settings/opwatch.toml"))
    ours, wheel = Branch(workspace, "ours"), str(Path("settings/wheels/helper-3.0-py3-none-any.whl").absolute())
    assert sources(ours.baseline("cpu_mkl")) == ["text==1.0", wheel]
    assert sources(ours.head("cpu_mkl").pin) == ["text==1.1", wheel]
    sides, flags = dict.fromkeys(("baseline", "candidate"), "torch==2.7.0"), AddedPackages(base_with=["text==2.0"])
    pins = pin_sides(workspace, sides, workspace.framework_of(sides.values()), None, flags, on_gpu=False)
    assert [sources(each)[0] for each in pins.values()] == ["text==2.0", "text==1.0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--with", "no-such"], "no-such was not found"),
        (["--with", "text==1.0", "--with", "text==1.1"], "text is added twice"),
        (["--with", "torch==2.6.0"], "is a framework, and torch==2.7.0 has its own"),
        (["--with", "text 1.0"], "is not a package"),
        (["--with", "./missing"], "no wheel or folder at ./missing"),
        (["--with", "./index"], "neither a pyproject.toml nor a setup.py"),
        (["--with", "git+./index"], "needs a ref"),
        (["--ctx", "gpu"], "such as pypi:torch==2.7.0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_installed(arguments, message):
    with pytest.raises(InputError, match=message):
        in_process("compare", "torch==2.7.0", "torch==2.7.0", "--workload", "ours.py", *arguments)
    assert not Path("empty-cache/builds").exists()


def test_a_bisection_changes_one_package_at_a_time():
    both = {"base_with": ["text==1.0", "helper==1.0"], "candidate_with": ["text==2.0", "vision==0.7.0"]}
    steps = ["torch==2.7.0", "text==2.0", "vision==0.7.0", "leaving out helper"]
    assert line(good="torch==2.6.0", bad="torch==2.7.0", **both)[1:] == steps
    Path("old.txt").write_text("torch==2.7.0\ntext==1.0")
    Path("new.txt").write_text("torch==2.7.0\ntext==2.0")
    assert line(good="old.txt", bad="new.txt")[1:] == ["text==1.1", "text==1.2", "text==2.0"]


def test_a_bisection_moves_each_packages_constraint_with_it():
    indexes.publish("index", "helper", "2.0")
    for name, pinned in (("old", "1.0 1.0"), ("new", "2.0 2.0"), ("helped", "1.0 2.0")):
        Path(f"{name}-pins.txt").write_text("text=={}\nhelper=={}".format(*pinned.split()))
        Path(f"{name}.txt").write_text(f"-c {name}-pins.txt\ntorch==2.7.0\ntext")
    plan = plan_bisection(Workspace(), BisectRequest(workloads=["ours.py"], good="old.txt", bad="new.txt"))
    assert [(plan.changes[each.key], sorted(each.constraints)) for each in plan.line[1:]] == [
        ("text==2.0", ["helper==1.0", "text==2.0"]),
        ("helper==2.0", ["helper==2.0", "text==2.0"]),
    ]
    assert line(good="old.txt", bad="helped.txt")[1:] == ["helper==2.0"]


def test_a_requirement_fits_the_python_of_a_wheel():
    indexes.wheel("index/text", "text", "3.0", tag="cp312-cp312-manylinux2014_x86_64")
    wheel = indexes.wheel("own", "torch", "2.7.0", tag="cp312-cp312-linux_x86_64")
    assert [sources(pin(build, "text")) for build in (str(wheel), "pypi:torch==2.7.0")] == [
        ["text==3.0"],
        ["text==2.0"],
    ]


def test_a_branch_may_watch_a_package_in_a_folder_of_its_repository():
    package = Package()
    Path("tally/python").mkdir()
    Path("tally/pyproject.toml").rename("tally/python/pyproject.toml")
    commit = package.commit("First")
    Path("opwatch.toml").write_text(
        '[branches.main]\nrepository = "tally#subdirectory=python"\nbaseline = "main"\nflavors.python = {}'
    )
    head = Branch(Workspace(), "main").head("python").pin
    assert head.key == pin(f"{package.at(commit)}#subdirectory=python").key


def test_conda_forge_against_a_wheel_is_not_blamed_on_the_code():
    Path("opwatch.toml").write_text(branch("ours", "torch==2.6.0", "pypi:torch==2.7.0", "cpu_mkl"))
    (draft,) = draft_runs(Workspace(), "night", NightRequest(), "nightly")
    assert "Write pypi:torch==2.6.0" in str(draft.problem)
    with pytest.raises(InputError, match="could not be blamed on the code"):
        line(good="torch==2.6.0", bad="pypi:torch==2.7.0")
    row = {"baseline_origin": "conda environment", "candidate_origin": "wheel", "package_changes": []}
    assert "need not come from their code" in " ".join(environments.sentences(row, "cpu_mkl"))


def test_a_package_gets_the_framework_that_it_needs_or_is_given():
    package = Package(dependencies=["torch<2.7"])
    first = package.commit("First")
    assert pin(package.at("main")).base.source == "pypi:torch==2.6.0"
    given = pin(str(package.folder), "torch==2.6.0", "text==1.0")
    assert (given.base.source, given.added_arguments) == ("torch==2.6.0", ["torch==2.6.0", "text==1.0"])
    package.commit("Docs", {"docs/use.md": "", "README.md": "", "tests/test_it.py": ""})
    assert pin(package.at("main")).key == pin(package.at(first)).key
    second = package.commit("Code", {"tally/more.py": ""})
    (package.folder / "pyproject.toml").write_text((package.folder / "pyproject.toml").read_text().replace("<", ">="))
    third = package.commit("Need a newer torch")
    plan = plan_bisection(Workspace(), BisectRequest(workloads=["ours.py"], good=first, bad="main", repository="tally"))
    steps = [(each.commit, each.base.source) for each in plan.line]
    assert steps == [(first, "pypi:torch==2.6.0"), (second, "pypi:torch==2.6.0"), (third, "pypi:torch==2.7.0")]
    assert pin(str(indexes.wheel("own", "alone", "1.0"))).framework == "python"


def test_a_folder_is_known_by_its_sources_and_not_by_what_tools_leave_there():
    package = Package()
    package.commit("First")
    before = pin("./tally").key
    package.write({".opwatch/store/run": "", "build/lib/tally.py": "", "tally.egg-info/SOURCES": "", "verdicts.md": ""})
    assert pin("tally").key == before
    package.write({"tally/uncommitted.py": ""})
    assert pin("./tally").key != before


def test_a_package_among_the_examples_is_known_by_its_sources():
    package = Package()
    package.commit("First", {"examples/fp/setup.py": ""})

    def changes(path):
        before = pin(package.at("main#subdirectory=examples/fp")).key
        package.commit("Another", {path: ""})
        return pin(package.at("main#subdirectory=./examples/fp/")).key != before

    assert all(map(changes, ["examples/fp/fp/sums.py", "examples/fp/fp/tests/data.py", "examples/common.h"]))
    assert not any(map(changes, ["examples/fp/tests/test_it.py", "examples/fp/README.md", "docs/use.md"]))


@pytest.mark.parametrize(
    ("marked", "folder"), [("examples", "examples"), (".", "tests"), ("tally", "tally/docs"), ("build", "build")]
)
def test_a_subpackage_counts_whatever_its_name(marked, folder):
    package = Package()
    package.commit("First", {f"{marked}/__init__.py": ""})
    before = pin("./tally").key, pin(package.at("main")).key
    package.write({f"{folder}/sums.py": ""})
    assert pin("./tally").key != before[0]
    package.commit("Second")
    assert pin(package.at("main")).key != before[1]


def test_a_repository_of_something_else_is_not_called_a_framework():
    package = Package()
    (package.folder / "pyproject.toml").rename(package.folder / "tally/pyproject.toml")
    package.commit("The package is in a folder")
    with pytest.raises(InputError, match=r"is no framework's sources.*#subdirectory"):
        in_process("compare", package.at("main"), package.at("main"), "--workload", "ours.py", "--dry-run")
    assert pin(package.at("main#subdirectory=tally")).package.name == "tally"


@pytest.mark.parametrize("as_flag", [False, True])
def test_a_pull_request_is_judged_as_merged_into_its_base(as_flag):
    package = Package()
    package.commit("First")
    package.git("checkout", "--quiet", "-b", "topic")
    package.git("update-ref", "refs/pull/1/head", package.commit("Topic", {"tally/topic.py": ""}))
    package.git("checkout", "--quiet", "main")
    package.commit("A gain", {"tally/gain.py": ""})
    sides, flags = {"baseline": package.at("main"), "candidate": package.at("pull/1")}, None
    if as_flag:
        flags = AddedPackages(base_with=[sides["baseline"]], candidate_with=[sides["candidate"]])
        sides = dict.fromkeys(sides, "torch==2.7.0")
    workspace = Workspace()
    pins = pin_sides(workspace, sides, workspace.framework_of(sides.values()), None, flags, on_gpu=False)
    package.git("merge", "--quiet", "--no-edit", "topic")
    assert pins["candidate"].additions[0].key == pin(package.at("main")).package.key


def test_a_pull_request_that_is_to_fix_a_finding_is_merged_into_the_commit_that_had_it():
    package = Package()
    package.commit("First")
    package.git("checkout", "--quiet", "-b", "topic")
    package.git("update-ref", "refs/pull/1/head", package.commit("Topic", {"tally/topic.py": ""}))
    package.git("checkout", "--quiet", "main")
    slow = pin(package.at(package.commit("Be slow", {"tally/slow.py": ""})))
    opened = {"flavor": "python", "candidate_pin": slow.model_dump_json()}
    fix = proof._pin(Workspace(), package.at("pull/1"), None, opened, None)
    package.git("merge", "--quiet", "--no-edit", "topic")
    assert fix.key == pin(package.at("main")).key


def test_where_models_are_kept_reaches_a_workload_and_the_token_does_not(monkeypatch):
    given = {"HF_HOME": "/models", "HF_HUB_OFFLINE": "1", "HF_TOKEN": "x", "HF_ENDPOINT": "https://me:pw@hub"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert given.keys() & inheritance.for_probe(isolated=True).keys() == {"HF_HOME", "HF_HUB_OFFLINE"}
