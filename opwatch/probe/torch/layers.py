"""The layers of a decoder of Llama's kind. They make the calls that were traced in SmolLM2-135M, at its sizes.

Each takes states of the shape (batch, tokens, WIDTH).
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import nn

WIDTH, HIDDEN, HEAD_WIDTH, QUERY_HEADS, KEY_HEADS = 576, 1536, 64, 9, 3
CACHED = 127  # tokens that came before
WAVELENGTH = 100_000  # of the slowest rotation


class RMSNorm(nn.Module):  # type: ignore[misc]
    """Written out, and in float32 whatever the type, as models have it."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(WIDTH))

    def forward(self, states: Any) -> Any:
        wide = states.to(torch.float32)
        scaled = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
        return self.weight * scaled.to(states.dtype)


class RotaryEmbedding(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._speeds = WAVELENGTH ** (torch.arange(0, HEAD_WIDTH, 2) / -HEAD_WIDTH)  # no buffer, so it stays float32

    def forward(self, states: Any) -> Any:
        return _rotated(_by_head(states), *self.cosines_and_sines(states))

    def cosines_and_sines(self, states: Any) -> tuple[Any, Any]:
        places = torch.arange(CACHED, CACHED + states.shape[1], device=states.device)
        angles = (self._speeds[None, :, None] @ places[None, None, :].float()).transpose(1, 2)
        angles = torch.cat([angles, angles], -1)
        return angles.cos().to(states.dtype).unsqueeze(1), angles.sin().to(states.dtype).unsqueeze(1)


def _by_head(states: Any) -> Any:
    return states.view(*states.shape[:2], -1, HEAD_WIDTH).transpose(1, 2)


def _rotated(heads: Any, cosines: Any, sines: Any) -> Any:
    half = HEAD_WIDTH // 2
    return heads * cosines + torch.cat([-heads[..., half:], heads[..., :half]], -1) * sines


class CachedAttention(nn.Module):  # type: ignore[misc]
    """Three heads of queries share each head of keys. The cache keeps its length, so that every call is the same."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.merge = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.key = nn.Linear(WIDTH, KEY_HEADS * HEAD_WIDTH, bias=False)
        self.value = nn.Linear(WIDTH, KEY_HEADS * HEAD_WIDTH, bias=False)
        self.rotary = RotaryEmbedding()
        for name in ("cached_keys", "cached_values"):
            self.register_buffer(name, torch.empty(1, KEY_HEADS, CACHED, HEAD_WIDTH))

    def forward(self, states: Any) -> Any:
        rotation = self.rotary.cosines_and_sines(states)
        queries = _rotated(_by_head(self.query(states)), *rotation)
        keys = _after_cache(self.cached_keys, _rotated(_by_head(self.key(states)), *rotation))
        values = _after_cache(self.cached_values, _by_head(self.value(states)))
        tokens, mask = states.shape[1], None
        if tokens > 1:
            mask = torch.ones(tokens, CACHED + tokens, dtype=torch.bool, device=states.device).tril(CACHED)
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, mask)
        return self.merge(mixed.transpose(1, 2).flatten(2))


def _after_cache(cached: Any, new: Any) -> Any:
    """Both, with each head repeated for the queries that share it."""
    joined = torch.cat([cached.expand(len(new), -1, -1, -1), new], 2)
    return joined.unsqueeze(2).expand(-1, -1, QUERY_HEADS // KEY_HEADS, -1, -1).flatten(1, 2)


class GatedMLP(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.widen = nn.Linear(WIDTH, HIDDEN, bias=False), nn.Linear(WIDTH, HIDDEN, bias=False)
        self.narrow = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, states: Any) -> Any:
        return self.narrow(nn.functional.silu(self.gate(states)) * self.widen(states))


BY_NAME: dict[str, Callable[[], Any]] = {
    "rms_norm_layer": RMSNorm,
    "rotary_embedding": RotaryEmbedding,
    "cached_attention": CachedAttention,
    "gated_mlp": GatedMLP,
}
