"""Imported by an interpreter as it starts, where it lengthens chosen operators' time on the device, or ruins one.

After each call it queues a kernel that only waits. Both builds of a comparison get those kernels, the baseline's with
nothing to wait for. With the CPU standing in, the call itself waits. opwatch's measuring code knows nothing of this.
"""

import json
import os
from typing import Any

import torch

from .plant_wrappers import place, spin, wrap

NOBODYS_ADDRESS = 1 << 40

with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    _PLANT = json.load(_file)


def _wait(op: str, phase: str, elapsed_ns: int) -> None:
    nanoseconds = _PLANT["added_ns"].get(op, {}).get(phase, 0)
    if torch.cuda.is_initialized():
        torch.cuda._sleep(int(nanoseconds * _PLANT["cycles_a_ns"]))
    else:
        spin(nanoseconds)


def _reading_past_its_memory(tensor: Any) -> Any:
    storage = torch._C._construct_storage_from_data_pointer(NOBODYS_ADDRESS, tensor.device, 4096)
    return tensor.new_empty(0).set_(storage, 0, (16,), (1,)) + 1


wrap(_PLANT["added_ns"], _wait)
if _PLANT["faulty"]:
    setattr(*place(_PLANT["faulty"]), _reading_past_its_memory)
