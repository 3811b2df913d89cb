"""No flag is passed over: each one works, or is refused with the next step."""

import json
from pathlib import Path

import pytest
import typer

from opwatch import documents
from opwatch.cli.main import COMMANDS, make_app
from opwatch.errors import InputError
from opwatch.pipeline.night.plan import NightRequest, draft_runs
from opwatch.pipeline.release.backfill_plan import BackfillRequest
from opwatch.pipeline.release.bisect_plan import BisectRequest
from opwatch.pipeline.workspace import Workspace
from tests.support.builds import OLD, OLD_NATIVE
from tests.support.commands import branch, in_process, opwatch

RELU = json.dumps([{"op": "relu", "inputs": {"data": [4]}}])
ACTIVATIONS = json.dumps([{"op": "Activation", "inputs": {"data": [4], "act_type": kind}} for kind in ("relu", "tanh")])
TUNE = ["tune", OLD, "--threads", "2"]


@pytest.fixture(autouse=True)
def _files(_empty_folder, monkeypatch):
    monkeypatch.setenv("OPWATCH_CONFIG", "opwatch.toml")  # so that what a leading --config sets is undone
    Path("opwatch.toml").write_text("")
    Path("ours.py").write_text("def bench_ours():\n    return dict\n")


@pytest.mark.quick
@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_that_takes_one_value_is_refused_twice_or_empty(command):
    parameters = typer.main.get_command(make_app(command)).commands[command].params
    flags = [each for each in parameters if each.param_type_name == "option" and not each.is_flag]
    assert flags
    for flag in flags:
        with pytest.raises(InputError, match=f"{max(flag.opts, key=len)} is empty"):
            in_process(command, flag.opts[0], "")
        if not flag.multiple:
            with pytest.raises(InputError, match=f"{max(flag.opts, key=len)} is given twice"):
                in_process(command, flag.opts[0], "1", flag.opts[-1], "2")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", OLD, OLD, "--store", "--no-store"], "--store or --no-store is given twice"),
        (["--config", "opwatch.toml", "findings", "--config", "opwatch.toml"], "--config is given twice"),
        (["--config", "other.toml", "--config", "opwatch.toml", "findings"], "--config is given twice"),
        (["cases", "--env", "A=1", "--env", "A=2"], "A is given two values"),
        (["cases", "--env", "A=1", "--base-env", "A=2", "--candidate-env", "A=3"], "overridden on both sides"),
        (["cases", "--model", "alexnet", "--shape", "1,3", "--shape", "2,3"], "data is given two values"),
        (["cases", "--workload", "ours.py", "--dtype", "float16"], "--dtype does not reach the workload bench_ours"),
        (["cases", "--workload", "ours.py", "--op", "exp", "--dtype", "float16"], "--dtype does not reach"),
        (["cases", "--cases", '[{"op": "bench_ours", "workload": "ours.py", "dtype": "float16"}]'], "its own types"),
        (["cases", "--workload", "ours.py", "--forward-only"], "--forward-only cannot take a pass out"),
        (["cases", "--workload", "ours.py", "--suite", "quick"], "--suite chooses among the catalog's cases"),
        (["cases", "--cases", RELU, "--op", "relu", "--suite", "quick"], "--suite chooses among"),
        (["cases", "--op", "exp", "--threads", "2", "--env", "OMP_NUM_THREADS=3"], "overridden by OMP_NUM_THREADS"),
        (["bench", OLD, "--base-env", "A=1"], "no baseline for --base-env"),
        (["trace", OLD, "--model", "alexnet", "--base-env", "A=1"], "no baseline for --base-env"),
        ([*TUNE, "--candidate-env", "A=1"], "Give yours to both"),
        ([*TUNE, "--op", "exp", "--op", "dot"], "dot is no element-wise operator"),
        ([*TUNE, "--op", "exp", "--category", "pooling"], "is no element-wise operator"),
        ([*TUNE, "--op", "exp", "--workload", "ours.py"], "either operators, or models and workloads"),
        ([*TUNE, "--op", "exp", "--vary", "A=1,2"], "are for a --model or a --workload"),
        ([*TUNE, "--workload", "ours.py", "--chart", "curves.png"], "--chart draws"),
        ([*TUNE, "--workload", "ours.py", "--vary", "A=1"], "--vary needs several values of A"),
        ([*TUNE, "--workload", "ours.py", "--vary", "OMP_NUM_THREADS=1,2"], "sets the thread count itself"),
        ([*TUNE, "--workload", "ours.py", "--eager", "--compile"], "Give neither"),
        ([*TUNE, "--cases", ACTIVATIONS], "two calls of Activation"),
        ([*TUNE, "--cases", RELU, "--finding", "ab12"], "takes no finding"),
        (["compare", "--finding", "ab12", OLD, "--threshold", "0.5"], "Leave out --threshold"),
        (["gate", "--branch", "v1.6.x", "--jobs", "1"], "Add --measure"),
        (["bisect", "--finding", "ab12", "--threads", "2", "--flavor", "mkl"], "Leave out threads, flavor"),
        (["bisect", "--op", "exp", "--good", OLD, "--bad", OLD, "--branch", "v1.6.x"], "Leave out --branch"),
        (["bisect", "--op", "exp", "--good", "a", "--bad", "b", "--branch", "c", "--repository", "d"], "only one"),
        (["query", "SELECT 1", "--store", ".", "--config", "opwatch.toml"], "Leave out --config"),
    ],
    ids=lambda value: " ".join(value)[:60] if isinstance(value, list) else "",
)
def test_a_flag_that_would_have_no_effect_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        in_process(*arguments)


