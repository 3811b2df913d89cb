"""What a build says about itself, and which of its core operators a case runs."""

from __future__ import annotations

import functools
import inspect
import os
import re
from typing import Any

import torch

from .. import nvidia, process
from ..adapter import Case, NotInBuildError
from . import operators, startup
from .calls import OperatorCall

OLDEST = (2, 1)
# Their code is as much a part of an operator as PyTorch's own. Which others are loaded depends on the host.
_KERNELS = re.compile(r"lib(mkl_(core|rt|intel|gnu)|openblas|sleef|[gi]?omp)")


def describe() -> dict[str, Any]:
    version = str(torch.__version__)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise NotInBuildError(f"it has the version {version}")
    loaded = process.loaded_libraries()
    (torch.ones(2) + 1).numpy()  # a build that imports but cannot compute, or hand its answer over, is no build
    commit = torch.version.git_version
    return {
        "version": version,
        "commit": commit if re.fullmatch(r"[0-9a-f]{40}", commit or "") else None,
        "features": sorted([*_features(), *nvidia.versions(loaded)]),
        "package": os.path.dirname(torch.__file__),
        "library": next(path for path in loaded if path.endswith("/libtorch_cpu.so")),
        "other_code": [path for path in loaded if _KERNELS.match(os.path.basename(path)) or nvidia.is_library(path)],
        "operators": _public_names(),
        "registry": {name: [name] for name in core()},
    }


def _features() -> list[str]:
    settings = torch.__config__.show()
    found = set(re.findall(r"\bUSE_(\w+)=(?:ON|1|True)\b", settings)) - {"MKL", "CUDA"}
    found |= {f"BLAS_{name.upper()}" for name in re.findall(r"BLAS_INFO=(\w+)", settings)}
    found |= {f"ONEDNN_{version}" for version in re.findall(r"MKL-DNN v([\d.]+)", settings)}
    found |= {"MKL"} if torch.backends.mkl.is_available() else set()
    return sorted(found | ({"CUDA", f"CUDA_{torch.version.cuda}"} if torch.version.cuda else set()))


def _overloads() -> list[tuple[str, str]]:
    names = (name[len("aten::") :] for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    return [(name, overload or "default") for name, _, overload in (each.partition(".") for each in names)]


def _public_names() -> list[str]:
    names = {f"{operators.ATEN}.{name}" for name, _ in _overloads()}
    for namespace in set(operators.PREFIXES) - {operators.ATEN}:
        holder = operators.resolve(namespace)
        is_wanted = inspect.isclass if namespace == operators.MODULE else inspect.isroutine
        own = (name for name in dir(holder) if is_wanted(inspect.getattr_static(holder, name, None)))
        names |= {f"{namespace}.{name}" for name in own if not name.startswith("__")}
    return sorted(names)


@functools.lru_cache(maxsize=None)
def core() -> list[str]:
    """Each ATen operator that has an overload with the tag `core`."""
    found = ((name, getattr(getattr(torch.ops.aten, name, None), overload, None)) for name, overload in _overloads())
    return sorted({name for name, each in found if each is not None and torch.Tag.core in each.tags})


def operators_run(case: Case, shared: str | None) -> list[str]:
    """Those that the call hands to a kernel, and not those that a kernel calls in turn.

    A backward pass counts only for operators that are gradients, since it is mostly made of common ones.
    """
    startup.finish_import()  # watching the dispatcher brings in the compiler
    case = {**case, "compile": False}
    seen = _dispatched(OperatorCall(case, "forward", shared))
    if case["backward"]:
        seen |= {name for name in _dispatched(OperatorCall(case, "backward", shared)) if "backward" in name}
    if case["op"].startswith(operators.ATEN + "."):  # some have no kernel of their own, and are made of others
        seen.add(case["op"].rpartition(".")[2])
    return sorted(seen.intersection(core()))


def _dispatched(call: OperatorCall) -> set[str]:
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = set()

    class Watching(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, function: Any, _: Any, arguments: Any = (), named: Any = None) -> Any:
            seen.add(function.overloadpacket.__name__)
            return function(*arguments, **(named or {}))

    with Watching():
        call.run()
    return seen
