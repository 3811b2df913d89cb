"""Two frameworks in one installation. All of it runs offline, so nothing here can have been installed."""

import json
from pathlib import Path

import pytest

from opwatch import locations, settings
from opwatch.api import query
from opwatch.builds import arguments
from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.catalog.selection import Selection, select
from opwatch.cli.main import make_app
from opwatch.errors import InputError
from opwatch.packages import conda
from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.night.plan import NightRequest, draft_runs
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions
from tests.support import both
from tests.support.builds import LATEST, TORCH, cases
from tests.support.commands import branch
from tests.support.package import Package

pytestmark = pytest.mark.quick
ADD = cases(("torch.add", {"input": [4], "other": [4]}))


@pytest.fixture(autouse=True)
def _no_conda(monkeypatch):
    monkeypatch.setattr(conda, "_rattler", lambda *given: pytest.fail(f"it asked conda-forge: {given}"))


def refusal(*words):
    with pytest.raises(InputError) as raised:
        make_app(words[0])(list(words), standalone_mode=False)
    assert not (locations.cache() / "builds").exists()
    return str(raised.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compare", LATEST, TORCH], f"{LATEST} is a build of MXNet, and {TORCH} is one of PyTorch"),
        (["compare", TORCH, LATEST, "--dry-run"], "two builds of one framework"),
        (["explain", "torch-2.7.0-cp311-cp311-linux_x86_64.whl", LATEST, "--op", "exp"], "two builds of one"),
        (["bisect", "--good", LATEST, "--bad", TORCH, "--op", "exp"], "two builds of one framework"),
        (["compare", LATEST, LATEST, "--cases", ADD], "case of PyTorch, and cannot run on a build of MXNet"),
        (["compare", LATEST, LATEST, "--op", "torch.add"], "case of PyTorch, and cannot run on a build of MXNet"),
        (["bench", TORCH, "--cases", cases("relu")], "Did you mean 'torch.nn.functional.relu'?"),
        (["bench", TORCH, "--op", "BatchNorm"], "case of MXNet, and cannot run on a build of PyTorch"),
        (["bench", TORCH, "--model", "resnet50_v1"], "case of MXNet"),
        (["bench", LATEST, "--model", "resnet50"], "case of PyTorch"),
        (["bench", LATEST, "--workload", "theirs.py"], "bench_it is written as a case of PyTorch"),
        (["bench", LATEST, "--dtype", "complex64"], "MXNet has no type complex64"),
        (["bench", TORCH, "--flavor", "mkl"], "mkl is a flavor of MXNet"),
        (["bench", LATEST, "--flavor", "cpu_mkl"], "cpu_mkl is a flavor of PyTorch"),
        (["bench", TORCH, "--flavor", "gpu_cuda"], "name a wheel or an interpreter that has CUDA"),
        (["bench", "./pytorch"], "Build a wheel first"),
        (["bench", "git+https://example.org/pytorch.git@main"], "Build a wheel first"),
        (["bench", "torchvision==0.22.0"], "does not name an MXNet package, nor PyTorch"),
        (["tune", TORCH], "For PyTorch, give --model or --workload"),
        (["custom-ops", TORCH], "`custom-ops` is for MXNet"),
        (["exec", TORCH, "theirs.py"], "`exec` is for MXNet"),
    ],
)
def test_a_mix_up_is_refused_before_anything_is_installed(words, message):
    Path("theirs.py").write_text("import numpy, torch\ndef bench_it():\n    return list\n")
    for folder in ("aten", "torch"):
        Path("pytorch", folder).mkdir(parents=True)
    assert message in refusal(*words)


def test_a_branch_is_of_one_framework_and_pytorchs_is_not_compiled():
    Path("opwatch.toml").write_text(branch("v1", LATEST, LATEST) + branch("v1", TORCH, TORCH, "cpu_mkl"))
    with pytest.raises(InputError, match="Give each its own branch"):
        Workspace()
    Package("here").commit("PyTorch's sources", {"aten/CMakeLists.txt": "", "torch/__init__.py": ""})
    Path("opwatch.toml").write_text('[branches.main]\nrepository = "here"\nbaseline = "main"\nflavors.cpu_mkl = {}')
    assert "Build a wheel first" in refusal("nightly")


