"""The calls that a model or a workload makes, as cases."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opwatch import documents
from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.errors import InputError
from opwatch.frameworks.framework import Framework
from opwatch.measure import host
from opwatch.measure.sampler import measure
from opwatch.measure.why import attribution
from opwatch.settings import MeasureSettings
from opwatch.verdicts.metrics import OUTPUT
from opwatch.verdicts.samples import BACKWARD, CANDIDATE, FORWARD
from opwatch.verdicts.sampling import Survey


class TracedCases(NamedTuple):
    entries: list[dict[str, Any]]  # the costliest first
    left_out: list[str]  # each with why
    failures: list[str]  # of the programs that could not be traced
    cases: list[Case]  # those of the entries


def trace(build: Build, programs: Sequence[Case], settings: MeasureSettings) -> TracedCases:
    """The caller holds the host lock."""
    calls: list[attribution.TracedCall] = []
    failures = []
    for program in programs:
        try:
            calls += _calls(build, program, settings)
        except ProbeError as error:
            failures.append(f"{program.op} fails: {error.reason}")
    trained = {call.op for call in calls if call.phase == BACKWARD}
    cases: dict[str, Case] = {}
    counts: Counter[str] = Counter()
    left_out = []
    for call in sorted((each for each in calls if each.phase == FORWARD), key=lambda each: -each.nanoseconds):
        if call.inputs is None:  # the engine's own work, such as copies, has no shapes
            continue
        try:
            case = _case(call, call.op in trained, build.framework)
        except InputError as error:
            left_out.append(str(error))
            continue
        cases[case.id] = case
        counts[case.id] += round(call.calls)
    # Each is tried once, so that the file holds only what runs by itself.
    tried = measure({CANDIDATE: build}, cases.values(), Survey(1, metrics=(OUTPUT,)), settings, float("inf")).samples
    for failure in (sample for sample in tried if sample.status != "ok" and sample.case_id in cases):
        if failure.phase == BACKWARD:
            cases[failure.case_id] = cases[failure.case_id].but(backward=False)
        else:
            left_out.append(f"{cases.pop(failure.case_id).op}: {failure.reason}")
    entries = [{**files.entry_of(case), "calls": counts[name]} for name, case in cases.items()]
    return TracedCases(entries, left_out, failures, list(cases.values()))


def text(entries: list[dict[str, Any]], language: str) -> str:
    """One case a line."""
    if language == "JSON":
        return "[\n" + ",\n".join(f" {json.dumps(entry)}" for entry in entries) + "\n]\n"
    return "".join("- " + yaml.safe_dump(each, default_flow_style=True, sort_keys=False, width=1e9) for each in entries)


def _calls(build: Build, program: Case, settings: MeasureSettings) -> list[attribution.TracedCall]:
    cores = host.idlest_cores(program.threads_of(CANDIDATE))
    with attribution.ready(build, CANDIDATE, program, settings, cores, tracing=True) as worker:
        return attribution.trace(worker, steps=1)


def _case(call: attribution.TracedCall, is_trained: bool, framework: Framework) -> Case:
    written = {"op": _as_cases_name_it(call.op, framework), "inputs": call.inputs}
    case = files.complete(documents.validate(files.WrittenCase, written, call.op), Path())
    return case.but(backward=case.backward and is_trained, training=is_trained)


def _as_cases_name_it(registered: str, framework: Framework) -> str:
    """The catalog knows which values an operator needs, under its own name for it."""
    by_spelling = {op.replace(".", "_").lower(): op for op in sorted(shipped.operators(framework), reverse=True)}
    is_known = registered in shipped.operators(framework)
    return registered if is_known else by_spelling.get(registered.lstrip("_").lower(), registered)
