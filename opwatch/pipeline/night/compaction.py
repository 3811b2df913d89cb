"""Writing the monthly files, which make a first query quick."""

from collections.abc import Iterator

from opwatch.pipeline import migration
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from opwatch.store import merged


def compact(workspace: Workspace) -> Iterator[str]:
    """Yields the address of each file that it adds."""
    migration.ensure(workspace.store)
    backend = workspace.store.backend
    return (backend.address(part.key) for part in merged.compact(backend, f"{now():%Y-%m}"))
