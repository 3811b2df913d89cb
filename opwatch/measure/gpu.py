"""The GPU that a context names, as its driver describes it."""

import os
import re
import shutil
import subprocess

from pydantic import BaseModel

from opwatch.errors import InputError

NEWEST_KERNELS = {"9.0": (7, 0), "9.2": (7, 0), "10.1": (7, 5)}  # the compute capability that each CUDA compiles for
_OLDEST_DRIVER = {"9.0": 384, "9.2": 396, "10.1": 418}


class Gpu(BaseModel, frozen=True):
    model: str
    driver: str
    clock_mhz: int | None
    capability: tuple[int, ...]  # empty if the driver is too old to say

    def warning(self, cuda: str) -> str | None:
        if self.capability <= NEWEST_KERNELS.get(cuda, self.capability):
            return None
        return (
            f"{self.model} has compute capability {'.'.join(map(str, self.capability))}, newer than any kernel of a "
            f"CUDA {cuda} build. The driver must compile them at first use, which takes minutes, and cuDNN 7 may fail. "
            "Raise measure.timeout_seconds and CUDA_CACHE_MAXSIZE, or use an older GPU."
        )


def find(ctx: str, cuda: str | None = None) -> Gpu:
    """Says which piece is missing. `cuda` is the version that the driver must support."""
    index, visible = int(re.findall(r"\d+", ctx)[0]), os.environ.get("CUDA_VISIBLE_DEVICES")
    if not shutil.which("nvidia-smi"):
        raise _unusable("this host has no NVIDIA driver (no nvidia-smi)", "Install the driver")
    devices = [str(index)] if visible is None else [each for each in visible.split(",")[index:] if each]
    if not devices or devices[0].startswith("-"):
        raise _unusable(f"CUDA_VISIBLE_DEVICES hides {ctx}", "Change that variable")
    answer = _ask(devices[0], "name,driver_version,clocks.sm")
    if answer.returncode:
        said = (answer.stdout + answer.stderr).strip().partition("\n")[0][:200]
        raise _unusable(f"the driver finds no {ctx} ({said})", "Check `nvidia-smi`")
    model, driver, clock = answer.stdout.strip().rsplit(", ", 2)
    if int(driver.partition(".")[0]) < _OLDEST_DRIVER.get(cuda or "", 0):
        raise _unusable(f"the driver {driver} is too old for CUDA {cuda}", "Upgrade it")
    capability = re.fullmatch(r"(\d+)\.(\d+)", _ask(devices[0], "compute_cap").stdout.strip())
    return Gpu(
        model=model,
        driver=driver,
        clock_mhz=int(clock) if clock.isdigit() else None,
        capability=tuple(map(int, capability.groups())) if capability else (),
    )


def _ask(device: str, fields: str) -> subprocess.CompletedProcess[str]:
    command = ["nvidia-smi", f"--id={device}", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise _unusable("the driver does not answer", "Check `nvidia-smi`") from None


def _unusable(cause: str, advice: str) -> InputError:
    return InputError(f"There is no usable GPU: {cause}. {advice}, or use a host that has one.")
