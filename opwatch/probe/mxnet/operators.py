"""Finding an operator in `mxnet.nd`, `np` or `npx`, and learning which of its arguments are tensors."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable, NamedTuple

import mxnet as mx

from ..adapter import NotInBuildError
from . import registry, startup

NAMESPACES = (
    *("", "contrib.", "image.", "linalg.", "random.", "sparse."),
    *("np.", "np.linalg.", "np.random.", "npx.", "npx.image.", "npx.random."),
    *("gluon.nn.", "gluon.rnn.", "gluon.loss.", "gluon.contrib.nn."),
)
# Most of mxnet.np is written by hand and declares no types. There, a list is a tensor unless it is one of these.
_TUPLES = {
    *("axes", "axis", "batch_shape", "destination", "dimensions", "indices_or_sections", "new_shape", "newshape"),
    *("pad_width", "pvals", "range", "reps", "shape", "shift", "size", "source"),
}
IS_VERSION_2 = mx.__version__.startswith("2.")


class Operator(NamedTuple):
    function: Callable[..., Any]
    registered: str | None  # its name in the registry, if the function is that operator and no more
    arguments: frozenset[str]
    tensors: frozenset[str]
    required: frozenset[str]  # the tensors that a plain call needs
    variadic: str | None  # the argument that takes any number of tensors


def is_numpy(name: str) -> bool:
    return name.startswith(("np.", "npx.", "_np"))


def resolve(path: str) -> Any:
    """What a case's name stands for, or None."""
    root = mx if path.split(".")[0] in ("np", "npx", "gluon") else mx.nd
    return functools.reduce(lambda found, part: getattr(found, part, None), filter(None, path.split(".")), root)


def public_names() -> list[str]:
    return sorted(
        prefix + name
        for prefix in NAMESPACES
        for name, _ in inspect.getmembers(resolve(prefix), inspect.isclass if "gluon" in prefix else inspect.isfunction)
        if not name.startswith("_")
    )


def follow_numpy(wanted: bool) -> None:
    """Switches between NumPy's rules for shapes and MXNet's own. From 2.0 on, those for arrays go with them."""
    if IS_VERSION_2:
        mx.util.set_np(shape=wanted, array=wanted)
    elif hasattr(mx, "np"):
        mx.util.set_np_shape(wanted)


def require_first_gluon() -> None:
    if IS_VERSION_2:
        raise lacks("Gluon of version 1, in which opwatch makes blocks and models")


def lacks(what: str) -> NotInBuildError:
    return NotInBuildError(f"MXNet {mx.__version__} has no {what}")


@functools.lru_cache(maxsize=None)
def find(name: str) -> Operator:
    function = resolve(name) or resolve(f"_internal.{name}") or registry.wrapper(name)
    if not callable(function) or not is_numpy(name) <= hasattr(mx, "np"):
        raise lacks(f"operator {name}")
    if inspect.unwrap(function).__module__.split(".")[0] == "numpy" or "fallback" in function.__module__:
        raise lacks(f"operator {name}: it leaves that function to NumPy")
    startup.generate(inspect.unwrap(function))
    parameters = inspect.signature(function).parameters
    registered = registry.look_up(_registry_name(name))
    is_generated = startup.is_generated(inspect.unwrap(function))
    if is_numpy(name) and not is_generated:
        variadic = next(
            (each for each in parameters if parameters[each].kind == inspect.Parameter.VAR_POSITIONAL), None
        )
        tensors = frozenset(parameters) - _TUPLES
        required = frozenset(
            each for each in tensors - {"kwargs"} if parameters[each].default is inspect.Parameter.empty
        )
        return Operator(function, None, frozenset(parameters), tensors, required, variadic)
    # Hand-written wrappers such as nd.add are not in the registry, and describe their arguments in prose.
    types = {} if is_numpy(name) else dict(re.findall(r"^\s*(\w+) ?: (.+)$", function.__doc__ or "", re.MULTILINE))
    types.update(registered.types if registered else {}, out="NDArray")
    tensors = frozenset(each for each, kind in types.items() if re.search("ndarray|symbol", kind, re.IGNORECASE))
    variadic = next((each for each in tensors if types[each].endswith("[]")), None)
    own_name = registered.name if registered and is_generated else None
    return Operator(function, own_name, frozenset(types) | frozenset(parameters), tensors, tensors - {"out"}, variadic)


def _registry_name(name: str) -> str:
    """contrib.fft is _contrib_fft, and npx.image.crop is _npx__image_crop."""
    *path, last = name.split(".")
    return last if path in ([], ["_internal"]) else "".join(f"_{part}_" for part in path) + last
