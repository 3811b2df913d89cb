"""nvcc with its headers and libraries, unpacked from NVIDIA's installer into the cache. The installer is not run."""

import shutil
import subprocess
from pathlib import Path

import httpx
from filelock import FileLock

from opwatch import locations
from opwatch.builds.contents import file_hash
from opwatch.errors import OpwatchError
from opwatch.frameworks.compiling import Toolkit
from opwatch.progress import say

_OTHERWISE = 'or install CUDA yourself and set the flavor\'s toolchain = "host"'


def install(toolkit: Toolkit) -> Path:
    folder = locations.cache() / "cuda" / toolkit.sha256[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            say("Downloading the CUDA toolkit from NVIDIA, about 2.5 GB")
            scratch = folder.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                _unpack(_download(toolkit, scratch), scratch).rename(folder)
            finally:
                shutil.rmtree(scratch)
    return folder


def _download(toolkit: Toolkit, scratch: Path) -> Path:
    installer = scratch / "installer.run"
    try:
        with httpx.stream("GET", toolkit.url, follow_redirects=True, timeout=60) as reply, installer.open("wb") as file:
            file.writelines(reply.raise_for_status().iter_bytes())
    except (httpx.HTTPError, OSError) as error:
        raise OpwatchError(
            f"Cannot download {toolkit.url} ({type(error).__name__}). Check the network and disk, {_OTHERWISE}."
        ) from None
    if file_hash(installer) != toolkit.sha256:
        raise OpwatchError(f"{toolkit.url} is not the file that opwatch pins. Try again, {_OTHERWISE}.")
    return installer


def _unpack(installer: Path, scratch: Path) -> Path:
    command = ["/bin/sh", installer.name, "--noexec", "--target", "unpacked"]
    done = subprocess.run(command, cwd=scratch, env={"PATH": "/usr/bin:/bin"}, input=b"", capture_output=True)
    toolkit = scratch / "unpacked/builds/cuda-toolkit"
    if done.returncode or not (toolkit / "bin/nvcc").exists():
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it has no nvcc"
        raise OpwatchError(f"Cannot unpack the CUDA toolkit ({cause}). It needs 8 GB of disk. Free that, {_OTHERWISE}.")
    return toolkit
