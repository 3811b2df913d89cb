"""Telling what a build lacks or doesn't support from what went wrong."""

from __future__ import annotations

import re

from ..adapter import ABOUT_TYPES, GPU_IS_FULL, Case, ModelError, NotInBuildError
from ..workloads import WorkloadError
from . import operators
from .calls import NoGradientError
from .compiler import CannotCompileError
from .programs import call_of
from .tensors import MAIN

OUT_OF_MEMORY = re.compile(r"bad_alloc|can't allocate|Cannot allocate", re.IGNORECASE)
UNKNOWN_ARGUMENT = re.compile(r"unexpected keyword argument .(\w+)")
NO_OVERLOAD = "invalid combination of arguments"
NO_GRADIENT = re.compile(
    r"derivative for .* is not implemented|not differentiable with respect to|leaf Variable that requires grad"
    r"|don't support automatic differentiation"
)
UNSUPPORTED = re.compile(
    r"not implemented for '|Could not run 'aten::|requires compiling PyTorch with|built without"
    r"|CU(BLAS|DNN|SPARSE)_STATUS_NOT_SUPPORTED"
)


def explain_failure(error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
    status, reason = _classify(error, case, phase)
    return {"status": status, "reason": (reason or _first_line(error))[:500]}


def _classify(error: BaseException, case: Case | None, phase: str) -> tuple[str, str | None]:
    """With a reason where PyTorch's own would mislead."""
    text = str(error)
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text) or GPU_IS_FULL.search(text):
        is_shared = case and case["ctx"] != "cpu" and GPU_IS_FULL.search(text)
        return "out_of_memory", f"both builds must fit in the GPU at once: {_first_line(error)}" if is_shared else None
    if isinstance(error, CannotCompileError):
        return "unsupported", text
    if type(error).__name__ in ("BackendCompilerFailed", "InductorError", "InvalidCxxCompiler"):
        return "error", _why_compiling_failed(getattr(error, "inner_exception", error), case)
    if case and case["workload"]:  # whatever it lacks, somebody's own code has stopped working
        return "error", None
    if isinstance(error, NotInBuildError):
        return "missing", None
    unknown = _unknown_argument(text, case) if case and isinstance(error, TypeError) else None
    if case and unknown:
        return "missing", str(operators.lacks(f"argument {unknown} of {case['op']}"))
    if phase == "backward" and (isinstance(error, NoGradientError) or NO_GRADIENT.search(text)):
        return "unsupported", "it has no gradient for these inputs"
    if UNSUPPORTED.search(text) or (case and ABOUT_TYPES.search(text) and _only_the_type_fails(case, phase)):
        return "unsupported", None
    return "error", None


def _why_compiling_failed(error: BaseException, case: Case | None) -> str:
    """The first line of a compiler's error only says that there is one."""
    if type(error).__name__ == "InvalidCxxCompiler":
        return "torch.compile finds no C++ compiler on this host. Install g++, or name one in $CXX"
    from_cpp = re.search(r"\berror: .*", str(error))
    reason = f"torch.compile failed with {from_cpp[0] if from_cpp else _first_line(error)}"[:300]
    if case and case["workload"] and case["compile"] and not from_cpp:
        reason += ". To compile less than the whole step, call torch.compile in the workload's set-up"
    return reason


def _unknown_argument(text: str, case: Case) -> str | None:
    """The one of the case's own arguments that the operator has refused. Those that the probe adds don't count."""
    if NO_OVERLOAD not in text or case["model"]:
        written = {name.lower() for name in case["inputs"]}
        return next((name for name in UNKNOWN_ARGUMENT.findall(text) if name.lower() in written), None)
    operator = operators.find(case["op"])
    if operator.namespace == operators.MODULE or not operator.takes_tensors:
        return None
    given = (operator.spelt(name) for name in case["inputs"] if name not in (*MAIN, "args", "layout", "dtype"))
    return next((name for name in given if name not in operator.takes_tensors), None)


def _only_the_type_fails(case: Case, phase: str) -> bool:
    """Beside the usual words for an unsupported type, many operators have their own. So try the call in float32."""
    if case["dtype"] == "float32":
        return False
    try:
        call_of({**case, "dtype": "float32", "compile": False}, phase).answer()
    except Exception:
        return False
    return True


def _first_line(error: BaseException) -> str:
    text = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
    says_it_all = isinstance(error, (NotInBuildError, ModelError, WorkloadError))
    return text if says_it_all else f"{type(error).__name__}: {text}".rstrip(": ")
