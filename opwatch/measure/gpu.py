"""The GPU that a context names, as its driver describes it."""

import functools
import os
import re
import shutil
import subprocess
from typing import NamedTuple

from pydantic import BaseModel

from opwatch.errors import InputError
from opwatch.progress import say

NEWEST_KERNELS = {"9.0": (7, 0), "9.2": (7, 0), "10.1": (7, 5)}  # the compute capability that each CUDA compiles for
_OLDEST_DRIVER = {"9.0": 384, "9.2": 396, "10.1": 418, "11": 450, "12": 525, "13": 580}  # from 11, by major version
CONTEXT_MB = 900  # of the GPU's memory for each process before any tensor, at the top of what users report


class Gpu(BaseModel, frozen=True):
    model: str
    driver: str
    clock_mhz: int | None = None  # while cases ran
    capability: tuple[int, ...]  # empty if the driver is too old to say

    def warning(self, cuda: str | None) -> str | None:
        if self.capability <= NEWEST_KERNELS.get(cuda or "", self.capability):
            return None
        return (
            f"{self.model} has compute capability {'.'.join(map(str, self.capability))}, newer than any kernel of a "
            f"CUDA {cuda} build. The driver must compile them at first use, which takes minutes, and cuDNN 7 may fail. "
            "Raise measure.timeout_seconds and CUDA_CACHE_MAXSIZE, or use an older GPU."
        )


class _Device(NamedTuple):
    card: str  # its id for nvidia-smi, which knows no slices and ignores CUDA_VISIBLE_DEVICES
    slice: str | None = None  # the size of a MIG slice, such as 3g.40gb


def find(ctx: str, cuda: str | None = None, processes: int = 2) -> Gpu:
    """Says which piece is missing. The driver must support the version `cuda`, and take `processes` at once.

    It warns of a GPU that is too new for that version, before the wait that this explains.
    """
    device = _device(ctx)
    found, card = _described(device, ctx), device.card
    oldest = _OLDEST_DRIVER.get(cuda or "") or _OLDEST_DRIVER.get((cuda or "").partition(".")[0], 0)
    if int(found.driver.partition(".")[0]) < oldest:
        raise _unusable(f"the driver {found.driver} is too old for CUDA {cuda}", "Upgrade it")
    mode = _ask(card, "compute_mode").stdout.strip()
    if mode == "Prohibited" or (mode.startswith("Exclusive") and processes > 1):
        raise _unusable(
            f"{ctx} is in the compute mode {mode}, and opwatch needs {processes} of its processes on it at once",
            f"Have root run `nvidia-smi --id={card} --compute-mode=DEFAULT`",
        )
    if (free := _free_mb(device)) is not None and free < processes * CONTEXT_MB:
        raise _unusable(
            f"{ctx} has {free} MB free, and opwatch needs {processes * CONTEXT_MB} MB to start",
            "Stop the other work that `nvidia-smi` lists",
        )
    if warning := found.warning(cuda):
        _warn_once(warning)
    return found


@functools.cache
def _warn_once(warning: str) -> None:
    say(f"warning: {warning}")


def describe(ctx: str) -> Gpu:
    return _described(_device(ctx), ctx)


def _described(device: _Device, ctx: str) -> Gpu:
    answer = _ask(device.card, "name,driver_version")
    if answer.returncode or not (named := re.fullmatch(r"(.+), (\d+\.[\d.]+)", answer.stdout.strip())):
        said = (answer.stdout + answer.stderr).strip().partition("\n")[0][:200]
        raise _unusable(f"the driver finds no {ctx} ({said})", "Check `nvidia-smi`")
    capability = re.fullmatch(r"(\d+)\.(\d+)", _ask(device.card, "compute_cap").stdout.strip())
    model = f"{named[1]} MIG {device.slice}" if device.slice else named[1]
    return Gpu(model=model, driver=named[2], capability=tuple(map(int, capability.groups())) if capability else ())


def free_mb(ctx: str) -> int | None:
    """None on the CPU, and where the driver doesn't say. What it says of a card is not true of a slice."""
    return None if ctx == "cpu" else _free_mb(_device(ctx))


def _free_mb(device: _Device) -> int | None:
    if device.slice:
        return None
    free = _ask(device.card, "memory.free").stdout.strip()
    return int(free) if free.isdigit() else None


def card_of(ctx: str) -> str:
    """The driver's index or UUID of the card that the context is, or is a slice of."""
    return _device(ctx).card


def _device(ctx: str) -> _Device:
    if not shutil.which("nvidia-smi"):
        raise _unusable("this host has no NVIDIA driver (no nvidia-smi)", "Install the driver")
    index, visible = int(re.findall(r"\d+", ctx)[0]), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [str(index)] if visible is None else [each.strip() for each in visible.split(",")[index:] if each]
    if not names or names[0].startswith("-"):
        raise _unusable(f"CUDA_VISIBLE_DEVICES hides {ctx}", "Change that variable")
    cards, slices = _listed()
    if visible is None and slices:  # CUDA then shows a process nothing but the first slice
        if index:
            raise _unusable(f"with MIG there is no {ctx}", "Name a slice in CUDA_VISIBLE_DEVICES and use gpu(0)")
        return next(iter(slices.values()))
    # CUDA takes the start of a UUID too.
    card = next((number for uuid, number in cards.items() if uuid.startswith(names[0])), names[0])
    named_slices = (each for uuid, each in slices.items() if uuid.startswith(names[0]) or each.card == card)
    return next(named_slices, _Device(card))


def _listed() -> tuple[dict[str, str], dict[str, _Device]]:
    """Each card's index and each MIG slice, by their UUIDs."""
    cards, slices, card = {}, {}, ""
    for line in _run("-L").stdout.splitlines():
        if whole := re.fullmatch(r"GPU (\d+): .* \(UUID: (\S+)\)", line.strip()):
            card = cards[whole[2]] = whole[1]
        elif part := re.fullmatch(r"MIG (\S+) +Device +\d+: \(UUID: (\S+)\)", line.strip()):
            slices[part[2]] = _Device(card, part[1])
    return cards, slices


def _ask(card: str, fields: str) -> subprocess.CompletedProcess[str]:
    return _run(f"--id={card}", f"--query-gpu={fields}", "--format=csv,noheader,nounits")


def _run(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise _unusable("the driver does not answer", "Check `nvidia-smi`") from None


def _unusable(cause: str, advice: str) -> InputError:
    return InputError(f"There is no usable GPU: {cause}. {advice}, or use a host that has one.")
