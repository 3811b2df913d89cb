"""One comparison with every kind of fault planted, and what it leaves in the store."""

import json
import math
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from deploy.servers import wait_until
from opwatch.cli.main import make_app
from opwatch.store import definitions
from opwatch.verdicts import rules
from tests.support.builds import BATCH_NORM, NEW, OLD, cases, faulty
from tests.support.commands import OPWATCH, by_series, descendants, opwatch, rows, still_running

FAULTS = {"exp": 3, "sqrt": "wrong", "tanh": "wrong_gradient", "sin": "fat"}
FAULTS |= {"cos": "raises", "abs": "aborts", "log": "hangs", "square": "hogs"}
MEGABYTES_4 = ("negative", {"data": [1024, 1024]})
UNCATALOGUED_RANDOM = ("normal", {"shape": [64, 8]})


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "opwatch.toml").write_text(
        "[measure]\ntimeout_seconds = 4\nmemory_mb = 1500\n[verdicts]\nthreshold = 0.2\n"
    )
    baseline, candidate = faulty(folder / "base", {"arctan": "raises"}), faulty(folder / "new", FAULTS)
    invalid = ("dot", {"lhs": [4, 4], "rhs": [5, 5]})
    selection = cases(*FAULTS, "arctan", MEGABYTES_4, UNCATALOGUED_RANDOM, invalid)
    return by_series(
        rows("compare", baseline, candidate, "--cases", selection, status=1, cwd=folder)
    ), folder / ".opwatch/store"


@pytest.mark.parametrize(
    ("op", "phase", "metric", "verdict", "reason"),
    [
        ("exp", "forward", "time", "regressed", "new process pairs"),
        ("exp", "forward", "output", "unchanged", "identical"),
        ("sin", "forward", "memory", "regressed", "new process pairs"),
        ("sqrt", "forward", "output", "broke", "values differ"),
        ("tanh", "forward", "output", "unchanged", ""),
        ("tanh", "backward", "output", "broke", "values differ"),
        ("cos", "forward", "output", "broke", "RuntimeError: planted"),
        ("cos", "backward", "output", "skipped", "the forward pass fails"),
        ("abs", "forward", "output", "broke", "signal 6"),
        ("log", "forward", "output", "broke", "no answer within 4 s"),
        ("square", "forward", "output", "broke", "out of memory"),
        ("arctan", "forward", "output", "fixed", "baseline: error"),
        ("dot", "forward", "time", "inconclusive", "both builds: error"),
        ("normal", "forward", "output", "unchanged", "values are not compared"),
        ("negative", "backward", "time", "unchanged", "would have been caught"),
    ],
)
def test_each_fault_costs_only_its_case_and_says_why(compared, op, phase, metric, verdict, reason):
    row = compared[0][op, phase, metric]
    assert row["verdict"] == verdict, row
    assert reason in row["reason"]


def test_rows_carry_the_contracts_fields_and_true_sizes(compared):
    slowed, memory = compared[0]["exp", "forward", "time"], compared[0]["negative", "forward", "memory"]
    assert slowed["inputs"] == {"data": [256, 256]}
    assert slowed["ratio_low"] < slowed["ratio"] < slowed["ratio_high"]
    assert 2 < slowed["ratio"] < 5
    assert memory["baseline_value"] == pytest.approx(4 << 20, rel=0.05)
    assert compared[0]["negative", "forward", "time"]["detectable"] > 0.2


def test_the_sides_alternate_and_take_turns_to_lead_over_at_least_four_pairs(compared):
    samples = pd.read_parquet(compared[1] / "samples").query(
        "metric == 'time' and op == 'negative' and stage == 'screen'"
    )
    for _, phase in samples.groupby("phase"):
        assert phase["pair"].nunique() >= 4
        assert set(phase.groupby(["pair", "round"])["side"].nunique()) == {2}
        leaders = phase.query("round == 0 and position == 0")["side"].value_counts()
        assert abs(leaders["baseline"] - leaders["candidate"]) <= 1


def test_keys_are_unique_and_failures_have_measurement_rows(compared):
    for table in definitions.TABLES:
        assert not pd.read_parquet(compared[1] / table).duplicated(definitions.key(table)).any()
    measurements = pd.read_parquet(compared[1] / "measurements").query("side == 'candidate' and phase == 'forward'")
    statuses = dict(zip(measurements["op"], measurements["status"], strict=True))
    assert [statuses[op] for op in ("cos", "abs", "log", "square", "exp")] == [
        "error",
        "crashed",
        "timeout",
        "out_of_memory",
        "ok",
    ]
    assert (measurements.query("status == 'ok'")[["time_ns", "cpu_ns"]] > 0).all().all()


def pair_ratio(samples, metric):
    sides, usual = (
        samples[samples["metric"] == name].pivot(index="round", columns="side", values="value")
        for name in (metric, "usual")
    )
    if metric in ("tail", "first_call"):  # the baseline's value gives way to the nearest that is expected
        (before, after), (usual_before, usual_after) = sides.iloc[0], usual.iloc[0]
        sides["baseline"] = np.median([before + usual_after - usual_before, before * usual_after / usual_before, after])
    sides = sides.clip(lower={"memory": 2**20, "growth": 4096, "first_call": 20e6}.get(metric))
    rounds = np.sort(np.log(sides["candidate"] / sides["baseline"]))
    cut = (len(rounds) + 1) // 4
    return rounds[cut : len(rounds) - cut].mean()


