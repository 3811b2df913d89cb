"""Wrapping the calls that Python makes into MXNet, to learn their times and shapes."""

from __future__ import annotations

import collections
import functools
import inspect
import json
import sys
import time
from typing import Any, Callable, Iterable, NamedTuple

import mxnet as mx

from .. import registry, startup
from . import graphs, profiler
from .graphs import Invocation
from .profiler import Span


class _Recorded(NamedTuple):
    """What made a tensor, while gradients were being recorded."""

    invocations: list[Invocation]
    sources: list[_Recorded]


class Tracer:
    """It must exist before a workload is loaded, which may keep its own references to MXNet's functions."""

    def __init__(self) -> None:
        self._spans: list[Span] | None = None  # None outside a trace, and inside a wrapped call
        self._makers: dict[int, _Recorded] = {}  # by the tensor's handle
        self._wrap_operators()
        self._wrap_graphs()
        for owner in (mx.autograd, mx.nd.NDArray):
            owner.backward = self._wrapped(owner.backward, lambda heads, *_, **__: self._leading_to(heads))

    def trace(self, run: Callable[[], Any], steps: int) -> list[tuple[str, str, dict[str, Any] | None, int, float]]:
        """Each distinct call's operator, phase and inputs, and its count and nanoseconds over all the steps."""
        spans: list[Span] = []
        with profiler.recording() as events:
            try:
                for _ in range(steps):
                    self._spans, self._makers = spans, {}
                    run()
                    mx.nd.waitall()
            finally:
                self._spans = None
        totals: dict[tuple[str, str, str], list[int]] = collections.defaultdict(list)
        for op, phase, inputs, nanoseconds in profiler.timed_calls(spans, events):
            totals[op, phase, json.dumps(inputs)].append(nanoseconds)
        return [(op, phase, json.loads(inputs), len(each), sum(each)) for (op, phase, inputs), each in totals.items()]

    def _wrap_operators(self) -> None:
        """MXNet's generated functions, under every name that they have. NDArray's methods call those too."""
        for name, module in list(sys.modules.items()):
            for attribute, function in list(vars(module).items()) if name.startswith("mxnet.") else ():
                op = inspect.isfunction(function) and _registered_name(name, attribute, function)
                if op:
                    setattr(module, attribute, self._wrapped(function, _describing(op, function), is_one_operator=True))

    def _wrap_graphs(self) -> None:
        original, wrapped = mx.nd.CachedOp, self._wrapped

        class CachedOp(original):  # type: ignore[misc,valid-type]
            def __init__(self, symbol: Any, *arguments: Any, **options: Any) -> None:
                super().__init__(symbol, *arguments, **options)
                self.names, self.graph = symbol.list_inputs(), _remembering(symbol)

            __call__ = wrapped(original.__call__, lambda op, *tensors, **_: op.graph(op.names, _shapes(tensors)))

        mx.nd.CachedOp = CachedOp

        def of_executor(executor: Any, *_: Any, **__: Any) -> list[Invocation]:
            return graphs.invocations(executor._symbol, {name: each.shape for name, each in executor.arg_dict.items()})

        mx.executor.Executor.forward = wrapped(mx.executor.Executor.forward, of_executor)
        mx.executor.Executor.backward = wrapped(mx.executor.Executor.backward, of_executor)

    def _wrapped(
        self, function: Callable[..., Any], describe: Callable[..., list[Invocation]], is_one_operator: bool = False
    ) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            spans, self._spans = self._spans, None
            if spans is None:
                return function(*arguments, **options)
            try:
                made = describe(*arguments, **options)
                sources = self._makers_of([*arguments, *options.values()])
                start = time.time_ns()  # the profiler's clock
                result = function(*arguments, **options)
                mx.nd.waitall()
                spans.append(Span(start, time.time_ns(), made, is_one_operator))
            finally:
                self._spans = spans
            recorded = _Recorded(made, sources) if mx.autograd.is_recording() else _Recorded([], [])
            self._makers.update((tensor.handle.value, recorded) for tensor in _tensors(result))
            return result

        return call

    def _makers_of(self, values: Any) -> list[_Recorded]:
        handles = (tensor.handle.value for tensor in _tensors(values))
        return [self._makers[handle] for handle in handles if handle in self._makers]

    def _leading_to(self, heads: Any) -> list[Invocation]:
        """Depth first, as MXNet orders a graph. Its backward pass takes that order in reverse."""
        ordered: list[Invocation] = []
        seen, pending = set(), [(maker, False) for maker in reversed(self._makers_of(heads))]
        while pending:
            maker, is_ready = pending.pop()
            if is_ready:
                ordered += maker.invocations
            elif id(maker) not in seen:
                seen.add(id(maker))
                pending += [(maker, True), *((source, False) for source in reversed(maker.sources))]
        return ordered


def _registered_name(module: str, attribute: str, function: Callable[..., Any]) -> str | None:
    """None unless it is an imperative operator's generated function, or somebody's wrapper in that one's place."""
    original = inspect.unwrap(function)
    if startup.is_generated(original if inspect.isfunction(original) else function):
        module, attribute = original.__module__ or "", original.__name__  # the optimisers import theirs by name
    elif (function.__module__ or "").startswith("mxnet."):
        return None
    parts = [part for part in module.split(".") if part != "mxnet"]  # some generated functions omit the package
    if not parts or parts[0] not in ("ndarray", "numpy", "numpy_extension"):
        return None
    prefixes = [f"_{parts[-1].replace('gen_', '')}_", ""]
    if "numpy" in parts or "numpy_extension" in parts:
        prefixes = ["_npx_" if "numpy_extension" in parts else "_np_", ""]
    return next(filter(registry.look_up, (prefix + attribute for prefix in prefixes)), None)


def _describing(op: str, function: Callable[..., Any]) -> Callable[..., list[Invocation]]:
    def describe(*arguments: Any, **options: Any) -> list[Invocation]:
        tensors = [each for each in arguments if each is None or isinstance(each, mx.nd.NDArray)]
        if len(tensors) < len(arguments):
            startup.generate(inspect.unwrap(function))
            options = {**dict(list(zip(inspect.signature(function).parameters, arguments))[len(tensors) :]), **options}
        named = {name: _plain(value) for name, value in options.items() if name not in ("out", "name", "ctx")}
        return [graphs.invocation(op, [_plain(each) for each in tensors], named)]

    return describe


def _plain(value: Any) -> Any:
    if isinstance(value, mx.nd.NDArray):
        return list(value.shape)
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    return None if value is mx.base._Null else getattr(value, "__name__", str(value))


def _remembering(symbol: Any) -> Callable[[Iterable[str], Any], list[Invocation]]:
    known: dict[Any, list[Invocation]] = {}

    def invocations(names: Iterable[str], shapes: Any) -> list[Invocation]:
        if shapes not in known:
            known[shapes] = graphs.invocations(symbol, dict(zip(names, shapes)))
        return known[shapes]

    return invocations


def _shapes(tensors: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(tensor.shape for tensor in tensors)


def _tensors(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in _tensors(each)]
    return [value] if isinstance(value, mx.nd.NDArray) else []
