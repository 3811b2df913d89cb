"""Two probes taking turns on one core, by handing each other a byte. Going through the driver would take far longer."""

from __future__ import annotations

import os
from typing import Callable, TypeVar

GO, STOP = b"+", b"-"
T = TypeVar("T")


def take_turns(work: Callable[[], T], turns: int, own: str, other: str, leads: bool) -> list[T] | None:
    """`own` and `other` are named pipes. Returns what `work` gave in each turn, or None if the driver said stop."""
    with open(own, "r+b", 0) as waits, open(other, "r+b", 0) as wakes:
        done = []
        for _ in range(turns):
            if os.read(waits.fileno(), 1) != GO:
                return None
            done.append(work())
            os.write(wakes.fileno(), GO)
        # Or the leader's reply would wake the driver in the middle of the other's last turn.
        return done if not leads or os.read(waits.fileno(), 1) == GO else None
