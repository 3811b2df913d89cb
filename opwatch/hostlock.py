"""One measurement or compile at a time on a host. The kernel frees the lock if its holder dies."""

import contextlib

from filelock import FileLock

from opwatch.progress import waiting_for

# Not under OPWATCH_HOME or TMPDIR: every user and project on the host must meet the same lock.
LOCK = "/tmp/opwatch-host.lock"


def exclusive() -> contextlib.AbstractContextManager[None]:
    """Its holder can take it again, as a confirmation does to compile an older baseline."""
    return waiting_for(FileLock(LOCK, mode=0o666, is_singleton=True), "another measurement or compile on this host")
