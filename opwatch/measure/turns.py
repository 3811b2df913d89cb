"""How finely the two sides alternate, and for how long. docs/method.md says why."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from opwatch.verdicts.estimate import middle_half

# A sync costs as much as a short call, and would hide a part of its slowdown. So such calls share one, in a batch.
BATCH_NS, MAX_BATCH = 250_000, 6
# A turn's first call refills the caches and the branch predictor after the other side's turn, so it never counts.
ONE_CALL_NS = 1_500_000  # from here on, that refill is lost in the call
# Except where data streams from the last-level cache, which takes about five calls to fill. Timed cold, such a case
# hides much of a kernel's slowdown.
STREAMED_BYTES, BYTES_A_NS, REFILL_NS, REFILL_CALLS = 4 << 20, 4, 3_500_000, 7
SAMPLE_NS, MAX_ROUNDS = 600_000, 24
WARM_UP_NS = 800_000
LEAST_ROUNDS = 5  # where there is time, since fewer often agree by chance
HURRIED_ROUNDS = 3  # where there is none
OVERRUN = 10  # times the effort's seconds, after which those are enough for any effort
FINEST = 0.004  # two processes of one build differ by more than this, however long they are sampled
SHARE_OF_CHANGE = 0.08  # a large change needs no more precision than this
ROUGH = 0.025  # a pair with a larger standard error mostly leads to further pairs, which cost more than further rounds

Round = dict[str, Sequence[float]]  # each side's wall time, CPU time and page faults, with the leader first


@dataclass(frozen=True)
class Effort:
    """Sample until the pair's log ratio has this standard error, or for this long, but allow this many rounds."""

    precision: float
    seconds: float
    rounds: int = HURRIED_ROUNDS
    patience: float = 0  # seconds, for as long as the ratio is still rough
    depth: int = 1  # lengthens the turns of a streaming case, for warmer caches and so a truer size of a change

    def finer(self, factor: float) -> Self:
        precision = max(min(FINEST, self.precision), self.precision / factor)
        return replace(self, precision=precision, seconds=self.seconds * (self.precision / precision) ** 2)

    def lasting(self, seconds: float) -> Self:
        """Finer, if that much time is to be had."""
        return self.finer(math.sqrt(max(1, seconds / self.seconds)))

    def is_met(self, log_ratios: Sequence[float], seconds: float) -> bool:
        """After rounds that gave these ratios, and took this long."""
        (centre, error), count = middle_half(log_ratios), len(log_ratios)
        is_precise = error <= max(self.precision, SHARE_OF_CHANGE * abs(centre))
        if count >= 2 * MAX_ROUNDS:
            return True
        if seconds <= self.seconds:
            return is_precise and count >= LEAST_ROUNDS
        doubt = error if count >= LEAST_ROUNDS else (max(log_ratios) - min(log_ratios)) / count
        is_rough = doubt > max(ROUGH, 2 * SHARE_OF_CHANGE * abs(centre)) and seconds < self.patience
        rounds = self.rounds if seconds < OVERRUN * self.seconds else HURRIED_ROUNDS
        return not is_rough and (is_precise or count >= rounds)


class Turns(NamedTuple):
    """One side's sample. It is the same for both, so that the switch between them weighs the same on each."""

    in_a_sample: int
    calls: int  # that are timed in each
    batch: int  # of those, to one sync
    pace_ns: float  # of the calls that it was made for
    by_baton: bool

    @property
    def batches(self) -> int:
        return self.in_a_sample * self.calls // self.batch

    @property
    def round_seconds(self) -> float:
        return 2 * self.in_a_sample * self.calls * self.pace_ns / 1e9

    def warm_ups(self, rounds_done: int) -> int:
        """Turns that don't count. Python, the engine and the caches take a while to settle into a new case."""
        return int((WARM_UP_NS / 3 if rounds_done else WARM_UP_NS) / (self.calls * self.pace_ns))

    @classmethod
    def suiting(cls, call_ns: Collection[float], moved_bytes: int, effort: Effort, by_baton: bool) -> Self:
        """`call_ns` has each side's time. Without a baton, the driver gives each turn, and a turn is a sample."""
        pace = max(min(call_ns), max(call_ns) / 20)  # the faster side's, unless that would keep the other busy for long
        batch = min(MAX_BATCH, math.ceil(BATCH_NS / pace))
        calls = 1 if pace > ONE_CALL_NS else max(2, batch)
        if moved_bytes >= max(STREAMED_BYTES, BYTES_A_NS * pace):
            batch = 1  # or the outputs of a batch would push each other out of the cache
            calls = max(calls, min(effort.depth * REFILL_CALLS, 1 + int(effort.depth * REFILL_NS / pace)))
        wanted = int(max(SAMPLE_NS, effort.seconds * 1e9 / 2 / MAX_ROUNDS) / pace)
        if by_baton and calls * pace < 2 * ONE_CALL_NS and calls > 1:
            return cls(max(1, round(wanted / calls)), calls, batch, pace, by_baton)
        return cls(1, max(calls, int(SAMPLE_NS / pace) // batch * batch), batch, pace, by_baton=False)
