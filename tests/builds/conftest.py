import os
from pathlib import Path

import pytest

# The clock is high only if a call is made while the driver is being asked.
CLOCK = "rm -f called; for _ in $(seq 100); do [ -e called ] && echo 1530 && exit; sleep 0.01; done; echo 135"


@pytest.fixture
def driver(monkeypatch):
    """A script in place of nvidia-smi."""

    def install(card="Tesla V100-SXM2-16GB, 470.57.02", capability="7.0", mode="Default", free=16000):
        answers = {"name,driver_version": card, "compute_cap": capability, "compute_mode": mode, "memory.free": free}
        known = "".join(f'"--id=0 --query-gpu={fields}") echo "{text}";; ' for fields, text in answers.items())
        Path("nvidia-smi").write_text(f'#!/bin/sh\ncase "$1 $2" in {known}*=clocks.sm) {CLOCK};; *) exit 6;; esac\n')
        Path("nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install
