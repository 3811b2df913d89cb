"""The settings in force, and the store and tracker that they name, and the lab that builds and measures."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from opwatch import locations, settings
from opwatch.builds import composing, inspection
from opwatch.builds.additions.naming import without_subdirectory
from opwatch.builds.build import Build, Pin
from opwatch.builds.cache import environments
from opwatch.builds.cache.sharing import SharedBuilds
from opwatch.builds.composing import Wanted
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError, choose
from opwatch.frameworks.framework import Framework
from opwatch.names import FLAVORS
from opwatch.pipeline.lab import Lab
from opwatch.settings import AddedPackages
from opwatch.store.backend import Backend
from opwatch.store.opening import OpenStore, open_backend
from opwatch.store.staging import Staging
from opwatch.store.tables import Store
from opwatch.tracker.local import LocalTracker
from opwatch.tracker.rest import RestTracker
from opwatch.tracker.tracker import Tracker
from opwatch.verdicts.samples import BASELINE


class Workspace:
    def __init__(self, config: Path | None = None, lab: Lab | None = None) -> None:
        self.lab = lab or Lab()
        self.config = settings.find(config)
        self.settings = settings.load(self.config)
        self.home = locations.home()
        self._scratch: Backend | None = None

    @cached_property
    def backend(self) -> OpenStore:
        return open_backend(self.settings.store, self.config)

    @cached_property
    def store(self) -> Store:
        return Store(self.backend)

    def recipe(self, flavor: str) -> Recipe:
        name = choose("flavor", flavor, FLAVORS)
        chosen = self.settings.flavors[name]
        return Recipe(flavor=name, options=chosen.options, toolchain=chosen.toolchain)

    def tokens(self) -> dict[str, str]:
        """The variable that holds each private repository's token."""
        private = (each for each in self.settings.branches.values() if each.token_env)
        return {without_subdirectory(each.repository)[0]: each.token_env for each in private}

    def added(
        self, side: str, flavor: str | None, flags: AddedPackages | None = None, watched: AddedPackages | None = None
    ) -> list[Wanted]:
        """The packages for one side. A flag outranks the branch's `watched` flavor, which outranks the flavor."""
        of_flavor = self.settings.flavors[choose("flavor", flavor, FLAVORS)] if flavor else None
        groups = []
        for given in filter(None, (of_flavor, watched, flags)):
            folder = Path.cwd() if given is flags else self.config.parent
            for texts in filter(None, (given.both_with, given.base_with if side == BASELINE else given.candidate_with)):
                groups.append(Wanted(texts, folder, is_default=given is of_flavor))
        return groups

    def pin(
        self, text: str, flavor: str | None = None, folder: Path | None = None, added: Sequence[Wanted] = ()
    ) -> Pin:
        """`flavor` is for a BUILD that comes in several, as sources do."""
        return self.lab.pin(text, folder or Path.cwd(), self.recipe(flavor) if flavor else None, self.tokens(), added)

    def framework_of(self, texts: Iterable[str], flavor: str | None = None, added: Sequence[Wanted] = ()) -> Framework:
        """It refuses BUILDs of two frameworks, before anything is installed."""
        return composing.framework_of(
            texts, Path.cwd(), flavor and choose("flavor", flavor, FLAVORS), self.tokens(), added
        )

    def obtain(self, pin: Pin) -> Build:
        return self.lab.obtain(pin, SharedBuilds(self.store.backend) if self.settings.cluster.share_builds else None)

    def build(self, text: str, flavor: str | None = None) -> Build:
        made = self.obtain(self.pin(text, flavor))
        self.require_flavor([made.pin], flavor)
        environments.trim(self.settings.cache_gb, keep=[made.pin])
        return made

    def require_flavor(self, pins: Sequence[Pin], flavor: str | None) -> None:
        """Refuses a --flavor that decides nothing: each of the builds is ready-made, and of another flavor."""
        if not flavor or any(pin.recipe for pin in pins):
            return None
        name, refusals = choose("flavor", flavor, FLAVORS), []
        for pin in pins:
            if not pin.is_isolated and len(inspection.frameworks_in((pin.base or pin).source)) > 1:
                return None  # the flavor has chosen between them
            made = self.obtain(pin)
            try:
                return made.prove_flavor(name)
            except InputError as error:
                refusals.append(error)
        raise InputError(f"--flavor cannot change a ready-made build. {refusals[0]}")

    def staging(self, run_or_night: str) -> Staging:
        return Staging(self._scratch or self.store.backend, run_or_night)

    def staging_in(self, scratch: Backend) -> "Workspace":
        """For a run in one process, whose stages need not meet in the store."""
        local = copy.copy(self)
        local._scratch = scratch
        return local

    def tracker(self) -> Tracker:
        if self.settings.tracker.kind == "local":
            return LocalTracker(self.home / "issues")
        return RestTracker(self.settings.tracker)
