"""What PyTorch's profiler sees: the time of each operator inside a step, and the memory of a call."""

from __future__ import annotations

import collections
import functools
import itertools
import json
import operator
import re
from typing import Any, Callable, Iterator

import torch

from ..adapter import TracedTotal
from . import devices, operators

ATEN, GRADIENT = "aten::", "autograd::engine::evaluate_function: "
_WAITS = re.compile(r"cuda(\w+Synchronize|Memcpy\w*)")
_MARK = "the second call"
_ABOUT_PLACEMENT = ("dtype", "layout", "device", "pin_memory", "memory_format")  # the profiler gives these as numbers


def peak_bytes(run: Callable[[], Any]) -> int:
    """Counting pages would not do: whether malloc can reuse a freed, aligned block differs from process to process.

    It is the second call's, since the profiler cannot size what is freed unless it saw it allocated.
    """
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as seen:
        run()
        with torch.autograd.profiler.record_function(_MARK):
            run()
    events = sorted((each for each in seen.kineto_results.events() if each.name() in (_MARK, "[memory]")), key=_start)
    second = itertools.dropwhile(lambda each: each.name() != _MARK, events)
    return int(max(itertools.accumulate(each.nbytes() for each in second)))


def _start(event: Any) -> tuple[int, bool]:
    return event.start_ns() if hasattr(event, "start_ns") else event.start_us(), event.name() != _MARK  # us up to 2.3


def trace(run: Callable[[], Any], steps: int, innermost: bool) -> list[TracedTotal]:
    kinds = torch.profiler.ProfilerActivity
    is_on_gpu = torch.cuda.is_initialized()
    activities = [kinds.CPU, kinds.CUDA] if is_on_gpu else [kinds.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=not innermost) as seen:
        for _ in range(steps):
            run()
            devices.sync()
    events = [each for each in seen.events() if each.name.startswith((ATEN, GRADIENT))]
    totals: dict[tuple[str, str, str], list[float]] = collections.defaultdict(list)
    for event, op, phase, inputs in (_each_alone if innermost else _outermost)(events):
        totals[op, phase, json.dumps(inputs)].append(1000 * _microseconds(event, innermost, is_on_gpu))
    return [(op, phase, json.loads(inputs), len(each), sum(each)) for (op, phase, inputs), each in totals.items()]


@functools.lru_cache(maxsize=None)
def give_symbols_frames() -> None:
    """Python's profiler sees no call in `a @ b` or `a[i]`, and would count that operator as its caller's own time."""
    names = [name for name, function in vars(operator).items() if name.startswith("__") and callable(function)]
    for name in (*names, "__radd__", "__rmul__", "__bool__", "__float__", "__int__"):
        if name not in vars(torch.Tensor) and name in vars(torch.Tensor.__base__):
            setattr(torch.Tensor, name, _in_a_frame(getattr(torch.Tensor, name)))


def _in_a_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: method(*arguments)


def _microseconds(event: Any, is_alone: bool, is_on_gpu: bool) -> float:
    """The host and a GPU work side by side, so an operator takes as long as the slower of the two."""
    on_host = float(event.self_cpu_time_total if is_alone else event.cpu_time_total - _waiting(event))
    if not is_on_gpu:
        return on_host
    device = "device" if hasattr(event, "device_time_total") else "cuda"  # renamed in 2.4
    return max(on_host, float(getattr(event, f"self_{device}_time_total" if is_alone else f"{device}_time_total")))


def _waiting(event: Any) -> float:
    """The host's time in it that only went on waiting for kernels, which may be those of earlier operators."""
    if _WAITS.fullmatch(event.name):
        return float(event.cpu_time_total)
    return sum(map(_waiting, event.cpu_children))


def _each_alone(events: list[Any]) -> Iterator[tuple[Any, str, str, None]]:
    for event in (each for each in events if each.name.startswith(ATEN)):
        yield event, event.name, "backward" if _top(event).name.startswith(GRADIENT) else "forward", None


def _outermost(events: list[Any]) -> Iterator[tuple[Any, str, str, dict[str, Any] | None]]:
    """A gradient has the sequence number of the last operator that began before its node was made."""
    makers = {each.sequence_nr: _top(each) for each in events if each.sequence_nr >= 0 and _is_forward(each)}
    for event in (each for each in events if _top(each) is each):
        if event.name.startswith(ATEN):
            yield event, event.name, "forward", _inputs(event)
        elif event.sequence_nr in makers:
            yield event, makers[event.sequence_nr].name, "backward", _inputs(makers[event.sequence_nr])
        else:
            yield event, re.sub(r"Backward\d*$", "", event.name.rpartition(":")[2].strip()), "backward", None


def _is_forward(event: Any) -> bool:
    return bool(_top(event).name.startswith(ATEN))


def _top(event: Any) -> Any:
    """The outermost operator or gradient around it."""
    top = parent = event
    while parent is not None:
        top, parent = parent if parent.name.startswith((ATEN, GRADIENT)) else top, parent.cpu_parent
    return top


def _inputs(event: Any) -> dict[str, Any] | None:
    """As a case would have them. None if that takes more than the profiler records, such as a list of tensors."""
    recorded = list(zip(event.input_shapes or (), event.concrete_inputs or ()))
    for schema in operators.schemas(event.name[len(ATEN) :]):
        if len(schema.arguments) == len(recorded):
            given = {each: _given(each, *both) for each, both in zip(schema.arguments, recorded)}
            if not any(value is NotImplemented for value in given.values()):
                return {operators.case_name(each): value for each, value in given.items() if value is not None}
    return None


def _given(argument: Any, shape: list[int], value: Any) -> Any:
    """NotImplemented if what was recorded does not suit the argument."""
    kind = str(argument.type)
    can_be_absent = argument.has_default_value() or kind.startswith("Optional")
    if not operators.is_of_tensors(argument):
        if shape:
            return NotImplemented
        if argument.name in _ABOUT_PLACEMENT or value is None or value == "" or value == []:
            return None if can_be_absent else NotImplemented
        return str(value) if value in (float("inf"), float("-inf")) else value
    if "List" in kind:
        return NotImplemented
    # A number in a tensor's place is recorded as a tensor without axes.
    return shape or (None if can_be_absent else [])