def test_stored_verdicts_follow_from_the_samples_by_the_documented_method(compared):
    samples = pd.read_parquet(compared[1] / "samples")
    stored = pd.read_parquet(compared[1] / "comparisons").query("ratio.notna() and verdict != 'broke'")
    assert set(zip(stored["metric"], stored["verdict"], strict=True)) >= {
        (metric, verdict) for metric in ("time", "memory") for verdict in ("regressed", "unchanged")
    }
    for row in stored.itertuples():
        own = samples.query("case_id == @row.case_id and phase == @row.phase and stage == @row.stage")
        pairs = (pair for _, pair in own.groupby("pair") if pair["side"][pair["metric"] == row.metric].nunique() == 2)
        ratios = np.sort([pair_ratio(pair, row.metric) for pair in pairs])
        count, cut = len(ratios), len(ratios) // 8
        kept = ratios[cut : count - cut]
        centre, tails = kept.mean(), [0.025, row.error_rate / row.family_size / 7]
        sampling = (
            stats.t.isf(tails, len(kept) - 1) * ratios.clip(kept[0], kept[-1]).std(ddof=1) * count**0.5 / len(kept)
        )
        plain, corrected = np.hypot(sampling, stats.norm.isf(tails) * math.hypot(0.001, 0.05 * centre))
        half, whole, double = np.log1p(row.threshold * np.array([0.5, 1, 2]))
        if row.stage == "confirm" and abs(centre) > whole and abs(centre) - corrected > half:
            verdict = "regressed" if centre > 0 else "improved"
        else:
            verdict = "unchanged" if abs(centre) <= whole and abs(centre) + plain < double else "inconclusive"
        assert (row.verdict, row.pairs) == (verdict, count)
        assert (row.ratio, row.ratio_low, row.ratio_high) == pytest.approx(
            np.exp([centre, centre - plain, centre + plain])
        )


@pytest.mark.acceptance
def test_a_versions_gaps_and_unsupported_types_break_nothing():
    group_norm = {"op": "GroupNorm", "inputs": {"data": [2, 4, 8], "gamma": [2], "beta": [2], "num_groups": 2}}
    half = {"op": "dot", "inputs": {"lhs": [4, 4], "rhs": [4, 4]}, "dtype": "float16"}
    whole = {"op": "relu", "inputs": {"data": [4, 4]}, "dtype": "int32"}
    selection = ["--cases", json.dumps([group_norm, half, whole]), "--threshold", "0.9", "--no-store"]
    found = by_series(rows("compare", OLD, NEW, *selection))
    assert [found[op, "forward", "output"]["verdict"] for op in ("GroupNorm", "dot", "relu")] == [
        "new",
        "skipped",
        "unchanged",
    ]
    assert "unsupported" in found["dot", "forward", "time"]["reason"]
    assert not Path(".opwatch").exists()


def test_a_budget_that_runs_out_leaves_cases_inconclusive():
    done = opwatch("compare", OLD, OLD, "--cases", cases("exp", "sin"), "--budget", "0.2", "--format", "json", status=3)
    assert {row["verdict"] for row in json.loads(done.stdout)} == {"inconclusive"}
    assert "budget of 0.2 s ran out" in done.stderr


@pytest.mark.acceptance
def test_a_host_too_noisy_for_the_threshold_does_not_pass(monkeypatch):
    monkeypatch.setattr(rules, "LOOKS", (6,))
    done = CliRunner().invoke(
        make_app(), ["compare", OLD, OLD, "--cases", cases("exp"), "--threshold", "0.001", "--format", "md"]
    )
    assert done.exit_code == 3
    # One phase's whole interval may lie below the threshold by chance, and that one is then clear.
    assert re.search("too noisy to judge: (50|100)% of the timings", done.stdout)
    assert "| `exp` | `data=(256,256)` | forward | time |" in done.stdout


@pytest.mark.acceptance
def test_explain_says_that_the_machine_code_differs():
    text = opwatch("explain", OLD, NEW, "--cases", cases(BATCH_NORM), "--forward-only").stdout
    assert "The machine code that it runs differs between the builds." in text


@pytest.mark.acceptance
def test_explain_names_the_new_primitive_without_perf():
    Path("perf").write_text('#!/bin/sh\n[ "$1" = --version ] || { echo "no such event" >&2; exit 1; }\n')
    Path("perf").chmod(0o755)
    without_perf = {**os.environ, "PATH": f"{Path.cwd()}:{Path(sys.executable).parent}"}
    text = opwatch("explain", OLD, NEW, "--cases", cases(BATCH_NORM), "--forward-only", env=without_perf).stdout
    assert "the candidate runs batch_normalization" in text
    assert "the baseline runs none" in text
    assert "Libraries only in the baseline: libiomp5.so" in text
    assert "Page faults a call" in text
    assert "No profile: perf fails (no such event)" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_probe_outlives_the_command_even_when_hung(number):
    hanging = faulty("hanging", {"exp": "hangs"})
    with subprocess.Popen(
        [*OPWATCH, "compare", OLD, hanging, "--cases", cases("exp"), "--jobs", "2"], stderr=subprocess.PIPE, text=True
    ) as command:
        assert "measuring" in command.stderr.readline()
        probes = wait_until(lambda: len(found := descendants(command, "launch.py")) == 4 and found, 30, "four probes")
        wait_until(lambda: all(probe.num_threads() > 1 for probe in probes), 30, "MXNet's engine")
        command.send_signal(number)
        assert "Traceback" not in command.stderr.read()
    assert still_running(probes) == []
