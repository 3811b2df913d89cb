"""One measurement or compile at a time on a host, in the order of asking. The kernel frees a dead holder's lock."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from opwatch import hostqueue, progress
from opwatch.hostqueue import NOBODY
from opwatch.progress import rough_time

# Not under OPWATCH_HOME or TMPDIR: every user and project on the host must meet the same lock.
LOCK = "/tmp/opwatch-host.lock"
NOTICE = "/tmp/opwatch-host.notice"  # what the holder is doing, for those who wait
POLL_SECONDS = 0.1
STOPPED_SECONDS = 5  # a waiter that leaves its turn unused for this long is passed, as after Ctrl-Z


class _Notice(NamedTuple):
    doing: str
    since: float
    until: float | None = None
    progress: str = ""  # without it, `until` is a limit and not an estimate


_held: list[_Notice] = []
_working_for = ContextVar("working_for", default=NOBODY)


@contextlib.contextmanager
def exclusive(doing: str = "measuring", at_most_seconds: float | None = None) -> Iterator[None]:
    """Its holder can take it again, as a confirmation does to compile an older baseline."""
    lock = FileLock(LOCK, mode=0o666, is_singleton=True)
    if lock.is_locked:
        lock.acquire()
    else:
        _acquire_in_turn(lock)
    now = time.time()
    _held.append(_Notice(doing, now, at_most_seconds and now + at_most_seconds))
    try:
        _post()
        yield
    finally:
        _held.pop()
        _post()
        lock.release()


@contextlib.contextmanager
def keeping(name: str, hands_on: bool = False) -> Iterator[None]:
    """Once the host has been taken for `name`, nobody else gets it until this block ends.

    With `hands_on`, it then stays kept for a short while, for the next process that works under that name.
    """
    if _working_for.get() != NOBODY:  # the outer block keeps it already
        yield
        return
    keeper = hostqueue.keeper_called(name)
    with hostqueue.opened() as queue:
        queue.hold(keeper)
        if queue.last_keeper == keeper:
            queue.keep_for(keeper)
        outer = _working_for.set(keeper)
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            hands_on = False
            raise
        finally:
            _working_for.reset(outer)
            if hands_on and queue.last_keeper == keeper:
                queue.keep_for(keeper, handed_on_at=time.time())


def give_up(name: str) -> None:
    """Says that no further process will work under that name."""
    with hostqueue.opened() as queue:
        if queue.last_keeper == hostqueue.keeper_called(name):
            queue.keep_for(NOBODY)


def report(done: str, seconds_left: float) -> None:
    """Tells those who wait how far the holder has come."""
    _held[-1] = _held[-1]._replace(progress=done, until=time.time() + seconds_left)
    _post()


def _acquire_in_turn(lock: BaseFileLock) -> None:
    ours = _working_for.get()
    with hostqueue.opened() as queue:
        place = queue.join()
        last_busy = remind_at = time.monotonic()
        while True:
            keeper = queue.keeper
            if keeper in (NOBODY, ours) and _try(lock):
                is_first = keeper != NOBODY or not queue.has_waiters_before(place)
                if queue.keeper == keeper and (is_first or time.monotonic() - last_busy > STOPPED_SECONDS):
                    queue.keep_for(ours)
                    return
                lock.release()
            else:
                last_busy = time.monotonic()
            if time.monotonic() >= remind_at:
                progress.say(f"Waiting for {_holder()}")
                remind_at = time.monotonic() + progress.REMINDER_SECONDS
            time.sleep(POLL_SECONDS)


def _try(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


def _post() -> None:
    with (
        contextlib.suppress(OSError),  # the work matters more than the notice
        open(hostqueue.open_for_all_users(NOTICE, os.O_WRONLY | os.O_TRUNC), "w") as file,
    ):
        json.dump(_held[-1] if _held else None, file)


def _holder() -> str:
    try:
        with open(NOTICE) as file:
            notice, now = _Notice(*json.load(file)), time.time()
        text = f"this host, which has been {notice.doing} for {rough_time(now - notice.since)}"
        if notice.until is None:
            return text
        left = rough_time(notice.until - now)
        return f"{text}: {notice.progress}, about {left} left" if notice.progress else f"{text}: at most {left} left"
    except (OSError, ValueError, TypeError):
        return "another measurement or compile on this host"
