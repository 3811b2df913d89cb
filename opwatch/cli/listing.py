"""The commands that list what there is: cases and findings."""

import datetime
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from opwatch.catalog import files
from opwatch.catalog.case import Case
from opwatch.catalog.selection import OtherFrameworkError, Selection, select
from opwatch.cli import output
from opwatch.cli.options import Format, with_selection
from opwatch.cli.parsing import Config
from opwatch.errors import choose
from opwatch.names import FLAVORS
from opwatch.pipeline.branch.history import all_findings, cases_of_findings
from opwatch.pipeline.dates import now
from opwatch.pipeline.run.columns import case_columns
from opwatch.pipeline.workspace import Workspace
from opwatch.report import causes, formatting, prose
from opwatch.report.formatting import plural
from opwatch.report.grid import Table
from opwatch.rows import FindingEvent
from opwatch.verdicts.findings import Finding
from opwatch.verdicts.issue_state import is_excused
from opwatch.verdicts.overall.causes import costliest_findings, of_findings


@with_selection
def cases(
    selection: Selection,
    flavor: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Its framework, threads and types apply. Default: mkl, or by the cases."),
    ] = None,
    form: Format = "table",
    config: Config = None,
) -> None:
    """List the cases that a selection means, with their ids. It installs and measures nothing."""
    workspace = Workspace(config)
    found = cases_of_findings(workspace.store, selection.findings)
    try:
        chosen = select(selection, workspace.settings, choose("flavor", flavor or "mkl", FLAVORS), found)
    except OtherFrameworkError as error:
        if flavor:
            raise
        chosen = select(selection, workspace.settings, error.owner.usual_flavor, found)
    show_cases(chosen, form)


def show_cases(chosen: Sequence[Case], form: str, closing: Sequence[str] = ()) -> None:
    rows = [
        {"case_id": case.id, "name": case.name, "op": case.op, "category": case.category, "inputs": case.inputs}
        | {"dtype": case.dtype, "threads": case.threads, "ctx": case.ctx, "phases": list(case.phases)}
        | {"entry": files.entry_of(case)}
        for case in chosen
    ]
    cells = [
        [
            case.id,
            case.op,
            case.category,
            "+".join(case.phases),
            formatting.inputs(case_columns(case, "")),
            case.name or "",
        ]
        for case in chosen
    ]
    header, outside = ["Case", "Operator", "Category", "Phases", "Inputs", "Name"], {"Operator", "Inputs", "Name"}
    table = Table(header, cells, frozenset(outside), ("Inputs", "Name", "Phases"))
    count = f"{plural(len(chosen), 'case')}, {plural(sum(len(case.phases) for case in chosen), 'timing')}."
    output.show_as(form, rows, table, [count, *closing])


def findings(
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Default: every branch.")] = None,
    cause: Annotated[str | None, typer.Option(metavar="ID", help="Only the findings of this cause.")] = None,
    recovered: Annotated[bool, typer.Option("--all", help="Also those that have recovered.")] = False,
    form: Format = "table",
    config: Config = None,
) -> None:
    """List the open findings by their causes, the costliest first."""
    workspace = Workspace(config)
    known = list(all_findings(workspace.store).values())
    if branch:
        name = choose("branch", branch, {*workspace.settings.branches, *(each.opened["branch_name"] for each in known)})
        known = [each for each in known if each.opened["branch_name"] == name]
    if cause:
        name = choose("cause", cause, {each.opened["cause"] or "" for each in known})
        known = [each for each in known if each.opened["cause"] == name]
    chosen = {each.id: each for each in known if each.is_open or recovered}
    listed = [(row, chosen[row["finding"]]) for row in costliest_findings(chosen.values())]
    rows = [_row(row, finding, now().date()) for row, finding in listed]
    if not listed and form == "csv":
        return
    if not listed and form != "json":
        output.line("There are no findings." if recovered else "There are no open findings.")
        return
    if form in ("table", "md"):
        output.show_as(form, [], causes.table(of_findings(chosen.values())))
        output.line()
    output.show_as(form, rows, _findings_table([row for row, _ in listed], rows))


def _row(reported: FindingEvent, finding: Finding, today: datetime.date) -> dict[str, Any]:
    accepted = finding.accepted
    state = "recovered" if finding.recovered else "accepted" if is_excused(finding, today) else "open"
    return {
        "finding": finding.id,
        "cause": reported["cause"],
        "cause_name": reported["cause_name"],
        "branch": reported["branch_name"],
        "state": state,
        "case_id": reported["case_id"],
        **prose.facts(reported),
        "opened": finding.opened["date"],
        "closed": finding.recovered and finding.recovered["date"],
        "hardware_class": finding.hardware_class,
        "accepted_by": accepted and accepted["person"],
        "accepted_until": accepted and accepted["until"],
        "accepted_because": accepted and accepted["note"],
        "culprit": finding.culprit and finding.culprit["note"],
        "issue_url": finding.filed and finding.filed["issue_url"],
    }


def _findings_table(events: Sequence[FindingEvent], rows: Sequence[dict[str, Any]]) -> Table:
    header = ["Finding", "Cause", "Operator", "Inputs", "Phase", "Metric", "Ratio (95%)", "Change", "State", "Note"]
    cells = [
        [
            *(row["finding"], row["cause"], row["op"], formatting.inputs(event), row["phase"], row["metric"]),
            *(formatting.ratio(event) or row["verdict"], formatting.span(event), row["state"], _note(row)),
        ]
        for event, row in zip(events, rows, strict=True)
    ]
    return Table(header, cells, foldable=("Note", "Inputs", "Metric", "Phase", "Ratio (95%)"))


def _note(row: dict[str, Any]) -> str:
    accepted = row["accepted_because"] and f"accepted by {row['accepted_by'] or 'someone'}: {row['accepted_because']}"
    return "; ".join(
        filter(None, [f"{row['branch']} {row['flavor']} since {row['opened']}", accepted, row["issue_url"]])
    )
