"""Whose turn it is on a host: who waits since when, and for whom the host is kept.

A waiter locks the byte of one file whose place is its time of arrival. A process that works for a keeper locks the byte
that the keeper's name gives. The kernel drops those locks when their process dies, so nothing is ever left to clear.
"""

import contextlib
import fcntl
import os
import struct
import time
import zlib
from collections.abc import Iterator

QUEUE = "/tmp/opwatch-host.queue"
GAP_SECONDS = 30  # the longest that the host stays kept between two processes of its keeper
NOBODY = 0
_FIRST_KEEPER = 1 << 62  # beyond any time of arrival in nanoseconds
_RANGE = struct.Struct("hhqqi4x")  # Linux's struct flock
_CONTENT = struct.Struct("qd")  # the last keeper, and when one of its processes last said that another would follow


def keeper_called(name: str) -> int:
    return _FIRST_KEEPER + zlib.crc32(name.encode())


def open_for_all_users(path: str, flags: int) -> int:
    # Linux refuses O_CREAT on another user's file in /tmp, so it is used only where there is none.
    with contextlib.suppress(FileExistsError), open(path, "x") as new:
        os.fchmod(new.fileno(), 0o666)
    return os.open(path, flags | os.O_NOFOLLOW)


class HostQueue:
    def __init__(self, file: int) -> None:
        self._file = file

    def join(self) -> int:
        """Returns the waiter's place, which it has until the queue is closed."""
        place = time.time_ns()
        self.hold(place)
        return place

    def hold(self, byte: int) -> None:
        fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, _RANGE.pack(fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0))

    def has_waiters_before(self, place: int) -> bool:
        return self._is_held(0, place)

    @property
    def last_keeper(self) -> int:
        """For whom the host was last taken."""
        return self._read()[0]

    @property
    def keeper(self) -> int:
        """For whom the host is kept now."""
        keeper, handed_on_at = self._read()
        if keeper < _FIRST_KEEPER:
            return NOBODY
        is_awaited = 0 <= time.time() - handed_on_at < GAP_SECONDS
        return keeper if is_awaited or self._is_held(keeper, 1) else NOBODY

    def keep_for(self, keeper: int, handed_on_at: float = 0) -> None:
        os.pwrite(self._file, _CONTENT.pack(keeper, handed_on_at), 0)

    def _read(self) -> tuple[int, float]:
        keeper, handed_on_at = _CONTENT.unpack(os.pread(self._file, _CONTENT.size, 0).ljust(_CONTENT.size, b"\0"))
        return keeper, handed_on_at

    def _is_held(self, start: int, length: int) -> bool:
        answer = fcntl.fcntl(self._file, fcntl.F_OFD_GETLK, _RANGE.pack(fcntl.F_WRLCK, os.SEEK_SET, start, length, 0))
        return bool(_RANGE.unpack(answer)[0] != fcntl.F_UNLCK)


@contextlib.contextmanager
def opened() -> Iterator[HostQueue]:
    file = open_for_all_users(QUEUE, os.O_RDWR)
    try:
        yield HostQueue(file)
    finally:
        os.close(file)
