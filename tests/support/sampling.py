"""Running the sampler, and watching its processes."""

import contextlib
import math
from pathlib import Path

import numpy as np
import psutil

from opwatch import settings
from opwatch.measure import host
from opwatch.measure.pair import Pair
from opwatch.measure.sampler import measure
from opwatch.measure.workers import Worker
from opwatch.verdicts.samples import SIDES
from tests.support.builds import obtain

SETTINGS = settings.load(settings.DEFAULTS).measure


def sampled(builds, cases, stage, **changes):
    sides = dict(zip(SIDES, builds, strict=True))
    return measure(sides, cases, stage, SETTINGS.model_copy(update=changes), math.inf).samples


@contextlib.contextmanager
def started(build):
    with contextlib.closing(Worker(obtain(build), 1, SETTINGS)) as worker:
        worker.settle(host.idlest_cores(1))
        yield worker


def answer(worker, case, phase="forward"):
    """The arrays of a call's first answer."""
    worker.ask("prepare", case=case.model_dump(), phase=phase, keep_answer=True, elsewhere=None)
    worker.ask("save_answer", path=str(Path("answer.npz").absolute()))
    with np.load("answer.npz") as saved:
        return list(saved.values())


def processes_at_each_start(monkeypatch):
    """A list that gains the number of live probes whenever a pair has started."""
    counts, settle = [], Pair.settle

    def counting(*arguments):
        settle(*arguments)
        children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
        counts.append(sum("launch.py" in "".join(child.cmdline()) for child in children))

    monkeypatch.setattr(Pair, "settle", counting)
    return counts
