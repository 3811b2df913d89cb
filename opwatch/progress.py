"""Progress lines for a person: to stderr, and to a file when a parent command is relaying them."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

RELAY_VARIABLE = "OPWATCH_PROGRESS_FILE"


def printable(text: str) -> str:
    """One line, without the control codes by which outside text could steer a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def say(text: str) -> None:
    line = printable(text)
    print(line, file=sys.stderr, flush=True)
    if relay := os.environ.get(RELAY_VARIABLE):
        with open(relay, "a", encoding="utf-8") as file:
            print(line, file=file)


@contextlib.contextmanager
def waiting_for(lock: "BaseFileLock", holder: str) -> Iterator[None]:
    """Hold a lock, and say so if that means waiting."""
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        say(f"Waiting for {holder} to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
