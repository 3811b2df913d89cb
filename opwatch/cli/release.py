"""The commands for a release freeze: backfill, bisect, gate and accept."""

import contextlib
import getpass
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from opwatch import documents
from opwatch.catalog.selection import Selection
from opwatch.cli import output
from opwatch.cli.options import Flavor, Flavors, Jobs, Prose, with_packages, with_selection, workspace_with
from opwatch.cli.parsing import Config
from opwatch.credentials import without_credentials
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.dates import parse_date
from opwatch.pipeline.night import dashboard
from opwatch.pipeline.release import accept as accepting
from opwatch.pipeline.release import backfill as backfilling
from opwatch.pipeline.release import bisect as bisecting
from opwatch.pipeline.release import precedence
from opwatch.pipeline.release.backfill_plan import BackfillRequest, dry_run_closing, dry_run_rows, plan_backfill
from opwatch.pipeline.release.bisect_plan import BisectRequest
from opwatch.pipeline.release.gate import decide
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report import backfill as backfill_text
from opwatch.settings import AddedPackages

BranchName = Annotated[str, typer.Option("--branch", metavar="NAME", help="A branch of the settings.")]


@with_selection
def backfill(
    selection: Selection,
    branch: BranchName,
    first: Annotated[str, typer.Option("--from", metavar="YYYY-MM-DD", help="The first night.")],
    last: Annotated[str, typer.Option("--to", metavar="YYYY-MM-DD", help="The last night, which is measured first.")],
    flavor: Flavors = None,
    every: Annotated[int, typer.Option(metavar="N", help="Every Nth night, and both ends.")] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the nights and estimate the time.")] = False,
    jobs: Jobs = None,
    form: Prose = "table",
    config: Config = None,
) -> None:
    """Measure past nights, and give each finding's first bad night. Run it again to resume. Files no issue."""
    workspace = workspace_with(config, jobs=jobs)
    asked = {"branch": branch, "from_date": first, "to_date": last, "flavors": flavor or [], "every": every}
    plan = plan_backfill(workspace, documents.validate(BackfillRequest, selection.model_dump() | asked, "The options"))
    if dry_run:
        rows = dry_run_rows(plan)
        output.show_as(form, rows, backfill_text.nights_table(rows), dry_run_closing(workspace, plan))
        return
    workspace.store.prove_writable()
    for text in dry_run_closing(workspace, plan):
        say(text)
    with dashboard.kept_current(workspace):
        for night in plan.pending():
            while not backfilling.measure_night(workspace, plan, night, precedence.night_is_running):
                say(f"Waiting for the nightly to finish: {precedence.whose_night()}")
                while precedence.night_is_running():
                    time.sleep(1)
        for on_gpu in (False, True):
            backfilling.look_for_lost_gains(workspace, plan, on_gpu)
        summary = backfilling.summarise(workspace, plan)
        output.show_report(form, [each.row() for each in summary.findings], summary.report())
    if not summary.is_complete:
        raise typer.Exit(OpwatchError.exit_status)


@with_packages
@with_selection
def bisect(
    selection: Selection,
    added: AddedPackages,
    good: Annotated[str | None, typer.Option(metavar="REF", help="A fast commit, or a whole build.")] = None,
    bad: Annotated[str | None, typer.Option(metavar="REF", help="A later, slow one.")] = None,
    via: Annotated[
        list[str] | None,
        typer.Option(metavar="BUILD", help="The wheels in between, in order. Default: the package's releases."),
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch whose repository has the refs.")
    ] = None,
    repository: Annotated[str | None, typer.Option(metavar="URL", help="A repository, in place of --branch.")] = None,
    flavor: Flavor = None,
    jobs: Jobs = None,
    form: Prose = "table",
    config: Config = None,
) -> None:
    """Find the commit, release or package that made a case slower. With --finding, its issue gets the answer."""
    if repository and Path(repository).is_dir():
        repository = str(Path(repository).absolute())
    ends = {"good": good, "bad": bad, "via": via or [], "branch": branch, "repository": repository, "flavor": flavor}
    request = BisectRequest(**selection.model_dump() | added.model_dump() | ends)
    workspace = workspace_with(config, jobs=jobs)
    summary = bisecting.bisect(workspace, request)
    output.show_report(form, summary.rows(), summary.report())
    if request.findings:
        dashboard.refresh(workspace)


def gate(
    branch: BranchName,
    ref: Annotated[
        str | None,
        typer.Option(metavar="REF", help="A commit, pull/NUMBER, or the date of a nightly wheel. Default: the head."),
    ] = None,
    measure: Annotated[bool, typer.Option("--measure", help="Measure what the store lacks. Files no issue.")] = False,
    jobs: Jobs = None,
    form: Prose = "table",
    config: Config = None,
) -> None:
    """Say go or no-go for a release. Exits 1 if something regressed, and 3 if something was not measured."""
    if jobs is not None and not measure:
        raise InputError(
            "--jobs says how to measure, and the gate only reads the store. Add --measure, or leave it out."
        )
    workspace = workspace_with(config, jobs=jobs)
    with dashboard.kept_current(workspace) if measure else contextlib.nullcontext():
        decision = decide(workspace, branch, ref, measure)
        output.show_report(form, decision.rows(), decision.report())
    raise typer.Exit(decision.account.standing.exit_status)


def accept(
    ids: Annotated[
        list[str],
        typer.Argument(metavar="ID...", help="Findings or causes, from the gate or an issue.", show_default=False),
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may ship, or may no longer.")],
    until: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day on which it passes.")] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who decided. Default: your login.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the acceptance back.")] = False,
    config: Config = None,
) -> None:
    """Let known slowdowns pass the gate, at their present ratios. An issue closes if nothing else in it is open."""
    if revoke and until:
        raise InputError("--revoke takes effect at once. Leave out --until.")
    person = without_credentials(by or _login())
    ruling = accepting.Ruling(person, without_credentials(reason), parse_date(until) if until else None)
    workspace = Workspace(config)
    for text in (accepting.revoke if revoke else accepting.accept)(workspace, ids, ruling):
        output.line(text)
    dashboard.refresh(workspace)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
