"""Where a worker's time goes, by Linux's `perf`."""

import contextlib
import io
import re
import select
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.packages import conda

MAX_SYMBOL = 1000
ATTACH_SECONDS = 10
PACKAGE = "linux-perf 6.3.10.*"
HITS_A_SECOND = 8000
_RECORD = f"record -e cpu-clock --freq {HITS_A_SECOND} --clockid monotonic --no-buildid --no-bpf-event".split()
_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
_LINE = re.compile(r"^ *(\d+) +([\d.]+): +([0-9a-f]+) (.+?) \(([/\[].*)\)$", re.MULTILINE)
_ADDRESS = re.compile(r"^ *(\d+) +([0-9a-f]+) *$", re.MULTILINE)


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
    pids, unpacked = list(pids), {}
    with _recorded(program, pids, ["--fields", "pid,time,ip,sym,dso"]) as script:
        yield hits
        for pid in pids:
            with contextlib.suppress(OSError):  # it has ended
                unpacked[pid] = unpacked_code(Path(f"/proc/{pid}/maps").read_text(errors="replace"))
    hits += parse(script.getvalue(), unpacked)


@contextlib.contextmanager
def recording_addresses(program: str, pids: Iterable[int]) -> Iterator[dict[int, Counter[int]]]:
    """A mapping that afterwards says how often each of those processes was at each address. It looks up no names."""
    hits: dict[int, Counter[int]] = defaultdict(Counter)
    with _recorded(program, pids, ["--fields", "pid,ip", "--symfs", "/nonexistent"]) as script:
        yield hits
    for pid, address in _ADDRESS.findall(script.getvalue()):
        hits[int(pid)][int(address, 16)] += 1


@contextlib.contextmanager
def _recorded(program: str, pids: Iterable[int], shown: list[str]) -> Iterator[io.StringIO]:
    """A text that afterwards has a line for each hit, by those options of `perf script`."""
    script = io.StringIO()
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        data = Path(folder) / "perf.data"
        # perf starts this shell once it records, and stops when the shell's input is closed.
        shell = ["/bin/sh", "-c", "echo; read line"]
        command = [program, *_RECORD, "-o", str(data), "-p", ",".join(map(str, pids)), "--", *shell]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as perf:
            assert perf.stdout
            select.select([perf.stdout], [], [], ATTACH_SECONDS)
            yield script
        command = [program, "script", "--input", str(data), *shown]
        script.write(subprocess.run(command, capture_output=True, text=True, errors="replace").stdout)
    if not script.getvalue():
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


def unpacked_code(maps: str) -> dict[range, str]:
    """By its addresses, the file of the code that a packed library has unpacked between two of its own mappings."""
    lines = [line.split(maxsplit=5) for line in maps.splitlines()]
    found = {}
    for before, own, after in zip(lines, lines[1:], lines[2:], strict=False):
        if own[1] == "r-xp" and not own[5:] and before[5:] and before[5:] == after[5:]:
            start, end = own[0].split("-")
            found[range(int(start, 16), int(end, 16))] = before[5]
    return found


def parse(script: str, unpacked: Mapping[int, Mapping[range, str]] | None = None) -> Iterator[Hit]:
    """`unpacked` has each process's `unpacked_code`, which perf takes for generated code."""
    for pid, seconds, address, symbol, file in _LINE.findall(script):
        packed = (own for span, own in (unpacked or {}).get(int(pid), {}).items() if int(address, 16) in span)
        library = library_name(next(packed, file))
        yield Hit(int(pid), float(seconds), library, None if symbol == "[unknown]" else symbol[:MAX_SYMBOL])


def library_name(file: str) -> str:
    """One name for a library across versions, and for code that MKL-DNN generates as it runs."""
    name = re.sub(r"(-[0-9a-f]{8})?\.so.*", "", file.rpartition("/")[2])
    if re.fullmatch(r"perf-\d+\.map|anon", name):
        return "generated code"
    return "kernel" if name.startswith("[kernel") else name
