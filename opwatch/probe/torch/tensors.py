"""A case's tensors, in PyTorch's memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .. import values
from ..adapter import Case
from . import devices

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by the number of axes
_LEAST_AXES = {"sliced": 1, "expanded": 1, "transposed": 2}
MAIN = ("input", "self", "data")  # names for the first tensor, whatever the operator calls it


class Tensors:
    def __init__(self, case: Case, shared: str | None) -> None:
        self._case, self._shared = case, shared
        self.device, self.dtype = devices.enter(case), getattr(torch, case["dtype"])
        self.dtype_name: str = case["dtype"]
        self.layout = case["inputs"].get("layout", "contiguous")
        if self.layout not in values.LAYOUTS:
            raise ValueError(f"unknown layout {self.layout!r}. Choose from: {', '.join(values.LAYOUTS)}")
        self.is_laid_out = self.layout == "contiguous"
        self.inputs: list[Any] = []
        self.differentiable: list[Any] = []
        self.by_name: dict[str, list[Any]] = {}  # the inputs, and a module's parameters

    def argument(self, name: str, shape: Any, default_rule: str = "positive") -> Any:
        if not isinstance(shape, list) or not all(type(size) is int and size > 0 for size in shape):
            raise ValueError(f"{name} is a tensor: give its shape, such as [32, 64], not {shape}")
        rule = self._case["values"].get(name, default_rule)
        wanted = values.of_argument(self._case, rule, shape, len(self.inputs))
        tensor, own_layout = self.upload(wanted), values.layout_in(rule)
        if own_layout and not _can_be(tensor, own_layout):
            raise ValueError(f"{name} has the shape {shape}, which cannot be {own_layout}. Give it other axes")
        tensor = _laid_out(tensor, own_layout or self._layout_for(tensor))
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

    def _layout_for(self, tensor: Any) -> str:
        """The case's. channels_last is for every tensor that can have it, and the others for the first that can."""
        is_taken = self.is_laid_out and self.layout != "channels_last"
        if is_taken or not _can_be(tensor, self.layout):
            return "contiguous"
        self.is_laid_out = True
        return str(self.layout)


def _can_be(tensor: Any, layout: str) -> bool:
    name, _, number = layout.partition(":")
    if name == "channels_last":
        return tensor.dim() in CHANNELS_LAST
    if name == "expanded" and number:
        return bool(-tensor.dim() <= int(number) < tensor.dim())
    return bool(tensor.dim() >= _LEAST_AXES.get(name, 0))


def _laid_out(tensor: Any, layout: str) -> Any:
    """The same shape with other strides. All but `expanded` keep the values."""
    name, _, number = layout.partition(":")
    if name == "channels_last":
        return tensor.contiguous(memory_format=CHANNELS_LAST[tensor.dim()])
    if name == "transposed":
        return tensor.transpose(-1, -2).contiguous().transpose(-1, -2).detach()
    if name == "sliced":
        return torch.stack([tensor] * int(number or 2), -1)[..., 0].detach()
    if name == "expanded":
        return tensor.narrow(int(number or 0), 0, 1).contiguous().expand(tensor.shape).detach()
    return tensor
