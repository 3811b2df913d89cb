"""A developer's own checkout, uncommitted edits included. opwatch only reads it."""

from pathlib import Path

from opwatch.builds import recipes
from opwatch.builds.build import file_hash
from opwatch.builds.git import GitError, git
from opwatch.errors import InputError
from opwatch.identity import short_hash

_OUTPUTS = ("build/", "lib/")  # of CMake, and of Make


def is_checkout(folder: Path) -> bool:
    return (folder / "python/mxnet").is_dir()


def inputs(checkout: Path) -> str:
    """A hash of the files that a build depends on, as they are now."""
    return short_hash({name: file_hash(checkout / name) for name in _input_files(checkout)})


def own_library(checkout: Path) -> Path | None:
    """The one that the developer compiled last."""
    found = [path for folder in _OUTPUTS if (path := checkout / folder / "libmxnet.so").is_file()]
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def edited_since(checkout: Path, library: Path) -> str | None:
    """A source file that is newer than the library."""
    compiled = library.stat().st_mtime
    sources = (name for name in _input_files(checkout) if not name.endswith(".py"))
    return next((name for name in sources if (checkout / name).stat().st_mtime > compiled), None)


def _input_files(checkout: Path) -> list[str]:
    try:
        listed = git(checkout, "ls-files", "-z", "--cached", "--recurse-submodules")
        listed += git(checkout, "ls-files", "-z", "--others", "--exclude-standard")
    except GitError as error:
        raise InputError(f"{checkout} is not a git checkout ({error}). Run `git init` in it.") from None
    names = (name for name in listed.split("\0") if recipes.is_input(name) and "__pycache__" not in name)
    return sorted(name for name in names if not name.startswith(_OUTPUTS) and (checkout / name).is_file())
