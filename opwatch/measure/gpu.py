"""The GPU that a context names, as its driver describes it."""

import contextlib
import os
import re
import shutil
import subprocess

from pydantic import BaseModel

from opwatch.errors import InputError

NEWEST_KERNELS = {"9.0": (7, 0), "9.2": (7, 0), "10.1": (7, 5)}  # the compute capability that each CUDA compiles for
_OLDEST_DRIVER = {"9.0": 384, "9.2": 396, "10.1": 418, "11": 450, "12": 525, "13": 580}  # from 11, by major version
CONTEXT_MB = 900  # of the GPU's memory for each process before any tensor, at the top of what users report


class Gpu(BaseModel, frozen=True):
    model: str
    driver: str
    clock_mhz: int | None = None  # while cases ran
    capability: tuple[int, ...]  # empty if the driver is too old to say

    def warning(self, cuda: str) -> str | None:
        if self.capability <= NEWEST_KERNELS.get(cuda, self.capability):
            return None
        return (
            f"{self.model} has compute capability {'.'.join(map(str, self.capability))}, newer than any kernel of a "
            f"CUDA {cuda} build. The driver must compile them at first use, which takes minutes, and cuDNN 7 may fail. "
            "Raise measure.timeout_seconds and CUDA_CACHE_MAXSIZE, or use an older GPU."
        )


def find(ctx: str, cuda: str | None = None, processes: int = 2) -> Gpu:
    """Says which piece is missing. The driver must support the version `cuda`, and take `processes` at once."""
    found, device = describe(ctx), _device(ctx)
    oldest = _OLDEST_DRIVER.get(cuda or "") or _OLDEST_DRIVER.get((cuda or "").partition(".")[0], 0)
    if int(found.driver.partition(".")[0]) < oldest:
        raise _unusable(f"the driver {found.driver} is too old for CUDA {cuda}", "Upgrade it")
    mode = _ask(device, "compute_mode").stdout.strip()
    if mode == "Prohibited" or (mode.startswith("Exclusive") and processes > 1):
        raise _unusable(
            f"{ctx} is in the compute mode {mode}, and opwatch needs {processes} of its processes on it at once",
            f"Have root run `nvidia-smi --id={device} --compute-mode=DEFAULT`",
        )
    if (free := free_mb(ctx)) is not None and free < processes * CONTEXT_MB:
        raise _unusable(
            f"{ctx} has {free} MB free, and opwatch needs {processes * CONTEXT_MB} MB to start",
            "Stop the other work that `nvidia-smi` lists",
        )
    return found


def describe(ctx: str) -> Gpu:
    if not shutil.which("nvidia-smi"):
        raise _unusable("this host has no NVIDIA driver (no nvidia-smi)", "Install the driver")
    answer = _ask(device := _device(ctx), "name,driver_version")
    if answer.returncode or not (named := re.fullmatch(r"(.+), (\d+\.[\d.]+)", answer.stdout.strip())):
        said = (answer.stdout + answer.stderr).strip().partition("\n")[0][:200]
        raise _unusable(f"the driver finds no {ctx} ({said})", "Check `nvidia-smi`")
    capability = re.fullmatch(r"(\d+)\.(\d+)", _ask(device, "compute_cap").stdout.strip())
    return Gpu(model=named[1], driver=named[2], capability=tuple(map(int, capability.groups())) if capability else ())


def free_mb(ctx: str) -> int | None:
    """None on the CPU, and where the driver doesn't say."""
    free = "" if ctx == "cpu" else _ask(_device(ctx), "memory.free").stdout.strip()
    return int(free) if free.isdigit() else None


def clock_mhz(ctx: str) -> int | None:
    """The clock at this moment. None if the driver doesn't say, which is no reason to lose a measurement."""
    with contextlib.suppress(InputError, OSError, ValueError):
        return int(_ask(_device(ctx), "clocks.sm").stdout)
    return None


def _device(ctx: str) -> str:
    """Its id for nvidia-smi, which ignores CUDA_VISIBLE_DEVICES."""
    index, visible = int(re.findall(r"\d+", ctx)[0]), os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = [str(index)] if visible is None else [each for each in visible.split(",")[index:] if each]
    if not devices or devices[0].startswith("-"):
        raise _unusable(f"CUDA_VISIBLE_DEVICES hides {ctx}", "Change that variable")
    return devices[0]


def _ask(device: str, fields: str) -> subprocess.CompletedProcess[str]:
    command = ["nvidia-smi", f"--id={device}", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise _unusable("the driver does not answer", "Check `nvidia-smi`") from None


def _unusable(cause: str, advice: str) -> InputError:
    return InputError(f"There is no usable GPU: {cause}. {advice}, or use a host that has one.")
