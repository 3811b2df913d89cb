"""The machine that measures: what it is, and its cores."""

import contextlib
import os
import platform
import re
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from pydantic import BaseModel

from opwatch import room
from opwatch.errors import InputError
from opwatch.measure import gpu
from opwatch.measure.gpu import Gpu

_VECTOR_UNITS = ("avx512f", "avx2", "avx")
_ARM_VECTOR_UNITS = ("sve2", "sve", "asimd", "neon")
_SHARED_ARM_CLASS = re.compile(r".*\(\?/\?, (aarch64|armv\w+)\)")
CPUS = Path("/sys/devices/system/cpu")
MOST_JOBS = 4  # by default: more would crowd the last-level cache that they share


class Host(BaseModel, frozen=True):
    name: str
    hardware_class: str
    cores: int
    gpu: Gpu | None = None

    def present_class(self, stored_class: str, measured_on: str) -> str:
        """What a stored class is called now. ARM models once shared one, so only the host that measured can tell."""
        shared = _SHARED_ARM_CLASS.match(stored_class)
        if shared and measured_on == self.name:
            return self.hardware_class + stored_class[shared.end() :]
        return stored_class


def this_host(ctx: str = "cpu", gpu_clocks_mhz: Sequence[int] = ()) -> Host:
    """`gpu_clocks_mhz` were read while cases ran."""
    hardware_class = cpu_class(Path("/proc/cpuinfo").read_text())
    device = None if ctx == "cpu" else gpu.describe(ctx)
    if device and gpu_clocks_mhz:
        device = device.model_copy(update={"clock_mhz": statistics.median_low(gpu_clocks_mhz)})
    hardware_class += f" with {device.model}" if device else ""
    return Host(name=platform.node(), hardware_class=hardware_class, cores=len(os.sched_getaffinity(0)), gpu=device)


def cpu_class(cpuinfo: str) -> str:
    """The name of a CPU model, from the text of /proc/cpuinfo."""
    facts = _facts(cpuinfo)
    if "CPU part" in facts:
        return _arm_class(cpuinfo)
    # Virtual machines give different generations one model name, so the numbers and vector unit go with it.
    unit = next((flag for flag in _VECTOR_UNITS if flag in facts.get("flags", "").split()), platform.machine())
    model = " ".join(facts.get("model name", "unknown CPU").split())
    return f"{model} ({facts.get('cpu family', '?')}/{facts.get('model', '?')}, {unit})"


def _arm_class(cpuinfo: str) -> str:
    """An ARM core has no name, only its maker's and its design's numbers. One chip may have several kinds of core."""
    kinds = set()
    for paragraph in cpuinfo.split("\n\n"):
        core = _facts(paragraph)
        if "CPU part" in core:
            kinds.add(f"{core.get('CPU implementer', '?')}/{core['CPU part']}")
    features = _facts(cpuinfo).get("Features", "").split()
    unit = next((flag for flag in _ARM_VECTOR_UNITS if flag in features), "no vector unit")
    return f"ARM ({' and '.join(sorted(kinds))}, {unit})"


def _facts(cpuinfo: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)$", cpuinfo, re.MULTILINE))


def _busy_cores() -> set[int]:
    return {core for core, load in enumerate(psutil.cpu_percent(interval=0.05, percpu=True)) if load > 50}


def _idlest_first(busy: set[int]) -> list[int]:
    # Core 0 goes last among equals, since it usually serves the interrupts.
    return sorted(os.sched_getaffinity(0), key=lambda core: (core in busy, -core))


def idlest_cores(count: int) -> list[int]:
    return _idlest_first(_busy_cores())[:count]


def _siblings(core: int) -> str:
    """The same for the hardware threads of one physical core."""
    try:
        return (CPUS / f"cpu{core}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(core)


def require_jobs(jobs: int) -> int:
    most = len(set(map(_siblings, os.sched_getaffinity(0))))
    if not 0 <= jobs <= most:
        raise InputError(
            f"--jobs {jobs} is not possible: each job needs a physical core, and this host has {most}. "
            f"Give {'1' if most == 1 else f'1 to {most}'}, or leave it out."
        )
    return jobs


def cores_for_jobs(jobs: int, memory_mb: int) -> list[int]:
    """One for each job, no two on one physical core. For 0 jobs, as many as the host can spare now."""
    busy, chosen = _busy_cores(), dict[str, int]()
    for core in _idlest_first(busy):
        chosen.setdefault(_siblings(core), core)
    taken = set(map(_siblings, busy))
    idle = sum(physical not in taken for physical in chosen)
    spare = min(idle, MOST_JOBS, room.available_bytes() // (memory_mb << 20), room.cpu_quota() or idle)
    return [chosen[physical] for physical in sorted(chosen, key=taken.__contains__)][: jobs or max(1, spare)]


def cores_for(threads: int) -> list[int]:
    if threads > this_host().cores:
        raise InputError(f"{threads} threads need as many cores, and this host has {this_host().cores}. Use fewer.")
    return idlest_cores(threads)


def cores_apart_from(busy: Sequence[int]) -> list[int]:
    """Those that share no physical core with these."""
    taken = set(map(_siblings, busy))
    return [core for core in sorted(os.sched_getaffinity(0)) if _siblings(core) not in taken]


def spare_core(busy: int, among: Sequence[int] | None = None) -> int | None:
    """Another core near the same memory: pages first touched from a far one would be slow from ours."""

    def node(core: int) -> list[str]:
        return [path.name for path in (CPUS / f"cpu{core}").glob("node*")]

    cores = sorted(os.sched_getaffinity(0)) if among is None else among
    return next((core for core in cores if core != busy and node(core) == node(busy)), None)


def spare_cores(busy: Sequence[int]) -> list[int | None]:
    """One for each, while there are physical cores left."""
    spares: list[int | None] = []
    for core in busy:
        taken = [*busy, *(spare for spare in spares if spare is not None)]
        spares.append(spare_core(core, among=cores_apart_from(taken)))
    return spares


@contextlib.contextmanager
def pinned(cores: list[int]) -> Iterator[None]:
    """Keep the driver on the measuring cores, so that they never fall asleep between two samples."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
