"""From the text that names a package to exactly that package."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opwatch.builds import arguments, downloads
from opwatch.builds.additions import projects
from opwatch.builds.additions.addition import Addition
from opwatch.builds.additions.projects import Project
from opwatch.builds.contents import file_hash
from opwatch.builds.source import git
from opwatch.builds.source.repository import Repository
from opwatch.credentials import without_credentials
from opwatch.errors import InputError
from opwatch.packages import installer

_FORMS = "Give a requirement such as transformers==4.46.3, a wheel's path or URL, a package's folder, or git+URL@REF."
_NAMED_PLACE = re.compile(r"([A-Za-z\d][\w.-]*)\s*(?:\[([\w\s,.-]*)\])?\s*@\s*(\S*(?:/|\.whl).*)")
_PATH_WITH_EXTRAS = re.compile(r"(.*)\[([\w\s,.-]*)\]")


class Named(NamedTuple):
    addition: Addition
    project: Project | None  # None for a requirement


class GitPlace(NamedTuple):
    """What git+URL@REF#subdirectory=FOLDER says."""

    repository: Repository
    ref: str
    subdirectory: str

    def at(self, commit: str) -> str:
        """The same text, for another ref."""
        remote = self.repository.remote
        address = f"file://{remote.url}" if remote.is_local else remote.url
        if self.subdirectory:
            return f"git+{address}@{commit}#subdirectory={self.subdirectory}"
        return f"git+{address}@{commit}"


def is_place(text: str) -> bool:
    """Whether it is a path or an address, as opposed to a requirement."""
    return "/" in text or text.startswith((".", "~", "git+")) or text.lower().endswith(".whl")


def named(text: str, folder: Path, tokens: Mapping[str, str]) -> Named | None:
    """None for a requirement whose marker rules it out here. A relative path starts at `folder`."""
    text, extras = text.strip(), ""
    if not is_place(text.partition(";")[0]):
        return _requirement(text)
    text, _, marker = text.partition(" ;")
    if marker and not _requirement(f"any ;{marker}"):
        return None
    if with_name := _NAMED_PLACE.fullmatch(text):
        extras, text = with_name[2] or "", with_name[3]
    elif with_extras := _PATH_WITH_EXTRAS.fullmatch(text):
        text, extras = with_extras.groups()
    addition, project = _at_place(text.strip(), folder, tokens)
    wanted = tuple(sorted(canonicalize_name(each) for each in extras.replace(",", " ").split()))
    return Named(addition.model_copy(update={"extras": wanted}), project)


def git_place(text: str, folder: Path, tokens: Mapping[str, str]) -> GitPlace:
    text, subdirectory = without_subdirectory(text.removeprefix("git+"))
    address, _, ref = text.rpartition("@")
    if not address or ":" in ref or re.fullmatch(r"\w+://[^/]*", address):  # the @ is a login's
        raise InputError("A build from git needs a ref. Write it as git+URL@REF.")
    return GitPlace(Repository(git.remote(address, folder, tokens.get(address, ""))), ref, subdirectory)


def without_subdirectory(text: str) -> tuple[str, str]:
    """What comes before #subdirectory=FOLDER, and that folder."""
    rest, _, fragment = text.partition("#")
    written = parse_qs(fragment).get("subdirectory", [""])[0]
    subdirectory = "/".join(part for part in written.split("/") if part not in ("", "."))
    if ".." in subdirectory.split("/"):
        raise InputError(f"The subdirectory {subdirectory} leads out of the repository. Correct it.")
    return rest, subdirectory


def of_commit(place: GitPlace, commit: str) -> Named:
    repository = place.repository
    project = projects.at_commit(repository, commit, place.subdirectory)
    addition = Addition(
        kind="commit",
        name=project.name or canonicalize_name(Path(place.subdirectory or repository.remote.url).stem),
        place=place.at(commit[:12]),
        content=projects.content_of_commit(repository, commit, place.subdirectory),
        remote=repository.remote,
        commit=commit,
        subdirectory=place.subdirectory,
    )
    return Named(addition, project)


def _at_place(text: str, folder: Path, tokens: Mapping[str, str]) -> Named:
    if text.startswith("git+"):
        place = git_place(text, folder, tokens)
        return of_commit(place, place.repository.resolve(place.ref))
    if re.match(r"https?://", text, re.IGNORECASE):
        wheel = downloads.fetch(text)
        project = projects.in_wheel(wheel)
        address, content = downloads.public(text), wheel.parent.name
        return Named(Addition(kind="url", name=str(project.name), place=address, content=content), project)
    path = arguments.path_of(text, folder)
    if path.is_file() and path.suffix.lower() == ".whl":
        project, content = projects.in_wheel(path), file_hash(path)[:16]
        return Named(Addition(kind="wheel", name=str(project.name), place=str(path), content=content), project)
    if not path.is_dir():
        raise InputError(f"There is no wheel or folder at {arguments.shown(text)}. {_FORMS}")
    project = projects.in_folder(path)
    if not project.is_package:
        raise InputError(f"{path} has neither a pyproject.toml nor a setup.py. Name a package's folder.")
    name, content = project.name or canonicalize_name(path.name), projects.content_of_folder(path)
    return Named(Addition(kind="folder", name=name, place=str(path), content=content), project)


def _requirement(text: str) -> Named | None:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InputError(f"{without_credentials(text)[:200]!r} is not a package. {_FORMS}") from None
    python = {"python_version": installer.PYTHON_VERSION, "extra": ""}
    if requirement.marker and not requirement.marker.evaluate(python):
        return None
    name, extras = canonicalize_name(requirement.name), tuple(sorted(map(canonicalize_name, requirement.extras)))
    return Named(Addition(kind="requirement", name=name, place=str(requirement.specifier), extras=extras), None)
