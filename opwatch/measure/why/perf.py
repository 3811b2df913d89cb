"""Where a worker's time goes, by Linux's `perf`."""

import contextlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.packages import conda

MAX_SYMBOL = 1000
ATTACH_SECONDS = 10
PACKAGE = "linux-perf 6.3.10.*"
_RECORD = ["record", "-e", "cpu-clock", "--freq", "8000", "--clockid", "monotonic", "--no-buildid", "--no-bpf-event"]
_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
_LINE = re.compile(r"^ *(\d+) +([\d.]+): +[0-9a-f]+ (.+?) \(([/\[].*)\)$", re.MULTILINE)


class Hit(NamedTuple):
    pid: int
    seconds: float  # on the monotonic clock
    library: str
    symbol: str | None  # a stripped library has none


class UnavailableError(Exception):
    pass


def find() -> str:
    """The host's own perf if it runs, and otherwise conda-forge's."""
    if not (fault := fault_of_the_hosts_own()):
        return "perf"
    try:
        return str(conda.install([PACKAGE], locations.cache() / "conda") / "bin/perf")
    except OpwatchError as error:
        raise UnavailableError(f"{fault}. {error}".rstrip(".")) from None


def fault_of_the_hosts_own() -> str | None:
    """None if it runs. Ubuntu's is a script that fails unless the tools of the running kernel are installed too."""
    try:
        done = subprocess.run(["perf", "--version"], capture_output=True, text=True, errors="replace")
    except OSError:
        return "perf is not installed"
    return _failure(done) if done.returncode else None


def _failure(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in map(str.strip, done.stderr.splitlines()) if line not in ("", "Error:")]
    return f"perf fails ({lines[0][:200] if lines else f'exit status {done.returncode}'})"


@contextlib.contextmanager
def recording(program: str, pids: Iterable[int]) -> Iterator[list[Hit]]:
    """A list that afterwards says where those processes were, a few thousand times a second."""
    hits: list[Hit] = []
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        data = Path(folder) / "perf.data"
        command = [program, *_RECORD, "-o", str(data), "-p", ",".join(map(str, pids))]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
            try:
                end = time.monotonic() + ATTACH_SECONDS
                while (
                    recorder.poll() is None and time.monotonic() < end and not (data.exists() and data.stat().st_size)
                ):
                    time.sleep(0.02)
                yield hits
            finally:
                recorder.send_signal(signal.SIGINT)
        command = [program, "script", "--input", str(data), "--fields", "pid,time,ip,sym,dso"]
        hits += parse(subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
    if not hits:
        raise UnavailableError(obstacle(program) or "perf recorded nothing")


def outlook() -> str:
    """Whether explanations on this host will have a profile, in words. It downloads nothing."""
    if fault := fault_of_the_hosts_own():
        return f"{fault}, so the first explanation fetches conda-forge's"
    if found := obstacle("perf"):
        return f"explanations have no profile, since {found}"
    return "perf can record profiles"


def obstacle(program: str) -> str | None:
    """Why that perf cannot record here, found by trying; None if it can."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        command = [program, *_RECORD, "-o", f"{folder}/perf.data", "--", sys.executable, "-S", "-c", ""]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not done.returncode:
        return None
    if not re.search(r"perf_event_(paranoid|open)|permission", done.stderr, re.IGNORECASE):
        return _failure(done)
    # perf blames kernel.perf_event_paranoid for every refusal, though up to 2 it lets us record our own processes.
    causes = []
    if _PARANOID.exists() and (level := int(_PARANOID.read_text())) > 2:
        causes.append(f"kernel.perf_event_paranoid is {level}, so set it to 2 on the host")
    if re.search(r"^Seccomp:\s*2", Path("/proc/self/status").read_text(), re.MULTILINE):
        causes.append("a seccomp filter is in force, so in Docker add the capability PERFMON")
    return f"perf may not record: {'; '.join(causes) or 'the kernel or a security module refuses perf_event_open'}"


def parse(script: str) -> Iterator[Hit]:
    for pid, seconds, symbol, file in _LINE.findall(script):
        # One name for a library across versions, and for code that MKL-DNN generates as it runs.
        library = re.sub(r"(-[0-9a-f]{8})?\.so.*", "", file.rpartition("/")[2])
        library = "generated code" if re.fullmatch(r"perf-\d+\.map|anon", library) else library
        library = "kernel" if library.startswith("[kernel") else library
        yield Hit(int(pid), float(seconds), library, None if symbol == "[unknown]" else symbol[:MAX_SYMBOL])
