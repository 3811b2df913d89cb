"""uv, which resolves requirements and makes the builds' environments."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from opwatch import locations
from opwatch.errors import InputError, OpwatchError, UnbuildableError
from opwatch.packages import conda, mirrors

PYTHON_VERSION = "3.11"  # of the builds, unless a wheel needs another
Indexes = Sequence[tuple[str, str]]  # pip's settings about where packages are, such as ("extra-index-url", ADDRESS)
# These are uv's words. Each has a space, which no package's name has.
_REFUSED = re.compile(r"\b(401 Unauthorized|403 Forbidden)|Missing credentials")
_UNREACHABLE = re.compile(
    r"error sending request|Request failed after|HTTP status server error|429 Too Many|operation timed out"
    r"|error decoding response|network timeout|[Nn]etwork (connectivity is|was) disabled"
)


def python_for(wheel: str) -> str:
    """The version that a wheel's name or address asks for, or else the usual one."""
    tag = re.search(r"-cp3(\d+)-(?!abi3)[^-/]+-[^-/]+\.whl$", wheel)
    return f"3.{tag[1]}" if tag else PYTHON_VERSION


def resolve(requirement: str, indexes: Indexes = ()) -> str:
    """The one `name==version` that a requirement stands for today."""
    options = ["--no-deps", "--no-header", "--no-annotate", "--only-binary=:all:", "--python-version", PYTHON_VERSION]
    advice = "Check its name and version: `pip index versions NAME` lists them."
    failure = f"There is no wheel for {requirement}"
    return _uv(["pip", "compile", "-", *options], failure, advice, requirement, indexes).strip()


def lock(
    requirements: Iterable[str],
    constraints: Iterable[str],
    indexes: Indexes,
    preferred: Iterable[str] = (),
    python: str = PYTHON_VERSION,
    left_out: Iterable[str] = (),
    beside: str = "",
) -> dict[str, str]:
    """By name, the one `name==version` or `name @ URL` of each requirement and of all that they depend on.

    The `preferred` versions are kept where they fit. `python` is an interpreter's path, or a version.
    `beside` names what they are to be installed on, for the error.
    """
    lists = {
        "--constraints": constraints,
        "--overrides": [f"{name} ; python_version < '0'" for name in left_out],
        "--output-file": preferred,
    }
    options = ["--no-header", "--no-annotate", "--only-binary=:all:"]
    options += ["--python" if "/" in python else "--python-version", python]
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        for flag, lines in lists.items():
            Path(folder, f"{flag[2:]}.txt").write_text("\n".join(lines))
            options += [flag, f"{folder}/{flag[2:]}.txt"]
        advice = "Check their names and versions. A package that has no wheel can be added as a folder or from git."
        failure = f"The packages cannot be installed {f'beside {beside}' if beside else 'together'}"
        _uv(["pip", "compile", "-", *options], failure, advice, "\n".join(requirements), indexes)
        locked = Path(folder, "output-file.txt").read_text().splitlines()
    return {canonicalize_name(re.split(r"[ =]", line)[0]): line for line in locked}


def install_exactly(requirements: Sequence[str], environment: Path, indexes: Indexes) -> None:
    """Each is a line of a requirements file, and nothing else is installed."""
    if requirements:
        arguments = [*_into(environment, afresh=False), "--no-deps", "--requirements", "-"]
        _uv(arguments, "Cannot install the packages", "Check their wheels.", "\n".join(requirements), indexes)


def make_environment(environment: Path, python: str = PYTHON_VERSION) -> None:
    make_environment_like(environment, _interpreter(python))


def make_environment_like(environment: Path, interpreter: str) -> None:
    """An empty one, on the same Python."""
    arguments = ["venv", "--no-project", "--python", interpreter, str(environment)]
    try:
        _uv(arguments, "Cannot make an environment", "Check that the cache's disk has room and can be written to.")
    except UnbuildableError as error:  # no build is to blame
        raise InputError(str(error)) from None


def packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def install_build(target: str, environment: Path, afresh: bool, alone: bool, indexes: Indexes = ()) -> None:
    """`target` is a pinned requirement or a wheel's path. With `alone`, the dependencies that it names are left out."""
    arguments = _into(environment, afresh)
    if alone:
        arguments.append("--no-deps")
    advice = "Check that it is a whole wheel for Linux, and that an index has its dependencies."
    _uv([*arguments, "--", target], f"Cannot install {target}", advice, indexes=indexes)


def install(dependencies: Iterable[str], environment: Path, afresh: bool = False) -> None:
    _uv(
        [*_into(environment, afresh), *dependencies],
        "Cannot install a build's dependencies",
        "Check the package index.",
    )


def install_apart(requirements: Iterable[str], folder: Path, python: str) -> None:
    """For that interpreter, into a folder that is no environment."""
    arguments = ["pip", "install", "--only-binary=:all:", "--python", python, "--target", str(folder), *requirements]
    _uv(arguments, "Cannot install opwatch's tools", "Check that the package index has them.")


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


def _uv(arguments: list[str], failure: str, advice: str, stdin: str = "", indexes: Indexes = ()) -> str:
    host = mirrors.for_uv(indexes)
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", *arguments[:2], *host.flags, *arguments[2:]],
        env={**host.variables, "UV_NO_WRAP": "1"},  # an address that is broken in two can't be hidden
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
        raise InputError(f"{failure} ({cause}). The index refused, so check its login in pip.conf or ~/.netrc.")
    if "UV_INDEX_STRATEGY" in host.variables and "not found in the package registry" in done.stderr:
        advice += " Of several indexes, one that refuses its login is passed over, so check those too."
    raise UnbuildableError(f"{failure} ({cause}). {advice}")
