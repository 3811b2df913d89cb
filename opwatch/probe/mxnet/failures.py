"""Telling what a build lacks or doesn't support from what went wrong."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import mxnet as mx

from ..adapter import ABOUT_TYPES, GPU_IS_FULL, ModelError, NotInBuildError
from ..workloads import WorkloadError
from .libraries import LibraryError
from .programs import call_of

OUT_OF_MEMORY = re.compile(r"bad_alloc|Failed to allocate|Cannot allocate", re.IGNORECASE)
NO_GRADIENT = re.compile(r"non-differentiable|not in a computational graph|no inputs in computation graph")
UNSUPPORTED = re.compile(
    r"only implemented in GPU|not implemented for [CG]PU|If not using CUDNN|for using Resize on GPU"
    r"|CU(BLAS|DNN|SPARSE)_STATUS_NOT_SUPPORTED"
    r"|Provided = uint8, inferred type = int8"  # quantised operators take uint8 only with oneDNN
)
# How operators refuse a type without naming one. Some have no kernel but oneDNN's, which takes few types.
NO_KERNEL = re.compile(
    r"Not implmented|only supports MKL-DNN|natively supported|could not create a (primitive )?descriptor"
)
NO_PARSER = re.compile(r"The any container is empty requested=\w+Param")  # it comes with a kernel that was left out
NO_PRIMITIVE = re.compile(r"could not create a primitive descriptor")  # oneDNN's 8-bit kernels depend on the CPU
UNKNOWN_ARGUMENT = re.compile(r"Cannot find argument|valid values are")
CHANNELS_LAST = ("NWC", "NHWC", "NDHWC")


def explain_failure(error: BaseException, case: dict[str, Any] | None, phase: str) -> dict[str, str]:
    _drain_errors()
    status, reason = _classify(error, case, phase)
    return {"status": status, "reason": reason or _first_line(error)}


def _classify(error: BaseException, case: dict[str, Any] | None, phase: str) -> tuple[str, str | None]:
    """With a reason where MXNet's own would mislead."""
    text = str(error)
    if isinstance(error, NotInBuildError) or (UNKNOWN_ARGUMENT.search(text) and not (case and case["workload"])):
        return "missing", None
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text) or GPU_IS_FULL.search(text):
        return "out_of_memory", None
    if case and case["workload"]:  # whatever it lacks, somebody's own code has stopped working
        return "error", None
    if phase == "backward" and NO_GRADIENT.search(text):
        return "unsupported", "it has no gradient for these inputs"
    if NO_PARSER.search(text):
        return "unsupported", "it is registered, but its kernel is not compiled in"
    if UNSUPPORTED.search(text):
        return "unsupported", None
    if not case:
        return "error", None
    if NO_PRIMITIVE.search(text) and any("int8" in rule for rule in case["values"].values()):
        return "unsupported", f"oneDNN has no kernel for it on this CPU: {_first_line(error)}"
    takes_uint8 = any("uint8" in rule for rule in case["values"].values())
    if case["ctx"] != "cpu" and takes_uint8 and "quantized" in case["op"] and "data type do not match" in text:
        return "unsupported", "the GPU's quantised kernels take only int8"
    if (ABOUT_TYPES.search(_first_line(error)) or NO_KERNEL.search(text)) and _only_the_type_fails(case, phase):
        return "unsupported", None
    if _is_refused_layout(error, case):
        return "unsupported", f"the CPU refuses the layout {case['inputs']['layout']}: {_first_line(error)}"
    return "error", None


def _is_refused_layout(error: BaseException, case: dict[str, Any]) -> bool:
    """No convolution on the CPU takes its channels last, and each says so in its own words. Other operators name it."""
    if case["ctx"] != "cpu" or case["inputs"].get("layout") not in CHANNELS_LAST:
        return False
    return "layout" in _first_line(error).lower() or (isinstance(error, mx.MXNetError) and "conv" in case["op"].lower())


def _only_the_type_fails(case: dict[str, Any], phase: str) -> bool:
    """Whether the same call runs in float32."""
    if case["dtype"] == "float32":
        return False
    try:
        call_of({**case, "dtype": "float32"}, phase).answer()
    except Exception:
        _drain_errors()
        return False
    return True


def _drain_errors() -> None:
    """The engine holds on to an error until a sync, where it would be blamed on the next case."""
    with contextlib.suppress(Exception):
        mx.nd.waitall()


def _first_line(error: BaseException) -> str:
    """MXNet's message without its time stamp, source line and stack."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith(("Traceback", " "))]
    text = re.sub(r"\[\d\d:\d\d:\d\d\] \S+:\d+: |^MXNetError: ", "", lines[0] if lines else "").strip()
    says_it_all = isinstance(error, (mx.MXNetError, NotInBuildError, LibraryError, ModelError, WorkloadError))
    return (text if says_it_all else f"{type(error).__name__}: {text}".rstrip(": "))[:500]