@pytest.mark.quick
def test_flags_that_each_have_an_effect_go_together(capsys):
    flags = [
        "--workload",
        "ours.py",
        "--op",
        "exp",
        "--op",
        "relu",
        "--suite",
        "full",
        "--forward-only",
        "--threads",
        2,
    ]
    in_process("cases", *flags, "--env", "A=1", "--base-env", "A=2", "--base-env", "B=", "--format", "json")
    listed = json.loads(capsys.readouterr().out)
    assert {row["op"] for row in listed} == {"bench_ours", "exp", "relu"}
    for row in listed:
        assert (row["threads"], row["phases"]) == (2, ["forward"])
        assert (row["entry"]["base_env"], row["entry"]["candidate_env"]) == ({"A": "2", "B": ""}, {"A": "1"})


@pytest.mark.quick
def test_a_named_branch_is_not_passed_over_for_its_flavors():
    Path("opwatch.toml").write_text(branch("one", OLD, OLD) + branch("other", OLD_NATIVE, OLD_NATIVE, "native"))
    with pytest.raises(InputError, match="other has none of the flavors"):
        in_process("nightly", "--branch", "one", "--branch", "other", "--flavor", "mkl")


@pytest.mark.quick
def test_the_dags_parameters_are_checked_alike():
    for request in (NightRequest, BackfillRequest, BisectRequest):
        given = {"workloads": ["ours.py"], "suite": "quick"}
        if request is BackfillRequest:
            given |= {"branch": "v1.6.x", "from_date": "2024-01-01", "to_date": "2024-01-02"}
        with pytest.raises(InputError, match="chooses among the catalog's cases"):
            documents.validate(request, given, "The run's parameters")
    with pytest.raises(InputError, match="does not reach the workload"):
        draft_runs(Workspace(), "night", NightRequest(workloads=["ours.py"], dtype="float16"), "nightly")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", OLD, OLD, "--cases", RELU, "--flavor", "native"], "is a mkl build, not native"),
        (["custom-ops", OLD, "--flavor", "native"], "is a mkl build, not native"),
        (["trace", OLD, "--model", "alexnet", "--op", "exp"], "exp is one operator's call"),
    ],
)
def test_a_flag_that_a_real_build_would_not_heed_is_refused(arguments, message):
    assert message in opwatch(*arguments, status=2).stderr
