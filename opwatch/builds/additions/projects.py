"""What a Python package's files say about it, read without running any of them."""

import contextlib
import email
import os
import re
import shutil
import tempfile
import tomllib
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opwatch import locations
from opwatch.builds import contents
from opwatch.builds.source.git import GitError, git
from opwatch.builds.source.repository import Repository
from opwatch.errors import InputError, OpwatchError, UnbuildableError
from opwatch.frameworks import known
from opwatch.frameworks.framework import Framework
from opwatch.identity import short_hash

_MARKS = ("pyproject.toml", "setup.py")
_DESCRIPTIONS = (*_MARKS, "setup.cfg", "requirements.txt")
_NO_INPUT = re.compile(r"(docs?|tests?|examples|\.github|\.gitea)/.*|[^/]*\.(md|rst|log|out)")
_LEFT_BY_TOOLS = re.compile(r"\..*|__pycache__|.*\.egg-info")
_WRITTEN_REQUIREMENT = re.compile(r"""(?:^\s*|["'])([A-Za-z][\w.-]*\s*(?:[<>=!~]=?\s*[\w.*+]+\s*,?\s*)*)(?:["';]|$)""")


class Project(NamedTuple):
    name: str | None  # None if its code computes it
    needs: list[Requirement]  # to run, and then to be built
    is_package: bool = True  # whether it has a file that pip could install it by
    sources_of: Framework | None = None  # if it is a framework itself

    def need_of(self, framework: Framework) -> Requirement | None:
        return next((each for each in self.needs if framework.owns_package(canonicalize_name(each.name))), None)

    @property
    def framework(self) -> Framework:
        """The one that it is, or depends on."""
        return self.sources_of or next((each for each in known.WITH_OPERATORS if self.need_of(each)), known.PLAIN)


def in_folder(folder: Path) -> Project:
    """A file that doesn't parse says nothing. Building the package will show what is wrong with it."""
    texts = {name: (folder / name).read_text(errors="replace") for name in _DESCRIPTIONS if (folder / name).is_file()}
    declared: dict[str, Any] = {}
    with contextlib.suppress(tomllib.TOMLDecodeError):
        declared = tomllib.loads(texts.get("pyproject.toml", ""))
    project, poetry = _table(declared, "project"), _table(_table(declared, "tool"), "poetry")
    written = _list(project, "dependencies")
    if "dependencies" not in project:
        written += _table(poetry, "dependencies")
        for file in _DESCRIPTIONS[1:]:
            for line in texts.get(file, "").splitlines():
                written += _WRITTEN_REQUIREMENT.findall(line)
    written += _list(_table(declared, "build-system"), "requires")
    name = project.get("name") or poetry.get("name")
    if not name and (found := re.search(r"""\bname\s*=\s*["']([\w.-]+)["']""", texts.get("setup.py", ""))):
        name = found[1]
    return Project(
        canonicalize_name(str(name)) if name else None,
        _requirements(written),
        is_package=any(mark in texts for mark in _MARKS),
        sources_of=next((each for each in known.WITH_OPERATORS if each.is_checkout(folder)), None),
    )


