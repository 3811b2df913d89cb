"""Installing conda-forge's packages, with no conda on the host."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from opwatch.errors import OpwatchError
from opwatch.identity import short_hash
from opwatch.progress import say

# In a process of its own, whose exit is all that ends the installer's threads.
_INSTALL = """
import asyncio, os, sys, rattler
async def main():
    present = [*rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides(cuda=rattler.Override.string("99")))]
    records = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=present)
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(main())
os._exit(0)
"""


def install(packages: list[str], folder: Path) -> Path:
    """Returns their prefix, within `folder`."""
    prefix = folder / short_hash(packages)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "ready").exists():
            say(f"Installing {', '.join(packages)} from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            done = subprocess.run([sys.executable, "-c", _INSTALL, prefix, *packages], capture_output=True, text=True)
            if done.returncode:
                cause = re.sub(r"//[^/\s]*@", "//", done.stderr.strip().rpartition("\n")[2])[:300]
                raise OpwatchError(
                    f"Cannot install {packages[0]} from conda-forge ({cause}). Check the network and disk."
                )
            (prefix / "ready").touch()
    return prefix
