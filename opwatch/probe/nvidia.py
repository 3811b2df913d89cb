"""cuDNN and cuBLAS, whose kernels are as much a part of an operator as the framework's own."""

from __future__ import annotations

import ctypes
import os
from typing import Iterable


def is_library(path: str) -> bool:
    return os.path.basename(path).startswith(("libcudnn", "libcublas"))


def versions(libraries: Iterable[str]) -> list[str]:
    """Such as CUDNN_7.6.5. Their files' names need not tell, and asking them needs no GPU."""
    found = []
    for path in libraries:
        name = os.path.basename(path)[len("lib") :].partition(".so")[0]
        if name in ("cudnn", "cublas"):
            numbers = [ctypes.c_int() for _ in range(3)]
            for part, number in enumerate(numbers):  # major, minor, patch
                ctypes.CDLL(path)[f"{name}GetProperty"](part, ctypes.byref(number))
            found.append(f"{name.upper()}_{'.'.join(str(number.value) for number in numbers)}")
    return found