def at_commit(repository: Repository, commit: str, subdirectory: str = "") -> Project:
    """It is read from an outline of the commit: its folders, two deep, and the files that describe a package."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as outline:
        entries = _tree(repository, commit, subdirectory)
        for folders in {tuple(path.split("/")[:-1][:2]) for path in entries}:
            if ".." not in folders:
                Path(outline, *folders).mkdir(parents=True, exist_ok=True)
        for path, entry in entries.items():
            if path in _DESCRIPTIONS and entry.split()[1] == "blob":
                Path(outline, path).write_text(git(repository.mirror, "cat-file", "blob", entry.split()[2]))
        return in_folder(Path(outline))


def in_wheel(path: Path) -> Project:
    try:
        with zipfile.ZipFile(path) as wheel:
            names = wheel.namelist()
            described = next(name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            metadata = email.message_from_bytes(wheel.read(described))
    except (OSError, zipfile.BadZipFile, StopIteration):
        raise UnbuildableError(f"Cannot install {path}: it is no whole wheel. Build or download it again.") from None
    holds = next((each for each in known.WITH_OPERATORS if f"{each.name}/__init__.py" in names), None)
    needs = _requirements(metadata.get_all("Requires-Dist", []))
    return Project(canonicalize_name(metadata.get("Name", path.name.partition("-")[0])), needs, sources_of=holds)


def content_of_commit(repository: Repository, commit: str, subdirectory: str = "") -> str:
    """A hash of the files that a build depends on. Commits that differ only in their docs or tests share it."""
    entries = _tree(repository, commit, "")
    inputs = _inputs(entries)
    if subdirectory:  # what lies beside it may be built into it, whatever their common folder is called
        prefix, top = os.path.join(subdirectory, ""), subdirectory.partition("/")[0] + "/"
        inputs += [path for path in entries if path.startswith(top)]
        own = {path.removeprefix(prefix) for path in entries if path.startswith(prefix)}
        inputs = [path for path in inputs if not path.startswith(prefix)] + [prefix + path for path in _inputs(own)]
    return short_hash({path: entries[path] for path in sorted(inputs)}, subdirectory, length=16)


def content_of_folder(folder: Path) -> str:
    inputs = {name: str(folder / name) for name in _inputs(_files(folder))}
    found = contents.hashes(inputs.values(), f"package {folder}")
    return short_hash({name: found[path] for name, path in inputs.items()}, length=16)


def check_out(repository: Repository, commit: str, target: Path) -> None:
    """With its history, from which many packages take their version, and with its submodules."""
    repository.require(commit)
    git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", str(repository.mirror), target.name)
    git(target, "remote", "set-url", "origin", repository.remote.url)
    git(target, "checkout", "--quiet", "--detach", commit)
    try:
        update = ["submodule", "--quiet", "update", "--init", "--recursive"]
        git(target, *update, variables=repository.remote.variables())
    except GitError as error:
        kind = UnbuildableError if re.search(r"not our ref|did not contain|No url found", str(error)) else OpwatchError
        raise kind(f"Cannot fetch the submodules of {commit[:12]} ({error}). Check its .gitmodules.") from None


def copy(folder: Path, target: Path) -> None:
    """With its uncommitted edits, and its history if it has one. A build writes into its sources."""
    if (folder / ".git").exists():
        git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", str(folder), target.name)
        git(target, "reset", "--quiet")
    for name in _files(folder):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, target / name)


def _inputs(paths: Collection[str]) -> list[str]:
    """Of a project's files, by their paths from its folder, those that are not its docs, tests or examples.

    A folder of such a name counts if it is a subpackage, or else a package that holds no tests.
    """
    is_package, packages = "__init__.py" in paths, set()
    for path in paths:
        top, _, rest = path.partition("/")
        is_subpackage = is_package and rest.endswith(".py")
        if is_subpackage or (rest == "__init__.py" and top not in ("test", "tests")):
            packages.add(top)
    return [path for path in paths if not _NO_INPUT.fullmatch(path) or path.partition("/")[0] in packages]


def _files(folder: Path) -> list[str]:
    """By their paths from the folder, without what tools and opwatch have left there."""
    if not (folder / ".git").exists():
        return sorted(_own_files(folder))
    try:
        tracked = git(folder, "ls-files", "-z", "--cached", "--recurse-submodules").split("\0")
        untracked = git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    except GitError as error:
        raise InputError(f"Cannot list the files of {folder} ({error}). Repair that checkout.") from None
    names = {*tracked, *set(untracked).intersection(_own_files(folder))}
    return sorted(name for name in names if (folder / name).is_file())


def _own_files(folder: Path) -> Iterator[str]:
    outputs = [folder / name for name in ("build", "dist") if not (folder / name / "__init__.py").exists()]
    foreign = (locations.home(), locations.cache(), *outputs)
    for parent, folders, names in os.walk(folder):
        for name in list(folders):
            path = Path(parent, name)
            is_environment = (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
            if is_environment or path in foreign or _LEFT_BY_TOOLS.fullmatch(name):
                folders.remove(name)
        for name in names:
            if not _LEFT_BY_TOOLS.fullmatch(name) and Path(parent, name).is_file():
                yield str(Path(parent, name).relative_to(folder))


def _tree(repository: Repository, commit: str, subdirectory: str) -> dict[str, str]:
    """Each file's mode, type and hash, by its path from the subdirectory."""
    prefix, entries = os.path.join(subdirectory, ""), {}
    for line in git(repository.mirror, "ls-tree", "-r", "-z", commit).split("\0"):
        entry, _, path = line.partition("\t")
        if path and path.startswith(prefix):
            entries[path.removeprefix(prefix)] = entry
    return entries


def _requirements(written: list[Any]) -> list[Requirement]:
    """Those that hold here, with no extra asked for."""
    found = []
    for text in written:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(str(text))
            if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
                found.append(requirement)
    return found


def _table(table: dict[str, Any], name: str) -> dict[str, Any]:
    value = table.get(name)
    return value if isinstance(value, dict) else {}


def _list(table: dict[str, Any], name: str) -> list[Any]:
    value = table.get(name)
    return list(value) if isinstance(value, list) else []
