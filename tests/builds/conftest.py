import os
import runpy
import types
from pathlib import Path

import pytest

from opwatch.measure import gpu_rounds
from opwatch.packages import conda
from tests.support import indexes

# As on a real host, nvidia-smi knows a card by its index or its whole UUID, and no slice.
CARD = "GPU-0c1d2e3f-aaaa-bbbb-cccc-000000000000"
NVML = """
NVML_CLOCK_SM = 1
class NVMLError(Exception): pass
def nvmlInit(): pass
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetClockInfo(handle, kind): return 1530
"""


@pytest.fixture
def driver(monkeypatch):
    """A script in place of nvidia-smi, and a module in place of the driver's library."""

    def install(card="Tesla V100-SXM2-16GB, 470.57.02", capability="7.0", mode="Default", free=16000, slices=None):
        answers = {"name,driver_version": card, "compute_cap": capability, "compute_mode": mode, "memory.free": free}
        known = "".join(f'"--id=0 --query-gpu={fields}") echo "{text}";; ' for fields, text in answers.items())
        listed = [f"GPU 0: {card.partition(',')[0]} (UUID: {CARD})"]
        for number, (uuid, size) in enumerate((slices or {}).items()):
            listed.append(f"  MIG {size}     Device  {number}: (UUID: {uuid})")
        known += '"-L ") echo "' + "\n".join(listed) + '";; '
        Path("nvidia-smi").write_text(
            f'#!/bin/sh\necho "$1" >> {Path("asked").absolute()}\n'
            f'case "$1 $2" in {known}*) echo No devices were found; exit 6;; esac\n'
        )
        Path("nvidia-smi").chmod(0o755)

    library = Path("driver/pynvml.py").absolute()
    library.parent.mkdir()
    library.write_text(NVML)
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    monkeypatch.setattr(gpu_rounds, "pynvml", types.SimpleNamespace(**runpy.run_path(library)))
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


@pytest.fixture
def _tiny_packages(_nothing_installed, monkeypatch):
    """On a local index."""
    indexes.forget_this_hosts_mirrors(monkeypatch)
    for version in ("2.6.0", "2.7.0"):
        indexes.publish("index", "torch", version)
        indexes.publish("index", "vision", version.replace("2.", "0."), requires=[f"torch=={version}"])
    for version in ("1.0", "1.1", "1.2", "2.0"):
        indexes.publish("index", "text", version, requires=["helper"])
    indexes.publish("index", "helper", "1.0")
    monkeypatch.setattr(conda, "versions", lambda _: ["2.6.0", "2.7.0"])
    monkeypatch.setattr("opwatch.frameworks.torch.releases._releases", conda.versions)
    Path("ours.py").write_text("def bench_ours():\n    return dict\n")
    with indexes.serving("index") as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{server}")
        yield
