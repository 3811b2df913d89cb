"""Copied into an MXNet package as `mxnet.plant`, where it gives chosen operators a fault in some of their calls.

plant.json names each operator's fault, and * stands for every call. opwatch's measuring code knows nothing of this.
"""

import functools
import itertools
import json
import os
from collections.abc import Callable
from time import perf_counter, sleep
from typing import Any

import mxnet as mx
import numpy as np

_kept: list[bytes] = []


def _spin(seconds: float) -> None:
    end = perf_counter() + seconds
    while perf_counter() < end:
        pass


def _with_fault(function: Callable[..., Any], fault: str | float) -> Callable[..., Any]:
    """A number is the milliseconds that it adds to every call."""
    numbers = itertools.count(1)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        number = next(numbers)
        if fault == "tail" and number % 20 == 0:
            for _ in range(9):
                function(*arguments, **options)
                mx.nd.waitall()
        elif fault == "growth":
            _kept.append(bytes(100_000))
        elif fault == "temporaries":  # hardly touched, so that their cost is their page faults
            for block in [np.empty(2 << 20, "uint8") for _ in range(3)]:
                block[::4096] = 1
            del block
        elif fault == "first_call" and number == 1:
            sleep(0.2)
        elif not isinstance(fault, str):
            _spin(fault / 1000)
        return function(*arguments, **options)

    return call


with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    for _op, _fault in json.load(_file).items():
        _owner, _name = (mx.nd.register, "_imperative_invoke") if _op == "*" else (mx.nd, _op)
        setattr(_owner, _name, _with_fault(getattr(_owner, _name), _fault))
