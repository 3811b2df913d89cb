"""What a BUILD argument tells before anything is fetched: its path, and its framework."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from opwatch.builds import downloads, inspection
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.frameworks.framework import FROM_INDEX, Framework


def framework_of(
    texts: Iterable[str], folder: Path, flavor: str | None, read: Mapping[str, Framework] | None = None
) -> Framework:
    """The one that all these BUILDs and the flavor belong to. It downloads and installs nothing.

    `read` has those that were found in a package or a requirements file. One that needs none goes with any.
    """
    read = read or {}
    of_flavor = known.of_flavor(flavor)
    told = {shown(text): [read[text]] if text in read else _frameworks(text, folder) for text in texts}
    found = {text: of_flavor if of_flavor in each else each[0] for text, each in told.items() if each}
    if flavor or set(found.values()) != {known.PLAIN}:
        found = {text: framework for text, framework in found.items() if framework != known.PLAIN}
    for text, framework in found.items():
        if other := next((each for each in found if found[each] != framework), None):
            raise InputError(
                f"{text} is a build of {framework.title}, and {other} is one of {found[other].title}. Name two builds "
                "of one framework. For an interpreter that has both, --flavor says which is meant."
            )
        if flavor and framework != of_flavor:
            raise InputError(
                f"{text} is a build of {framework.title}, and {flavor} is a flavor of {of_flavor.title}. Name a build "
                f"of {of_flavor.title}, or one of the flavors {', '.join(framework.flavors)}."
            )
    return next(iter(found.values()), of_flavor)


def _frameworks(text: str, folder: Path) -> list[Framework]:
    """Those that a BUILD may be of. Empty if it does not tell."""
    if not is_wheel_or_commit(text):
        if checked_out := [each for each in known.FRAMEWORKS.values() if each.is_checkout(path_of(text, folder))]:
            return checked_out
        if "/" in text:
            return inspection.frameworks_in(str(interpreter_in(path_of(text, folder))))
    return list(filter(None, [named_like(text)]))


def is_wheel_or_commit(text: str) -> bool:
    return bool(re.search(r"^git\+|^https?://|\.whl(#\w+)?$", text, re.IGNORECASE))


def named_like(text: str) -> Framework | None:
    """The framework whose name a requirement, a wheel or a repository has."""
    if is_wheel_or_commit(text):
        address = text.rpartition("@")[0] if text.startswith("git+") else re.sub(r"[?#].*", "", text)
        package = re.split(r"-[\d*]|\.git$", unquote(address).rstrip("/").rpartition("/")[2])[0]
    else:
        package = re.split(r"[^\w.-]", text.strip().removeprefix(FROM_INDEX))[0]
    return known.of_package(canonicalize_name(package))


def shown(text: str) -> str:
    return downloads.public(text) if "://" in text else text


def path_of(text: str, folder: Path) -> Path:
    """Not resolved: a virtual environment's python is a link to the interpreter outside it."""
    return Path(os.path.abspath(folder / os.path.expanduser(text.removeprefix("file://"))))


def interpreter_in(path: Path) -> Path:
    return path / "bin" / "python" if (path / "bin" / "python").exists() else path
