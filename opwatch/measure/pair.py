"""Two newly started processes, one for each build, that share their cores."""

import contextlib
import math
import os
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from opwatch import room
from opwatch.builds import process
from opwatch.builds.build import Build
from opwatch.measure import host
from opwatch.measure.trading import trading_cores
from opwatch.measure.workers import Worker
from opwatch.probe.baton import GO, STOP
from opwatch.settings import MeasureSettings

GRACE_SECONDS = 1  # for a process that only waited for its turn to say so
MOST_AHEAD = 3  # pairs; a confirmation of a few cases uses them up about that much faster than they start


class Pair:
    """Both start importing at once; `settle` waits for that."""

    def __init__(
        self,
        number: int,
        builds: Mapping[str, Build],
        threads: Mapping[str, int],
        settings: MeasureSettings,
        steadied: bool = True,
    ) -> None:
        self.number, self._timeout = number, settings.timeout_seconds
        self.workers: dict[str, Worker] = {}
        self.spare_core: int | None = None  # where one side can do untimed work while the other does its own
        self._cores: list[int] = []
        self._batons: dict[str, tuple[str, int]] = {}  # a named pipe for each side, and our own end of it
        with contextlib.ExitStack() as stack:
            stack.enter_context(self)
            for side in random.sample(list(builds), len(builds)):
                self.workers[side] = Worker(builds[side], threads[side], settings, steadied=steadied)
            stack.pop_all()

    def settle(self, cores: list[int], folder: str) -> None:
        self._cores = cores
        for side, worker in self.workers.items():
            os.mkfifo(path := f"{folder}/baton-{self.number}-{side}")
            self._batons[side] = path, os.open(path, os.O_RDWR | os.O_NONBLOCK)
            with worker.awake():
                worker.settle(cores, folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers.values():
            worker.close()
        for path, end in self._batons.values():
            os.close(end)
            os.unlink(path)

    def kill(self) -> None:
        """From any thread. The one that uses the pair then sees its processes die."""
        for worker in self.workers.values():
            worker.process.kill()

    def sharing_cores_evenly(self, order: Sequence[str]) -> contextlib.AbstractContextManager[None]:
        """For timed work that the sides do at once, the second of them on the spare core."""
        if self.spare_core is None:
            return contextlib.nullcontext()
        return trading_cores([self.workers[side].pid for side in order], self._cores[0], self.spare_core)

    def pass_baton(self, order: Sequence[str], **request: int) -> dict[str, Any]:
        """Have the sides take turns with no word from us in between. Returns each one's reply, or its ProbeError.

        A side's reply is None if the other failed, since it is then told to stop waiting.
        """
        for side, other in (order, order[::-1]):
            paths = {"own": self._batons[side][0], "other": self._batons[other][0]}
            self.workers[side].process.send("take_turns", **paths, leads=side == order[0], **request)
        os.write(self._batons[order[0]][1], GO)
        replies = dict(self._replies())
        for _, end in self._batons.values():
            with contextlib.suppress(BlockingIOError):
                os.read(end, 16)
        return {side: replies[side] for side in order}

    def _replies(self) -> Iterator[tuple[str, Any]]:
        processes = {worker.process: side for side, worker in self.workers.items()}
        first = process.first_to_answer(processes, self._timeout)
        if not first:
            self._stop_waiting()
        for each in sorted(processes, key=lambda each: each is not first):
            try:
                yield processes[each], each.receive(self._timeout, None if first else GRACE_SECONDS)
            except process.ProbeError as error:
                self._stop_waiting()
                yield processes[each], error

    def _stop_waiting(self) -> None:
        for _, end in self._batons.values():
            os.write(end, STOP)


class PairSupply:
    """New pairs, one after another. Given idle cores, it starts the next ones there before they are asked for."""

    def __init__(
        self,
        numbers: Iterator[int],
        builds: Mapping[str, Build],
        threads: Mapping[str, int],
        settings: MeasureSettings,
        idle_cores: list[int],
        steadied: bool,
    ) -> None:
        self._start: Callable[[], Pair] = lambda: Pair(next(numbers), builds, threads, settings, steadied)
        self._idle_cores = idle_cores
        fitting = room.available_bytes() // (2 * settings.memory_mb << 20) - 1
        cores = min(len(idle_cores), (room.cpu_quota() or math.inf) - 1)
        self._ahead = int(min(MOST_AHEAD, cores // 2, fitting))
        self._started: list[Pair] = []

    def take(self) -> Pair:
        """The caller closes it."""
        if self._ahead < 1:
            return self._start()
        with host.pinned(self._idle_cores):
            while len(self._started) <= self._ahead:
                self._started.append(self._start())
        return self._started.pop(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as stack:
            for pair in self._started:
                stack.enter_context(pair)
