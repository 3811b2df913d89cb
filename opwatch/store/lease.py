"""A lock for hosts that share only the store. Its holder renews it, so one that stops changing has lost its holder."""

import contextlib
import secrets
import time
from collections.abc import Iterator

from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.repeating import every
from opwatch.store.backend import Backend

SECONDS = 150  # a lease that stays unchanged for this long is taken over


@contextlib.contextmanager
def lease(backend: Backend, name: str) -> Iterator[None]:
    """Waits until no other task holds the lease of this name, and holds it for the block."""
    key, token = f"staging/{name}.lease", secrets.token_hex(8).encode()

    def renew() -> None:
        with contextlib.suppress(OpwatchError):
            _renew(backend, key, token)

    _acquire(backend, key, token)
    try:
        with every(SECONDS / 5, renew):
            yield
    finally:
        with contextlib.suppress(OpwatchError):
            if _renew(backend, key, token):  # so that nobody takes it over just before it is deleted
                backend.delete(key)


def _renew(backend: Backend, key: str, token: bytes) -> bool:
    """Changes the lease's file, unless another task has taken it over. Says whether it did."""
    current = backend.get(key) or b""
    return current.startswith(token) and backend.swap(key, current, b"%s %d" % (token, time.time_ns()))


def _acquire(backend: Backend, key: str, token: bytes) -> None:
    seen, since = None, 0.0
    while True:
        backend.put(key, token)
        current = backend.get(key)
        if current == token:
            return
        if current != seen:
            say(f"Waiting for another task to give up {backend.address(key)}, or to fall silent for {SECONDS} s")
            seen, since = current, time.monotonic()
        elif current is not None and time.monotonic() - since > SECONDS and backend.swap(key, current, token):
            return
        time.sleep(min(1, SECONDS / 5))
