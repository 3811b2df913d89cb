import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import calibrate, plain_loop
from benchmarks.copies import Copy, compare
from opwatch.measure.visit import Visit
from tests.support.builds import BATCH_NORM, NEW, OLD, TORCH, obtain
from tests.support.commands import ROOT


def benchmark(name, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.acceptance
def test_a_small_calibration_finds_a_planted_slowdown_that_is_not_there_in_a_copy(monkeypatch, capsys):
    planted = calibrate.Scenario(runs=1, threshold=0.3, shares=(2.0,))
    monkeypatch.setitem(calibrate.SCENARIOS, "slowed", planted)
    monkeypatch.setenv("UV_LINK_MODE", "copy")  # which it sets, and which must not outlast this test
    arguments = ["copy", "slowed", "--cases", "1", "--runs", "1", "--build", "mxnet==1.5.1.post0"]
    monkeypatch.setattr(sys, "argv", ["calibrate", *arguments])
    calibrate.main()
    report = capsys.readouterr().out
    assert "| copy | 1 | 0 |" in report
    assert re.search(r"\| 200% \| 30.0% \| \d \| 100.0% \|", report), report


def test_the_plain_loop_check_allows_for_a_changing_host_and_not_for_a_bias():
    plain = [3.2, 4.8, 4.8, 3.2, 4.6]
    assert plain_loop.Ratios(plain, [3.3, 4.6, 3.0, 3.1, 4.5]).disagreement("regressed") is None
    assert "-30% from" in plain_loop.Ratios(plain, [0.7 * each for each in plain]).disagreement("regressed")
    assert "verdict is inconclusive" in plain_loop.Ratios(plain, plain).disagreement("inconclusive")


@pytest.mark.acceptance
def test_the_plain_loop_catches_a_timer_that_adds_to_every_call(monkeypatch):
    sample = Visit._sample

    def padded(visit, metric, *fields, **named):
        taken = sample(visit, metric, *fields, **named)
        return taken._replace(value=taken.value + 300_000) if metric == "time" else taken

    monkeypatch.setattr(Visit, "_sample", padded)
    (ratios,) = plain_loop.take_turns([obtain(OLD), obtain(NEW)], dict([BATCH_NORM]), ["quiet"], pairs=2).values()
    assert "from the plain loop's" in ratios.disagreement("regressed")


@pytest.mark.acceptance
def test_ratios_agree_with_a_plain_loop():
    report = benchmark("plain_loop", "--allocators")
    print(report)
    assert [line.count("regressed") for line in report.splitlines() if "BatchNorm" in line] == [1, 1]


@pytest.mark.acceptance
def test_planted_slowdowns_are_grouped_into_their_causes():
    assert benchmark("causes", "--tries", "1", "--no-pooling").count("| yes |") == 2


@pytest.mark.acceptance
def test_the_score_shows_a_slowdown_that_is_planted_on_every_operator():
    report = benchmark("score", "--share", "1", "--slowed", "1", "--copies", "0")
    # Its interval is wholly above 1, and holds the truth.
    assert re.search(r"\| 100% \| 1 \| [\d.]+ \| [\d.]+% \| 1 \| 1 \|", report), report


@pytest.mark.acceptance
def test_a_slowdown_planted_in_pytorch_reaches_both_phases_of_its_own_operator_only(monkeypatch):
    monkeypatch.setenv("UV_LINK_MODE", "copy")  # which a Copy sets, and which must not outlast this test
    copy = Copy(TORCH, Path("copy").absolute())
    copy.plant({"torch.exp": 2.0, "torch.Tensor.to": 0.0, "torch.tanh": 0.0})
    flags = ["--op", "exp", "--op", "tanh", "--suite", "quick", "--threshold", "0.5"]
    timings = compare(TORCH, copy.python, flags, Path("home").absolute()).timings
    slower = {(row["op"], row["phase"]) for row in timings if row["verdict"] == "regressed"}
    assert slower == {("torch.exp", "forward"), ("torch.exp", "backward")}


@pytest.mark.acceptance
def test_the_gpu_check_runs_to_its_end_with_the_cpu_standing_in():
    report = benchmark("gpu", "--ctx", "cpu", "--runs", "1", "--cases", "1")
    assert "The CPU stands in for a GPU" in report
    assert "| torch.tanh; 0 others lost |" in report


@pytest.mark.acceptance
def test_explain_puts_a_slow_python_function_first():
    assert "first in 4 of 4 tries" in benchmark("python_functions", "--tries", "4")


@pytest.mark.acceptance
def test_a_short_hunt_finds_planted_cliffs():
    flags = ["--build", OLD, "--category", "activation", "--cliffs", "2", "--seconds", "40"]
    report = benchmark("hunt", "category", *flags)
    assert "2 of 2 cliffs found" in report


@pytest.mark.acceptance
def test_the_generated_store_of_many_nights_serves_each_command_that_is_timed():
    report = benchmark("three_years", "--days", "35")
    assert "| The dashboard |" in report
    assert "| History from MinIO, warm |" in report
