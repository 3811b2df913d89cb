"""Two processes that trade their cores."""

import os
import subprocess
import sys

import pytest

from opwatch.measure.trading import trading_cores

pytestmark = pytest.mark.quick

# After a line of input it starts a child, which ends once it has been on two cores, one at a time.
WANDERER = """
import os, sys, time
sys.stdin.readline()
if not os.fork():
    seen = set()
    while len(seen) < 2:
        cores = os.sched_getaffinity(0)
        seen |= cores if len(cores) == 1 else set()
        time.sleep(0.01)
    print(*sorted(seen), flush=True)
    os._exit(0)
sys.stdin.read()
"""


def test_both_get_both_cores_with_their_children_and_end_at_home_even_if_one_dies():
    home, spare = sorted(os.sched_getaffinity(0))[:2]
    command, pipes = [sys.executable, "-c", WANDERER], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        os.sched_setaffinity(first.pid, [home])
        os.sched_setaffinity(second.pid, [spare])
        for each in (first, second):
            each.stdin.write(b"\n")
            each.stdin.flush()
        with trading_cores([first.pid, second.pid], home, spare):
            assert [each.stdout.readline().split() for each in (first, second)] == [[b"%d" % home, b"%d" % spare]] * 2
            first.kill()
            first.wait()
        assert os.sched_getaffinity(second.pid) == {home}
