"""A lasting source and build folder for one repository and recipe, so that each commit compiles incrementally."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import lock_descriptor

from opwatch import locations
from opwatch.builds.build import Pin
from opwatch.builds.source import checkouts, submodules, toolchain
from opwatch.builds.source.git import git
from opwatch.builds.source.recipe import Recipe
from opwatch.builds.source.repository import Repository
from opwatch.errors import OpwatchError
from opwatch.frameworks.compiling import Recipes
from opwatch.identity import short_hash
from opwatch.progress import say


class Tree:
    def __init__(self, folder: Path, lock: int, book: Recipes) -> None:
        self.folder, self.lock, self.book = folder, lock, book
        self.source, self.output = folder / "source", folder / "build"
        self.library = self.output / book.library
        self._configured = folder / "configured"

    def is_configured_for(self, pin: Pin) -> bool:
        """If so, a compile goes straight on: ninja knows which steps it finished."""
        return self._configured.exists() and self._configured.read_text() == pin.key

    def mark_configured(self, pin: Pin) -> None:
        self._configured.write_text(pin.key)

    def fill(self, pin: Pin, recipe: Recipe) -> None:
        """Puts the pin's sources in place."""
        self._configured.unlink(missing_ok=True)
        # A killed git leaves locks, and files that look whole. ccache makes new sources cheap.
        filling = self.folder / "filling"
        if filling.exists():
            shutil.rmtree(self.source, ignore_errors=True)
        filling.touch()
        try:
            if pin.remote and pin.commit:
                self._check_out(Repository(pin.remote), pin.commit, recipe)
            else:
                checkouts.copy(Path(pin.source), self.source, self.book, recipe.choices(Path(pin.source)))
        except OpwatchError:
            filling.unlink()
            raise
        filling.unlink()

    def _check_out(self, repository: Repository, commit: str, recipe: Recipe) -> None:
        repository.require(commit)
        if not (self.source / ".git").exists():
            say(f"Fetching the sources and submodules of {commit[:12]}")
            git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", "--", str(repository.mirror), "source")
        git(self.source, "config", "remote.origin.url", repository.remote.url)  # where relative submodules start
        git(self.source, "checkout", "--quiet", "--force", "--detach", commit)
        submodules.fetch(self.source, recipe.choices(self.source), repository.remote.variables(), commit[:12])
        git(self.source, "clean", "--quiet", "-ffdx")


@contextlib.contextmanager
def locked(origin: str, recipe: Recipe) -> Iterator[Tree]:
    folder = locations.cache() / "trees" / short_hash(origin, recipe.asked(), toolchain.identity(recipe))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".use").open("a") as lock:
        if not lock_descriptor(lock.fileno(), blocking=False):
            say("Waiting for the last processes of an interrupted compile to end")
            lock_descriptor(lock.fileno())
        folder.mkdir(exist_ok=True)
        folder.with_suffix(".use").touch()
        yield Tree(folder, lock.fileno(), recipe.book)
