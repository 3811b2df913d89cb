"""Timing one call against another in alternation, where the two differ in more than their build."""

import math
import random
import statistics
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opwatch.builds.build import Build
from opwatch.catalog.case import Timing
from opwatch.measure import host
from opwatch.measure.answers import Answers
from opwatch.measure.pair import Effort, Pair, Turn
from opwatch.settings import MeasureSettings
from opwatch.verdicts.estimate import estimate
from opwatch.verdicts.samples import BASELINE, CANDIDATE, TIME, Evidence, Sample


@dataclass
class Heat:
    """`first` runs as the baseline, and `second` as the candidate."""

    first: Timing
    second: Timing
    evidence: Evidence = field(default_factory=Evidence)
    samples: list[Sample] = field(default_factory=list)

    @property
    def failure(self) -> Sample | None:
        return next((sample for sample in self.samples if sample.status != "ok"), None)

    def outcome(self) -> dict[str, Any]:
        """`status` is ok, skipped (the build lacks or doesn't support a call) or failed."""
        if not (failure := self.failure):
            return {"status": "ok", "reason": None}
        status = "skipped" if failure.status in ("missing", "unsupported") else "failed"
        return {"status": status, "reason": failure.reason}

    def ratio(self) -> dict[str, Any]:
        """The second's time over the first's, with its 95% interval."""
        names = ("ratio", "ratio_low", "ratio_high")
        if self.failure:
            return dict.fromkeys(names)
        found = estimate(self.evidence.log_ratios[TIME])
        return {
            name: math.exp(found.centre + sign * found.margin()) for name, sign in zip(names, (0, -1, 1), strict=True)
        }

    def time_ns(self, side: str) -> float | None:
        times = [
            sample.value for sample in self.samples if (sample.side, sample.metric) == (side, TIME) and sample.value
        ]
        return statistics.median(times) if times else None


def race(
    builds: Mapping[str, Build],
    heats: Sequence[Heat],
    pairs: int,
    effort: Effort,
    settings: MeasureSettings,
    metrics: Collection[str] = (TIME,),
) -> None:
    """Fill each heat from `pairs` process pairs. The caller holds the host lock."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        answers, number = Answers(folder, remember=False), 0
        while waiting := [heat for heat in heats if heat.evidence.pairs < pairs and not heat.failure]:
            threads, number = _threads(waiting[0]), number + 1
            cores = host.cores_for(max(threads.values()))
            with Pair.start(number, builds, threads, cores, settings, folder) as pair, host.pinned(cores):
                for heat in random.sample(waiting, len(waiting)):
                    if _threads(heat) == threads:
                        turn = Turn(pair, sorted(builds, reverse=number % 2 == 1), *heat.first, rival=heat.second)
                        turn.take(set(metrics), effort, answers)
                        heat.samples += turn.samples
                        heat.evidence.add_pair(turn.samples)
                        if turn.spoiled:
                            break


def _threads(heat: Heat) -> dict[str, int]:
    return {BASELINE: heat.first.case.threads, CANDIDATE: heat.second.case.threads}
