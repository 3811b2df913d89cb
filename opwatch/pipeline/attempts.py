"""A task's failure, left in staging so that the night can say what is missing and why."""

import contextlib
import time
from collections.abc import Iterator

from opwatch.errors import OpwatchError
from opwatch.pipeline.notes import Failure
from opwatch.progress import say
from opwatch.store.staging import Staging


@contextlib.contextmanager
def recorded(staging: Staging, task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, OpwatchError) else f"{type(error).__name__}; see the task's log"
        say(f"{task} failed: {reason}")
        with contextlib.suppress(OpwatchError):  # the store may be what failed
            staging.save(f"failed-{task}-{time.time_ns()}", Failure(reason=reason))
        raise


def why_missing(staging: Staging, task: str) -> str:
    last = max((name for name in staging.names() if name.startswith(f"failed-{task}-")), default=None)
    failure = staging.load(last, Failure) if last else None
    return f"{task}: {failure.reason if failure else 'the task was killed, or never ran'}"
