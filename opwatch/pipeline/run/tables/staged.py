"""All that a run's stages have staged, read once for publishing."""

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable

from opwatch.catalog.case import Case
from opwatch.measure.gpu import Gpu
from opwatch.pipeline.run import columns
from opwatch.pipeline.run.notes import Builds, Confirmation, Sampling, SuspectList
from opwatch.pipeline.run.plan import ALL_CATEGORIES, RunPlan
from opwatch.pipeline.run.screen import arrived
from opwatch.pipeline.run.suspects import load_screen
from opwatch.rows import Comparison, SizeColumns
from opwatch.store.staging import Staging
from opwatch.verdicts.busy import is_too_busy
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.samples import CONFIRM, OWN, SCREEN, SIDES, Sample, TimingId, gather


class StageSamples:
    """The samples of one pairing in one stage."""

    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self._by_side: dict[tuple[str, str, str], list[Sample]] = defaultdict(list)
        for sample in samples:
            self._by_side[sample.case_id, sample.phase, sample.side].append(sample)
        self.evidence = gather(sample for side in self._by_side.values() for sample in side)

    def of(self, timing: TimingId, side: str) -> list[Sample]:
        return self._by_side.get((*timing, side), [])


class Staged:
    def __init__(self, plan: RunPlan, staging: Staging, names: set[str]) -> None:
        """Only `names` are read, so that a retry computes the same rows whatever has arrived since."""
        self.plan = plan
        builds = staging.load("builds", Builds) if "builds" in names else None
        named = staging.load("suspects", SuspectList) if "suspects" in names else None
        self.builds = builds.sides if builds else {}
        self.uncovered = builds.uncovered if builds else []
        self.categories = named.categories if named else arrived(names, plan)
        self.cases = plan.cases_in(*self.categories)
        self.samples, self._screens = load_screen(staging, self.categories)
        self.notes: list[Sampling] = list(self._screens.values())
        self.confirmation: Confirmation | None = None
        if "confirm" in names:
            confirmed, self.confirmation = staging.load_samples("confirm", Confirmation)
            self.samples = columns.concatenated([self.samples, confirmed])
            self.notes.append(self.confirmation)
        self.screen, self.confirm = self.stage_samples(OWN, SCREEN), self.stage_samples(OWN, CONFIRM)
        self._sizes: dict[str, SizeColumns] = {}

    @property
    def family_size(self) -> int:
        return self.confirmation.family_size if self.confirmation else 1

    def stage_samples(self, pairing: str, stage: str) -> StageSamples:
        return StageSamples(columns.read_samples(self.samples, pairing, stage))

    def size_columns(self, case: Case, phase: str) -> SizeColumns:
        key = TimingId(case.id, phase).key
        if key not in self._sizes:  # each side and each metric asks for them
            seen = next((note.footprints[key] for note in self.notes if key in note.footprints), None)
            self._sizes[key] = columns.size_columns(case, phase, seen)
        return self._sizes[key]

    def log_ratios_by_pair(self, row: Comparison) -> dict[Hashable, float]:
        """Those behind a verdict on the time. Each task numbers the pairs that it starts."""
        timing = TimingId(row["case_id"], row["phase"])
        evidence = (self.screen if row["stage"] == SCREEN else self.confirm).evidence[timing]
        screen = self._screens.get(row["category"]) if row["stage"] == SCREEN else None
        task = screen.measured_by if screen else None
        names = ((row["stage"], task, number) for number in evidence.pair_numbers)
        return dict(zip(names, evidence.log_ratios[TIME], strict=True))

    def hardware_class(self, case: Case, stage: str) -> str:
        """Of the host that took this case's samples. On a cluster, each task may have had another."""
        return self._note(case, stage).host.hardware_class if self.notes else "none"

    def was_too_busy(self, case: Case, stage: str) -> bool:
        """Whether other work took the cores that this case needed."""
        return bool(self.notes) and is_too_busy(self._note(case, stage).cores_left, max(map(case.threads_of, SIDES)))

    def _note(self, case: Case, stage: str) -> Sampling:
        screen = self._screens.get(case.category) or self._screens.get(ALL_CATEGORIES)
        return screen if screen and stage == SCREEN else self.notes[-1]

    @property
    def gpu(self) -> Gpu | None:
        """The last whose clock was read, since a confirmation without suspects runs nothing."""
        devices = [note.host.gpu for note in self.notes if note.host.gpu]
        return max(reversed(devices), key=lambda device: device.clock_mhz is not None, default=None)


def median_value(samples: Iterable[Sample], metric: str) -> float | None:
    values = [sample.value for sample in samples if sample.metric == metric != OUTPUT and sample.value is not None]
    return statistics.median(values) if values else None
