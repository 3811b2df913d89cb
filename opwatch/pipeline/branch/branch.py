"""A branch of the settings: which builds it means, on a date and now."""

import contextlib
import datetime
import re
from functools import cached_property
from typing import NamedTuple

from opwatch.builds import composing
from opwatch.builds.additions import naming, projects
from opwatch.builds.build import Pin
from opwatch.builds.source import git
from opwatch.builds.source.repository import Commit, Repository
from opwatch.errors import InputError, choose
from opwatch.frameworks import known
from opwatch.names import FLAVORS
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from opwatch.settings import AddedPackages, own_file
from opwatch.verdicts.samples import BASELINE, CANDIDATE

NEWEST_WHEEL_DAYS = 7
_DATE = re.compile(r"\{date(?::([^{}]+))?\}")


class DatedBuild(NamedTuple):
    pin: Pin
    date: datetime.date | None  # of its commit or its night; None for a fixed wheel


class Branch:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name = workspace, choose("branch", name, workspace.settings.branches)
        self.settings = workspace.settings.branches[self.name]
        self._address, self._subdirectory = naming.without_subdirectory(self.settings.repository or "")

    @cached_property
    def repository(self) -> Repository:
        if not self.settings.repository:
            raise InputError(
                f"{self.name} is built from wheels, so it has no commits. Give it a repository in the settings."
            )
        return Repository(git.remote(self._address, self.workspace.config.parent, self.settings.token_env))

    @cached_property
    def commits(self) -> list[Commit]:
        """Along first parents, oldest first."""
        return self.repository.history(self.repository.resolve(self.settings.ref or self.name))

    def flavors(self, names: list[str]) -> list[str]:
        """Those named, or all."""
        for flavor in (chosen := [choose("flavor", name, FLAVORS) for name in names]):
            if flavor not in self.settings.flavors:
                raise InputError(
                    f"The settings give {self.name} no {flavor} flavor. Add it to {own_file(self.workspace.config)}, "
                    f"or choose from: {', '.join(self.settings.flavors)}."
                )
        return [flavor for flavor in self.settings.flavors if flavor in chosen or not chosen]

    def moves(self, flavor: str) -> bool:
        """Whether its candidate depends on the date."""
        return bool(self.settings.repository or _DATE.search(self.settings.flavors[flavor].candidate))

    def baseline(self, flavor: str) -> Pin:
        if self.settings.repository:
            return self.pin(flavor, self.repository.resolve(self.settings.baseline), BASELINE)
        return self._pin_text(flavor, self.settings.flavors[flavor].baseline, BASELINE)

    def on(self, flavor: str, date: datetime.date) -> Pin:
        if self.settings.repository:
            return self.pin(flavor, self.commit_on(date).id)
        pattern = self.settings.flavors[flavor].candidate
        return self._pin_text(flavor, _DATE.sub(lambda found: date.strftime(found[1] or "%Y%m%d"), pattern))

    def for_night(self, flavor: str, date: datetime.date) -> Pin:
        """A wheel may be published after the night of its date has started. That night takes the one before it."""
        try:
            return self.on(flavor, date)
        except InputError:
            if self.moves(flavor) and not self.settings.repository and date == now().date():
                with contextlib.suppress(InputError):
                    return self.on(flavor, date - datetime.timedelta(1))
            raise

    def is_compiled(self, flavor: str) -> bool:
        """Whether its repository holds the framework itself, and not a package."""
        if not self.settings.repository or not known.of_flavor(flavor).has_recipes:
            return False
        project = projects.at_commit(self.repository, self.commits[-1].id, self._subdirectory)
        return bool(project.sources_of) or not project.is_package

    def head(self, flavor: str) -> DatedBuild:
        """The last commit, or the newest wheel of the last few days."""
        if self.settings.repository:
            return DatedBuild(self.pin(flavor, self.commits[-1].id), self.commits[-1].at.date())
        today, errors = now().date(), []
        if not self.moves(flavor):
            return DatedBuild(self.on(flavor, today), None)
        for date in (today - datetime.timedelta(days) for days in range(NEWEST_WHEEL_DAYS)):
            try:
                return DatedBuild(self.on(flavor, date), date)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def commit_on(self, date: datetime.date) -> Commit:
        if commit := next((each for each in reversed(self.commits) if each.at.date() < date), None):
            return commit
        first = min(each.at.date() for each in self.commits) + datetime.timedelta(1)
        raise InputError(f"{self.name} has no commit before {date}. Its first night is {first}.")

    def pin(self, flavor: str, commit: str, side: str = CANDIDATE, flags: AddedPackages | None = None) -> Pin:
        recipe, tokens = self.workspace.recipe(flavor), self.workspace.tokens()
        place = naming.GitPlace(self.repository, commit, self._subdirectory)
        return composing.pin_commit(place, recipe, tokens, self._added(flavor, side, flags))

    def _added(self, flavor: str, side: str, flags: AddedPackages | None = None) -> list[composing.Wanted]:
        return self.workspace.added(side, flavor, flags, self.settings.flavors[flavor])

    def _pin_text(self, flavor: str, text: str, side: str = CANDIDATE) -> Pin:
        return self.workspace.pin(text, flavor, self.workspace.config.parent, self._added(flavor, side))
