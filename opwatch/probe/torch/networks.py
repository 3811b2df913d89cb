"""The zoo. PyTorch ships none, so the usual architectures are put together here."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch
from torch import nn

VOCABULARY, CLASSES = 2000, 1000
# Each stage's expansion, channels, blocks and stride.
_MOBILE_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, body: list[Any], shortcut: list[Any]) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

    def forward(self, maps: Any) -> Any:
        return self.body(maps) + self.shortcut(maps)


def _normalised(before: int, after: int, kernel: int, stride: int = 1, groups: int = 1) -> list[Any]:
    return [nn.Conv2d(before, after, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(after)]


def _classifier(layers: list[Any], channels: int) -> Any:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES))


def resnet(depths: tuple[int, ...], has_bottlenecks: bool) -> Any:
    layers, before = [*_normalised(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        after = 4 * width if has_bottlenecks else width
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if has_bottlenecks:
                body = [*_normalised(before, width, 1), nn.ReLU(True), *_normalised(width, width, 3, stride)]
            else:
                body = _normalised(before, width, 3, stride)
            body += [nn.ReLU(True), *_normalised(width, after, 1 if has_bottlenecks else 3)]
            shortcut = [] if before == after else _normalised(before, after, 1, stride)
            layers, before = [*layers, Residual(body, shortcut), nn.ReLU(True)], after
    return _classifier(layers, before)


def conv_block(width: int = 32) -> Any:
    """The least that has a convolution, a normalisation and an activation to fuse."""
    return _classifier([*_normalised(3, width, 3), nn.ReLU(True)], width)


def mobilenet_v2() -> Any:
    layers, before = [*_normalised(3, 32, 3, 2), nn.ReLU6(True)], 32
    for expansion, after, depth, first_stride in _MOBILE_STAGES:
        for stride in [first_stride] + [1] * (depth - 1):
            wide = before * expansion
            body = [*_normalised(before, wide, 1), nn.ReLU6(True)] if expansion > 1 else []
            body += [*_normalised(wide, wide, 3, stride, wide), nn.ReLU6(True), *_normalised(wide, after, 1)]
            layers, before = layers + ([Residual(body, [])] if before == after else body), after
    return _classifier([*layers, *_normalised(before, 1280, 1), nn.ReLU6(True)], 1280)


class LanguageModel(nn.Module):  # type: ignore[misc]
    """Takes word ids, and scores every word's next."""

    def __init__(self, body: Any, width: int) -> None:
        super().__init__()
        self.embed, self.body, self.score = nn.Embedding(VOCABULARY, width), body, nn.Linear(width, VOCABULARY)

    def forward(self, words: Any) -> Any:
        states = self.body(self.embed(words))
        return self.score((states[0] if isinstance(states, tuple) else states).flatten(0, 1))


class CausalAttention(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.project, self.merge, self._heads = nn.Linear(width, 3 * width), nn.Linear(width, width), heads

    def forward(self, states: Any) -> Any:
        by_head = self.project(states).unflatten(-1, (3 * self._heads, -1)).transpose(1, 2).chunk(3, 1)
        mixed = torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True)
        return self.merge(mixed.transpose(1, 2).flatten(2))


def recurrent(layer: Any, width: int = 200) -> Any:
    """Takes (steps, batch)."""
    return LanguageModel(layer(width, width, num_layers=2), width)


def transformer_encoder(width: int = 256, heads: int = 4, layers: int = 2) -> Any:
    """Takes (batch, steps), as the decoder does."""
    made = (nn.TransformerEncoderLayer(width, heads, 4 * width, dropout=0.0, batch_first=True) for _ in range(layers))
    return LanguageModel(nn.Sequential(*made), width)


def transformer_decoder(width: int = 256, heads: int = 4, layers: int = 2) -> Any:
    blocks = []
    for _ in range(layers):
        widened = [nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]
        blocks += [Residual([nn.LayerNorm(width), CausalAttention(width, heads)], []), Residual(widened, [])]
    return LanguageModel(nn.Sequential(*blocks, nn.LayerNorm(width)), width)


OF_IMAGES: dict[str, Callable[[], Any]] = {
    "resnet18": functools.partial(resnet, (2, 2, 2, 2), False),
    "resnet34": functools.partial(resnet, (3, 4, 6, 3), False),
    "resnet50": functools.partial(resnet, (3, 4, 6, 3), True),
    "resnet101": functools.partial(resnet, (3, 4, 23, 3), True),
    "mobilenet_v2": mobilenet_v2,
    "conv_block": conv_block,
}
OF_WORDS: dict[str, Callable[[], Any]] = {
    "lstm_language_model": functools.partial(recurrent, nn.LSTM),
    "gru_language_model": functools.partial(recurrent, nn.GRU),
    "transformer_encoder": transformer_encoder,
    "transformer_decoder": transformer_decoder,
    "transformer_block": functools.partial(transformer_decoder, layers=1),
}
