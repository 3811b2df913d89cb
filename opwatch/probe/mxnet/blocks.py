"""Gluon blocks, and chains of them, as calls."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import mxnet as mx

from ..values import as_tuple
from . import operators
from .describe import features
from .tensors import Tensors, dtype_of

PARAMETER_SLOT = 2000  # parameters are drawn apart from the inputs
_HYBRIDIZING = ("hybridize", "static_alloc", "static_shape", "backend")


def bind(case: dict[str, Any], tensors: Tensors) -> tuple[Callable[[], Any], list[Any]]:
    """The forward call, and the parameters that have gradients."""
    operators.require_first_gluon()
    inputs = dict(case["inputs"])
    hybridizing = {name: inputs.pop(name) for name in _HYBRIDIZING if name in inputs}
    namespace, _, names = case["op"].rpartition(".")
    layers = names.split("+")
    links = []
    for name in layers:
        prefix = f"{name.lower()}." if len(layers) > 1 else ""
        links.append(_construct(f"{namespace}.{name}", inputs, prefix))
    arguments = [tensors.argument(name, inputs.pop(name)) for name in _tensor_names(links[0], inputs)]
    if inputs:
        raise operators.lacks(f"argument {min(inputs)} of {case['op']}")
    block = links[0]
    if len(links) > 1:
        block = mx.gluon.nn.HybridSequential()
        block.add(*links)
    block.cast(dtype_of(case["dtype"]))
    parameters = list(block.collect_params().values())
    block.initialize(_Seeded(tensors, [each.name for each in parameters]), ctx=tensors.context)
    block(*arguments)  # which settles the parameters' shapes
    for each in parameters:
        tensors.by_name.setdefault(each.name.rpartition("_")[2], []).append(each.data())
    _hybridize(block, arguments, **hybridizing)
    return functools.partial(block, *arguments), [each.data() for each in parameters if each.grad_req != "null"]


class _Seeded(mx.init.Initializer):  # type: ignore[misc]
    """The same parameters in every process and build, whatever initialisers the block asks for."""

    def __init__(self, tensors: Tensors, names: list[str]) -> None:
        super().__init__()
        self._tensors, self._names = tensors, names

    def __call__(self, name: str, array: Any) -> None:
        rule = "positive" if name.endswith(("gamma", "running_var")) else "weights"
        self._tensors.like(array, rule, PARAMETER_SLOT + self._names.index(name)).copyto(array)


def _construct(path: str, inputs: dict[str, Any], prefix: str) -> Any:
    """Takes the constructor's arguments out of `inputs`. In a chain they are written as `conv2d.channels`."""
    kind = operators.resolve(path)
    if not (inspect.isclass(kind) and issubclass(kind, mx.gluon.Block)):
        raise operators.lacks(f"block {path}")
    given = {name: inputs.pop(prefix + name) for name in inspect.signature(kind).parameters if prefix + name in inputs}
    return kind(**{name: as_tuple(value) for name, value in given.items()})


def _tensor_names(block: Any, inputs: dict[str, Any]) -> list[str]:
    """In the order in which the block takes them. `data` stands for the first, whatever the block calls it."""
    is_hybrid = isinstance(block, mx.gluon.HybridBlock)
    names = list(inspect.signature(block.hybrid_forward if is_hybrid else block.forward).parameters)
    if is_hybrid:
        del names[0]  # which is the module of operators
    return [name for name in dict.fromkeys(["data", *names]) if name in inputs]


def _hybridize(block: Any, arguments: list[Any], hybridize: bool = False, backend: str = "", **options: Any) -> None:
    if not backend:
        block.hybridize(hybridize, **options)
    elif not hasattr(block, "optimize_for") or backend.upper() not in (features() or ()):
        raise operators.lacks(f"backend {backend} for Gluon")
    else:
        block.optimize_for(*arguments, backend=backend.upper(), **options)
