"""The nightly goes first: its tasks leave a mark on the host, and a backfill waits while the mark is fresh."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

MARK = "/tmp/opwatch-night.lock"  # one for the host, as the lock on measuring is
MAX_CHARACTERS = 500
GAP_SECONDS = 20  # between two of a night's tasks


@contextlib.contextmanager
def night_in_progress(whose: str) -> Iterator[None]:
    """`whose` is for those who wait, since a host may serve several stores."""
    with contextlib.suppress(FileExistsError):
        os.close(os.open(MARK, os.O_CREAT | os.O_EXCL))
        os.chmod(MARK, 0o666)
    with open(os.open(MARK, os.O_WRONLY | os.O_NOFOLLOW), "w", encoding="utf-8", errors="replace") as mark:
        fcntl.flock(mark, fcntl.LOCK_SH)
        mark.write(whose)
        mark.truncate()
        try:
            yield
        finally:
            os.utime(MARK)


def whose_night() -> str:
    with open(MARK, encoding="utf-8", errors="replace") as mark:
        return mark.read(MAX_CHARACTERS) or "it does not say whose it is"


def night_is_running() -> bool:
    try:
        with open(MARK) as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return time.time() - os.path.getmtime(MARK) < GAP_SECONDS
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
