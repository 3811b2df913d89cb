"""A whole model's inference or training step, as a call."""

from __future__ import annotations

import functools
from typing import Any, Callable

import mxnet as mx
import numpy as np

from .. import process
from ..adapter import ModelError, require_states
from ..values import SIGNED_SPREAD
from . import layers, networks, operators
from .tensors import Tensors, dtype_of

PARAMETER_SLOT, LABEL_SLOT = 2000, 1000  # drawn apart from the inputs
IMAGE_SIDES = (224, 299, 256, 128, 112, 96, 64, 56, 48, 32, 28, 16, 8)


def bind(case: dict[str, Any], tensors: Tensors) -> Callable[[], Any]:
    if case["model"] == "import_mxnet":
        return functools.partial(process.import_anew, "mxnet")
    if case["model_hash"]:
        return _bind_exported(case, tensors)
    operators.require_first_gluon()
    if set(case["inputs"]) - {"hybridize"} != {"data"}:
        raise ModelError(f"{case['model']} takes one input, data. Give the shape of that one.")
    takes_words = case["model"] in networks.BY_NAME
    network = _network(case)
    network.cast(dtype_of(case["dtype"]))
    data = tensors.argument("data", case["inputs"]["data"], f"below:{networks.VOCABULARY}" if takes_words else "signed")
    if not (takes_words or case["model"] in layers.BY_NAME):
        network.infer_shape(data)  # without a call, since the first one is to be timed
    parameters = list(network.collect_params().values())
    network.initialize(_SeededWeights(tensors, [each.name for each in parameters]), ctx=tensors.context)
    network.hybridize(case["inputs"].get("hybridize", True))
    if not case["training"]:
        return functools.partial(network, data)
    count = data.size if takes_words else len(data)
    return _training_step(network, data, tensors.like(mx.nd.empty(count, dtype=data.dtype), "counting", LABEL_SLOT))


def _network(case: dict[str, Any]) -> Any:
    if case["model"] in layers.BY_NAME:
        require_states(case, layers.WIDTH)
        return layers.BY_NAME[case["model"]](case["inputs"]["data"], dtype_of(case["dtype"]))
    if case["model"] in networks.BY_NAME:
        return networks.BY_NAME[case["model"]]()
    return mx.gluon.model_zoo.vision.get_model(case["model"])


def _training_step(network: Any, data: Any, labels: Any) -> Callable[[], Any]:
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    # So small a rate that the weights, and with them the work, stay as they are over thousands of steps.
    trainer = mx.gluon.Trainer(network.collect_params(), "sgd", {"learning_rate": 1e-7, "momentum": 0.9})

    def step() -> Any:
        with mx.autograd.record():
            losses = loss(network(data), labels)
        losses.backward()
        trainer.step(len(labels))
        return losses

    return step


class _SeededWeights(mx.init.Initializer):  # type: ignore[misc]
    def __init__(self, tensors: Tensors, names: list[str]) -> None:
        super().__init__()
        self._tensors, self._names = tensors, names

    def __call__(self, name: str, array: Any) -> None:
        number = self._names.index(name)
        if name.endswith("_cache"):  # it holds activations
            self._tensors.like(array, "signed", PARAMETER_SLOT + number).copyto(array)
        else:
            _seeded(self._tensors, name, array, number).copyto(array)


def _seeded(tensors: Tensors, name: str, like: Any, number: int) -> Any:
    """Scaled so that activations neither overflow nor fade into denormal numbers, which are slow."""
    if len(like.shape) > 1:
        return tensors.like(like, "signed", PARAMETER_SLOT + number) / (SIGNED_SPREAD * np.prod(like.shape[1:]) ** 0.5)
    return tensors.like(like, "near_one" if name.endswith(("gamma", "var")) else "weights", PARAMETER_SLOT + number)


class Exported:
    """A symbol, with the weights that were saved beside it if there are any."""

    def __init__(self, case: dict[str, Any]) -> None:
        self.symbol = mx.sym.load(case["model"])
        saved = mx.nd.load(case["weights"]) if case["weights"] else {}
        self.weights = {name.split(":", 1)[-1]: array for name, array in saved.items()}
        self._unknown = [name for name in self.symbol.list_inputs() if name not in self.weights]
        endings = ("weight", "bias", "gamma", "beta", "_mean", "_var", "label", "parameters")
        self.inputs = [name for name in self._unknown if not name.endswith(endings)]

    def shapes(self, given: dict[str, Any]) -> dict[str, Any]:
        """Of all that has no saved value. A case has its inputs' names in lower case."""
        spelling = {name.lower(): name for name in self._unknown}
        if len(self.inputs) == 1:
            spelling.setdefault("data", self.inputs[0])
        for name in sorted(set(map(str.lower, given)) - set(spelling)):
            raise ModelError(f"the model has no input {name}. Its inputs are {', '.join(self.inputs)}.")
        known = {name: self.weights[name].shape for name in self.symbol.list_arguments() if name in self.weights}
        known.update((spelling[name.lower()], tuple(shape)) for name, shape in given.items())
        arguments, _, states = self.symbol.infer_shape(**known)
        if arguments is None:
            raise ModelError(f"give the shape of each of its inputs, {', '.join(self.inputs)}, as --shape NAME=1,64")
        names = self.symbol.list_arguments() + self.symbol.list_auxiliary_states()
        return {name: shape for name, shape in zip(names, arguments + states) if name not in self.weights}

    def fit(self) -> dict[str, Any]:
        """The first likely input of one example that its weights allow. A symbol's file doesn't record one."""
        first = next((self.weights[name].shape for name in self.symbol.list_inputs() if self._is_matrix(name)), None)
        images = [[1, channels, side, side] for channels in (3, 1) for side in IMAGE_SIDES]
        if first is None:
            guesses = [*images, [1, 64]]
        elif len(first) > 2:
            guesses = [[1, first[1], *[side] * (len(first) - 2)] for side in IMAGE_SIDES]
        else:
            guesses = [[1, first[1]], [1, 64, first[1]]]
            if "Embedding" in self.symbol.tojson():
                guesses.insert(0, [1, 64])
        for guess in guesses if len(self.inputs) == 1 else ():
            try:
                self.shapes({self.inputs[0]: guess})
            except (mx.MXNetError, ModelError):
                continue
            return {self.inputs[0]: guess}
        names = self.inputs or ["data"]
        raise ModelError(f"its input cannot be guessed. Give {' '.join(f'--shape {name}=N,N' for name in names)}")

    def _is_matrix(self, name: str) -> bool:
        return name in self.weights and len(self.weights[name].shape) > 1


def _bind_exported(case: dict[str, Any], tensors: Tensors) -> Callable[[], Any]:
    model = Exported(case)
    given = case["inputs"] or model.fit()
    arrays = {name: array.as_in_context(tensors.context) for name, array in model.weights.items()}
    for number, (name, shape) in enumerate(model.shapes(given).items()):
        if name in model.inputs or name.endswith("label"):
            arrays[name] = tensors.argument(name.lower(), list(shape))
        else:
            arrays[name] = _seeded(tensors, name, mx.nd.empty(shape, dtype=dtype_of(case["dtype"])), number)
    return functools.partial(mx.nd.CachedOp(model.symbol), *(arrays[name] for name in model.symbol.list_inputs()))
