"""Looks and whole hunts, in real builds with planted faults."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from opwatch.catalog import files
from opwatch.hunt.forms import form_of
from opwatch.hunt.looks import Lanes, Symptom
from tests.support.builds import OLD, OLD_TORCH, TORCH, cases, faulty, obtain
from tests.support.commands import opwatch, rows
from tests.support.sampling import SETTINGS


def test_an_input_that_aborts_hangs_or_takes_all_memory_costs_only_itself(tmp_path):
    faults = {"exp": "aborts", "log": "hogs", "cos": "hangs", "sin": "raises", "tanh": "wrong", "abs": "fat"}
    builds = {"baseline": obtain(OLD), "candidate": obtain(faulty(tmp_path / "faulty", faults))}
    settings = SETTINGS.model_copy(update={"timeout_seconds": 1.5, "jobs": 1})
    seen = {}
    with contextlib.closing(Lanes(builds, settings, str(tmp_path), 1)) as lanes:
        for case in files.read(cases(*faults, "sqrt", ("dot", {"lhs": [2, 3], "rhs": [2, 3]}))):
            look = lanes.look(lanes.cores[0], form_of(case).start, lambda _: True, with_memory=True)
            shown = [symptom for symptom in Symptom if symptom != Symptom.SLOWER and (look.strength(symptom) or 0) > 1]
            seen[case.op] = [failure.status for failure in look.failures.values()], shown
        assert lanes.choices(lanes.cores[0], case) == {"transpose_a": [False, True], "transpose_b": [False, True]}
    assert seen == {
        "exp": (["crashed"], ["fails"]),
        "log": (["out_of_memory"], ["fails"]),
        "cos": (["timeout"], ["fails"]),
        "sin": (["error"], ["fails"]),
        "tanh": ([], ["answer"]),
        "abs": ([], ["memory"]),
        "sqrt": ([], []),
        "dot": (["error", "error"], []),
    }


def test_the_candidate_is_spared_what_kills_the_baseline_and_a_lane_that_is_alone_can_look(tmp_path):
    builds = dict.fromkeys(("baseline", "candidate"), obtain(faulty(tmp_path / "faulty", {"exp": "aborts"})))
    point = form_of(files.read(cases("exp"))[0]).start
    with contextlib.closing(Lanes(builds, SETTINGS, str(tmp_path), 2)) as lanes, lanes.alone():
        look = lanes.look(lanes.cores[0], point, lambda _: True, with_memory=False)
        assert (list(look.failures), lanes.is_held_up) == (["baseline"], False)


@pytest.mark.acceptance
def test_a_candidate_that_dies_of_an_invalid_input_has_broken_and_one_that_refuses_it_has_not(tmp_path):
    misfit = {"inputs": {"lhs": [2, 3], "rhs": [4, 5]}, "invalid": True, "backward": False}
    listed = json.dumps([{"op": op, **misfit} for op in ("dot", "elemwise_add")])
    found = rows("compare", OLD, faulty(tmp_path / "faulty", {"dot": "aborts"}), "--cases", listed, status=1)
    assert {row["op"]: (row["verdict"], row["reason_kind"]) for row in found if row["metric"] == "output"} == {
        "dot": ("broke", "crashes"),
        "elemwise_add": ("skipped", "unsupported"),
    }


@pytest.mark.acceptance
def test_a_hunt_from_a_workload_confirms_each_kind_of_fault_and_writes_its_case(tmp_path):
    candidate = faulty(tmp_path / "faulty", {"exp": "aborts", "tanh": "wrong", "sin": 4})
    step = "lambda: [getattr(mx.nd, op)(data) for op in ('exp', 'tanh', 'sin', 'cos')]"
    Path("step.py").write_text(f"import mxnet as mx\ndef bench_step():\n data = mx.nd.ones((8, 96))\n return {step}")
    flags = ["--workload", "step.py", "--threads", 1, "--budget", 25, "-o", "found.yaml"]
    alarms = [row for row in rows("hunt", OLD, candidate, *flags, status=1) if row["cause"]]
    assert {(row["op"], row["metric"]) for row in alarms} >= {("exp", "output"), ("tanh", "output"), ("sin", "time")}
    assert {case.id for case in files.read("found.yaml")} == {row["case_id"] for row in alarms}
    crash = next(row["script"] for row in alarms if row["op"] == "exp")
    assert [subprocess.run([python, "-c", crash]).returncode for python in (obtain(OLD).python, candidate)] == [0, -6]


@pytest.mark.acceptance
def test_a_hunt_in_pytorch_finds_a_real_slowdown():
    flags = ["--op", "exponential_", "--op", "sum", "--threads", 1, "--budget", 30, "--format", "json"]
    found = json.loads(opwatch("hunt", OLD_TORCH, TORCH, *flags, status=1).stdout)
    assert "torch.Tensor.exponential_" in [row["op"] for row in found if row["verdict"] == "regressed"]
