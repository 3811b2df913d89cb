"""From a BUILD argument to the exact build that it means."""

import os
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opwatch.builds import cache, downloads, installer
from opwatch.builds.build import Pin, file_hash
from opwatch.errors import InputError
from opwatch.identity import short_hash

_FORMS = "Give a requirement such as mxnet-mkl==1.6.0, a wheel's path or URL, or the path of a Python that has MXNet."


def pin(text: str, folder: Path) -> Pin:
    """Pin a BUILD, and fail here if it doesn't exist. A relative path starts at `folder`."""
    if re.match(r"https?://", text, re.IGNORECASE):
        return Pin(kind="url", source=downloads.public(text), key=downloads.fetch(text).parent.name)
    if "://" in text and not text.startswith("file://"):
        raise InputError(f"Cannot build from {downloads.public(text)}. {_FORMS}")
    # Not resolve(): a virtual environment's python is a link to the interpreter outside it.
    path = Path(os.path.abspath(folder / os.path.expanduser(text.removeprefix("file://"))))
    if text.lower().endswith(".whl"):
        if not path.is_file():
            raise InputError(f"There is no wheel at {path}. Check the path.")
        return Pin(kind="wheel", source=str(path), key=file_hash(path)[:16])
    if "/" in text:
        python = path / "bin" / "python" if (path / "bin" / "python").exists() else path
        if not python.is_file():
            raise InputError(f"There is no Python interpreter at {path}. {_FORMS}")
        return cache.adopt(str(python)).pin
    return _pin_requirement(text)


def _pin_requirement(text: str) -> Pin:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a build. {_FORMS}") from None
    name = canonicalize_name(requirement.name)
    if "mxnet" not in name:  # or a typing slip would install a stranger's package
        raise InputError(f"{text!r} does not name an MXNet package. {_FORMS}")
    wanted = f"{name}{requirement.specifier}"
    exact = wanted if cache.holds(_requirement_pin(wanted)) else installer.resolve(wanted)
    return _requirement_pin(exact)


def _requirement_pin(requirement: str) -> Pin:
    return Pin(kind="requirement", source=requirement, key=short_hash(requirement, length=16))
