from pathlib import Path

import pytest

from opwatch import room
from opwatch.errors import InputError
from opwatch.measure import host

pytestmark = pytest.mark.quick


def in_container(monkeypatch, membership, files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
        Path(name).with_name("memory.stat").write_text("inactive_file 50\ntotal_inactive_file 50\n")
    Path("cgroup").write_text(membership)
    monkeypatch.setattr(room, "MEMBERSHIP", Path("cgroup"))
    monkeypatch.setattr(room, "CGROUPS", Path())


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/task", {"pod/task/memory.max": "max", "pod/memory.max": 900, "pod/memory.current": 700}),
        ("5:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 900, "memory/memory.usage_in_bytes": 700}),
    ],
)
def test_a_containers_limit_counts(membership, files, monkeypatch):
    in_container(monkeypatch, membership, files)
    assert room.available_bytes() == 250


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/task", {"pod/task/cpu.max": "max 100000", "pod/cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("5:cpu:/docker/1", {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 3),
        ("5:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, None),
    ],
)
def test_a_containers_share_of_the_processors_counts(membership, files, cores, monkeypatch):
    in_container(monkeypatch, membership, files)
    assert room.cpu_quota() == cores


@pytest.fixture
def six_cores(monkeypatch):
    """Each has two hardware threads, whose numbers are six apart."""
    for thread in range(12):
        (folder := Path(f"cpus/cpu{thread}/topology")).mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{thread % 6},{thread % 6 + 6}\n")
    monkeypatch.setattr(host, "CPUS", Path("cpus"))
    monkeypatch.setattr(host.os, "sched_getaffinity", lambda _: set(range(12)))


@pytest.mark.usefixtures("six_cores")
@pytest.mark.parametrize(
    ("jobs", "busy", "free_gb", "quota", "physical"),
    [
        (0, set(), 64, None, [5, 4, 3, 2]),
        (0, {5, 10, 3}, 64, None, [2, 1, 0]),
        (0, set(range(12)), 64, None, [5]),
        (0, set(), 9, None, [5, 4]),
        (0, set(), 64, 1, [5]),
        (6, {5}, 1, 1, [4, 3, 2, 1, 0, 5]),
    ],
)
def test_each_job_gets_a_physical_core_that_the_host_can_spare(jobs, busy, free_gb, quota, physical, monkeypatch):
    monkeypatch.setattr(host, "_busy_cores", lambda: busy)
    monkeypatch.setattr(room, "available_bytes", lambda: free_gb << 30)
    monkeypatch.setattr(room, "cpu_quota", lambda: quota)
    assert [core % 6 for core in host.cores_for_jobs(jobs, memory_mb=4096)] == physical


@pytest.mark.usefixtures("six_cores")
@pytest.mark.parametrize("jobs", [7, -1])
def test_more_jobs_than_physical_cores_are_refused(jobs):
    with pytest.raises(InputError, match=r"this host has 6\. Give 1 to 6"):
        host.require_jobs(jobs)
