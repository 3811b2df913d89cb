"""Workloads and models as calls, and the choice between those and an operator's call."""

from __future__ import annotations

import functools
import gc
from typing import Any, Callable

import numpy as np
import torch

from .. import process, pytests, results, values, workloads
from ..adapter import Call, Case, ModelError, require_no_inputs, require_states
from . import compiler, devices, layers, networks, routines, startup
from .calls import OperatorCall
from .tensors import Tensors

PARAMETER_SLOT, CACHE_SLOT, LABEL_SLOT = 2000, 1500, 1000  # drawn apart from the inputs


class Program(Call):
    """It has one phase, in which it does whatever it does."""

    _read_back: Callable[[Any], Any] | None = None

    def __init__(self, case: Case, shared: str | None) -> None:
        self.case, self._tensors = case, Tensors(case, shared)
        if not pytests.has_started():  # a test may be inside a no_grad block of its own
            torch.set_grad_enabled(bool(case["workload"] or case["training"]))
        if case["workload"]:
            startup.finish_import()
            with devices.by_default(self._tensors.device):
                self.run, self.stated = workloads.bind(case)
            if case["compile"]:
                self.run = compiler.compiled(self.run)
            if case["autocast"]:
                kind = torch.device(self._tensors.device).type
                self.run = torch.autocast(kind, getattr(torch, case["autocast"]))(self.run)
        elif case["model"] in routines.BY_NAME:
            require_no_inputs(case)
            self.run, self._read_back = routines.BY_NAME[case["model"]](self._tensors)
        else:
            self.run = _model(case, self._tensors)
        devices.sync()

    def inputs(self) -> list[Any]:
        """A workload's are the tensors that it holds on to."""
        if self.case["workload"]:
            return [each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter)]
        return self._tensors.inputs

    def answer(self) -> list[Any]:
        result = self.run()
        parts = results.Parts(self._read_back(result) if self._read_back else result, torch.Tensor)
        devices.sync()
        self.left_out = parts.left_out
        return parts.values


def call_of(case: Case, phase: str, shared: str | None = None) -> Call:
    return Program(case, shared) if case["workload"] or case["model"] else OperatorCall(case, phase, shared)


def _model(case: Case, tensors: Tensors) -> Callable[[], Any]:
    if case["model"] == "import_torch":
        return functools.partial(process.import_anew, "torch")
    if set(case["inputs"]) - {"layout"} != {"data"}:
        raise ModelError(f"{case['model']} takes one input, data. Give the shape of that one.")
    is_layer = case["model"] in layers.BY_NAME
    if is_layer:
        require_states(case, layers.WIDTH)
    takes_words = case["model"] in networks.OF_WORDS
    with devices.by_default(tensors.device):
        makers = {**networks.OF_WORDS, **networks.OF_IMAGES, **layers.BY_NAME}
        network = makers[case["model"]]().to(tensors.device, tensors.dtype)
    for at, cache in enumerate(network.buffers() if is_layer else ()):
        cache.copy_(tensors.like(cache, "signed", CACHE_SLOT + at))
    for at, (name, parameter) in enumerate(network.named_parameters()):
        parameter.data.copy_(_seeded(tensors, name, parameter, PARAMETER_SLOT + at))
    if tensors.layout == "channels_last":
        network.to(memory_format=torch.channels_last)
    rule = f"below:{networks.VOCABULARY} int64" if takes_words else "signed"
    data = tensors.argument("data", case["inputs"]["data"], rule)
    network.train(case["training"])
    forward = compiler.compiled(network) if case["compile"] else network
    if not case["training"]:
        return functools.partial(forward, data)
    count = data.numel() if takes_words else len(data)
    labels = tensors.upload(values.contents(f"below:{networks.CLASSES} int64", (count,), "int64", LABEL_SLOT, {}))
    return _training_step(network, forward, data, labels)


def _seeded(tensors: Tensors, name: str, like: Any, slot: int) -> Any:
    """Scaled so that activations neither overflow nor fade into denormal numbers, which are slow."""
    if like.dim() > 1:
        return tensors.like(like, "signed", slot) / float(values.SIGNED_SPREAD * np.prod(like.shape[1:]) ** 0.5)
    return tensors.like(like, "near_one" if name.endswith("weight") else "weights", slot)


def _training_step(network: Any, forward: Callable[[Any], Any], data: Any, labels: Any) -> Callable[[], Any]:
    """SGD with momentum, written out: torch.optim would import the compiler, which takes seconds in every process."""
    weights = list(network.parameters())
    speeds = [torch.zeros_like(each) for each in weights]

    def step() -> Any:
        network.zero_grad()
        losses = torch.nn.functional.cross_entropy(forward(data), labels, reduction="none")
        losses.mean().backward()
        with torch.no_grad():
            torch._foreach_mul_(speeds, 0.9)
            torch._foreach_add_(speeds, [each.grad for each in weights])
            # So small a rate that the weights, and with them the work, stay as they are over thousands of steps.
            torch._foreach_add_(weights, speeds, alpha=-1e-7)
        return losses

    return step
