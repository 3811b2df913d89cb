"""Where a worker's time goes, by Linux's `perf`."""

import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from opwatch.measure.workers import Worker

RECORD_SECONDS = 0.6
ATTACH_SECONDS = 10

Shares = dict[tuple[str, str | None], float]


class UnavailableError(Exception):
    pass


def shares(worker: Worker, calls: int) -> Shares:
    """The share of the prepared call's time in each (library, symbol), and in each (library, None)."""
    if not shutil.which("perf"):
        raise UnavailableError("perf is not installed")
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        data = Path(folder) / "perf.data"
        _record(worker, calls, data)
        command = ["perf", "report", "--input", str(data), "--stdio", "--sort", "dso,symbol", "--field-separator", "\t"]
        found = parse(subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
    if not found:
        raise UnavailableError("perf recorded nothing; kernel.perf_event_paranoid may forbid it")
    return found


def _record(worker: Worker, calls: int, data: Path) -> None:
    command = [
        "perf",
        "record",
        "-e",
        "cpu-clock",
        "--no-buildid",
        "--no-bpf-event",
        "-o",
        str(data),
        "-p",
        str(worker.pid),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
        try:
            end = time.monotonic() + ATTACH_SECONDS
            while recorder.poll() is None and time.monotonic() < end and not (data.exists() and data.stat().st_size):
                time.sleep(0.02)
            end = time.monotonic() + RECORD_SECONDS
            while recorder.poll() is None and time.monotonic() < end:
                worker.ask("sample", calls=calls)
        finally:
            recorder.send_signal(signal.SIGINT)


def parse(report: str) -> Shares:
    found: Shares = defaultdict(float)
    for percent, file, symbol in re.findall(r"^\s*([\d.]+)%\s*\t([^\t]+)\t\[.\] ([^\t\n]+)", report, re.MULTILINE):
        # One name for a library across versions, and for code that MKL-DNN generates as it runs.
        library = "generated code" if file.startswith("[JIT]") else re.sub(r"(-[0-9a-f]{8})?\.so.*", "", file.strip())
        library = "kernel" if library.startswith("[kernel") else library
        found[library, None] += float(percent) / 100
        if not re.fullmatch(r"(0x)?[0-9a-f]{8,}( .*)?", symbol.strip()):  # a stripped library has only addresses
            found[library, symbol.strip()[:160]] += float(percent) / 100
    return dict(found)
