"""The submodules that a build needs, and no others."""

import re
from collections.abc import Iterator
from pathlib import Path

from opwatch.builds.source.git import GitError, git
from opwatch.errors import OpwatchError, UnbuildableError
from opwatch.frameworks.compiling import Choices


def present(source: Path, prefix: str = "") -> Iterator[str]:
    """The path of every submodule, and of those inside the ones that are checked out."""
    for path in _direct(source / prefix):
        yield prefix + path
        if (source / prefix / path / ".git").exists():
            yield from present(source, f"{prefix}{path}/")


def fetch(source: Path, choices: Choices, variables: dict[str, str], name: str) -> None:
    try:
        _fetch(source, "", choices, variables)
    except GitError as error:
        kind = UnbuildableError if re.search(r"not our ref|did not contain|No url found", str(error)) else OpwatchError
        raise kind(f"Cannot fetch the submodules of {name} ({error}). Check its .gitmodules.") from None


def _fetch(source: Path, prefix: str, choices: Choices, variables: dict[str, str]) -> None:
    folder = source / prefix
    if needed := [path for path in _direct(folder) if not choices.leaves_out(prefix + path)]:
        git(folder, "submodule", "--quiet", "sync", "--", *needed)
        git(folder, "submodule", "--quiet", "update", "--init", "--force", "--", *needed, variables=variables)
    for path in needed:
        _fetch(source, f"{prefix}{path}/", choices, variables)


def _direct(folder: Path) -> list[str]:
    if not (folder / ".gitmodules").exists():
        return []
    entries = git(folder, "ls-files", "-z", "--stage").split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000 ")]
