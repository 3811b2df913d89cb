"""Which registered operators a call runs."""

from __future__ import annotations

import re
import tempfile

import mxnet as mx

from . import registry
from .calls import OperatorCall

_ROW = re.compile(r"^(\S+) +\d+ +[\d.]+ ", re.MULTILINE)


def operators_run(call: OperatorCall) -> list[str]:
    """The profiler sees what a Python function or a block turns into. A few operators bypass it, as copies do."""
    # Never os.devnull: MXNet starts by deleting the file that it is given.
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        mx.profiler.set_config(
            filename=f"{folder}/profile.json",
            aggregate_stats=True,
            profile_imperative=True,
            profile_symbolic=True,
            profile_api=False,
            continuous_dump=False,  # or a thread writes the file again while its folder is being removed
        )
        mx.profiler.set_state("run")
        try:
            call.answer()
        finally:
            mx.profiler.set_state("stop")
            table = mx.profiler.dumps(reset=True)
    seen = {name for row in _ROW.findall(table) for name in re.findall(r"\w+", row)}
    return sorted((seen | {call.registered or ""}) & set(registry.distinct()))
