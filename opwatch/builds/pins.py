"""From a BUILD argument to the exact build that it means."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from opwatch.builds import installer
from opwatch.builds.build import Pin, file_hash
from opwatch.builds.cache import environments
from opwatch.builds.recipes import Recipe
from opwatch.builds.source import checkouts, git
from opwatch.builds.source.repository import Repository
from opwatch.builds.wheels import downloads
from opwatch.errors import InputError
from opwatch.identity import short_hash

MAX_RELEASES = 200
_FORMS = (
    "Give a requirement such as mxnet-mkl==1.6.0, a wheel's path or URL, git+URL@REF, a checkout, or the path of a "
    "Python that has MXNet."
)


def pin(text: str, folder: Path, recipe: Recipe | None = None, tokens: Mapping[str, str] | None = None) -> Pin:
    """Pin a BUILD, and fail here if it doesn't exist.

    A relative path starts at `folder`. `recipe` compiles sources, and `tokens` has private repositories' token_env.
    """
    if text.startswith("git+"):
        address, _, ref = text.removeprefix("git+").rpartition("@")
        if not address or ":" in ref or re.fullmatch(r"\w+://[^/]*", address):  # the @ is a login's
            raise InputError("A build from git needs a ref. Write it as git+URL@REF.")
        repository = Repository(git.remote(address, folder, (tokens or {}).get(address, "")))
        if recipe is None:
            raise InputError(f"{text} has to be compiled. Say in which flavor, with --flavor.")
        return pin_commit(repository, repository.resolve(ref), recipe)
    if re.match(r"https?://", text, re.IGNORECASE):
        return Pin(kind="url", source=downloads.public(text), key=downloads.fetch(text).parent.name)
    if "://" in text and not text.startswith("file://"):
        raise InputError(f"Cannot build from {downloads.public(text)}. {_FORMS}")
    # Not resolve(): a virtual environment's python is a link to the interpreter outside it.
    path = Path(os.path.abspath(folder / os.path.expanduser(text.removeprefix("file://"))))
    if keyed := re.fullmatch(r"(.*\.whl)#([0-9a-f]{16})", text, re.IGNORECASE):
        return _pin_wheel_by_content(folder / keyed[1], keyed[2].lower())
    if text.lower().endswith(".whl"):
        if not path.is_file():
            raise InputError(f"There is no wheel at {path}. Check the path.")
        return Pin(kind="wheel", source=str(path), key=file_hash(path)[:16])
    if checkouts.is_checkout(path):
        return _pin_checkout(path, recipe)
    if "/" in text:
        python = path / "bin" / "python" if (path / "bin" / "python").exists() else path
        if not python.is_file():
            raise InputError(f"There is no Python interpreter at {path}. {_FORMS}")
        return environments.adopt(str(python)).pin
    return _pin_requirement(text)


def portable(build: Pin) -> str:
    """A BUILD argument for other hosts, where a wheel's path would mean nothing."""
    return f"{Path(build.source).name}#{build.key}" if build.kind == "wheel" else build.source


def _pin_wheel_by_content(path: Path, key: str) -> Pin:
    wanted = Pin(kind="wheel", source=str(path.absolute()), key=key)
    if environments.holds(wanted) or (path.is_file() and file_hash(path).startswith(key)):
        return wanted
    lacking = "is another wheel of that name" if path.is_file() else "does not exist"
    raise InputError(f"{path} {lacking}. Put the wheel whose SHA-256 starts with {key} there.")


def pin_commit(repository: Repository, commit: str, recipe: Recipe) -> Pin:
    remote = repository.remote
    source = f"git+{'file://' * remote.is_local}{remote.url}@{commit[:12]}"
    unmade = Pin(kind="commit", source=source, key="", remote=remote, commit=commit, inputs=repository.inputs(commit))
    return unmade.made_by(recipe)


def releases_between(oldest: Pin, newest: Pin) -> list[Pin]:
    """The index's releases of one package that lie between two of them, oldest first."""
    (name, _, first), (other, _, last) = (each.source.partition("==") for each in (oldest, newest))
    if {oldest.kind, newest.kind} != {"requirement"} or name != other:
        return []
    if Version(first) >= Version(last):
        raise InputError(f"{oldest.source} is not older than {newest.source}. Give the older release as --good.")
    found: list[Pin] = []
    while len(found) < MAX_RELEASES and (exact := installer.resolve(f"{name}>={first},<{last}")) != oldest.source:
        found.insert(0, _requirement_pin(exact))
        last = exact.partition("==")[2]
    return found


class NotCompiledError(InputError):
    pass


def _pin_checkout(checkout: Path, recipe: Recipe | None) -> Pin:
    if recipe is None:
        advice = "Compile it, or pass --flavor to have it compiled in the cache."
        if not (library := checkouts.own_library(checkout)):
            raise NotCompiledError(f"{checkout} has no libmxnet.so in build/ or lib/. {advice}")
        if edited := checkouts.edited_since(checkout, library):
            raise NotCompiledError(f"{edited} is newer than {library}, which would not show that edit. {advice}")
    inputs = checkouts.inputs(checkout, compiled=recipe is None)
    return Pin(kind="checkout", source=str(checkout), key="", inputs=inputs).made_by(recipe)


def _pin_requirement(text: str) -> Pin:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a build. {_FORMS}") from None
    name = canonicalize_name(requirement.name)
    if "mxnet" not in name:  # or a typing slip would install a stranger's package
        raise InputError(f"{text!r} does not name an MXNet package. {_FORMS}")
    wanted = f"{name}{requirement.specifier}"
    exact = wanted if environments.holds(_requirement_pin(wanted)) else installer.resolve(wanted)
    return _requirement_pin(exact)


def _requirement_pin(requirement: str) -> Pin:
    return Pin(kind="requirement", source=requirement, key=short_hash(requirement, length=16))
