"""The layers of probe/torch/layers.py, as Gluon blocks. Each takes states of the shape (batch, tokens, WIDTH)."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

from mxnet import gluon

WIDTH, HIDDEN, HEAD_WIDTH, QUERY_HEADS, KEY_HEADS = 576, 1536, 64, 9, 3
CACHED = 127  # tokens that came before
WAVELENGTH = 100_000  # of the slowest rotation
_dense = functools.partial(gluon.nn.Dense, flatten=False, use_bias=False)


class Layer(gluon.HybridBlock):  # type: ignore[misc]
    """A symbol knows neither the shape of its input nor its type, so the layer is told."""

    def __init__(self, shape: list[int], dtype: Any) -> None:
        super().__init__()
        self._batch, self._tokens, self._dtype = shape[0], shape[1], dtype
        with self.name_scope():
            self.make_parts()

    def make_parts(self) -> None:
        """Its parameters and inner blocks, if it has any."""

    def cosines_and_sines(self, ops: Any) -> list[Any]:
        speeds = ops.exp(ops.arange(0, HEAD_WIDTH, 2) * (-math.log(WAVELENGTH) / HEAD_WIDTH))
        places = ops.arange(CACHED, CACHED + self._tokens)
        angles = ops.broadcast_mul(ops.reshape(places, (1, 1, -1, 1)), ops.reshape(speeds, (1, 1, 1, -1)))
        angles = ops.concat(angles, angles, dim=3)
        return [ops.cast(each, dtype=self._dtype) for each in (ops.cos(angles), ops.sin(angles))]


class RMSNorm(Layer):
    def make_parts(self) -> None:
        self.gamma = self.params.get("gamma", shape=(WIDTH,))

    def hybrid_forward(self, ops: Any, states: Any, gamma: Any) -> Any:
        wide = ops.cast(states, dtype="float32")
        scaled = ops.broadcast_mul(wide, ops.rsqrt(ops.mean(ops.square(wide), axis=-1, keepdims=True) + 1e-5))
        return ops.broadcast_mul(ops.cast(scaled, dtype=self._dtype), ops.reshape(gamma, (1, 1, -1)))


class RotaryEmbedding(Layer):
    def hybrid_forward(self, ops: Any, states: Any) -> Any:
        return _rotated(ops, _by_head(ops, states), *self.cosines_and_sines(ops))


def _by_head(ops: Any, states: Any) -> Any:
    return ops.transpose(ops.reshape(states, (0, 0, -1, HEAD_WIDTH)), (0, 2, 1, 3))


def _rotated(ops: Any, heads: Any, cosines: Any, sines: Any) -> Any:
    first, second = ops.split(heads, num_outputs=2, axis=3)
    return ops.broadcast_mul(heads, cosines) + ops.broadcast_mul(ops.concat(-second, first, dim=3), sines)


class CachedAttention(Layer):
    def make_parts(self) -> None:
        self.query, self.merge = _dense(WIDTH, in_units=WIDTH), _dense(WIDTH, in_units=WIDTH)
        self.key, self.value = (_dense(KEY_HEADS * HEAD_WIDTH, in_units=WIDTH) for _ in range(2))
        shape = (self._batch, KEY_HEADS, CACHED, HEAD_WIDTH)
        self.key_cache = self.params.get("key_cache", shape=shape)
        self.value_cache = self.params.get("value_cache", shape=shape)

    def hybrid_forward(self, ops: Any, states: Any, key_cache: Any, value_cache: Any) -> Any:
        rotation = self.cosines_and_sines(ops)
        queries = ops.reshape(_rotated(ops, _by_head(ops, self.query(states)), *rotation), (-3, 0, 0))
        keys = _after_cache(ops, key_cache, _rotated(ops, _by_head(ops, self.key(states)), *rotation))
        values = _after_cache(ops, value_cache, _by_head(ops, self.value(states)))
        scores = ops.batch_dot(queries, keys, transpose_b=True) * HEAD_WIDTH**-0.5
        if self._tokens > 1:
            scores = ops.broadcast_add(scores, self._mask(ops))
        mixed = ops.reshape(ops.batch_dot(ops.softmax(scores), values), (-4, -1, QUERY_HEADS, 0, 0))
        return self.merge(ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (0, 0, -1)))

    def _mask(self, ops: Any) -> Any:
        """It hides from each token those that come after it."""
        end = CACHED + self._tokens
        own, other = ops.reshape(ops.arange(CACHED, end), (1, -1, 1)), ops.reshape(ops.arange(0, end), (1, 1, -1))
        return ops.cast(ops.broadcast_greater(other, own) * -1e4, dtype=self._dtype)


def _after_cache(ops: Any, cached: Any, new: Any) -> Any:
    """Both, with each head repeated for the queries that share it, and with the heads joined to the batch."""
    repeated = ops.repeat(ops.concat(cached, new, dim=2), repeats=QUERY_HEADS // KEY_HEADS, axis=1)
    return ops.reshape(repeated, (-3, 0, 0))


class GatedMLP(Layer):
    def make_parts(self) -> None:
        self.gate, self.widen = _dense(HIDDEN, in_units=WIDTH), _dense(HIDDEN, in_units=WIDTH)
        self.narrow = _dense(WIDTH, in_units=HIDDEN)

    def hybrid_forward(self, ops: Any, states: Any) -> Any:
        gates = self.gate(states)
        return self.narrow(gates * ops.sigmoid(gates) * self.widen(states))


BY_NAME: dict[str, Callable[[list[int], Any], Any]] = {
    "rms_norm_layer": RMSNorm,
    "rotary_embedding": RotaryEmbedding,
    "cached_attention": CachedAttention,
    "gated_mlp": GatedMLP,
}
