"""All that the probe needs of a framework. Each has a folder here, whose `adapter.ADAPTER` fills this in."""

from __future__ import annotations

import re
import types
from abc import ABC, abstractmethod
from typing import Any, Callable, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

Case = Dict[str, Any]
# A distinct call's operator, phase and inputs, and its count and nanoseconds over all the steps.
TracedTotal = Tuple[str, str, Optional[Dict[str, Any]], int, float]
# A failure in these words, of a call that runs in float32, says that the operator does not take the case's type.
ABOUT_TYPES = re.compile(
    r"\b(d|data)?types?\b|type_flag|\bk?b?float|\bu?int(\d*|eger|egral)\b|\b(half|double|byte|long|fp16|fp32)\b"
    r"|\bk?bool|\bcomplex",
    re.IGNORECASE,
)
# The second is how cuDNN and cuBLAS say it.
GPU_IS_FULL = re.compile(r"out of memory|CU(BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED", re.IGNORECASE)
# What the routines of both frameworks save, and what they make batches of.
CHECKPOINT_SHAPES = {"first.weight": (128, 256), "first.bias": (128,), "last.weight": (256, 128), "last.bias": (256,)}
DATA_SET_SHAPE, LOADER_BATCH = (256, 32), 64


class NotInBuildError(Exception):
    """This build lacks the operator, or one of the arguments."""


class ModelError(Exception):
    pass


class Routine(NamedTuple):
    """A program's work that is no network's, such as saving."""

    run: Callable[[], Any]
    read_back: Callable[[Any], Any] | None = None  # gives the values in a result whose bytes may differ by version


def require_no_inputs(case: Case) -> None:
    if case["inputs"] or case["training"]:
        raise ModelError(f"{case['model']} has sizes of its own, and no training step. Give it neither.")


def require_states(case: Case, width: int) -> None:
    """For a single layer of a decoder."""
    shape = case["inputs"]["data"]
    if not isinstance(shape, list) or len(shape) != 3 or shape[-1] != width:
        raise ModelError(f"{case['model']} takes a batch of tokens that are {width} wide, such as 1,16,{width}.")
    if case["training"]:
        raise ModelError(f"{case['model']} is one layer, and has no training step. Remove `training`.")


class Call(ABC):
    """One phase of a case, with its inputs in place."""

    case: Case
    phase = "forward"
    run: Callable[[], Any]
    left_out: Sequence[str] = ()  # the parts of its last result that have no value to compare, in words
    stated: Mapping[str, Any] = {}  # what a workload's own code says about how its answer may differ
    # If a workload's step draws random numbers: the generator's seed, and a digest of its state after the last answer.
    draws: tuple[int, str] | None = None

    @abstractmethod
    def answer(self) -> list[Any]:
        """Run once, to a full sync. Return the gradients, or the outputs and any updated state."""

    @abstractmethod
    def inputs(self) -> list[Any]: ...

    def compilation(self) -> dict[str, Any] | None:
        """What the framework's compiler has done for it so far. None if it has compiled nothing."""
        return None

    def footprint(self, answer: list[Any]) -> dict[str, Any] | None:
        """The tensors that a call reads and writes. None for a step, whose operators move far more."""
        return None


class Adapter(ABC):
    sync: Callable[[], Any]  # returns once all that was started has finished

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The build's version, commit, features, package, library, other_code, operators and registry."""

    @abstractmethod
    def seed(self, seed: int) -> None: ...

    @abstractmethod
    def call(self, case: Case, phase: str, shared: str | None) -> Call:
        """`shared` is a folder through which processes share their inputs."""

    @abstractmethod
    def as_array(self, value: Any) -> Any:
        """An input or a part of an answer, as a NumPy array that later calls cannot change."""

    @abstractmethod
    def explain_failure(self, error: BaseException, case: Case | None, phase: str) -> dict[str, str]:
        """Its `status` and `reason`."""

    @abstractmethod
    def control_calls(self, case: Case) -> list[tuple[str, dict[str, Any]]]:
        """Operators that every version has, with their inputs. They are found and called in the case's own way."""

    @abstractmethod
    def operators_run(self, case: Case, shared: str | None) -> list[str]:
        """Those of the registry that the case runs."""

    def argument_choices(self, op: str) -> dict[str, list[Any]]:
        """For a hunt, the values of each argument that has only a few. An axis is listed without any."""
        return {}

    def start_tracing(self) -> None:  # noqa: B027 - a profiler may need nothing
        """Comes before the case is prepared."""

    @abstractmethod
    def trace(self, run: Callable[[], Any], steps: int, innermost: bool) -> list[TracedTotal]:
        """Where operators call others, `innermost` gives each its own time. Otherwise the outermost has it all."""

    def start_profiling_python(self) -> None:  # noqa: B027 - `runs_operators` may need nothing
        """Comes before each profile of a case's Python functions."""

    def runs_operators(self, code: types.CodeType | str) -> bool:
        """Whether the time in this function, or in the built-in so described, is that of operators and not Python's."""
        return False

    @abstractmethod
    def compute_on(self, device: int) -> float:
        """Anything, to show that this GPU works."""

    @abstractmethod
    def empty_gpu_pool(self, case: Case) -> None:
        """A framework keeps freed GPU memory for itself, where the other side's process cannot have it."""

    def peak_bytes(self, run: Callable[[], Any], is_on_gpu: bool) -> int | None:
        """What a warm call needs at most, by the framework's allocator. These two are None if it does not tell."""
        return None

    def gpu_kept_bytes(self) -> int | None:
        return None

    def gpu_call_ns(self, run: Callable[[], Any], calls: int, head_start_ns: float) -> float | None:
        """The mean time that these calls keep the GPU busy, without the host's part.

        The GPU may be held up for `head_start_ns`, while the host queues them. None if the host's part got in.
        """
        return None

    def fit_inputs(self, case: Case) -> dict[str, Any]:
        """The shapes of an exported model's inputs."""
        raise ModelError("this framework has no exported models")

    def load_library(self, library: str, op: str) -> None:
        raise NotInBuildError("this framework loads no libraries of operators")
