"""The commands that list what there is: cases and findings."""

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
from opwatch.pipeline.branch.history import History, all_findings, cases_of_findings
from opwatch.pipeline.branch.stories import Stories
from opwatch.pipeline.dates import now
from opwatch.pipeline.run.columns import case_columns
from opwatch.pipeline.workspace import Workspace
from opwatch.report import causes, formatting, next_step, prose
from opwatch.report.formatting import plural
from opwatch.report.grid import Table
from opwatch.report.prose import Sentence
from opwatch.report.story import FindingStory, by_cause
from opwatch.verdicts.findings import Finding
from opwatch.verdicts.issue_state import is_excused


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
        | {"compile": case.compile, "entry": files.entry_of(case)}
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
    chosen = [each for each in known if each.is_open or recovered]
    told = by_cause(_stories(workspace, chosen))
    stories = [story for each in told for story in each.findings]
    if not stories and form == "csv":
        return
    if not stories and form != "json":
        output.line("There are no findings." if recovered else "There are no open findings.")
        return
    if form in ("table", "md"):
        output.show_as(form, [], causes.table_of_stories(told))
        output.line()
    output.show_as(form, list(map(_row, stories)), findings_table(stories))


def _stories(workspace: Workspace, chosen: Sequence[Finding]) -> list[FindingStory]:
    stories = []
    for branch in dict.fromkeys(each.opened["branch_name"] for each in chosen):
        own = (each for each in chosen if each.opened["branch_name"] == branch)
        stories += Stories(workspace, History(workspace.store, branch)).of_each(own)
    return stories


def _row(story: FindingStory) -> dict[str, Any]:
    finding, accepted = story.finding, story.finding.accepted
    state = "open"
    if finding.recovered:
        state = "recovered"
    elif is_excused(finding, now().date()) and not story.blocks:
        state = "accepted"
    return {
        "finding": story.id,
        "cause": story.shown["cause"],
        "cause_name": story.shown["cause_name"],
        "branch": story.shown["branch_name"],
        "state": state,
        "case_id": story.shown["case_id"],
        **prose.facts(story.shown),
        "opened": finding.opened["date"],
        "closed": finding.recovered and finding.recovered["date"],
        "hardware_class": finding.hardware_class,
        "accepted_by": accepted and accepted["person"],
        "accepted_until": accepted and accepted["until"],
        "accepted_because": accepted and accepted["note"],
        "culprit": finding.culprit and finding.culprit["note"],
        "issue_url": story.issue_url,
        "status": story.state,
        "first_bad_night": story.first_bad_night,
        "next_step": next_step.of_finding(story).command or None,
    }


def findings_table(stories: Sequence[FindingStory]) -> Table:
    header = ["Finding", "Cause", "Operator", "Inputs", "Phase", "Metric", "Ratio (95%)", "Cost", "State", "Note"]
    cells = []
    for story in stories:
        row = story.shown
        since = Sentence(f"{{}} {row['flavor']} since {story.first_bad_night}", row["branch_name"])
        since += Sentence(f", {span}." if (span := formatting.span(row)) else ".")
        note = prose.joined([since, story.acceptance(), story.news(), Sentence("{}", story.issue_url or "")])
        cells.append(
            [
                *(story.id, row["cause"] or "", row["op"], formatting.inputs(row), row["phase"], row["metric"]),
                *(formatting.ratio(row) or row["verdict"], formatting.cost(row), story.state, note.say().strip()),
            ]
        )
    return Table(header, cells, foldable=("Note", "Inputs", "Metric", "Phase", "Ratio (95%)"))
