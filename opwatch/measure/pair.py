"""One process pair's turn at one subject: its answers, its times in alternation, and its memory."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.measure.answers import Answers
from opwatch.measure.workers import Worker
from opwatch.verdicts.samples import MEMORY, OUTPUT, SIDES, TIME, Sample, block_ratios

SAMPLE_NS = 600_000  # short, because the host's speed wanders within milliseconds
# The other side's sample empties the caches, and they take about five calls to fill again. Timed cold, a memory-bound
# case hides most of a kernel's slowdown. In calls too long to be primed within this time, refilling matters little.
PRIMING_CALLS, PRIMING_NS = 5, 3_500_000
MAX_BLOCKS = 64


@dataclass(frozen=True)
class Effort:
    """Sample until the pair's log ratio has this standard error, or for this long."""

    precision: float
    seconds: float
    min_blocks: int = 1


@dataclass(frozen=True)
class Pair:
    number: int
    workers: dict[str, Worker]
    spare_core: int | None  # where one side can do untimed work while the other does its own


class Turn:
    def __init__(self, pair: Pair, order: Sequence[str], case: Case, phase: str) -> None:
        self._pair, self._case, self._phase = pair, case, phase
        self._live = list(order)
        self.samples: list[Sample] = []
        self.spoiled = False  # a process died, so the pair is over

    def take(self, metrics: set[str], effort: Effort, answers: Answers) -> None:
        prepared = self._untimed(
            "prepare", case=self._case.model_dump(), phase=self._phase, keep_answer=OUTPUT in metrics
        )
        if OUTPUT in metrics and len(prepared) == len(SIDES):
            digests = {side: reply["digest"] for side, reply in prepared.items()}
            for side, found in answers.compare(self._case, self._phase, digests, self._save_answer).items():
                self._record(OUTPUT, side, value=found.tolerances, reason=found.reason)
        if TIME in metrics and prepared:
            self._alternate([reply["call_ns"] for reply in prepared.values()], effort)
        if MEMORY in metrics:  # last, since it empties the heap
            for side, peak in self._untimed("peak_memory").items():
                self._record(MEMORY, side, value=float(peak))

    def _alternate(self, call_ns: list[float], effort: Effort) -> None:
        # The same counts for both sides, so that the sync weighs the same on each; fewer if one is far slower.
        pace = max(min(call_ns), max(call_ns) / 20)
        priming = min(PRIMING_CALLS, int(PRIMING_NS / pace))
        calls = max(1, int(SAMPLE_NS / pace), (priming + 1) // 2)
        times: dict[str, list[float]] = {side: [] for side in SIDES}
        end = time.monotonic() + effort.seconds
        for block in range(MAX_BLOCKS):
            for number in (2 * block, 2 * block + 1):
                replies = self._each(
                    lambda worker: worker.ask("sample", calls=calls, priming=priming), reverse=number % 2 == 1
                )
                for position, (side, (wall, cpu, faults)) in enumerate(replies.items()):
                    times[side].append(wall)
                    self._record(
                        TIME,
                        side,
                        round=number,
                        position=position,
                        value=wall,
                        calls=calls,
                        cpu_ns=cpu,
                        page_faults=faults,
                    )
            enough = time.monotonic() > end or _is_precise(block_ratios(*times.values()), effort.precision)
            if not self._live or (enough and block + 1 >= effort.min_blocks):
                return

    def _untimed(self, method: str, **arguments: Any) -> dict[str, Any]:
        if self._pair.spare_core is None:
            return self._each(lambda worker: worker.ask(method, **arguments, elsewhere=None))
        for side, elsewhere in zip(self._live, (None, [self._pair.spare_core]), strict=False):
            self._pair.workers[side].process.send(method, **arguments, elsewhere=elsewhere)
        return self._each(Worker.receive)

    def _each(self, request: Callable[[Worker], Any], reverse: bool = False) -> dict[str, Any]:
        replies = {side: self._ask(side, request) for side in self._live[:: -1 if reverse else 1]}
        return {side: reply for side, reply in replies.items() if side in self._live}

    def _ask(self, side: str, request: Callable[[Worker], Any]) -> Any:
        worker = self._pair.workers[side]
        spins = self._case.threads > 1  # idle OpenMP threads spin, on the cores that the other side needs
        if spins:
            worker.process.resume()
        try:
            return request(worker)
        except ProbeError as error:
            self._live.remove(side)
            self.spoiled |= error.is_fatal
            self._record(OUTPUT, side, status=error.status, reason=error.reason)
            return None
        finally:
            if spins:
                worker.process.pause()

    def _save_answer(self, side: str, path: str) -> bool:
        self._ask(side, lambda worker: worker.ask("save_answer", path=path))
        return side in self._live

    def _record(self, metric: str, side: str, **fields: Any) -> None:
        self.samples.append(Sample(self._case.id, self._phase, metric, side, self._pair.number, **fields))


def _is_precise(blocks: list[float], precision: float) -> bool:
    if len(blocks) < 4:
        return False
    mean = statistics.fmean(blocks)
    return sum((block - mean) ** 2 for block in blocks) / (len(blocks) - 1) / len(blocks) <= precision**2
