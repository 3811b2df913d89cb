"""The two sides' turns on a GPU: a call's time on the device and its latency, both taken at a steady clock."""

import contextlib
import math
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

import pynvml

from opwatch.measure import gpu
from opwatch.measure.turns import Effort, Round, Turns
from opwatch.verdicts.metrics import DEVICE, TIME, log_ratio
from opwatch.verdicts.samples import BASELINE, CANDIDATE, SIDES

THROTTLED = 0.75  # of the highest clock so far; NVIDIA's nvbench draws the line at the same share
STEADY = 1.02  # a clock that moves by more within a round has favoured one side
MAX_RETAKES, COOLING_SECONDS = 10, 0.05
# Calls share a pair of events, so that the events' own few microseconds hardly count.
DEVICE_BATCH_NS, MAX_DEVICE_BATCH = 300_000, 8
# The host's head start, in which it queues a batch. It grows until it does, up to a few times the batch's latency.
LEAST_START_NS, USUAL_START_NS, PATIENT_START_NS, START_GROWTH = 100_000, 2_000_000, 5_000_000, 4
NOT_APART = "its time on the GPU cannot be told from the host's, as when a call waits for its own result"

Each = Callable[..., dict[str, Any]]  # makes a request of each side in turn, and gives the replies of those that live


class Clock:
    """The clock of a GPU's cores. Reading it takes microseconds, where nvidia-smi would take longer than a round."""

    def __init__(self, ctx: str) -> None:
        self.steady_readings: list[int] = []
        self._highest, self._handle = 0, None
        with contextlib.suppress(pynvml.NVMLError, ValueError):  # a driver that doesn't say costs no measurement
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByIndex(int(gpu.card_of(ctx)))

    def mhz(self) -> int | None:
        if self._handle is None:
            return None
        try:
            reading = int(pynvml.nvmlDeviceGetClockInfo(self._handle, pynvml.NVML_CLOCK_SM))
        except pynvml.NVMLError:
            return None
        self._highest = max(self._highest, reading)
        return reading

    def is_throttled(self, reading: int) -> bool:
        return reading < THROTTLED * self._highest

    def settle_at(self, reading: int) -> None:
        """It does not recover, so this is the clock at which the GPU now works, for both sides alike."""
        self._highest = reading


class GpuRounds:
    def __init__(self, each: Each, clock: Clock, metrics: Collection[str], turns: Turns, slowest_ns: float) -> None:
        """`slowest_ns` is the latency of a call on the slower side."""
        self._each, self._clock, self._turns = each, clock, turns
        self._calls = turns.calls * turns.in_a_sample if TIME in metrics else 0
        self.device_calls = (
            min(MAX_DEVICE_BATCH, math.ceil(DEVICE_BATCH_NS / turns.pace_ns)) if DEVICE in metrics else 0
        )
        batch_ns = self.device_calls * slowest_ns
        self._head_start_ns = min(USUAL_START_NS, LEAST_START_NS + 1.5 * batch_ns)
        self._longest_start_ns = max(PATIENT_START_NS, 3 * batch_ns)
        self._retakes = MAX_RETAKES
        self.latencies: list[Round] = []
        self.device_times: list[dict[str, float]] = []  # each side's, with the leader first
        self.left_out: str | None = None  # why there is no time on the device

    def take(self, effort: Effort) -> None:
        start, done = time.monotonic(), 0
        while self._calls or self.device_calls:
            if not (replies := self._steady_round()):
                return
            if self.device_calls and not self._has_device_times(replies):
                start = time.monotonic()
                continue
            if self.device_calls:
                self.device_times.append({side: reply["device_ns"] for side, reply in replies.items()})
            if self._calls:
                self.latencies.append({side: reply["latency"] for side, reply in replies.items()})
            done += 1
            if len(replies) < len(SIDES):
                if done >= effort.rounds:
                    return
            elif all(effort.is_met(ratios, time.monotonic() - start) for ratios in self._log_ratios() if ratios):
                return

    def _steady_round(self) -> dict[str, Any]:
        while True:
            before = self._clock.mhz()
            replies = self._each(
                "gpu_turn",
                device_calls=self.device_calls,
                head_start_ns=self._head_start_ns,
                calls=self._calls,
                batch=self._turns.batch,
            )
            after = self._clock.mhz()
            if not (replies and before and after):
                return replies
            is_throttled = self._clock.is_throttled(min(before, after))
            if not is_throttled and max(before, after) <= STEADY * min(before, after):
                self._clock.steady_readings.append(after)
                return replies
            if not self._retakes:
                self._clock.settle_at(after)
                return replies
            self._retakes -= 1
            if self._clock.is_throttled(after):
                time.sleep(COOLING_SECONDS)

    def _has_device_times(self, replies: dict[str, Any]) -> bool:
        """If not, the next round gives the host a longer start, or does without them."""
        if all(reply["device_ns"] is not None for reply in replies.values()):
            return True
        if self._head_start_ns < self._longest_start_ns:
            self._head_start_ns *= START_GROWTH
        else:
            self.device_calls, self.device_times, self.left_out = 0, [], NOT_APART
        return False

    def _log_ratios(self) -> list[Sequence[float]]:
        latencies = [log_ratio(TIME, each[BASELINE][0], each[CANDIDATE][0]) for each in self.latencies]
        return [latencies, [log_ratio(DEVICE, each[BASELINE], each[CANDIDATE]) for each in self.device_times]]
