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

_CODE_OF_A_FILE = re.compile(r"^(\w+)-(\w+) r-xp \w+ \S+ \d+ +/", re.MULTILINE)  # a line of /proc/self/maps
_ENTRY_BYTES, _FLAGS_FROM = 8, 61  # of a page's entry in /proc/self/pagemap
_PRESENT_AND_SHARED = 0b101
_MADV_DONTNEED = 4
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
                    os.pwrite(memory.fileno(), os.pread(memory.fileno(), size, start), start)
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
        """They are read again when a library has been loaded."""
        library_bytes = status_bytes("VmLib")
        if library_bytes != self._library_bytes:
            with open("/proc/self/maps", errors="replace") as maps:
                found = _CODE_OF_A_FILE.findall(maps.read())
            self._library_bytes, self._spans = library_bytes, [(int(start, 16), int(end, 16)) for start, end in found]
        return self._spans
