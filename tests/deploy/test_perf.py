"""What doctor says of perf, in a container and outside one."""

import subprocess
import sys
from pathlib import Path

import pytest

from opwatch.measure.why import perf
from opwatch.packages import conda

# Denies perf_event_open to this process and its children, as Docker's default seccomp profile does.
DOCTOR_IN_A_CONTAINER = """
import ctypes, errno, struct
LOAD, JUMP_IF_EQUAL, RETURN, PERF_EVENT_OPEN, DENY, ALLOW = 0x20, 0x15, 0x06, 298, 0x50000 | errno.EPERM, 0x7FFF0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2
steps = [(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, PERF_EVENT_OPEN), (RETURN, 0, 0, DENY), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
from opwatch.cli import doctor
print(doctor._host())
"""


def test_doctor_names_the_containers_filter_that_denies_perf():
    said = subprocess.check_output([sys.executable, "-c", DOCTOR_IN_A_CONTAINER], text=True)
    assert "explanations have no profile" in said
    assert "add the capability PERFMON" in said
    assert ("perf_event_paranoid" in said) == (int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2)


@pytest.fixture
def ubuntus_perf(monkeypatch, tmp_path):
    Path("perf").write_text("#!/bin/sh\necho 'WARNING: perf not found for kernel 6.8' >&2\nexit 2")
    Path("perf").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.quick
def test_a_perf_that_is_installed_and_does_not_run_gives_way_to_conda_forges(ubuntus_perf, monkeypatch):
    fault = "perf fails (WARNING: perf not found for kernel 6.8)"
    assert perf.outlook() == f"{fault}, so the first explanation fetches conda-forge's"
    monkeypatch.setattr(conda, "install", lambda packages, _: Path(packages[0].split()[0]))
    assert perf.find() == "linux-perf/bin/perf"
    Path("perf").unlink()
    assert perf.find() == "linux-perf/bin/perf"


@pytest.mark.acceptance
def test_conda_forges_perf_records(ubuntus_perf):
    assert perf.obstacle(perf.find()) is None
