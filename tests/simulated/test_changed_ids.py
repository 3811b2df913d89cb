"""What has changed is measured again, and never fixes a finding. Findings outlive a change in how ids are made."""

import datetime
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from opwatch.pipeline.branch.history import History
from opwatch.pipeline.run import engine, order
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.findings import series
from tests.support import stages
from tests.support.own_files import BASE, FILES, NEXT, OwnFilesSite

pytestmark = pytest.mark.quick
# Written by 0a36bf5 on this site, in three nights. All five cases were slower, relu was accepted, bench_sort recovered.
RELEASED, ITS_LAST_NIGHT = Path(__file__).with_name("released_own_files.tar.xz"), datetime.date(2026, 10, 5)
ITS_CPU = "unknown CPU (?/?, aarch64)"
SLOW = dict.fromkeys(("exp", "relu", "bench_rank", "net"), 1.5)
FILE_OF = {"bench_rank": "layers.py", "relu": "input.npy", "net": "net-symbol.json"}


def long(value):
    return pytest.param(value, marks=pytest.mark.acceptance)


@pytest.fixture
def site(monkeypatch):
    return OwnFilesSite(monkeypatch)


@pytest.fixture
def upgraded(site):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(filter="data")
    site.set_clock(ITS_LAST_NIGHT)
    site.lab.cpu = ITS_CPU
    return site


def findings():
    """Whether each is open, by its id."""
    return {name: each.is_open for name, each in History(Workspace().store, "v1").findings.items()}


def finding_of(op):
    return next(each.id for each in History(Workspace().store, "v1").findings.values() if each.opened["op"] == op)


def last_verdict(op):
    name = finding_of(op)
    rows = (row for row in Workspace().store.read("comparisons") if row["finding"] == name)
    row = max(rows, key=lambda row: row["date"])
    return row["verdict"], row["reason_kind"]


def proof(site, op):
    status, printed = site.run("compare", "--finding", finding_of(op), NEXT, "--format", "json")
    return status, json.loads(printed)[0]["answer"]


@pytest.mark.parametrize("op", ["bench_rank", "net", long("relu")])
def test_a_changed_file_fixes_no_finding_until_it_is_restored(site, op):
    site.night(**{op: 1.5})
    Path(FILE_OF[op]).write_text("[]")
    site.night()
    site.night()
    assert (last_verdict(op), list(findings().values())) == (("skipped", "case_changed"), [True])
    assert site.gate("--measure") == (1, ["unsettled"])
    assert f"{FILE_OF[op]} has changed" in site.gate_text()
    assert proof(site, op) == (3, "can't tell")
    accept = f"opwatch accept {finding_of(op)} --reason TEXT"
    assert f"Restore what has changed, or run {accept}" in site.run("compare", "--finding", finding_of(op), NEXT)[1]
    assert f"Restore what has changed, or let it pass:\n\n```sh\n{accept}" in site.issue_files()[0].read_text()
    assert f"{FILE_OF[op]} has changed" in site.run("bisect", "--finding", finding_of(op))[1]
    Path(FILE_OF[op]).write_text(FILES[FILE_OF[op]])
    assert (site.gate("--measure"), proof(site, op)) == ((0, ["fixed"]), (0, "fixed"))
    site.night()
    site.night()
    assert list(findings().values()) == [False]


def test_a_changed_module_is_measured_again_and_an_old_acceptance_does_not_cover_it(site):
    site.night(bench_rank=1.5)
    assert site.run("accept", finding_of("bench_rank"), "--reason", "Known")[0] == 0
    assert site.gate("--measure")[0] == 0
    Path("layers.py").write_text("WIDTH = 9")
    assert site.gate()[0] == 3
    assert site.gate("--measure") == (1, ["accepted", "open"])


def test_a_file_that_changes_after_the_screen_leaves_one_verdict_a_pairing(site):
    site.night(bench_rank=1.5)
    site.commit()
    workspace, night, plans = stages.plan(None)
    engine.run(workspace, plans[0], stop_before=lambda step: step.stage is order.CONFIRM)
    Path("layers.py").write_text("WIDTH = 9")
    stages.finish(workspace, night, plans, leave_out=order.AFTER_ALL_RUNS)
    keys = [(row["run"], row["pairing"], *series(row)) for row in workspace.store.read("comparisons")]
    assert (last_verdict("bench_rank"), len(set(keys))) == (("skipped", "case_changed"), len(keys))


