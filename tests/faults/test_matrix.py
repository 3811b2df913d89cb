"""Each fault is injected into a real night. docs/faults.md lists them."""

import concurrent.futures
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from opwatch.pipeline.dates import now
from tests.support import stages
from tests.support.builds import OLD, obtain
from tests.support.commands import OPWATCH, ROOT, opwatch
from tests.support.relay import DROP, LOSE_REPLY
from tests.support.scheduler import finished_run, up

acceptance = pytest.mark.acceptance
# A request that each stage makes when it is nearly done.
STAGES = {
    "plan": r"/night\.json",
    "build": r"/builds\.json",
    "benchmark": r"/benchmark_ours\.parquet",
    "suspects": r"/suspects\.json",
    "confirm": r"/confirm\.parquet",
    "publish": r"/opwatch/runs/",
    "issues": r"\.filed-",
    "report": r"/reports/",
}


def is_create(request):
    return request.method == "POST" and request.path.endswith("/issues") and b"title" in request.body


@contextlib.contextmanager
def night_that_has_reached(words):
    with subprocess.Popen([*OPWATCH, "nightly"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as night:
        next(line for line in night.stdout if words in line)
        yield night
        night.said = night.stdout.read()
    assert "Traceback" not in night.said


def trigger(api):
    api.post("/dagRuns", json={"logical_date": None}).raise_for_status()


@acceptance
def test_a_worker_killed_in_each_stage(site):
    spared = dict(STAGES)

    def kill_its_task(request):
        stage = next((name for name, path in spared.items() if re.search(path, request.path)), None)
        if request.method == "PUT" and spared.pop(stage, None):
            (pid,) = {each.pid for each in psutil.net_connections() if each.laddr.port == request.port and each.pid}
            (psutil.Process(pid).parent() if stage == "benchmark" else psutil.Process(pid)).kill()
            return DROP
        return None

    site.configure(retries=1)
    with up() as api:
        site.store.fault = kill_its_task
        trigger(api)
        # Airflow takes five minutes to miss the heartbeat of the worker that is killed whole.
        assert (finished_run(api, "manual", 1200)["state"], spared) == ("success", {})
    site.assert_sound()


@acceptance
def test_the_scheduler_restarted(site):
    reached, stopped = threading.Event(), threading.Event()

    def hold(request):
        if request.method == "PUT" and re.search(STAGES["confirm"], request.path) and not stopped.is_set():
            reached.set()
            stopped.wait(120)
            return DROP
        return None

    site.configure(retries=1)
    site.store.fault = hold
    with up() as api:
        trigger(api)
        assert reached.wait(400)
    stopped.set()
    with up() as api:
        assert finished_run(api, "manual", 600)["state"] == "success"
    site.assert_sound()


def test_every_task_delivered_twice(site):
    both_are_filing = threading.Barrier(2)

    def meet(request):
        if is_create(request):
            with contextlib.suppress(threading.BrokenBarrierError):
                both_are_filing.wait(5)

    site.tracker.fault = meet
    code = "from tests.support import stages; stages.run_night(None, night='same')"
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    twins = [subprocess.Popen([sys.executable, "-c", code], env=environment) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    site.assert_sound()


@acceptance
def test_the_nightly_and_a_backfill_publishing_at_once(site):
    measured = [stages.measure(str(now().date()), origin) for origin in ("nightly", "backfill")]
    both_have_concluded = threading.Barrier(2)

    def meet(request):
        if request.method == "PUT" and re.search(STAGES["publish"], request.path):
            both_have_concluded.wait(60)

    site.store.fault = meet
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert [summary.missing for summary in pool.map(lambda night: stages.finish(*night), measured)] == [[], []]
    site.assert_sound(complete_runs=2)


@acceptance
def test_s3_down(site):
    with night_that_has_reached("confirming") as night:
        site.store.fault = lambda _: DROP
    assert (night.returncode, "Cannot reach s3://" in night.said) == (3, True)
    (call,) = site.webhook.requests
    assert "Cannot reach s3://" in json.loads(call.body)["text"]
    site.store.mend()
    opwatch("nightly")
    site.assert_sound()


@acceptance
def test_s3_slow(site):
    stalls = [65]  # past the client's patience

    def dawdle(request):
        is_last = request.method == "PUT" and re.search(STAGES["publish"], request.path)
        time.sleep(stalls.pop() if is_last and stalls else 0.1)

    site.store.fault = dawdle
    opwatch("nightly")
    assert stalls == []
    site.assert_sound()


@acceptance
def test_s3_loses_the_first_reply_to_every_write(site):
    def lose_the_first(request):
        tries = [each for each in site.store.requests if each[:2] == request[:2]]
        return LOSE_REPLY if request.method != "GET" and len(tries) == 1 else None

    site.store.fault = lose_the_first
    opwatch("nightly")
    site.assert_sound()


@acceptance
def test_a_full_disk(site):
    (disk := Path("disk").absolute()).mkdir()
    site.configure(folder=disk)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "opwatch-test", disk], check=True)
    try:
        with night_that_has_reached("confirming") as night, pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(4 << 20))
        assert (night.returncode, "No space left on device" in night.said) == (3, True)
        (disk / "filler").unlink()
        opwatch("nightly")
        site.assert_sound()
    finally:
        subprocess.run(["umount", disk], check=True)


@acceptance
def test_a_corrupt_cached_build(site, monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    library = Path(obtain(OLD).library)
    library.unlink()  # it is a link into uv's cache, which other tests use
    library.write_text("not a library")
    assert "is damaged or was moved, so it is made again" in opwatch("nightly").stderr
    site.assert_sound()


@acceptance
def test_a_corrupt_parquet_file(site):
    site.configure(folder=Path("store").absolute())
    stages.run_night(None)
    (file,) = Path("store/runs").rglob("*.parquet")
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert f"{file.name} is not readable Parquet" in opwatch("nightly", status=3).stderr
    file.write_bytes(whole)
    opwatch("nightly")
    site.assert_sound()


@acceptance
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda _: DROP, "Cannot reach the tracker"),
        (lambda _: (429, {"Retry-After": "3600"}, b"{}"), "The tracker is limiting requests"),
        (lambda request: LOSE_REPLY if is_create(request) else None, "Cannot reach the tracker"),
    ],
    ids=["down", "rate-limited", "losing the reply to a create"],
)
def test_the_tracker(site, fault, cause):
    site.tracker.fault = fault
    assert f"Missing: issues: {cause}" in opwatch("nightly", status=3).stdout
    assert len(site.webhook.requests) == 1
    site.tracker.mend()
    opwatch("nightly")
    site.assert_sound()


@acceptance
def test_a_wrong_token(site):
    refused = opwatch("nightly", status=2, env={**os.environ, "OPWATCH_TRACKER_TOKEN": "wr0ng"})
    assert "refuses the token in OPWATCH_TRACKER_TOKEN" in refused.stderr
    opwatch("nightly")
    site.assert_sound()


@acceptance
def test_ctrl_c(site):
    with night_that_has_reached("measuring") as night:
        night.send_signal(signal.SIGINT)
    assert night.returncode == 130
    assert [each.path for each in site.store.requests if re.search(r"/runs/.*\.parquet|\.lease", each.path)] == []
    opwatch("nightly")
    site.assert_sound()
