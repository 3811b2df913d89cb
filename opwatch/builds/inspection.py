"""Asking an interpreter which framework it has, and which build of it."""

import contextlib
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from opwatch.builds import inheritance
from opwatch.builds.build import Build, content_id
from opwatch.builds.process import START_SECONDS, ProbeError, ProbeProcess
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import FRAMEWORKS, PLAIN, WITH_OPERATORS
from opwatch.probe import nvidia

MEMORY_MB = 4096
GPU_START_SECONDS = 1500  # on a newer GPU, the driver first compiles every kernel
_SERIAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # on a large host, threads' buffers would pass the cap
_FINDING = "import importlib.util, sys; del sys.path[0]; print(*filter(importlib.util.find_spec, sys.argv[1:]))"


def frameworks_in(python: str) -> list[Framework]:
    """Without importing them. Empty if it does not even run, which `inspect` explains."""
    try:
        done = subprocess.run(
            [python, "-c", _FINDING, *FRAMEWORKS],
            env=inheritance.for_probe(isolated=False),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [each for name, each in FRAMEWORKS.items() if name.encode() in done.stdout.split()]


def inspect(
    python: str, framework: Framework, source: str, isolated: bool, variables: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The fields of a Build that come from the build itself."""
    needs = (f"{each.title} {each.supported}" for each in ([framework] if isolated else WITH_OPERATORS))
    advice = f"opwatch needs a Python (3.7 or later) that can import {', or '.join(needs)}."
    variables = dict(variables or {})
    try:
        with contextlib.closing(
            ProbeProcess(python, framework.name, isolated, MEMORY_MB, _SERIAL | variables)
        ) as probe:
            description = probe.ask("describe", START_SECONDS)
    except ProbeError as error:
        raise UnbuildableError(f"{source} cannot import {framework.title} ({error.reason}). {advice}") from error
    except OSError as error:
        raise InputError(f"Cannot run {source}: {error.strerror}. {advice}") from error
    libraries = sorted({Path(path).name for path in description["library_paths"]})
    counted = description["other_code"]
    if not isolated:  # an interpreter's installation counts these, and stored findings go by its framework's own id
        counted = [path for path in counted if not nvidia.is_library(path)]
    return {
        **description,
        "id": content_id({**description, "other_code": counted}),
        "python": python,
        "libraries": libraries,
        "variables": variables,
    }


def failed_import(python: str, modules: Iterable[str], isolated: bool, variables: Mapping[str, str]) -> str | None:
    """Says which of the modules cannot be imported, and why. None if all can."""
    with contextlib.closing(ProbeProcess(python, PLAIN.name, isolated, MEMORY_MB, {**_SERIAL, **variables})) as probe:
        for module in modules:
            try:
                probe.ask("import_module", START_SECONDS, name=module)
            except ProbeError as error:
                return f"`import {module}` fails ({error.reason.rstrip('.')})"
    return None


def require_allocation(build: Build, ctx: str, memory_mb: int) -> None:
    """Naming a GPU may raise nothing; the first tensor on it does."""
    isolated, variables = build.pin.is_isolated, _SERIAL | build.variables
    try:
        with contextlib.closing(
            ProbeProcess(build.python, build.pin.framework, isolated, memory_mb, variables)
        ) as probe:
            probe.ask("compute_on", GPU_START_SECONDS, device=int(ctx[4:-1]))
    except ProbeError as error:
        raise InputError(
            f"There is no usable GPU: {build.pin.source} cannot compute on {ctx} ({error.reason}). "
            f"`opwatch doctor` checks the driver. If it ran out of memory, raise measure.memory_mb from {memory_mb}."
        ) from error
