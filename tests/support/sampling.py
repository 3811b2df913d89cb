"""Running the sampler, and watching its processes."""

import math

import psutil

from opwatch import settings
from opwatch.measure.pair import Pair
from opwatch.measure.sampler import measure
from opwatch.verdicts.samples import SIDES

SETTINGS = settings.load(settings.DEFAULTS).measure


def sampled(builds, cases, stage, **changes):
    sides = dict(zip(SIDES, builds, strict=True))
    return measure(sides, cases, stage, SETTINGS.model_copy(update=changes), math.inf).samples


def processes_at_each_start(monkeypatch):
    """A list that gains the number of live probes whenever a pair has started."""
    counts, settle = [], Pair.settle

    def counting(*arguments):
        settle(*arguments)
        children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
        counts.append(sum("launch.py" in "".join(child.cmdline()) for child in children))

    monkeypatch.setattr(Pair, "settle", counting)
    return counts
