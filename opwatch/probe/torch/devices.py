"""Where a case runs, waiting for it, and timing it there."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from typing import Any, Callable, Iterator

import torch

from ..adapter import Case

CYCLES_A_NS = 2  # about the fastest clock of any GPU, so a wait is seldom shorter than was asked for
_DRAWING = ("randperm", "randint", "rand", "randn")


def enter(case: Case) -> str:
    """Its GPU becomes the current one, to which the sync, the events and the allocator's figures refer."""
    if case["ctx"] == "cpu":
        return "cpu"
    device = f"cuda:{case['ctx'][4:-1]}"
    torch.cuda.set_device(device)
    return device


def sync() -> None:
    """Calls on the CPU have finished when they return. But a workload may use a GPU whatever its context is."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def random_state() -> str:
    """A digest of the default generators' states."""
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else ())]
    return hashlib.sha1(b"".join(bytes(each.tolist()) for each in states)).hexdigest()


def busy_ns(run: Callable[[], Any], calls: int, head_start_ns: float) -> float | None:
    """A kernel that only waits holds the GPU up, so that it then finds both events and all the calls in its queue."""
    start, end = _events(torch.cuda.current_device())
    torch.cuda._sleep(int(head_start_ns * CYCLES_A_NS))
    start.record()
    for _ in range(calls):
        run()
    end.record()
    began_too_soon = start.query()
    sync()
    return None if began_too_soon else float(start.elapsed_time(end)) * 1e6 / calls


@functools.lru_cache(maxsize=None)
def _events(device: int) -> list[Any]:
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for event in events:
        event.record()  # which is when CUDA makes it
    return events


@contextlib.contextmanager
def by_default(device: str) -> Iterator[None]:
    """New tensors are made there. It hooks into every call and switches fused kernels off, so it is for set-up only."""
    if device == "cpu":
        yield
        return
    with torch.device(device), _DrawingBesideGenerator():
        yield


class _DrawingBesideGenerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A shuffling DataLoader has its generator on the CPU, and a draw on another device would refuse that."""

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
        name, named = getattr(function, "__name__", ""), named or {}
        generator = named.get("generator")
        if generator and name in _DRAWING and not named.get("device"):
            named = {**named, "device": generator.device}
        if generator and name == "random_":  # how a loader seeds its workers
            drawn = function(torch.empty_like(arguments[0], device=generator.device), *arguments[1:], **named)
            return arguments[0].copy_(drawn)
        return function(*arguments, **named)
