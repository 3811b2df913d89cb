"""A record of which nights were complete. The runs cannot tell: a night that has nothing new to measure stores none."""

import datetime
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from opwatch.errors import OpwatchError
from opwatch.pipeline.attempts import why_missing
from opwatch.pipeline.notes import NightPlan, RunRef, now
from opwatch.pipeline.workspace import Workspace
from opwatch.report.phrases import rough_time
from opwatch.store.layout import slug
from opwatch.store.tables import Store

CLOSING_NIGHTS = 7  # for this long, the end of an outage is still brought to a tracker that was down


class Record(BaseModel):
    date: datetime.date
    at: datetime.datetime
    missing: dict[str, list[str]]  # by flavor


class Outage(NamedTuple):
    since: datetime.date
    missing: list[str]  # on the last night; empty once it is over


def record_of(workspace: Workspace, night: NightPlan, branch: str) -> Record:
    """Of the required flavors that the night ran on their whole suite."""
    runs = (run for run in night.runs if run.branch == branch and run.covers_suite and not run.optional)
    return Record(date=night.date, at=now(), missing={run.flavor: _missing(workspace, run) for run in runs})


def _missing(workspace: Workspace, ref: RunRef) -> list[str]:
    stored = workspace.store.read_run(ref.address, "runs")
    return list(stored[0]["missing"]) if stored else [why_missing(workspace.staging(ref.run), "publish")]


def save(store: Store, branch: str, record: Record) -> None:
    if record.missing:
        key = f"nights/{slug(branch)}/{record.date}-{time.time_ns()}.json"
        store.backend.put(key, record.model_dump_json().encode())


def _newest_first(store: Store, branch: str) -> Iterator[Record]:
    for key in reversed(store.backend.files(f"nights/{slug(branch)}")):
        try:
            yield Record.model_validate_json(store.backend.get(key) or b"")
        except ValidationError:
            raise OpwatchError(f"{store.backend.address(key)} is damaged. Delete it.") from None


def _by_date(records: Iterator[Record]) -> Iterator[tuple[datetime.date, list[str]]]:
    """What each night lacks, after the last try of each flavor."""
    for date, tries in itertools.groupby(records, key=lambda record: record.date):
        last = {flavor: parts for record in reversed(list(tries)) for flavor, parts in record.missing.items()}
        yield date, [f"{flavor}: {part}" for flavor, parts in last.items() for part in parts]


def outages(store: Store, branch: str, tonight: Record, limit: int) -> Iterator[Outage]:
    """The present and the recent spells of at least `limit` failed nights."""
    seen, nights = 0, _by_date(itertools.chain([tonight], _newest_first(store, branch)))
    for failed, group in itertools.groupby(nights, key=lambda night: bool(night[1])):
        spell = list(itertools.islice(group, None if failed else CLOSING_NIGHTS + 1))
        if failed and len(spell) >= limit:
            yield Outage(spell[-1][0], [] if seen else spell[0][1])
        if (seen := seen + len(spell)) > CLOSING_NIGHTS:
            return


def last_complete(store: Store, branch: str, flavor: str) -> Record | None:
    return next((record for record in _newest_first(store, branch) if record.missing.get(flavor) == []), None)


def require_recent(store: Store, branch: str, flavor: str, max_age: datetime.timedelta) -> str:
    """A night counts from when it ended, or from the end of its date if it was measured later."""
    last_failure = ""
    for record in (record for record in _newest_first(store, branch) if flavor in record.missing):
        if record.missing[flavor]:
            last_failure = last_failure or f" The night of {record.date} lacks {record.missing[flavor][0]}"
            continue
        age = now() - min(record.at, datetime.datetime.combine(record.date, datetime.time.max, datetime.UTC))
        said = f"the last complete night is that of {record.date}, {rough_time(age.total_seconds())} ago"
        if age <= max_age:
            return said
        raise OpwatchError(f"{said}.{last_failure or ' Check that the scheduler runs.'}")
    raise OpwatchError(f"no night has completed the configured suite.{last_failure or ' Run `opwatch nightly`.'}")
