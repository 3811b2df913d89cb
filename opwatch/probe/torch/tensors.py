"""A case's tensors, in PyTorch's memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .. import values
from ..adapter import Case
from . import devices

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by the number of axes
LAYOUTS = ("contiguous", "channels_last", "transposed", "sliced")
MAIN = ("input", "self", "data")  # names for the first tensor, whatever the operator calls it


class Tensors:
    def __init__(self, case: Case, shared: str | None) -> None:
        self._case, self._shared = case, shared
        self.device, self.dtype = devices.enter(case), getattr(torch, case["dtype"])
        self.layout = case["inputs"].get("layout", "contiguous")
        if self.layout not in LAYOUTS:
            raise ValueError(f"unknown layout {self.layout!r}. Choose from: {', '.join(LAYOUTS)}")
        self.is_laid_out = self.layout == "contiguous"
        self.inputs: list[Any] = []
        self.differentiable: list[Any] = []
        self.by_name: dict[str, list[Any]] = {}  # the inputs, and a module's parameters

    def argument(self, name: str, shape: Any, default_rule: str = "positive") -> Any:
        if not isinstance(shape, list) or not all(type(size) is int and size > 0 for size in shape):
            raise ValueError(f"{name} is a tensor: give its shape, such as [32, 64], not {shape}")
        rule = self._case["values"].get(name, default_rule)
        wanted = values.contents(rule, tuple(shape), self._case["dtype"], len(self.inputs), self._case["inputs"])
        tensor = self._laid_out(self.upload(wanted))
        self.inputs.append(tensor)
        self.by_name.setdefault(name, []).append(tensor)
        if wanted.has_gradient:
            self.differentiable.append(tensor)
        return tensor

    def like(self, other: Any, rule: str, slot: int) -> Any:
        """With the other's strides, as the next layer's gradient would have them."""
        drawn = self.upload(values.contents(rule, tuple(other.shape), str(other.dtype).rpartition(".")[2], slot, {}))
        return drawn if other.layout != torch.strided else torch.empty_like(other).copy_(drawn)

    def upload(self, wanted: values.Contents) -> Any:
        tile = wanted.tile() if self.device != "cpu" else None
        if tile:  # drawing and sending a tensor of a GPU's size would take far longer than timing its kernel
            count = int(np.prod(wanted.shape))
            return self.upload(tile).repeat(count // values.TILE + 1)[:count].view(wanted.shape).clone()
        drawn = torch.from_numpy(np.array(values.draw(wanted, self._shared)))
        # Always a copy, so that it is aligned as PyTorch's own tensors are.
        tensor = drawn.to(self.device, getattr(torch, wanted.dtype), copy=True)
        if wanted.storage == values.DENSE:
            return tensor
        return tensor.to_sparse_csr() if wanted.storage == "csr" else tensor.to_sparse(1)

    def _laid_out(self, tensor: Any) -> Any:
        """channels_last is for every tensor that can have it, and the others are for the first that can."""
        if self.layout == "channels_last" and tensor.dim() in CHANNELS_LAST:
            self.is_laid_out = True
            return tensor.contiguous(memory_format=CHANNELS_LAST[tensor.dim()])
        if self.is_laid_out or tensor.dim() < {"sliced": 1, "transposed": 2}.get(self.layout, 99):
            return tensor
        self.is_laid_out = True
        if self.layout == "transposed":
            return tensor.transpose(-1, -2).contiguous().transpose(-1, -2).detach()
        return torch.stack([tensor, tensor], -1)[..., 0].detach()
