"""Giving an operator a case's inputs, in the way that its kind is called."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable

import torch

from ..adapter import Case
from ..values import as_tuple
from . import operators
from .operators import Operator
from .tensors import CHANNELS_LAST, MAIN, Tensors

PARAMETER_SLOT = 2000  # parameters are drawn apart from the inputs
_OF_TORCH = re.compile(r"(\w+_)?(dtype|memory_format)")  # arguments whose word names a thing in `torch`


def bind(case: Case, tensors: Tensors, is_training: bool) -> tuple[Callable[[], Any], list[Any]]:
    """The forward call, and the parameters that have gradients."""
    operator = operators.find(case["op"])
    inputs = {name: value for name, value in case["inputs"].items() if name != "layout"}
    if operator.namespace == operators.MODULE:
        return _module(operator, inputs, tensors, is_training)
    named = _arguments(operator, inputs, tensors)
    if not tensors.inputs:  # samplers and constructors have no input to take these from
        named = {"device": tensors.device, "dtype": tensors.dtype, **named}
    if operator.namespace == operators.ATEN:
        return _by_schema(operator, named), []
    positional = list(named.pop("args", ()))
    main = next((name for name in MAIN if name in named), None)
    if not main and operator.namespace == operators.METHOD:
        raise ValueError(f"{case['op']} is a method: give its tensor's shape as `input`")
    if main and (
        operator.namespace == operators.METHOD or operator.first in MAIN or main not in operator.takes_tensors
    ):
        positional.insert(0, named.pop(main))
    return functools.partial(operator.function, *positional, **named), []


def _arguments(operator: Operator, inputs: dict[str, Any], tensors: Tensors) -> dict[str, Any]:
    """In the operator's own order, since that of a case's inputs is no part of its id."""
    order = [*MAIN, *operator.takes_tensors]
    names = {operator.spelt(written): written for written in sorted(inputs)}
    made = {}
    for name in sorted(names, key=lambda name: order.index(name) if name in order else len(order)):
        written, value = names[name], inputs[names[name]]
        is_tensor = operator.is_tensor(name, value) or (name in (*MAIN, "args") and isinstance(value, list))
        made[name] = _tensor_or_list(written, value, tensors) if is_tensor else _plain(name, value)
    return made


def _tensor_or_list(name: str, value: list[Any], tensors: Tensors) -> Any:
    if not any(isinstance(each, list) for each in value):
        return tensors.argument(name, value)
    # Text and gaps can stand among the tensors, as einsum's subscripts and an axis that is not indexed do.
    return [tensors.argument(name, each) if isinstance(each, list) else each for each in value]


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, str) and _OF_TORCH.fullmatch(name):
        if not isinstance(getattr(torch, value, None), (torch.dtype, torch.memory_format)):
            raise operators.lacks(f"{name} {value}")
        return getattr(torch, value)
    return float(value) if value in ("inf", "-inf") else as_tuple(value)


def _by_schema(operator: Operator, named: dict[str, Any]) -> Callable[[], Any]:
    """Through the first overload that the arguments fit. They go by position, since Python has its own `self`."""
    named = {"input" if name == "self" else name: value for name, value in named.items()}
    for schema in operators.schemas(operator.name):
        arguments = {operators.case_name(each): each for each in schema.arguments}
        if named.keys() <= arguments.keys() and all(_fits(each, named.get(name)) for name, each in arguments.items()):
            leading = [named.get(name, each.default_value) for name, each in arguments.items() if not each.kwarg_only]
            trailing = {name: value for name, value in named.items() if arguments[name].kwarg_only}
            return functools.partial(
                getattr(operator.function, schema.overload_name or "default"), *leading, **trailing
            )
    raise operators.lacks(f"overload of aten::{operator.name} that takes {', '.join(named)} as given")


def _fits(argument: Any, value: Any) -> bool:
    if value is None:
        return argument.has_default_value() or str(argument.type).startswith("Optional")
    is_tensor = isinstance(value, (torch.Tensor, list))  # other lists have become tuples
    return is_tensor == operators.is_of_tensors(argument) or (
        isinstance(value, (int, float)) and argument.name == "other"
    )


def _module(
    operator: Operator, inputs: dict[str, Any], tensors: Tensors, is_training: bool
) -> tuple[Callable[[], Any], list[Any]]:
    forward = list(operators.parameters(operator.function.forward))[1:]  # type: ignore[attr-defined]
    given = {forward[0] if name in MAIN else name: name for name in inputs if name in (*MAIN, *forward)}
    module = operator.function(**{name: _plain(name, inputs[name]) for name in inputs if name not in given.values()})
    arguments = {}
    for name in (name for name in forward if name in given):
        value = inputs[given[name]]
        is_tensor = isinstance(value, list) and name != "output_size"
        arguments[name] = _tensor_or_list(given[name], value, tensors) if is_tensor else as_tuple(value)
    holds_weights = tensors.dtype.is_floating_point or tensors.dtype.is_complex
    module.to(tensors.device, tensors.dtype if holds_weights else None).train(is_training)
    for at, (name, parameter) in enumerate(module.named_parameters()):
        is_scale = parameter.dim() == 1 and name.endswith("weight")
        parameter.data = tensors.like(parameter, "positive" if is_scale else "weights", PARAMETER_SLOT + at)
        if tensors.layout == "channels_last" and parameter.dim() in CHANNELS_LAST:
            parameter.data = parameter.data.contiguous(memory_format=CHANNELS_LAST[parameter.dim()])
        tensors.by_name.setdefault("weight" if "weight" in name else "bias", []).append(parameter)
    if isinstance(module, torch.nn.RNNBase):
        module.flatten_parameters()  # cuDNN wants them in one block
    bound = inspect.signature(module.forward).bind(**arguments)
    return functools.partial(module, *bound.args, **bound.kwargs), list(module.parameters())
