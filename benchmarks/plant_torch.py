"""Copied into a PyTorch package as `torch.plant`, where it slows chosen operators by a known share.

After a call on the CPU, it spins until the elapsed time has grown by the operator's share. Both builds of a comparison
get the wrappers, the baseline's with shares of 0. opwatch's measuring code knows nothing of this.
"""

import json
import os

from .plant_wrappers import spin, wrap

with open(os.path.join(os.path.dirname(__file__), "plant.json")) as _file:
    _SHARES = {op: float(share) for op, share in json.load(_file).items()}


def _slow_down(op: str, phase: str, elapsed_ns: int) -> None:
    spin(elapsed_ns * _SHARES.get(op, 0))


wrap(_SHARES, _slow_down)
