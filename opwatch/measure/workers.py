"""Starting a build's probe in the conditions under which it is measured."""

import contextlib
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import psutil

from opwatch import locations
from opwatch.builds import inheritance
from opwatch.builds.build import Build
from opwatch.builds.cache import eviction
from opwatch.builds.process import START_SECONDS, ProbeError, ProbeProcess
from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.measure import host
from opwatch.probe import compile_cache, stacks
from opwatch.probe.memory import ALWAYS_MAPPED
from opwatch.settings import MeasureSettings
from opwatch.verdicts.samples import CHANGED

# Freed memory stays in the process, so a call's time doesn't depend on whether malloc just returned its pages. But the
# largest blocks are mapped anew each time, as in any program, and so keep their page faults.
QUIET_ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(ALWAYS_MAPPED),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "MALLOC_ARENA_MAX": "1",
}
COMPILING_TIMEOUTS = 15  # a compiled case's call may take this many time-outs, since any call may have to compile
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_PLACING = ("OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY", "GOMP_CPU_AFFINITY")


def with_system_allocator(settings: MeasureSettings) -> MeasureSettings:
    """For processes that run one case only, so that its page faults are those of a plain loop."""
    return settings.model_copy(update={"allocator": "system"})


def may_be_steadied(settings: MeasureSettings) -> bool:
    """Whether a time that counts may be taken under the framework's steadying variables.

    With the system's allocator they can bring page faults to one build alone.
    """
    return settings.allocator != "system"


def _variables(build: Build, threads: int, settings: MeasureSettings, steadied: bool = True) -> dict[str, str]:
    return {
        **dict.fromkeys(_THREAD_COUNTS, str(threads)),
        **(QUIET_ALLOCATOR if settings.allocator == "quiet" else {}),
        **(build.framework.steadying_variables if steadied else {}),
        **build.variables,
    }


def _compile_cache(build: Build) -> dict[str, str]:
    """The variable that names the folder for what this build compiles. Such code is for one kind of CPU."""
    if not build.framework.has_compiler:
        return {}
    folder = locations.cache() / "compiled" / short_hash(build.id, host.this_host().hardware_class)
    eviction.hold(folder)
    return {compile_cache.ROOT_VARIABLE: str(folder)}


def ignored_variables(builds: Mapping[str, Build], cases: Iterable[Case], settings: MeasureSettings) -> list[str]:
    """Sentences that name the user's variables that the cases will not run under. Their values may be secrets."""
    overridden: set[str] = set()
    dropped: set[str] = set()
    placing: set[str] = set()
    conditions = {(side, case.threads_of(side), tuple(case.env_of(side))) for case in cases for side in builds}
    for side, threads, chosen in conditions:
        inherited = inheritance.for_probe(builds[side].pin.is_isolated)
        changed, lacking = inheritance.ignored({**inherited, **_variables(builds[side], threads, settings)}, chosen)
        overridden, dropped = overridden | set(changed), dropped | set(lacking)
        placing |= set(chosen) & set(_PLACING)
    listed = (("overrides", overridden), ("drops", dropped))
    what = " and ".join(f"{verb} {', '.join(sorted(names))}" for verb, names in listed if names)
    advice = "To measure under your own value, give --env NAME=VALUE, or `env` in the flavor's settings."
    sentences = [f"Of the variables in this environment, opwatch {what}. {advice}"] if what else []
    if placing:
        sentences.append(f"opwatch pins each process to its cores, which overrides {', '.join(sorted(placing))}.")
    return sentences


class Worker:
    """Starts importing its framework at once; `settle` waits for that, so several workers can start together."""

    pid: int

    def __init__(
        self,
        build: Build,
        threads: int,
        settings: MeasureSettings,
        extra: Mapping[str, str] | None = None,
        steadied: bool = True,
    ) -> None:
        self._build, self._settings = build, settings
        self._works_when_idle = threads > 1
        variables = {**_variables(build, threads, settings, steadied), **_compile_cache(build), **(extra or {})}
        isolated, self._timeout = build.pin.is_isolated, settings.timeout_seconds
        self.process = ProbeProcess(build.python, build.pin.framework, isolated, settings.memory_mb, variables)

    def settle(self, cores: list[int], shared: str | None = None) -> None:
        """`shared` is a folder through which processes share their inputs."""
        try:
            # A new seed in each process is what shows that an operator is random: its baseline disagrees with itself.
            self.pid = self.process.ask("settle", START_SECONDS, cores=cores, seed=secrets.randbits(30), shared=shared)
        except ProbeError as error:
            if names := ", ".join(sorted(self._build.variables)):
                raise OpwatchError(
                    f"{self._build.pin.source} does not start with {names} as given ({error.reason}). Check the values."
                ) from error
            raise OpwatchError(
                f"{self._build.pin.source} no longer starts ({error.reason}). Raise measure.memory_mb if it ran out "
                f"of memory; otherwise repair or delete the environment of {self._build.python}."
            ) from error

    def prepare(self, case: Case, phase: str) -> Any:
        if change := case.changed_file(self._build.added_modules):
            raise ProbeError(CHANGED, change)
        self.allow_time_for(case)
        return self.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=False, elsewhere=None)

    def allow_time_for(self, case: Case) -> None:
        self._timeout = self._settings.timeout_seconds * (COMPILING_TIMEOUTS if case.compile else 1)

    def why_it_failed(self, case: Case, error: ProbeError) -> str:
        """For a workload, with the place in its file."""
        if not case.workload:
            return error.reason
        line = stacks.line_in(case.workload, self.process.output()) or workloads.line_of(case)
        return f"{case.workload}, line {line}: {error.reason}"

    def hold_its_children(self) -> None:
        """From now on, the processes that it has started work only in its own turns."""
        with contextlib.suppress(psutil.NoSuchProcess):  # its next turn will say how it died
            if not self._works_when_idle and psutil.Process(self.pid).children():
                self._works_when_idle = True
                self.process.pause()

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        """Afterwards it is stopped if it would go on using cores, as idle OpenMP threads and data loaders do."""
        if self._works_when_idle:
            self.process.resume()
        try:
            yield
        finally:
            if self._works_when_idle:
                self.process.pause()

    def ask(self, method: str, **arguments: Any) -> Any:
        self.process.send(method, **arguments)
        return self.receive()

    def receive(self) -> Any:
        return self.process.receive(self._timeout)

    def close(self) -> None:
        self.process.close()
