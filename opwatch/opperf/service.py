"""`exec`: run a script in a build, and answer its calls of opperf's functions."""

import contextlib
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opwatch import documents, hostlock
from opwatch.builds import inheritance, process
from opwatch.builds.build import Build
from opwatch.catalog import files, kinds
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.selection import Selection, vary
from opwatch.errors import OpwatchError
from opwatch.measure.requirements import require_device
from opwatch.measure.sampler import measure
from opwatch.opperf import output_files
from opwatch.settings import Settings
from opwatch.verdicts.samples import CANDIDATE
from opwatch.verdicts.sampling import CallCounts, Counted


def run_script(build: Build, settings: Settings, command: Sequence[str], threads: int | None) -> int:
    """Returns the script's exit status, as a shell would give it."""
    environment = {
        **inheritance.for_script(build.pin.is_isolated, settings.secret_variables()),
        **build.variables,
    }
    environment["OMP_NUM_THREADS"] = str(threads or environment.get("OMP_NUM_THREADS") or 1)
    (request_read, request_write), (reply_read, reply_write) = os.pipe(), os.pipe()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="opwatch-"))
        requests, replies = (
            stack.enter_context(open(request_read, "rb")),
            stack.enter_context(open(reply_write, "wb", 0)),
        )
        launcher = process.launch_command(build.python, reply_read, request_write, settings.measure.memory_mb)
        script = subprocess.Popen(
            [*launcher, build.pin.framework, folder, *command], env=environment, pass_fds=(reply_read, request_write)
        )
        stack.callback(script.kill)
        os.close(reply_read)
        os.close(request_write)
        service = ScriptService(build, settings)
        for line in requests:
            method, arguments = json.loads(line)
            try:
                reply = {"result": getattr(service, method)(**arguments)}
            except OpwatchError as error:
                reply = {"error": str(error)}
            with contextlib.suppress(BrokenPipeError):
                replies.write(json.dumps(reply).encode() + b"\n")
        status = script.wait()
    return 128 - status if status < 0 else status


class ScriptService:
    """Each public method is a request."""

    def __init__(self, build: Build, settings: Settings) -> None:
        self._build, self._settings = build, settings

    def complete(self, entries: list[dict[str, Any]], dtype: str, ctx: str) -> list[dict[str, Any]]:
        listed = (
            documents.validate(files.WrittenCase, {**each, "dtype": dtype, "ctx": ctx}, "The inputs")
            for each in entries
        )
        cases = [files.complete(entry, Path()) for entry in listed]
        require_device(cases, self._build)
        return [{**case.model_dump(), "in_build": case.op != "Custom" and self._build.knows(case.op)} for case in cases]

    def catalog(self, ops: list[str], int64_tensor: str, dtype: str, ctx: str) -> list[dict[str, Any]]:
        """The cases of these operators, under these names. Those that this version lacks are left out, as in opperf."""
        if int64_tensor != "off":
            output_files.require_int64_tensors(self._build)
        selection = documents.validate(Selection, {"dtype": dtype, "ctx": ctx, "threads": 1}, "The arguments")
        unusual = {case.id for case in kinds.cases(self._build.framework)}  # a script chooses one type, and no values
        catalog = [case for case in Catalog(self._settings.catalog).suite("full") if case.id not in unusual]
        aliases = {name: names for names in self._build.registry.values() for name in names}
        cases = [
            variant
            for op in ops
            for case in _cases_of(op, aliases.get(op, []), catalog)
            for variant in vary(case.but(op=op), selection, self._settings.flavors["native"])
        ]
        require_device(cases, self._build)
        return [case.model_dump() for case in cases]

    def measure(self, cases: list[dict[str, Any]], warmup: int, runs: int, environment: dict[str, str]) -> Any:
        asked = {"threads": environment.pop("OMP_NUM_THREADS", 1)}
        threads = documents.validate(Selection, asked, "OMP_NUM_THREADS").threads
        listed = [Case.model_validate({**case, "threads": threads}) for case in cases]
        if not listed:
            return []
        build = self._build.with_variables(environment)
        with hostlock.exclusive("measuring a script's cases"):
            distinct = {case.id: case for case in listed}.values()
            measured = measure(
                {CANDIDATE: build}, distinct, Counted(1, CallCounts(warmup, runs)), self._settings.measure, math.inf
            )
        return output_files.timings(listed, measured.samples)

    def render(self, results: output_files.Results, form: str, profiler: str, features: bool) -> str:
        return output_files.render(results, form, profiler, self._build.features if features else None)


def _cases_of(op: str, aliases: list[str], catalog: list[Case]) -> list[Case]:
    """Under the name itself if it has any, since an alias such as sparse.abs may stand for other inputs."""
    found = [case for case in catalog if case.op in aliases or "_" + case.op.replace(".", "_") in aliases]
    name = (
        op
        if any(case.op == op for case in found)
        else min((case.op for case in found), key=lambda name: "." in name, default=op)
    )
    return [case for case in found if case.op == name]
