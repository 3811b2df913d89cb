"""What opwatch sets to lower the noise is never the reason for an alarm, and threads are set as users set them."""

from pathlib import Path

import pytest

from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.frameworks.known import DEFAULT
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import TimingId
from opwatch.verdicts.sampling import Confirm, Survey
from tests.support.builds import OLD, obtain
from tests.support.sampling import SETTINGS, sampled

TELLING = """
import os
def bench_step():
    raise RuntimeError("quiet" if "MALLOC_TRIM_THRESHOLD_" in os.environ else "system")
"""


def test_a_block_that_users_get_mapped_keeps_its_page_faults_and_its_size_with_either_allocator():
    small, large = (Case(op="negative", inputs={"data": [size << 18]}, backward=False) for size in (8, 40))
    for allocator in ("quiet", "system"):
        samples = sampled([obtain(OLD)] * 2, [small, large], Survey(1), allocator=allocator)
        assert all(each.page_faults for each in samples if (each.case_id, each.metric) == (large.id, "time"))
        assert {round(each.value / 2**20) for each in samples if each.metric == "memory"} == {8, 40}


def test_an_alarm_on_a_workload_must_hold_with_the_systems_allocator():
    Path("telling.py").write_text(TELLING)
    (case,) = workloads.read("telling.py", DEFAULT)
    confirming = Confirm(Rules(0.05, 0.002), {TimingId(case.id, "forward"): {"time": None}})
    for stage, allocator in ((Survey(1), SETTINGS.allocator), (confirming, "system")):
        assert {each.reason.split()[-1] for each in sampled([obtain(OLD)] * 2, [case], stage)} == {allocator}


@pytest.mark.acceptance
def test_an_error_that_needs_the_thread_count_set_in_code_shows():
    solve = {"op": "torch.linalg.solve", "inputs": {"A": [2, 160, 160], "B": [2, 160]}, "values": {"A": "definite"}}
    cases = [Case(**solve, threads=threads, backward=False) for threads in (1, 2)]
    samples = sampled([obtain("torch==2.5.1")] * 2, cases, Survey(1), timeout_seconds=20)
    assert {each.case_id for each in samples if each.status != "ok"} == {cases[1].id}
