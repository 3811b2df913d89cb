"""Installing conda-forge's packages, with no conda on the host."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from opwatch.errors import InputError, OpwatchError
from opwatch.identity import short_hash
from opwatch.packages import mirrors
from opwatch.progress import say

_CLIENT = Path(__file__).with_name("conda_client.py")
_NO_SUCH_PACKAGES = 2  # the client's exit status
_REFUSED = re.compile(r"\b(401 Unauthorized|403 Forbidden|404 Not Found)|could not find subdir")


def install(packages: list[str], folder: Path, exactly: str = "") -> Path:
    """Returns their prefix, within `folder`. With `exactly`, a name for the whole, no dependency is added."""
    prefix = folder.resolve() / short_hash(packages)  # some of their files name it
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "ready").exists():
            say(f"Installing {exactly or ', '.join(packages)} from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            install_into(prefix, packages, exactly)
            (prefix / "ready").touch()
    return prefix


def install_into(prefix: Path, packages: list[str], exactly: str = "", afresh: bool = False) -> None:
    """Files are linked from rattler's own cache, so damage to them is damage to that. `afresh` goes round it."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as unused_cache:
        how = "exact" if exactly else "solved"
        cache = unused_cache if afresh else ""
        arguments = [how, str(prefix), cache, *packages]
        _rattler(arguments, f"install {exactly or packages[0]} from")


def versions(spec: str) -> list[str]:
    return _rattler(["listed", "", "", spec], f"look up {spec.split()[0]} on").split()


def _rattler(arguments: list[str], doing: str) -> str:
    command = [sys.executable, "-P", str(_CLIENT), *arguments]
    done = subprocess.run(command, env=mirrors.for_rattler(), capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return done.stdout
    failure = f"Cannot {doing} conda-forge ({mirrors.cause_in(done.stderr)})."
    if done.returncode == _NO_SUCH_PACKAGES:
        raise InputError(f"{failure} If .condarc names a copy of that channel, check that it has these packages.")
    if _REFUSED.search(done.stderr):
        raise InputError(f"{failure} Check the channel's address and login, in .condarc or ~/.netrc.")
    raise OpwatchError(f"{failure} Check the network and disk. A company's copy of the channel goes in .condarc.")
