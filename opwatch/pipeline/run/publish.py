"""The stage that takes account of what has arrived, and writes the run's tables. Nothing else writes its results."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pydantic import BaseModel

from opwatch.pipeline.branch.history import History
from opwatch.pipeline.branch.over_nights import name_lasting_slowdowns
from opwatch.pipeline.dates import now
from opwatch.pipeline.run.plan import RunPlan
from opwatch.pipeline.run.tables.account import run_account
from opwatch.pipeline.run.tables.comparisons import comparisons
from opwatch.pipeline.run.tables.events import finding_events
from opwatch.pipeline.run.tables.measurements import measurements
from opwatch.pipeline.run.tables.run_row import run_row
from opwatch.pipeline.run.tables.staged import Staged
from opwatch.pipeline.workspace import Workspace
from opwatch.rows import Comparison, FindingEvent, Measurement, Run, Score
from opwatch.store import schema
from opwatch.verdicts.account import Account
from opwatch.verdicts.overall.score import scores


class Manifest(BaseModel):
    """What the first attempt to publish saw."""

    staged: set[str]
    at: datetime.datetime


@dataclass
class Outcome:
    run: Run
    measurements: list[Measurement]
    comparisons: list[Comparison]
    findings: list[FindingEvent]
    scores: list[Score]
    samples: pa.Table
    account: Account


def publish(workspace: Workspace, plan: RunPlan) -> Outcome | None:
    """None if an earlier attempt has published."""
    if workspace.store.run(plan.address):
        return None
    outcome = conclude(workspace, plan)
    write(workspace, plan, outcome)
    return outcome


def conclude(workspace: Workspace, plan: RunPlan) -> Outcome:
    staging = workspace.staging(plan.run)
    manifest = staging.save("publish", Manifest(staged=staging.names(), at=now()))
    staged = Staged(plan, staging, manifest.staged)
    history = History(workspace.store, plan.address.branch)
    measured, verdicts = measurements(staged), comparisons(staged, history)
    account = run_account(staged, measured, verdicts, history)
    run = run_row(staged, measured, verdicts, account, staging, manifest.at)
    if plan.purpose.looks_back:
        name_lasting_slowdowns(run, verdicts, history, plan.verdicts.error_rate)
    events = finding_events(staged, verdicts, history, run["covers_suite"], manifest.at)
    # A run that only confirms has picked its timings for being slow.
    scored = scores(verdicts, staged.log_ratios_by_pair) if plan.purpose.screens else []
    return Outcome(run, measured, verdicts, events, scored, staged.samples, account)


def write(workspace: Workspace, plan: RunPlan, outcome: Outcome) -> None:
    listed: dict[str, Sequence[Mapping[str, object]]] = {
        "runs": [outcome.run],
        "measurements": outcome.measurements,
        "comparisons": outcome.comparisons,
        "findings": outcome.findings,
        "scores": outcome.scores,
    }
    tables = {table: schema.to_arrow(table, rows) for table, rows in listed.items()}
    workspace.store.write_run(plan.address, {**tables, "samples": outcome.samples})
