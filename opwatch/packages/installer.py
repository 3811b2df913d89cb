"""uv, which resolves requirements and makes the builds' environments."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from uv import find_uv_bin

from opwatch import locations
from opwatch.errors import InputError, OpwatchError, UnbuildableError
from opwatch.packages import conda, mirrors

PYTHON_VERSION = "3.11"  # of the builds, unless a wheel needs another
# These are uv's words. Each has a space, which no package's name has.
_REFUSED = re.compile(r"\b(401 Unauthorized|403 Forbidden)|Missing credentials")
_UNREACHABLE = re.compile(
    r"error sending request|Request failed after|HTTP status server error|429 Too Many|operation timed out"
    r"|error decoding response|network timeout|[Nn]etwork (connectivity is|was) disabled"
)


def resolve(requirement: str) -> str:
    """The one `name==version` that a requirement stands for today."""
    options = ["--no-deps", "--no-header", "--no-annotate", "--only-binary=:all:", "--python-version", PYTHON_VERSION]
    advice = "Check its name and version: `pip index versions NAME` lists them."
    return _uv(["pip", "compile", "-", *options], f"There is no wheel for {requirement}", advice, requirement).strip()


def make_environment(environment: Path, python: str = PYTHON_VERSION) -> None:
    arguments = ["venv", "--no-project", "--python", _interpreter(python), str(environment)]
    _uv(arguments, "Cannot make an environment", "Check that the cache's disk has room and can be written to.")


def packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def install_build(target: str, environment: Path, afresh: bool, alone: bool) -> None:
    """`target` is a pinned requirement or a wheel's path. With `alone`, the dependencies that it names are left out."""
    arguments = _into(environment, afresh)
    if alone:
        arguments.append("--no-deps")
    try:
        _uv([*arguments, "--", target], f"Cannot install {target}", "Check that it is a whole wheel for Linux.")
    except InputError as error:
        raise UnbuildableError(str(error)) from None


def install(dependencies: Iterable[str], environment: Path, afresh: bool = False) -> None:
    _uv(
        [*_into(environment, afresh), *dependencies],
        "Cannot install a build's dependencies",
        "Check the package index.",
    )


def _into(environment: Path, afresh: bool) -> list[str]:
    """uv links files from its own cache, so damage to a build is damage to that. `afresh` goes round it."""
    arguments = ["pip", "install", "--only-binary=:all:", "--python", str(environment / "bin" / "python")]
    if afresh:
        arguments.append("--no-cache")
    return arguments


def _interpreter(version: str) -> str:
    """opwatch's own if it has that version, or else one kept in the cache."""
    if sys.version.startswith(version + "."):
        return sys.executable
    return str(conda.install([f"python {version}.*"], locations.cache() / "conda") / "bin" / "python")


def _uv(arguments: list[str], failure: str, advice: str, stdin: str = "") -> str:
    host = mirrors.for_uv()
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", *arguments[:2], *host.flags, *arguments[2:]],
        env={**os.environ, **host.variables, "UV_NO_WRAP": "1"},  # an address that is broken in two can't be hidden
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        cwd="/",  # so that no project's uv settings apply; the user's own still do
    )
    if done.returncode == 0:
        return done.stdout
    cause = mirrors.cause_in(done.stderr)
    if _UNREACHABLE.search(done.stderr):
        raise OpwatchError(
            f"Cannot reach the package index ({cause}). Check the network and try again. A company's own index goes "
            "in pip.conf or PIP_INDEX_URL."
        )
    if _REFUSED.search(done.stderr):
        advice = "The package index refused the request, so check its login in pip.conf or ~/.netrc."
    elif "UV_INDEX_STRATEGY" in host.variables and "not found in the package registry" in done.stderr:
        advice += " Of several indexes, one that refuses its login is passed over, so check those too."
    raise InputError(f"{failure} ({cause}). {advice}")
