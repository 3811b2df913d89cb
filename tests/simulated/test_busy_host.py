"""A host on which other work takes the cores that a measurement needs."""

import contextlib
import json
import os
import subprocess
import sys
import time

import pytest

from opwatch.pipeline.load import SHORTEST_SECONDS, CpuUse
from opwatch.verdicts.busy import is_too_busy

pytestmark = pytest.mark.quick


def make_busy(site, monkeypatch, cores_left):
    """A call of over 0.5 ms then waits for its core for as long as it runs."""
    measure = site.lab.measure

    def stretched(sample):
        is_long = sample.metric == "time" and sample.value > 5e5
        return sample._replace(value=2 * sample.value) if is_long else sample

    def measure_beside_others(*arguments):
        sampled = measure(*arguments)
        return sampled._replace(samples=list(map(stretched, sampled.samples)), cores_left=cores_left)

    monkeypatch.setattr(site.lab, "measure", measure_beside_others)


def compared(site, *flags):
    rows = json.loads(site.run("compare", site.baseline, site.head, "--op", "exp", "--format", "json", *flags)[1])
    return next(row for row in rows if row["metric"] == "time")


def test_the_interval_holds_the_truth_and_the_verdict_says_why_it_is_wide(site, monkeypatch):
    site.commit(exp=10)
    make_busy(site, monkeypatch, cores_left=0.4)
    row = compared(site)
    assert (row["verdict"], row["too_busy"], round(row["ratio"])) == ("regressed", True, 20)
    assert row["corrected_low"] < row["ratio_low"] < 10 < 20 < row["ratio_high"]
    assert row["reason"].endswith("the host was too busy to trust the size")


def test_a_slowdown_that_is_only_waiting_for_the_core_is_neither_an_alarm_nor_a_pass(site, monkeypatch):
    site.lab.builds[site.baseline]["exp"] = 4.9
    site.lab.noise["exp"] = 0.001
    site.commit(exp=5.02)  # which is just long enough to wait
    make_busy(site, monkeypatch, cores_left=0.4)
    assert [compared(site)[key] for key in ("verdict", "reason_kind")] == ["inconclusive", "cut_short"]


def test_one_free_core_is_enough_for_one_thread_and_not_for_two(site, monkeypatch):
    site.commit()
    make_busy(site, monkeypatch, cores_left=1.1)
    assert [compared(site, "--threads", threads)["too_busy"] for threads in "12"] == [False, True]


def test_a_busy_night_says_so_and_makes_no_accepted_finding_worse(site, monkeypatch):
    site.night(exp=10)
    site.accept("exp")
    make_busy(site, monkeypatch, cores_left=0.4)
    warning = site.night(exp=10).runs[0].warnings[0]
    assert "too busy to trust the size of a change in 10 timings: other work left as little as 0.4 of" in warning
    assert (site.events(), site.issues()) == ([("exp", "found"), ("exp", "accepted")], [("closed", ["exp"])])
    assert "The host was too busy for " in site.gate_text()


def test_the_work_of_other_processes_counts_as_lost_and_that_of_ended_children_does_not():
    cores = os.sched_getaffinity(0)
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, [min(cores)])
        code = "print(flush=True)\nwhile True: pass"
        spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE))
        stack.callback(spinner.kill)
        spinner.stdout.readline()
        start = CpuUse.now()
        time.sleep(SHORTEST_SECONDS)
        running = CpuUse.now()
    assert is_too_busy(running.cores_left_since(start), threads=1)
    assert CpuUse.now().ours > running.ours
