"""The host's lock, on files of the test's own."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from opwatch import hostlock, hostqueue
from opwatch.pipeline.lab import Lab
from opwatch.pipeline.run import suspects
from tests.support.site import Site

pytestmark = pytest.mark.quick

# Its arguments are the folder of the locks, its name, and the code to run. Root becomes another user.
USER = """
import encodings.ascii, os, signal, sys
from opwatch import hostlock, hostqueue, progress
folder, name, code = sys.argv[1:]
hostlock.LOCK, hostlock.NOTICE, hostqueue.QUEUE = (f"{folder}/{each}" for each in ("lock", "notice", "queue"))
hostlock.STOPPED_SECONDS = hostqueue.GAP_SECONDS = 3600
hostlock.FileLock(f"{folder}/{name}").acquire()  # it imports all that it needs
if os.getuid() == 0:
    os.setuid(65534)
def take():
    with hostlock.exclusive(), open(f"{folder}/order", "a") as order:
        order.write(name)
exec(code)
"""


class Users:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        (folder / "order").touch()
        (folder / "order").chmod(0o666)

    def start(self, name, code="take()"):
        command = [sys.executable, "-c", USER, self.folder, name, code]
        self.started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return self.started[-1]

    def waiting(self, name, code="take()"):
        process = self.start(name, code)
        assert process.stderr.readline().startswith("Waiting for")
        return process

    def order(self, *finishing):
        """The names of those who have had the host, once these have ended."""
        assert [process.wait(60) for process in finishing] == [0] * len(finishing)
        return (self.folder / "order").read_text()


@pytest.fixture
def users(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)  # as /tmp is
        monkeypatch.setattr(hostlock, "LOCK", f"{folder}/lock")
        monkeypatch.setattr(hostlock, "NOTICE", f"{folder}/notice")
        monkeypatch.setattr(hostqueue, "QUEUE", f"{folder}/queue")
        monkeypatch.setattr(hostqueue, "GAP_SECONDS", 3600)
        yield (users := Users(Path(folder)))
        for process in users.started:
            process.kill()
            process.communicate()


def test_whoever_waits_is_told_for_what_and_for_how_long(users):
    def said(pattern):
        return any(re.fullmatch(f"Waiting for this host, which has been {pattern}\n", next(lines)) for _ in range(50))

    with hostlock.exclusive("measuring v1 mkl", at_most_seconds=3300):
        waiting = users.start("a", "progress.REMINDER_SECONDS = 0.1; take()")
        lines = iter(waiting.stderr)
        assert said(r"measuring v1 mkl for \d+ s: at most 5\d min left")
        with hostlock.exclusive("compiling abc (mkl)"):
            hostlock.report("120 of 447 steps", 9000)
            assert said(r"compiling abc \(mkl\) for \d+ s: 120 of 447 steps, about 2.5 h left")
        assert said("measuring v1 mkl .*")
    assert users.order(waiting) == "a"


def test_waiters_get_the_host_in_order_and_a_dead_one_holds_nobody_up(users):
    with hostlock.exclusive():
        first = users.waiting("a", "hostlock.POLL_SECONDS = 0.5; take()")  # the others would always be quicker
        dead, *others = (users.waiting(name) for name in "xbc")
        dead.kill()
    assert users.order(first, *others) == "abc"


def test_a_stopped_waiter_is_passed(users):
    with hostlock.exclusive():
        stopped = users.waiting("a")
        second = users.waiting("b", "hostlock.STOPPED_SECONDS = 0.2; take()")
        stopped.send_signal(signal.SIGSTOP)
    assert users.order(second) == "b"
    stopped.send_signal(signal.SIGCONT)
    assert users.order(stopped) == "ba"


def test_a_night_keeps_the_host_from_task_to_task_until_it_gives_it_up(users):
    task = "with hostlock.keeping('night', hands_on=True): take()"
    users.order(users.start("a", task))
    waiter = users.waiting("w")
    assert users.order(users.start("b", task)) == "ab"
    hostlock.give_up("another night")
    assert users.order(users.start("c", task)) == "abc"
    hostlock.give_up("night")
    assert users.order(waiter) == "abcw"


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), signal.SIGKILL)", "sys.exit()"])
def test_a_task_that_is_killed_or_stopped_keeps_nothing(users, end):
    with hostlock.keeping("night", hands_on=True), hostlock.exclusive():
        pass
    users.start("a", f"with hostlock.keeping('night', hands_on=True): take(); {end}").wait()
    assert users.order(users.start("w")) == "aw"


def test_a_night_whose_next_task_never_comes_loses_the_host(users):
    with hostlock.keeping("night", hands_on=True), hostlock.exclusive():
        pass
    assert users.order(users.start("w", "hostqueue.GAP_SECONDS = 0.2; take()")) == "w"


def test_a_comparison_keeps_the_host_between_its_screen_and_its_confirmation(users, monkeypatch):
    site, name_suspects, waiters = Site(monkeypatch), suspects.name_suspects, []
    site.lab.exclusive, site.lab.keeping = Lab().exclusive, Lab().keeping
    site.commit(exp=2)

    def name_them_while_another_asks(*arguments):
        waiters.append(users.waiting("w"))
        name_suspects(*arguments)

    def clues(*_):
        assert users.order() == ""
        return site.lab.found_clues

    monkeypatch.setattr(suspects, "name_suspects", name_them_while_another_asks)
    monkeypatch.setattr(site.lab, "clues", clues)
    assert site.run("compare", site.baseline, site.head)[0] == 1
    assert users.order(*waiters) == "w"
