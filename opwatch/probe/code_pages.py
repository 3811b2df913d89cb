"""Giving a process its own copy of the machine code that it runs.

All processes of one install share its libraries' pages in the kernel's cache. Where those lie in physical memory makes
every call a little faster or slower, for as long as they stay cached. A copy lies elsewhere in each process, so that
error averages out over the pairs.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import re
from typing import Iterator

import numpy as np

from .memory import status_bytes

_CODE_OF_A_FILE = re.compile(r"^(\w+)-(\w+) r-xp \w+ \S+ \d+ +/")  # a line of /proc/self/maps
_ENTRY_BYTES, _FLAGS_FROM = 8, 61  # of a page's entry in /proc/self/pagemap
_PRESENT_AND_SHARED = 0b101
_MADV_DONTNEED = 4
# Freeing a block of 128 KiB would raise malloc's thresholds for good, and so take a case's page faults away.
_CHUNK_BYTES = 32 << 10
_libc = ctypes.CDLL(None)


class CodePages:
    """It does nothing where the kernel keeps a process from its own page map or code."""

    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []
        self._library_bytes = self._shared_bytes = 0

    def unmap_shared(self) -> None:
        """They come back when they are next run. So code that only the import needed is never copied."""
        with contextlib.suppress(OSError):
            for start, size in self.shared():
                _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), _MADV_DONTNEED)

    def copy_shared(self) -> None:
        """Writes each page's own bytes to it, at which the kernel copies it."""
        with contextlib.suppress(OSError), open("/proc/self/mem", "r+b", 0) as memory:
            if status_bytes("RssFile") != self._shared_bytes:
                for start, size in self.shared():
                    for at in range(start, start + size, _CHUNK_BYTES):
                        code = os.pread(memory.fileno(), min(_CHUNK_BYTES, start + size - at), at)
                        os.pwrite(memory.fileno(), code, at)
                self._shared_bytes = status_bytes("RssFile")

    def shared(self) -> Iterator[tuple[int, int]]:
        """The start and size of each stretch of code that is mapped from the kernel's cache."""
        page = mmap.PAGESIZE
        with open("/proc/self/pagemap", "rb", 0) as pagemap:
            for start, end in self._code_spans():
                entries = os.pread(pagemap.fileno(), (end - start) // page * _ENTRY_BYTES, start // page * _ENTRY_BYTES)
                is_shared = np.frombuffer(entries, np.uint64) >> np.uint64(_FLAGS_FROM) == _PRESENT_AND_SHARED
                if is_shared.any():
                    edges = np.flatnonzero(np.diff(np.concatenate([[False], is_shared, [False]]))).tolist()
                    for first, last in zip(edges[::2], edges[1::2]):
                        yield start + first * page, (last - first) * page

    def _code_spans(self) -> list[tuple[int, int]]:
        """In pieces whose entries fit in one chunk. They are read again when a library has been loaded."""
        library_bytes = status_bytes("VmLib")
        if library_bytes != self._library_bytes:
            self._library_bytes, self._spans = library_bytes, []
            piece = _CHUNK_BYTES // _ENTRY_BYTES * mmap.PAGESIZE
            with open("/proc/self/maps", errors="replace") as maps:
                for found in filter(None, map(_CODE_OF_A_FILE.match, maps)):
                    start, end = int(found[1], 16), int(found[2], 16)
                    self._spans += [(at, min(at + piece, end)) for at in range(start, end, piece)]
        return self._spans
