"""What all tasks share. Most of the pipeline is imported only inside tasks, to keep parsing fast."""

import contextlib
import datetime
import os
from collections.abc import Iterator
from typing import Any

from opwatch import locations, settings
from opwatch.bundle.tasks.compatibility import AirflowException, AirflowFailException
from opwatch.bundle.tasks.placement import DEFAULT_QUEUE, pool
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.release import precedence
from opwatch.progress import say

SETTINGS = settings.load(settings.find())
QUICK: dict[str, Any] = {
    "pool": pool(DEFAULT_QUEUE),
    "retries": SETTINGS.retries,
    "retry_delay": datetime.timedelta(seconds=10),
    "execution_timeout": datetime.timedelta(minutes=30),
}
# A task that measures or compiles may first wait for the host's lock, behind every other run of the night.
_RUNS = sum(len(branch.flavors) for branch in SETTINGS.branches.values())
_COMPILED = sum(len(branch.flavors) for branch in SETTINGS.branches.values() if branch.repository)
_COMPILE = datetime.timedelta(hours=8)  # a run may compile two builds, and a CUDA build takes about three hours
_MEASURE = datetime.timedelta(seconds=SETTINGS.measure.budget_seconds + SETTINGS.hunt.seconds)
MEASURING: dict[str, Any] = {
    **QUICK,
    "execution_timeout": QUICK["execution_timeout"] + _MEASURE * _RUNS + _COMPILE * _COMPILED,
}
BUILDING: dict[str, Any] = {**QUICK, "execution_timeout": MEASURING["execution_timeout"] + _COMPILE}
BISECTING: dict[str, Any] = {**QUICK, "execution_timeout": datetime.timedelta(days=2)}
NIGHTLY_DAG = "opwatch_nightly"


def queues(on_gpu: bool) -> dict[str, str]:
    """A CUDA build's task ends by proving it on a GPU, so it runs on a host that has one."""
    if on_gpu:
        return {"queue": SETTINGS.gpu.queue, "build_queue": SETTINGS.gpu.queue}
    return {"queue": SETTINGS.cluster.cpu_queue, "build_queue": SETTINGS.cluster.build_queue}


@contextlib.contextmanager
def night_is_working(task: str) -> Iterator[None]:
    """Holds backfills off this host, and shows a failure to whoever watches `opwatch nightly`."""
    store = SETTINGS.store.url or locations.home() / "store"
    with precedence.night_in_progress(f"that of the store {store}, in its task {task} (process {os.getpid()})"):
        try:
            yield
        except OpwatchError as error:
            say(f"{task} failed: {error}")
            raise


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Fail with our own message, and without a retry if none can help."""
    try:
        yield
    except InputError as error:
        raise AirflowFailException(str(error)) from None
    except OpwatchError as error:
        raise AirflowException(str(error)) from None
