"""Watching how many processes the sampler keeps alive."""

import psutil

from opwatch import settings
from opwatch.measure.pair import Pair
from opwatch.verdicts.stages import Survey

SETTINGS = settings.load(settings.DEFAULTS).measure


class Doubting(Survey):
    """Keeps its pairs as the screen does, and wants another look at every timing."""

    revisits = True

    def is_doubtful(self, timing, evidence):
        return True


def processes_at_each_start(monkeypatch):
    """A list that gains the number of live probes whenever a pair has started."""
    counts, start = [], Pair.start

    def counting(*arguments):
        pair = start(*arguments)
        children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
        counts.append(sum("launch.py" in "".join(child.cmdline()) for child in children))
        return pair

    monkeypatch.setattr(Pair, "start", counting)
    return counts
