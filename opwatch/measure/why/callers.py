"""Which functions a busy process is inside of, found by stopping it and reading its stacks."""

import bisect
import contextlib
import math
import os
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from opwatch.builds.process import ProbeProcess, first_to_answer
from opwatch.measure.workers import Worker

LOOKS, ROUND_NS = 40, 50e6
MOST_STOPS, MOST_ROUNDS = 200, 8  # on a busy host, a round outlasts many more intervals than were planned
RED_ZONE = 128  # bytes beyond a stack's top that a function may use
STACK_BYTES = 16_384  # from its top, which holds the innermost few dozen calls
_CODE = re.compile(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(/.*)$", re.MULTILINE)


class FileOffset(NamedTuple):
    path: str
    offset: int


class Look(NamedTuple):
    """One thread at one moment."""

    running: FileOffset
    # Each place in code that its stack points to: where its calls will return, and leftovers of earlier calls.
    stacked: set[FileOffset]


class _Thread(NamedTuple):
    is_working: bool  # and not in a system call
    stack_top: int
    instruction: int


class CodeMap:
    """The files whose code a process has in its memory."""

    def __init__(self, pid: int) -> None:
        listed = _CODE.findall(os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()))
        self._parts = [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset, path in listed]
        self._starts = [part[0] for part in self._parts]

    def paths(self) -> set[str]:
        return {part[3] for part in self._parts}

    def find(self, address: int) -> FileOffset | None:
        """None for the kernel's code, for generated code, and for anything that is not code."""
        start, end, offset, path = self._parts[bisect.bisect(self._starts, address) - 1]
        return FileOffset(path, address - start + offset) if start <= address < end else None


def looks(worker: Worker, code: CodeMap, call_ns: float, is_wanted: Callable[[Look], bool]) -> list[Look]:
    """At even intervals while the worker calls its prepared case, in rounds until one look is wanted.

    `call_ns` is a call's CPU time.
    """
    process, calls = worker.process, math.ceil(ROUND_NS / call_ns)
    found: list[Look] = []
    with worker.awake(), open(f"/proc/{worker.pid}/mem", "r+b", buffering=0) as memory:
        with _paused(process):
            # Earlier cases have left their callers in the unused part of each stack, where new frames would show them.
            for thread in _threads(worker.pid):
                os.pwrite(memory.fileno(), bytes(STACK_BYTES), thread.stack_top - RED_ZONE - STACK_BYTES)
        for _ in range(MOST_ROUNDS):
            process.send("sample", calls=calls)
            try:
                found += _during_the_calls(worker, memory.fileno(), code, calls * call_ns / 1e9 / LOOKS)
            finally:
                worker.receive()
            if any(map(is_wanted, found)):
                break
    return found


def _during_the_calls(worker: Worker, memory: int, code: CodeMap, interval: float) -> Iterator[Look]:
    latest: list[Look] = []
    for _ in range(MOST_STOPS):
        if first_to_answer([worker.process], interval):
            return
        with _paused(worker.process):
            earlier, latest = latest, list(_look(worker.pid, memory, code))
        yield from (look for look in latest if look not in earlier)  # on a busy host, it may not have run since


@contextlib.contextmanager
def _paused(process: ProbeProcess) -> Iterator[None]:
    process.pause()
    try:
        yield
    finally:
        process.resume()


def _look(pid: int, memory: int, code: CodeMap) -> Iterator[Look]:
    for thread in _threads(pid):
        if thread.is_working and (running := code.find(thread.instruction)):
            stack = os.pread(memory, STACK_BYTES, thread.stack_top)
            words = {word for (word,) in struct.iter_unpack("<Q", stack[: len(stack) // 8 * 8])}
            yield Look(running, set(filter(None, map(code.find, words))))


def _threads(pid: int) -> Iterator[_Thread]:
    """Those that have come to rest. Each one's line has its system call or -1, and ends with two registers."""
    for folder in Path(f"/proc/{pid}/task").iterdir():
        call, *numbers = (folder / "syscall").read_text().split()
        if numbers:
            yield _Thread(call == "-1", stack_top=int(numbers[-2], 16), instruction=int(numbers[-1], 16))
