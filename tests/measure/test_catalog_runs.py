"""Every case in the catalog, once, in a real build."""

import contextlib

import numpy as np
import pytest

from opwatch import settings
from opwatch.builds.process import ProbeError
from opwatch.catalog import shipped
from opwatch.measure import host
from opwatch.measure.workers import Worker
from tests.support.builds import LATEST, obtain

WHEELS = [
    *(
        f"mxnet=={version}"
        for version in ("1.4.1", "1.5.0", "1.5.1.post0", "1.6.0", "1.7.0.post2", "1.8.0.post0", "1.9.0")
    ),
    *(f"mxnet-mkl=={version}" for version in ("1.4.1", "1.5.0", "1.5.1.post0", "1.6.0")),
    *(f"mxnet-native=={version}" for version in ("1.7.0", "1.8.0.post0")),
]


def problems(build, suite, allowed):
    found = []
    with contextlib.closing(Worker(obtain(build), 1, settings.load(settings.DEFAULTS).measure)) as worker:
        worker.settle(host.idlest_cores(1))
        for case in shipped.suite(suite):
            for phase in case.phases:
                try:
                    worker.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=True, elsewhere=None)
                except ProbeError as error:
                    found += [(case.op, phase, error.reason)] * (error.status not in allowed)
                    continue
                worker.ask("save_answer", path="answer.npz")
                with np.load("answer.npz") as answer:
                    if not len(answer) or not all(np.isfinite(array).all() for array in answer.values()):
                        found.append((case.op, phase, "no answer, or not finite"))
    return found


def test_every_case_gives_a_finite_answer():
    assert problems(LATEST, "full", allowed=()) == []


@pytest.mark.acceptance
@pytest.mark.parametrize("wheel", WHEELS)
def test_every_released_wheel_runs_the_quick_suite(wheel):
    assert problems(wheel, "quick", allowed=()) == []
