"""What a program does besides computing: saving its weights, loading them, and putting batches together."""

from __future__ import annotations

import tempfile
from typing import IO, Any, Callable

import mxnet as mx

from .. import values
from ..adapter import CHECKPOINT_SHAPES, DATA_SET_SHAPE, LOADER_BATCH, Routine
from . import operators
from .tensors import Tensors


def _weights(tensors: Tensors) -> dict[str, Any]:
    weights = {}
    for slot, (name, shape) in enumerate(CHECKPOINT_SHAPES.items()):
        weights[name] = tensors.upload(values.contents("signed", shape, tensors.dtype_name, slot, {}))
    return weights


def _file_in_memory() -> IO[bytes]:
    """MXNet saves only to a path, and a disk's time is not MXNet's. The file has no name, so nothing is left behind."""
    return tempfile.TemporaryFile(dir="/dev/shm")


def _saved(weights: dict[str, Any], file: IO[bytes]) -> IO[bytes]:
    mx.nd.save(f"/proc/self/fd/{file.fileno()}", weights)
    return file


def _loaded(file: IO[bytes]) -> Any:
    return mx.nd.load(f"/proc/self/fd/{file.fileno()}")


def save_checkpoint(tensors: Tensors) -> Routine:
    weights, file = _weights(tensors), _file_in_memory()
    return Routine(lambda: _saved(weights, file), read_back=_loaded)


def load_checkpoint(tensors: Tensors) -> Routine:
    file = _saved(_weights(tensors), _file_in_memory())
    return Routine(lambda: _loaded(file))


def data_loader(tensors: Tensors) -> Routine:
    """One pass over examples that are pairs of NumPy's features and a label."""
    operators.require_first_gluon()
    features = values.draw(values.contents("signed", DATA_SET_SHAPE, tensors.dtype_name, 0, {}), None)
    labels = values.draw(values.contents("below:10", DATA_SET_SHAPE[:1], "int32", 1, {}), None)
    loader = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(features, labels), batch_size=LOADER_BATCH)
    return Routine(lambda: [[part.as_in_context(tensors.context) for part in batch] for batch in loader])


BY_NAME: dict[str, Callable[[Tensors], Routine]] = {
    "save_checkpoint": save_checkpoint,
    "load_checkpoint": load_checkpoint,
    "data_loader": data_loader,
}
