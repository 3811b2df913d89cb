"""What is checked before any measuring: that the operators exist, the GPU works and a user's files load."""

import contextlib
from collections.abc import Collection, Iterable

from opwatch.builds import pytest_tools
from opwatch.builds.build import Build
from opwatch.builds.inspection import MEMORY_MB, require_allocation
from opwatch.builds.process import START_SECONDS, ProbeError
from opwatch.catalog.case import Case, context_of
from opwatch.catalog.selection import require_known
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.measure import gpu
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings

_EXPORTING = "It must be a symbol as `export` writes it, and --shape must suit it."


def require_gpu(cases: Iterable[Case], flavor: str) -> None:
    """It needs no build, so it can come before any download."""
    if (ctx := context_of(cases)) != "cpu":
        gpu.find(ctx, known.of_flavor(flavor).cuda_of(flavor))


def require_runnable(cases: Collection[Case], builds: Collection[Build], memory_mb: int = MEMORY_MB) -> None:
    require_known(cases, builds)
    provide_tools(cases, builds)
    for made in {each.id: each for each in builds}.values():
        require_device(cases, made, memory_mb, processes=len(builds))


def provide_tools(cases: Iterable[Case], builds: Iterable[Build]) -> None:
    """Installs what these cases need on this host, besides their builds."""
    if any(case.choices is not None for case in cases):
        pytest_tools.provide(builds)


def require_device(cases: Collection[Case], made: Build, memory_mb: int = MEMORY_MB, processes: int = 2) -> None:
    """`memory_mb` caps the process that tries the GPU, and `processes` will share that GPU."""
    if (ctx := context_of(cases)) == "cpu":
        return
    if not made.has_cuda:
        raise InputError(
            f"{made.pin.source} was built without CUDA, so it cannot use a GPU such as {ctx}. "
            "Use the context cpu, or a CUDA build."
        )
    gpu.find(ctx, made.cuda, processes)
    require_allocation(made, ctx, memory_mb)


def require_loadable(cases: Iterable[Case], builds: Collection[Build], settings: MeasureSettings) -> None:
    """A library that loads in one of the builds is a difference between them, and left to the verdicts."""
    libraries: dict[tuple[str, str], str] = {}
    for case in cases:
        key = (case.op, str(case.inputs.get("op_type")))
        if case.library and libraries.setdefault(key, case.library) != case.library:
            raise InputError(
                f"{libraries[key]} and {case.library} both define {case.op}, and one process can hold only one. "
                "Rename an operator, or measure them apart."
            )
    for (op, _), library in libraries.items():
        failures = [(build, _try(build, library, op, settings)) for build in builds]
        for build, failure in failures if all(failure for _, failure in failures) else ():
            if failure and failure.status != "missing":
                ended = f"loading it ended the process ({failure.reason}). Compile it against this build's lib_api.h."
                cause = ended if failure.is_fatal else failure.reason
                raise InputError(f"{build.pin.source} cannot use the library {library}: {cause}")


def with_fitted_inputs(case: Case, build: Build, settings: MeasureSettings) -> Case:
    """An exported model, with the shapes that it will be given. Any other case stays as it is."""
    if not case.model_hash:
        return case
    with contextlib.closing(Worker(build, 1, settings)) as worker:
        try:
            inputs = worker.process.ask("fit_inputs", START_SECONDS, case=case.model_dump())
        except ProbeError as error:
            raise InputError(f"Cannot use the model {case.model}: {error.reason.rstrip('.')}. {_EXPORTING}") from None
    return case.but(inputs=inputs)


def _try(build: Build, library: str, op: str, settings: MeasureSettings) -> ProbeError | None:
    with contextlib.closing(Worker(build, 1, settings)) as worker:
        try:
            worker.process.ask("load_library", START_SECONDS, library=library, op=op)
        except ProbeError as error:
            return error
    return None
