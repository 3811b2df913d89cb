"""A lock for hosts that share only the store. It is for work of a few seconds."""

import contextlib
import secrets
import time
from collections.abc import Iterator

from opwatch.errors import OpwatchError
from opwatch.progress import say
from opwatch.store.backend import Backend

SECONDS = 150  # a holder that is seen for this long is taken to be dead


@contextlib.contextmanager
def lease(backend: Backend, name: str) -> Iterator[None]:
    key, token = f"staging/{name}.lease", secrets.token_hex(8).encode()
    holder, since = None, 0.0
    while True:
        backend.put(key, token)
        if (current := backend.get(key)) == token:
            break
        if current != holder:
            say(f"Waiting up to {SECONDS} s for another task to give up {backend.address(key)}")
            holder, since = current, time.monotonic()
        elif time.monotonic() - since > SECONDS:
            backend.delete(key)
        time.sleep(1)
    try:
        yield
    finally:
        with contextlib.suppress(OpwatchError):
            backend.delete(key)
