"""What opwatch sets to lower the noise is never the reason for an alarm, and threads are set as users set them."""

import contextlib
import itertools
import os
import statistics
from pathlib import Path

import pytest

from opwatch import settings
from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.frameworks.known import DEFAULT
from opwatch.measure import host
from opwatch.measure.workers import Worker
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import TimingId
from opwatch.verdicts.sampling import Confirm, Survey
from tests.support.builds import LATEST, OLD, faulty, obtain
from tests.support.sampling import sampled

TELLING = """
import os
def bench_step():
    raise RuntimeError("quiet" if "MALLOC_TRIM_THRESHOLD_" in os.environ else "system")
"""
STEADIED = """
import os, time
from mxnet import nd
def bench_step():
    is_steadied, data = {"MALLOC_ARENA_MAX", "MXNET_CPU_TEMP_COPY"} & set(os.environ), nd.ones(2 << 20)
    return (lambda: (time.sleep(0.02), -data)) if is_steadied else (lambda: time.sleep(0.001))
"""
LOADING = """
import multiprocessing, os
def bench_step():
    with multiprocessing.Pool(1) as pool:
        raise RuntimeError(f"{len(os.sched_getaffinity(0))},{len(pool.apply(os.sched_getaffinity, [0]))}")
"""


def test_a_block_that_users_get_mapped_keeps_its_page_faults_and_its_size_with_either_allocator():
    small, large = (Case(op="negative", inputs={"data": [size << 18]}, backward=False) for size in (8, 40))
    for allocator in ("quiet", "system"):
        samples = sampled([obtain(OLD)] * 2, [small, large], Survey(1), allocator=allocator)
        assert all(each.page_faults for each in samples if (each.case_id, each.metric) == (large.id, "time"))
        assert {round(each.value / 2**20) for each in samples if each.metric == "memory"} == {8, 40}


def test_a_workload_is_measured_with_the_systems_allocator():
    Path("telling.py").write_text(TELLING)
    (case,) = workloads.read("telling.py", DEFAULT)
    assert {each.reason.split()[-1] for each in sampled([obtain(OLD)] * 2, [case], Survey(1))} == {"system"}


@pytest.mark.acceptance
def test_a_time_is_confirmed_without_the_frameworks_steadying_variables_and_memory_with_them():
    """Either of MXNet's two can give one of two equally fast builds page faults in every call."""
    Path("steadied.py").write_text(STEADIED)
    (case,) = workloads.read("steadied.py", DEFAULT)
    asked = {TimingId(case.id, "forward"): {"time": None, "memory": None}}
    samples = sampled([obtain(OLD)] * 2, [case], Confirm(Rules(1, 0.2), asked))
    assert max(each.value for each in samples if each.metric == "time") < 20e6
    assert {round(each.value / 2**20) for each in samples if each.metric == "memory"} == {8}


def test_a_new_temporarys_page_faults_count_also_where_no_screen_has_seen_it(tmp_path):
    case = Case(op="exp", inputs={"data": [256, 256]}, backward=False)
    timing, builds = (
        TimingId(case.id, "forward"),
        [obtain(OLD), obtain(faulty(tmp_path / "build", {"exp": "with_temporaries"}))],
    )
    samples = sampled(builds, [case], Confirm(Rules(0.05, 0.002), {timing: {"time": None}}))
    faults = [each.page_faults for each in samples if (each.metric, each.side) == ("time", "candidate")]
    assert statistics.median(faults) > 500


def test_the_processes_that_a_workload_forks_get_all_cores():
    Path("loading.py").write_text(LOADING)
    (case,) = workloads.read("loading.py", DEFAULT)
    reasons = {each.reason.split()[-1] for each in sampled([obtain(OLD)] * 2, [case], Survey(1))}
    assert reasons == {f"1,{len(os.sched_getaffinity(0))}"}


def test_the_threads_of_a_short_call_each_get_a_core_until_the_next_case():
    def pinned():
        allowed = (os.sched_getaffinity(int(task.name)) for task in Path(f"/proc/{worker.pid}/task").iterdir())
        return sorted(min(each) for each in allowed if len(each) == 1)

    cores, case = host.cores_for(2), Case(op="softmax", inputs={"data": [512, 512]}, threads=2)
    with contextlib.closing(Worker(obtain(LATEST), 2, settings.load(settings.DEFAULTS).measure)) as worker:
        worker.settle(cores)
        worker.prepare(case, "forward")
        assert worker.ask("find_team") == [False, False]  # the engine's thread and OpenMP's
        worker.ask("pin_team")
        assert pinned() == sorted([cores[0], *cores])
        worker.prepare(case, "forward")
        assert pinned() == []


@pytest.mark.parametrize(("other", "is_pinned"), [([False, False], True), ([True, False], False), ([], False)])
def test_threads_are_pinned_on_both_sides_or_on_neither(monkeypatch, other, is_pinned):
    teams, asked, ask = itertools.cycle([[False, False], other]), [], Worker.ask

    def asking(worker, method, **arguments):
        asked.append(method)
        return next(teams) if method == "find_team" else ask(worker, method, **arguments)

    monkeypatch.setattr(Worker, "ask", asking)
    sampled([obtain(LATEST)] * 2, [Case(op="relu", inputs={"data": [64]}, threads=2, backward=False)], Survey(1))
    assert asked.count("pin_team") == 2 * is_pinned


@pytest.mark.acceptance
def test_an_error_that_needs_the_thread_count_set_in_code_shows():
    solve = {"op": "torch.linalg.solve", "inputs": {"A": [2, 160, 160], "B": [2, 160]}, "values": {"A": "definite"}}
    cases = [Case(**solve, threads=threads, backward=False) for threads in (1, 2)]
    samples = sampled([obtain("torch==2.5.1")] * 2, cases, Survey(1), timeout_seconds=20)
    assert {each.case_id for each in samples if each.status != "ok"} == {cases[1].id}
