"""Having pytest count a test's parameters in a build, where the test's text does not show them."""

import contextlib
import itertools
from collections.abc import Callable, Iterable

from opwatch.builds import pytest_tools
from opwatch.builds.build import Build
from opwatch.builds.process import START_SECONDS, ProbeError, ProbeProcess
from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.catalog.pytest_files import UNCOUNTED
from opwatch.credentials import without_credentials
from opwatch.errors import OpwatchError
from opwatch.frameworks.known import PLAIN
from opwatch.probe.pytests import choice_of
from opwatch.settings import MeasureSettings


def counted(cases: Iterable[Case], candidate: Callable[[], Build], settings: MeasureSettings) -> list[Case]:
    """Each such test becomes one case for each of its parameters. The build is asked for only if there is one.

    A test that cannot be counted stays as it is, and fails with the cause when it is measured.
    """
    found = []
    for case in cases:
        try:
            lists = _lists(case, candidate(), settings) if case.choices == UNCOUNTED else None
        except (OpwatchError, ProbeError):
            lists = None
        found += [case] if lists is None else _variants(case, lists)
    return found


def _lists(case: Case, build: Build, settings: MeasureSettings) -> dict[str, list[str]]:
    """By the names that are parametrized together, a label for each value."""
    pytest_tools.provide([build])
    variables = {**build.variables, **case.candidate_env}
    process = ProbeProcess(build.python, PLAIN.name, build.pin.is_isolated, settings.memory_mb, variables)
    with contextlib.closing(process):
        return dict(process.ask("list_parameters", START_SECONDS, case=case.model_dump()))


def _variants(case: Case, lists: dict[str, list[str]]) -> list[Case]:
    variants: list[Case] = []
    for positions in itertools.product(*(range(len(labels)) for labels in lists.values())):
        inputs, choices = {}, {}
        for (names, labels), at in zip(lists.items(), positions, strict=True):
            inputs[names], choices[names] = without_credentials(labels[at]), choice_of(labels[at])
        variants.append(case.but(inputs=inputs, choices=choices))
        workloads.require_few(str(case.workload), len(variants))
    return variants or [case]
