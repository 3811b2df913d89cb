"""What a program does besides computing: saving its weights, loading them, and putting batches together."""

from __future__ import annotations

import io
from typing import Any, Callable

import torch

from .. import values
from ..adapter import CHECKPOINT_SHAPES, DATA_SET_SHAPE, LOADER_BATCH, Routine
from .tensors import Tensors


def _weights(tensors: Tensors) -> dict[str, Any]:
    weights = {}
    for slot, (name, shape) in enumerate(CHECKPOINT_SHAPES.items()):
        weights[name] = tensors.upload(values.contents("signed", shape, tensors.dtype_name, slot, {}))
    return weights


def _saved(weights: dict[str, Any]) -> io.BytesIO:
    """It saves a copy, as a program does whose training goes on meanwhile."""
    file = io.BytesIO()
    torch.save({name: weight.clone() for name, weight in weights.items()}, file)
    return file


def _loaded(file: io.BytesIO) -> Any:
    file.seek(0)
    return torch.load(file, weights_only=True)


def save_checkpoint(tensors: Tensors) -> Routine:
    weights = _weights(tensors)
    return Routine(lambda: _saved(weights), read_back=_loaded)


def load_checkpoint(tensors: Tensors) -> Routine:
    file = _saved(_weights(tensors))
    return Routine(lambda: _loaded(file))


def data_loader(tensors: Tensors) -> Routine:
    """One pass over examples that are dictionaries, with a tensor and a NumPy number in each."""
    features = tensors.upload(values.contents("signed", DATA_SET_SHAPE, tensors.dtype_name, 0, {})).cpu()
    labels = values.draw(values.contents("below:10", DATA_SET_SHAPE[:1], "int64", 1, {}), None)
    examples = [{"features": row, "label": label} for row, label in zip(features, labels)]
    loader = torch.utils.data.DataLoader(examples, batch_size=LOADER_BATCH)
    return Routine(lambda: [{name: part.to(tensors.device) for name, part in batch.items()} for batch in loader])


BY_NAME: dict[str, Callable[[Tensors], Routine]] = {
    "save_checkpoint": save_checkpoint,
    "load_checkpoint": load_checkpoint,
    "data_loader": data_loader,
}
