"""Raw samples, and what they add up to for one phase of one case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opwatch.verdicts import metrics
from opwatch.verdicts.estimate import middle_half
from opwatch.verdicts.metrics import (
    COMPILER_METRICS,
    DEVICE,
    FIRST_CALL,
    GROWTH,
    IN_BYTES,
    MEMORY,
    OUTPUT,
    RESOLUTIONS,
    TAIL,
    TIME,
    USUAL,
)

BASELINE, CANDIDATE = SIDES = ("baseline", "candidate")
FORWARD, BACKWARD = "forward", "backward"
SCREEN, CONFIRM = "screen", "confirm"
OWN = "own"  # the pairing of a run's own two builds
CHANGED = "changed"  # the status of a sample that was not taken, since a file of its case had changed
# Differences in bytes that can change a call's page faults. glibc neither maps nor gives back less than 128 KiB.
FELT_BYTES = {MEMORY: 128 << 10, GROWTH: 4 << 10}
FELT_SHARE = 0.05  # of the baseline's bytes, where that is more


class Sample(NamedTuple):
    case_id: str
    phase: str
    metric: str
    side: str
    pair: int
    round: int = 0
    position: int = 0
    value: float | None = None
    calls: int | None = None
    batches: int | None = None
    cpu_ns: float | None = None
    page_faults: float | None = None
    status: str = "ok"
    reason: str | None = None


class TimingId(NamedTuple):
    """One phase of one case."""

    case_id: str
    phase: str

    @property
    def key(self) -> str:
        """As text, for the notes that tasks leave for each other."""
        return f"{self.case_id} {self.phase}"


def round_ratios(baseline: Sequence[float], candidate: Sequence[float]) -> list[float]:
    """The log ratio of each round, whose two samples met the host at the same speed."""
    return [math.log(after / before) for before, after in zip(baseline, candidate, strict=False)]


@dataclass
class Evidence:
    """One stage's data on one timing. The process pair, not the sample, is the unit of replication."""

    pairs: int = 0
    log_ratios: dict[str, list[float]] = field(default_factory=lambda: {metric: [] for metric in RESOLUTIONS})
    pair_numbers: list[int] = field(default_factory=list)  # behind each log ratio of the time
    baseline: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # its values, by metric
    failures: dict[str, list[Sample]] = field(default_factory=lambda: {side: [] for side in SIDES})
    answers: dict[str, list[Sample]] = field(default_factory=lambda: {side: [] for side in SIDES})
    left_out: dict[str, str] = field(default_factory=dict)  # the metrics that don't suit this timing, each with why
    added_bytes: dict[str, list[float]] = field(default_factory=lambda: {metric: [] for metric in IN_BYTES})

    @property
    def failed(self) -> bool:
        return any(self.failures.values())

    @property
    def never_ran(self) -> bool:
        return any(map(self.lasting_failures, SIDES))

    @property
    def allocates_more(self) -> bool:
        """Whether the candidate may meet page faults that the baseline is spared, with the system's allocator."""
        return any(share >= 1 for share in self._shares_of_felt_bytes())

    @property
    def allocates_alike(self) -> bool | None:
        """None if that was not measured."""
        if not self.added_bytes[MEMORY]:
            return None
        return all(abs(share) < 1 for share in self._shares_of_felt_bytes())

    def _shares_of_felt_bytes(self) -> list[float]:
        shares = []
        for metric, added in self.added_bytes.items():
            if added:
                felt = max(FELT_BYTES[metric], FELT_SHARE * statistics.median(self.baseline[metric]))
                shares.append(statistics.median(added) / felt)
        return shares

    def lasting_failures(self, side: str) -> list[Sample]:
        """That side's failures, if it failed in every pair."""
        return self.failures[side] if len(self.failures[side]) >= self.pairs else []

    def add_pair(self, samples: Iterable[Sample]) -> None:
        self.pairs += 1
        values: dict[tuple[str, str], list[float]] = defaultdict(list)
        for sample in (ordered := sorted(samples, key=lambda sample: sample.round)):
            if sample.status != "ok":
                self.failures[sample.side].append(sample)
            elif sample.metric == OUTPUT:
                self.answers[sample.side].append(sample)
            elif sample.value is not None:
                values[sample.metric, sample.side].append(sample.value)
            else:
                self.left_out[sample.metric] = sample.reason or ""
        if rounds := round_ratios(values[TIME, BASELINE], values[TIME, CANDIDATE]):
            self.log_ratios[TIME].append(middle_half(rounds)[0])
            self.pair_numbers.append(ordered[0].pair)
        for metric in RESOLUTIONS:
            self.baseline[metric] += values[metric, BASELINE]

        def both(metric: str) -> Iterable[tuple[float, float]]:
            return zip(values[metric, BASELINE], values[metric, CANDIDATE], strict=False)

        if device_rounds := [metrics.log_ratio(DEVICE, *each) for each in both(DEVICE)]:
            self.log_ratios[DEVICE].append(middle_half(device_rounds)[0])
        for metric in (*IN_BYTES, *COMPILER_METRICS):
            self.log_ratios[metric] += [metrics.log_ratio(metric, *each) for each in both(metric)]
        for metric in IN_BYTES:
            self.added_bytes[metric] += [after - before for before, after in both(metric)]
        for metric in (TAIL, FIRST_CALL):
            with_usual = zip(both(metric), both(USUAL), strict=False)
            self.log_ratios[metric] += [metrics.log_ratio_beyond_usual(metric, *each) for each in with_usual]


def gather(samples: Iterable[Sample]) -> defaultdict[TimingId, Evidence]:
    """The evidence in the samples of one pairing and stage."""
    by_pair: dict[tuple[int, TimingId], list[Sample]] = defaultdict(list)
    for sample in samples:
        by_pair[sample.pair, TimingId(sample.case_id, sample.phase)].append(sample)
    evidence: defaultdict[TimingId, Evidence] = defaultdict(Evidence)
    for pair, timing in sorted(by_pair):
        evidence[timing].add_pair(by_pair[pair, timing])
    return evidence
