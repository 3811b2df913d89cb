"""Copied into an MXNet package as `mxnet.plant`, where it slows chosen operators by a known share.

The first call after a sync starts a clock, and the next sync spins until the elapsed time has grown by the
operator's share. Both builds of a comparison get the wrappers, the baseline's with shares of 0, so the true ratio
is 1 + share. opwatch's measuring code knows nothing of this.
"""

import functools
import json
import os
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any

import mxnet as mx

_started = 0
_share = 0.0


def _timed(function: Callable[..., Any], share: float | None) -> Callable[..., Any]:
    """A share of None keeps that of the last operator called, which is the one being differentiated."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        global _started, _share
        _started = _started or perf_counter_ns()
        result = function(*arguments, **options)
        _share = _share if share is None else share  # afterwards, so that a block outranks the operators in it
        return result

    return call


def _waitall(sync: Callable[[], None] = mx.nd.waitall) -> None:
    global _started
    sync()
    if _started:
        extra, _started = int((perf_counter_ns() - _started) * _share), 0
        # From a new reading of the clock, or the spin would absorb the arithmetic above: 1% of a short call.
        end = perf_counter_ns() + extra
        while perf_counter_ns() < end:
            pass


with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    for _op, _slowdown in json.load(_file).items():
        *_path, _name = _op.split(".")
        _owner = functools.reduce(getattr, _path, mx if _op.startswith(("np.", "npx.", "gluon.")) else mx.nd)
        if _op.startswith("gluon."):
            _owner, _name = getattr(_owner, _name), "__call__"
        elif _op.startswith("_"):
            _owner = mx.nd._internal
        setattr(_owner, _name, _timed(getattr(_owner, _name), float(_slowdown)))  # 0 would be quicker than 0.0
mx.autograd.backward = _timed(mx.autograd.backward, None)
mx.nd.waitall = _waitall
