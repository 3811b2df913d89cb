"""The rounds on a GPU, with a scripted clock and scripted replies."""

import itertools
import types

import pytest

from opwatch.measure import gpu, gpu_rounds
from opwatch.measure.gpu_rounds import NOT_APART, Clock, GpuRounds
from opwatch.measure.turns import Effort, Turns
from opwatch.verdicts.samples import SIDES

pytestmark = pytest.mark.quick
EFFORT = Effort(precision=0.01, seconds=60)


def rounds_with(monkeypatch, clocks, host_ns=0, quick_rounds=0):
    """Round by round, the clock goes through `clocks` and stays at the last. A kernel takes 1e8 ns for each MHz."""
    coming, now = itertools.chain(clocks, itertools.repeat(clocks[-1])), [clocks[0]]
    library = types.SimpleNamespace(
        NVMLError=OSError,
        NVML_CLOCK_SM=1,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetClockInfo=lambda *_: now[0],
    )
    monkeypatch.setattr(gpu_rounds, "pynvml", library)
    monkeypatch.setattr(gpu_rounds, "COOLING_SECONDS", 0)
    monkeypatch.setattr(gpu, "card_of", lambda _: "0")

    numbers = itertools.count()

    def each(method, device_calls, head_start_ns, **_):
        now[0] = next(coming)
        is_queued = device_calls and (head_start_ns > host_ns or next(numbers) < quick_rounds)
        reply = {"device_ns": 1e8 / now[0] if is_queued else None, "latency": (2e8 / now[0], 0, 0)}
        return dict.fromkeys(SIDES, reply)

    rounds = GpuRounds(each, Clock("gpu(0)"), {"time", "device"}, Turns.suiting([1e5], 0, EFFORT, False), 1e5)
    rounds.take(EFFORT)
    return rounds


def test_a_round_at_a_throttled_or_moving_clock_is_taken_again(monkeypatch):
    rounds = rounds_with(monkeypatch, [2000, 1000, 1000, 1000, 1900, 2000])
    assert [each["baseline"] for each in rounds.device_times] == [5e4] * 5
    assert [each["baseline"][0] for each in rounds.latencies] == [1e5] * 5


def test_a_clock_that_stays_low_is_the_one_at_which_both_sides_are_measured(monkeypatch):
    rounds = rounds_with(monkeypatch, [2000, 1000])
    assert [each["candidate"] for each in rounds.device_times] == [5e4, 1e5, 1e5, 1e5, 1e5]


def test_a_slow_host_gets_a_longer_start_and_a_call_that_waits_keeps_only_its_latency(monkeypatch):
    slow = rounds_with(monkeypatch, [2000], host_ns=4e6)
    assert (len(slow.device_times), slow.left_out) == (5, None)
    for quick_rounds in (0, 2):
        waiting = rounds_with(monkeypatch, [2000], float("inf"), quick_rounds)
        assert (waiting.device_times, waiting.left_out, len(waiting.latencies)) == ([], NOT_APART, 5)
