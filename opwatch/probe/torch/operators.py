"""Finding an operator by a case's name for it, and learning which of its arguments are tensors."""

from __future__ import annotations

import contextlib
import functools
import inspect
from typing import Any, Callable, NamedTuple

import torch

from ..adapter import NotInBuildError

METHOD, ATEN, MODULE = "torch.Tensor", "torch.ops.aten", "torch.nn"
# By namespace, how ATen's names for its functions start.
PREFIXES = {
    **dict.fromkeys(("torch", METHOD, ATEN, MODULE, "torch.nn.functional"), ""),
    **{f"torch.{name}": f"{name}_" for name in ("linalg", "fft", "special")},
    "torch.sparse": "_sparse_",
}
# Where nothing gives an argument's type, a list is a tensor unless it is one of these.
_TUPLES = {
    *("dilation", "dim", "dims", "kernel_size", "normalized_shape", "output_padding", "output_size", "pad", "padding"),
    *("repeats", "s", "scale_factor", "shape", "size", "sizes", "split_size", "split_size_or_sections", "stride"),
}


class Operator(NamedTuple):
    namespace: str
    name: str
    function: Callable[..., Any]
    takes_tensors: dict[str, bool]  # by argument, as far as the build tells
    first: str  # of its arguments

    def spelt(self, written: str) -> str:
        """A case has its arguments in lower case."""
        alike = [name for name in self.takes_tensors if name.lower() == written.lower()]
        return written if written in alike or not alike else alike[0]

    def is_tensor(self, name: str, value: Any) -> bool:
        return isinstance(value, list) and self.takes_tensors.get(name, name not in _TUPLES)


def lacks(what: str) -> NotInBuildError:
    return NotInBuildError(f"PyTorch {torch.__version__} has no {what}")


def resolve(path: str) -> Any:
    return functools.reduce(lambda found, part: getattr(found, part, None), path.split(".")[1:], torch)


def schemas(name: str) -> list[Any]:
    """Of the overloads of an ATen operator that write to no `out` argument."""
    return [each for each in torch._C._jit_get_schemas_for_operator(f"aten::{name}") if not _has_out(each)]


def _has_out(schema: Any) -> bool:
    return any(argument.is_out for argument in schema.arguments)


def is_of_tensors(argument: Any) -> bool:
    return "Tensor" in str(argument.type)


def case_name(argument: Any) -> str:
    """ATen's `self` is `input` to those who call it from Python."""
    return "input" if argument.name == "self" else str(argument.name)


@functools.lru_cache(maxsize=None)
def find(op: str) -> Operator:
    namespace, _, name = op.rpartition(".")
    function = resolve(op) if namespace in PREFIXES else None
    if not callable(function) or inspect.isclass(function) != (namespace == MODULE):
        raise lacks(f"operator {op}")
    takes_tensors: dict[str, bool] = {}
    for argument in (each for schema in schemas(PREFIXES[namespace] + name) for each in schema.arguments):
        takes_tensors[case_name(argument)] = takes_tensors.get(case_name(argument), False) or is_of_tensors(argument)
    for written, parameter in parameters(function).items():
        takes_tensors.setdefault(written, written not in _TUPLES and "int" not in str(parameter.annotation))
    return Operator(namespace, name, function, takes_tensors, next(iter(parameters(function) or takes_tensors), ""))


def parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Empty for a function in C++."""
    with contextlib.suppress(TypeError, ValueError):
        return dict(inspect.signature(function).parameters)
    return {}