def test_a_finding_follows_its_files_to_another_folder(site):
    site.night(bench_rank=1.5, net=1.5)
    site.folder = Path("moved").absolute()
    site.folder.mkdir()
    for name in ("ranking.py", "layers.py", "net-symbol.json"):
        shutil.move(name, site.folder)
    site.night()
    site.night()
    assert list(findings().values()) == [False, False]


def test_a_baseline_that_is_made_as_slow_fixes_no_finding(site):
    site.night(exp=1.5)
    site.lab.builds[BASE] |= {"packages": "slower", "exp": 1.5}
    site.night(exp=1.5)
    site.night(exp=1.5)
    assert (last_verdict("exp"), list(findings().values())) == (("skipped", "build_gone"), [True])
    assert (site.gate("--measure"), proof(site, "exp")) == ((1, ["unsettled"]), (3, "can't tell"))
    assert "Restore its packages" in site.run("bisect", "--finding", finding_of("exp"))[1]
    site.accept("exp")
    assert site.gate() == (0, ["accepted"])


@pytest.mark.parametrize("changed", [long("measure.allocator"), "MXNET_ENGINE_TYPE"])
def test_another_allocator_or_variable_is_measured_again_and_fixes_no_finding(site, monkeypatch, changed):
    def steer(otherwise):
        if changed == "measure.allocator":
            site.configure('[measure]\nallocator = "system"\n' if otherwise else "")
        elif otherwise:
            monkeypatch.setenv(changed, "NaiveEngine")
        else:
            monkeypatch.delenv(changed)

    site.night()
    steer(otherwise=True)
    site.lab.builds[NEXT]["exp"] = 1.5  # as it is under that setting
    assert (site.gate()[0], site.gate("--measure")) == (3, (1, ["open"]))
    steer(otherwise=False)
    site.night()
    site.night()
    assert (last_verdict("exp"), site.gate()) == (("skipped", "case_changed"), (1, ["unsettled"]))
    assert f"{changed} was " in site.gate_text()
    steer(otherwise=True)
    assert site.gate("--measure") == (0, ["fixed"])


def test_the_gate_can_be_read_without_the_nightlys_variables(site, monkeypatch):
    monkeypatch.setenv("MXNET_ENGINE_TYPE", "NaiveEngine")
    site.night()
    monkeypatch.delenv("MXNET_ENGINE_TYPE")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert site.gate()[0] == 0


@pytest.mark.parametrize("cpu", [ITS_CPU, long("ARM (0x41/0xd40, sve)")])
def test_released_findings_keep_their_ids_acceptance_and_issue(upgraded, cpu):
    site, stored = upgraded, findings()
    site.lab.cpu = cpu
    site.night(**SLOW)
    site.night(**SLOW)
    assert (findings(), site.gate()) == (stored, (1, ["accepted", "open", "open", "open"]))
    site.night()
    site.night()
    assert (findings(), site.issues()[0][0]) == (dict.fromkeys(stored, False), "closed")
    site.night(bench_sort=1.5, exp=1.5)
    assert {name for name, is_open in findings().items() if is_open} == {finding_of("bench_sort"), finding_of("exp")}
    assert (len(findings()), [state for state, _ in site.issues()]) == (5, ["open"])
    assert [event for _, event in site.events()].count("restated") == 5


def test_released_findings_are_held_to_what_the_first_run_saw(upgraded):
    site, stored = upgraded, findings()
    site.commit(**SLOW)
    assert proof(site, "bench_rank") == (1, "not fixed")
    assert site.gate("--measure") == (1, ["accepted", "open", "open", "open"])
    Path("layers.py").write_text("WIDTH = 9")
    site.night()
    assert (last_verdict("bench_rank")[1], last_verdict("exp")[1]) == ("case_changed", "measured")
    site.lab.builds[BASE]["packages"] = "other"
    site.night()
    assert (last_verdict("exp")[1], findings()) == ("build_gone", stored)
