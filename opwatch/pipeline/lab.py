"""Where builds are made and cases are measured. The stages do both through a Lab, so a test can pass in its own."""

import contextlib
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opwatch import hostlock
from opwatch.builds import composing
from opwatch.builds.build import Build, Pin
from opwatch.builds.cache import environments
from opwatch.builds.cache.sharing import SharedBuilds
from opwatch.builds.source.recipe import Recipe
from opwatch.catalog.case import Case
from opwatch.catalog.sizes import Footprint
from opwatch.hunt.finds import Ground, Haul
from opwatch.hunt.search import search
from opwatch.measure import host, requirements, sampler, workers
from opwatch.measure.why import explain
from opwatch.measure.why.clues import Slowdown, gather_clues
from opwatch.pipeline.load import CpuUse
from opwatch.settings import MeasureSettings
from opwatch.verdicts.overall.grouping import Clues
from opwatch.verdicts.samples import Sample, TimingId
from opwatch.verdicts.sampling import SamplingRule


class Sampled(NamedTuple):
    samples: list[Sample]
    seconds: float
    out_of_time: bool
    gpu_clocks_mhz: list[int]
    footprints: Mapping[TimingId, Footprint] = {}
    cores_left: float | None = None  # by other work on the host


class Lab:
    """This host, with real builds and real processes."""

    def pin(
        self,
        text: str,
        folder: Path,
        recipe: Recipe | None,
        tokens: Mapping[str, str],
        added: Sequence[composing.Wanted],
    ) -> Pin:
        return composing.pin(text, folder, recipe, tokens, added)

    def obtain(self, pin: Pin, shared: SharedBuilds | None) -> Build:
        return environments.obtain(pin, shared)

    def host(self, ctx: str = "cpu", gpu_clocks_mhz: Collection[int] = ()) -> host.Host:
        return host.this_host(ctx, list(gpu_clocks_mhz))

    def exclusive(self, doing: str, at_most_seconds: float) -> contextlib.AbstractContextManager[None]:
        """Must be held around `measure`, `hunt`, `clues` and `explain`."""
        return hostlock.exclusive(doing, at_most_seconds)

    def keeping(self, night: str, hands_on: bool = False) -> contextlib.AbstractContextManager[None]:
        """Keeps others off the host between a night's stages. `hands_on` is for a stage that is a process by itself."""
        return hostlock.keeping(night, hands_on)

    def measure(
        self,
        builds: Mapping[str, Build],
        cases: list[Case],
        stage: SamplingRule,
        settings: MeasureSettings,
        seconds: float,
    ) -> Sampled:
        requirements.provide_tools(cases, builds.values())
        start, before = time.monotonic(), CpuUse.now()
        measured = sampler.measure(builds, cases, stage, settings, start + seconds)
        spent, left = time.monotonic() - start, CpuUse.now().cores_left_since(before)
        return Sampled(
            measured.samples, spent, measured.out_of_time, measured.gpu_clocks_mhz, measured.footprints, left
        )

    def hunt(self, builds: Mapping[str, Build], ground: Ground, settings: MeasureSettings, seconds: float) -> Haul:
        return search(builds, ground, settings, seconds)

    def ignored_variables(self, builds: Mapping[str, Build], cases: list[Case], settings: MeasureSettings) -> list[str]:
        return workers.ignored_variables(builds, cases, settings)

    def clues(
        self, builds: Mapping[str, Build], slow: list[Slowdown], models: list[Case], settings: MeasureSettings
    ) -> Clues:
        return gather_clues(builds, slow, models, settings)

    def explain(
        self, builds: Mapping[str, Build], case: Case, phase: str, settings: MeasureSettings
    ) -> explain.Explanation:
        return explain.explain(builds, case, phase, settings)
