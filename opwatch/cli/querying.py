"""The query command."""

from typing import Annotated, Any, Literal

import typer

from opwatch.cli import output
from opwatch.cli.options import Config
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.tables import Table


def query(
    sql: Annotated[str, typer.Argument(help="One SELECT over runs, measurements, samples, comparisons and findings.")],
    form: Annotated[Literal["table", "csv", "json"], typer.Option("--format", case_sensitive=False)] = "table",
    config: Config = None,
) -> None:
    """Query the stored results with DuckDB's SQL."""
    from opwatch.store.query import query as run_query  # the other commands need not pay for DuckDB's import

    store = Workspace(config).store
    header, rows = run_query(store, sql)
    if not store.backend.files("runs"):
        say(f"The store at {store.backend.address()} is empty. `opwatch nightly` or `opwatch compare` fills it.")
    if form == "json":
        output.show_json(dict(zip(header, row, strict=True)) for row in rows)
    elif form == "csv":
        output.show_csv(header, rows)
    else:
        output.show(Table(header, [[_cell(value) for value in row] for row in rows]))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return "" if value is None else str(value)
