"""What has outlived the retention settings: samples, staging files, builds and logs.

A folder or a bucket can hold other people's files too, so only the names that opwatch gives its own files expire.
Verdicts and findings never do.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from opwatch import locations
from opwatch.builds.cache import eviction, sharing
from opwatch.pipeline.branch.history import all_findings
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.store import layout
from opwatch.store.backend import Backend, Details

WRITE_SECONDS = 3600  # a write that is unfinished after this long has lost its writer
_DATE, _ID, _BUILD_KEY = r"\d{4}-\d\d-\d\d", "[0-9a-f]{12}", "[0-9a-f]{16}"
_RUN = f"{_DATE}-{_ID}|import-{_ID}(-[0-9a-f]{{6}})?"
_SUMMARY = rf"{_DATE}-{_ID}\.md"
_AIRFLOW = r"(nightly|up)-\d[\w.+]*"
_FIRST_NOTES = r"night|plan|backfill|builds|benchmark_\w+|compare|confirm|publish|issues-\d+|failed-\w+-\d+"
# Under each folder of the store: the names of opwatch's own entries, and for a folder the names of the files in it.
_OWN_ENTRIES = {
    "staging": {
        rf"({_DATE}-)?{_ID}-v\d+": r"[\w-]+\.(json|parquet)",
        f"({_DATE}-)?{_ID}": rf"({_FIRST_NOTES})\.(json|parquet)",  # the first release gave its folders no version
        rf"check-{_ID}|(issue-{_ID}|outage-[\w.-]+)\.lease": "",
    },
    sharing.FOLDER: {f"{_BUILD_KEY}-[0-9a-f]{{6}}": "index|[0-9a-f]{64}"},
    "reports": {_SUMMARY: ""},
}
# Where to look in opwatch's home and in its cache, and which of the paths there are its own.
_HOME_LOGS = {
    "report/*.md": f"report/{_SUMMARY}",
    "airflow/*/*.log": rf"airflow/{_AIRFLOW}/{_ID}\.log",
    "airflow/*/logs/**/*.log": rf"airflow/{_AIRFLOW}/logs/.*",
}
_CACHE_LOGS = {"logs/*.log": rf"logs/{_BUILD_KEY}\.log"}


class Expired(NamedTuple):
    kind: str
    name: str
    size: int
    delete: Callable[[], object]


def expired(workspace: Workspace) -> Iterator[Expired]:
    """What may be deleted, in the store and on this host."""
    days, backend = workspace.settings.retention, workspace.store.backend
    rules = {_samples: days.samples_days, _staging: days.staging_days, _builds: days.builds_days, _logs: days.logs_days}
    for find, kept in rules.items():
        if kept:
            yield from find(workspace, time.time() - kept * 86400)
    for key, file in layout.leftovers(backend).items():
        if file.written < time.time() - WRITE_SECONDS:
            yield Expired("staging", backend.address(key), file.size, partial(backend.delete, key))
    if backend.keeps_deleted_files:
        say(
            f"{backend.address()} has versioning, so deleted files still take space. "
            "Unless the bucket has one, add a lifecycle rule that expires noncurrent versions."
        )


def _samples(workspace: Workspace, before: float) -> Iterator[Expired]:
    """The evidence for an open finding stays."""
    backend, findings = workspace.store.backend, all_findings(workspace.store).values()
    evidence = {layout.address_of(each.opened).key("samples") for each in findings if each.is_open}
    for key, file in layout.table_files(backend, "samples").items():
        is_own = re.fullmatch(rf"({_RUN})\.parquet", key.rpartition("/")[2])
        if is_own and file.written < before and key not in evidence:
            yield Expired("samples", backend.address(key), file.size, partial(backend.delete, key))


def _staging(workspace: Workspace, before: float) -> Iterator[Expired]:
    return _entries("staging", workspace.store.backend, "staging", before)


def _builds(workspace: Workspace, before: float) -> Iterator[Expired]:
    yield from _entries("builds", workspace.store.backend, sharing.FOLDER, before)
    for folder in eviction.unused_since(before):
        yield Expired("builds", str(folder), eviction.size(folder), partial(eviction.remove, folder))


def _logs(workspace: Workspace, before: float) -> Iterator[Expired]:
    yield from _entries("logs", workspace.store.backend, "reports", before)
    for path in (*_own_files(workspace.home, _HOME_LOGS), *_own_files(locations.cache(), _CACHE_LOGS)):
        status = path.stat()
        if status.st_mtime < before:
            yield Expired("logs", str(path), status.st_size, partial(path.unlink, missing_ok=True))


def _own_files(root: Path, places: dict[str, str]) -> Iterator[Path]:
    for place, own in places.items():
        for path in root.glob(place):
            if re.fullmatch(own, str(path.relative_to(root))) and path.is_file():
                yield path


def _entries(kind: str, backend: Backend, top: str, before: float) -> Iterator[Expired]:
    """opwatch's own files and folders in `top`. A folder's files go together, once the newest of them is old."""
    own = _OWN_ENTRIES[top]
    entries: dict[str, dict[str, Details]] = defaultdict(dict)
    for key, file in backend.details(top, "|".join(own)).items():
        entry, _, inside = key.removeprefix(f"{top}/").partition("/")
        if any(re.fullmatch(name, entry) and re.fullmatch(names, inside) for name, names in own.items()):
            entries[f"{top}/{entry}"][key] = file
    for entry, files in entries.items():
        if max(file.written for file in files.values()) < before:
            size = sum(file.size for file in files.values())
            yield Expired(kind, backend.address(entry), size, partial(_delete, backend, list(files)))


def _delete(backend: Backend, keys: list[str]) -> None:
    for key in keys:
        backend.delete(key)
