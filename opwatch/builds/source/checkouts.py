"""A developer's own checkout, uncommitted edits included. opwatch only reads it."""

import filecmp
import shutil
from pathlib import Path

from opwatch.builds.contents import file_hash
from opwatch.builds.source import submodules
from opwatch.builds.source.git import GitError, git
from opwatch.errors import InputError
from opwatch.frameworks.compiling import Choices, Recipes
from opwatch.identity import short_hash


def inputs(checkout: Path, book: Recipes, compiled: bool) -> str:
    """A hash of the files that a build depends on, as they are now. With `compiled`, its own libraries count too."""
    library = own_library(checkout, book) if compiled else None
    files = short_hash({name: file_hash(checkout / name) for name in _input_files(checkout, book)})
    if not library:
        return short_hash(files, None)
    companions = sorted(file_hash(path) for path in built_beside(library))
    return short_hash(files, file_hash(library), *companions)


def built_beside(library: Path) -> list[Path]:
    """The other libraries of that build, such as MKL-DNN."""
    return [path for path in library.parent.rglob("lib*.so*") if path.is_file() and path.name != library.name]


def own_library(checkout: Path, book: Recipes) -> Path | None:
    """The one that the developer compiled last."""
    found = [path for folder in book.outputs if (path := checkout / folder / book.library).is_file()]
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def edited_since(checkout: Path, book: Recipes, library: Path) -> str | None:
    """A source file that is newer than the library."""
    compiled = library.stat().st_mtime
    sources = (name for name in _input_files(checkout, book) if not name.endswith(".py"))
    return next((name for name in sources if (checkout / name).stat().st_mtime > compiled), None)


def copy(checkout: Path, target: Path, book: Recipes, choices: Choices) -> None:
    """Makes `target` hold what the build needs, since a build may write into its sources.

    A file that is already the same keeps its time, so that only what was edited is compiled again.
    """
    unneeded = tuple(f"{path}/" for path in submodules.present(checkout) if choices.leaves_out(path))
    wanted = [name for name in _files(checkout, book) if not f"{name}/".startswith(unneeded)]
    for name in wanted:
        path = checkout / name
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            raise InputError(
                f"{checkout} lacks the submodule {name}. Run `git submodule update --init --recursive` in it."
            )
    # Only copies are removed: deleting a header that the build generated would compile everything again.
    record = target.with_name("copied")
    copied = set(record.read_text().split("\0")) - {""} if record.exists() else set()
    files = [name for name in wanted if (checkout / name).is_symlink() or (checkout / name).is_file()]
    for name in copied.difference(files):
        (target / name).unlink(missing_ok=True)
    record.write_text("\0".join(files))
    for name in files:
        _update(checkout / name, target / name)


def _update(original: Path, duplicate: Path) -> None:
    if original.is_symlink() or duplicate.is_symlink():
        is_same = original.is_symlink() and duplicate.is_symlink() and original.readlink() == duplicate.readlink()
    else:
        is_same = duplicate.is_file() and filecmp.cmp(original, duplicate, shallow=False)
    if not is_same:
        if duplicate.is_dir() and not duplicate.is_symlink():
            shutil.rmtree(duplicate)
        duplicate.unlink(missing_ok=True)
        duplicate.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, duplicate, follow_symlinks=False)


def _input_files(checkout: Path, book: Recipes) -> list[str]:
    return [name for name in _files(checkout, book) if book.is_input(name) and (checkout / name).is_file()]


def _files(checkout: Path, book: Recipes) -> list[str]:
    """What git tracks or would track, in submodules too. A submodule that is not checked out is one name."""
    try:
        listed = git(checkout, "ls-files", "-z", "--cached", "--recurse-submodules")
        listed += git(checkout, "ls-files", "-z", "--others", "--exclude-standard")
    except GitError as error:
        raise InputError(f"{checkout} is not a git checkout ({error}). Run `git init` in it.") from None
    return sorted(
        name
        for name in listed.split("\0")
        if name and "__pycache__" not in name and not name.startswith(tuple(book.outputs))
    )
