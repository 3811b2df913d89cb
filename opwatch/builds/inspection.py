"""Asking an interpreter which MXNet it has."""

import contextlib
from typing import Any

from opwatch.builds.build import content_id
from opwatch.builds.process import START_SECONDS, ProbeError, ProbeProcess
from opwatch.errors import InputError

MEMORY_MB = 4096
_SERIAL = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # on a large host, threads' buffers would pass the cap


def inspect(python: str, source: str, isolated: bool) -> dict[str, Any]:
    """The fields of a Build that come from the build itself."""
    advice = "Name a wheel of MXNet 1.4.1 to 1.9.1, or a Python (3.7 or later) in which `import mxnet` works."
    try:
        with contextlib.closing(ProbeProcess(python, isolated, MEMORY_MB, _SERIAL)) as probe:
            description = probe.ask("describe", START_SECONDS)
    except ProbeError as error:
        raise InputError(f"{source} cannot import MXNet ({error.reason}). {advice}") from error
    except OSError as error:
        raise InputError(f"Cannot run {source}: {error.strerror}. {advice}") from error
    return {**description, "id": content_id(description), "python": python}
