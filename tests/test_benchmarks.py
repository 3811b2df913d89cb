import subprocess
import sys

import pytest

from tests.support.commands import ROOT


def benchmark(name, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_small_calibration_reports_on_every_tool():
    report = benchmark("calibrate", "copy", "--cases", "1", "--runs", "1", "--build", "mxnet==1.5.1.post0")
    assert "| Scenario | Runs | opwatch | asv | TorchBench | compare.py |" in report
    assert "| copy | 1 | 0 |" in report


@pytest.mark.acceptance
def test_ratios_agree_with_a_plain_loop():
    report = benchmark("plain_loop", "--allocators")
    print(report)
    assert [line.count("regressed") for line in report.splitlines() if "BatchNorm" in line] == [2]
