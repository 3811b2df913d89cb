"""Having pytest list a file's tests and a test's parameters in a build, where the text does not show them."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from typing import Any

from opwatch.builds import pytest_tools
from opwatch.builds.build import Build
from opwatch.builds.process import START_SECONDS, ProbeError, ProbeProcess
from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.catalog.pytest_files import OTHER_TESTS, UNCOUNTED
from opwatch.credentials import without_credentials
from opwatch.errors import InputError, OpwatchError
from opwatch.frameworks.known import PLAIN
from opwatch.probe.pytests import choice_of
from opwatch.settings import MeasureSettings


def counted(cases: Iterable[Case], candidate: Callable[[], Build], settings: MeasureSettings) -> list[Case]:
    """Each such test becomes one case for each of its parameters. The build is asked for only if there is one.

    A test that cannot be counted stays as it is, and fails with the cause when it is measured.
    """
    found, given = [], list(cases)
    for case in given:
        if case.choices != UNCOUNTED:
            found.append(case)
            continue
        is_for_others = case.op == OTHER_TESTS
        try:
            listed = _ask("list_benchmarks" if is_for_others else "list_parameters", case, candidate(), settings)
        except (OpwatchError, ProbeError):
            found.append(case)
            continue
        if not is_for_others:
            found += _variants(case, listed)
        elif tests := workloads.in_place_of(case, listed):
            found += counted(tests, candidate, settings)
    if given and not found:
        raise InputError(f"pytest finds no test in {given[0].workload} that takes the fixture benchmark. Add one.")
    return found


def _ask(request: str, case: Case, build: Build, settings: MeasureSettings) -> Any:
    pytest_tools.provide([build])
    variables = {**build.variables, **case.candidate_env}
    process = ProbeProcess(build.python, PLAIN.name, build.pin.is_isolated, settings.memory_mb, variables)
    with contextlib.closing(process):
        return process.ask(request, START_SECONDS, case=case.model_dump())


def _variants(case: Case, lists: dict[str, list[str]]) -> list[Case]:
    """`lists` has a label for each value, by the names that are parametrized together."""
    variants: list[Case] = []
    for positions in itertools.product(*(range(len(labels)) for labels in lists.values())):
        inputs, choices = {}, {}
        for (names, labels), at in zip(lists.items(), positions, strict=True):
            inputs[names], choices[names] = without_credentials(labels[at]), choice_of(labels[at])
        variants.append(case.but(inputs=inputs, choices=choices))
        workloads.require_few(str(case.workload), len(variants))
    return variants or [case]