@pytest.mark.parametrize(
    "text",
    [" PyTorch >= 2.6", "torch[cpu_generic]==2.7", "https://example.org/a/torch-2.7.0%2Bcpu-cp311-cp311-any.whl?b=c"],
)
def test_a_build_tells_its_framework_in_any_spelling(text):
    assert arguments.framework_of([text], Path(), None).name == "torch"


def test_the_ids_of_mxnets_cases_are_as_released():
    data = {"data": [1, 3, 224, 224], "gamma": [3], "beta": [3], "moving_mean": [3], "moving_var": [3]}
    stored = query(
        "SELECT DISTINCT case_id, definition FROM findings", store=Path(__file__).parents[1] / "store/format_1"
    )
    assert [Case.model_validate_json(each).id for each in stored["definition"]] == list(stored["case_id"])
    assert json.loads(stored["definition"][0])["inputs"].keys() >= data.keys()
    same_name = (Case(op="transformer_encoder", inputs={}, framework=name) for name in ("mxnet", "torch"))
    assert len({case.id for case in same_name}) == 2


def test_one_catalog_folder_and_one_list_of_categories_serve_both():
    Path("ours").mkdir()
    Path("ours/mixed.json").write_text(cases("exp", ("Torch.EXP", {"input": [4]})))
    Path("ours/theirs.py").write_text("from torch import nn\ndef bench_it():\n    return list\n")
    Path("opwatch.toml").write_text('catalog = "ours"')
    chosen, loaded = Selection(categories=["mixed", "theirs"]), Workspace().settings
    assert [case.op for case in select(chosen, loaded, "mkl")] == ["exp"]
    assert [case.op for case in select(chosen, loaded, "cpu_mkl")] == ["torch.exp", "bench_it"]
    with pytest.raises(InputError, match="No selected case is in the category gluon"):
        select(Selection(categories=["gluon"]), loaded, "cpu_mkl")


def test_a_case_reads_the_same_in_any_letter_case():
    clean = cases(("torch.nn.BatchNorm2d", {"input": [2, 2, 2, 2], "num_features": 2, "layout": "channels_last"}))
    shouted = clean.upper().replace('"OP"', '"op"')
    assert files.read(shouted) == files.read(clean)


def test_an_operators_short_name_selects_it():
    chosen = select(Selection(ops=["exponential_", "CONV1D"], suite="quick"), Workspace().settings, "cpu_mkl")
    assert {case.op for case in chosen} == {"torch.Tensor.exponential_", "torch.nn.functional.conv1d"}


def test_the_packaged_branch_is_measured_only_when_it_is_asked_for(monkeypatch):
    def branches(**request):
        drafts = draft_runs(Workspace(), "night", NightRequest(**request), "nightly")
        return {each.plan.address.branch for each in drafts}

    assert branches() == set(settings.load(settings.DEFAULTS).scheduled_branches()) == {"v1.6.x", "v1.9.x"}
    assert "torch" not in Path(write_dashboard(Workspace())[0]).with_name("data").joinpath("summary.js").read_text()
    monkeypatch.setattr(conda, "versions", lambda _: ["2.6.0", "2.7.0"])
    monkeypatch.setattr("opwatch.frameworks.torch.releases._releases", conda.versions)
    assert branches(flavors=["cpu_mkl"]) == branches(branches=["torch-2.7"]) == {"torch-2.7"}


def test_every_table_and_view_tells_the_frameworks_apart(monkeypatch):
    both.run_a_night(monkeypatch)
    for name in {*definitions.ALL_TABLES, *definitions.views()} - {"samples"}:
        found = query(f"SELECT DISTINCT framework, starts_with(flavor, 'cpu_') AS is_torch FROM {name}")
        assert sorted(map(tuple, found.to_numpy())) == [("mxnet", False), ("torch", True)], name
