"""The query command. It imports little, since analysts wait for its start."""

import sys
from typing import Annotated, Any, Literal

import pyarrow.parquet as pq
import typer

from opwatch.cli import output
from opwatch.cli.config import Config
from opwatch.errors import InputError
from opwatch.progress import say
from opwatch.report.grid import Table
from opwatch.store.opening import configured_store
from opwatch.store.tables import Store

Form = Annotated[Literal["table", "csv", "json", "parquet"], typer.Option("--format", case_sensitive=False)]


def query(
    sql: Annotated[
        str,
        typer.Argument(
            help="One SELECT over runs, measurements, samples, comparisons and findings, or views such as "
            "latest_verdicts, case_history and open_findings."
        ),
    ],
    form: Form = "table",
    config: Config = None,
) -> None:
    """Query the stored results with DuckDB's SQL."""
    from opwatch.store.query import query as run_query  # the other commands need not pay for DuckDB's import

    if form == "parquet" and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal. Send it to a file: add > results.parquet")
    store = configured_store(config)
    result = run_query(store, sql)
    if result.num_rows <= 1:
        mention_if_empty(store)
    if form == "parquet":
        pq.write_table(result, sys.stdout.buffer, compression="zstd")
        return
    header, rows = result.column_names, list(zip(*(column.to_pylist() for column in result.columns), strict=True))
    if form == "json":
        output.show_json(dict(zip(header, row, strict=True)) for row in rows)
    elif form == "csv":
        output.show_csv(header, rows)
    else:
        output.show(Table(header, [[_cell(value) for value in row] for row in rows]))


def mention_if_empty(store: Store) -> None:
    if not (backend := store.backend).files("runs"):
        say(f"The store at {backend.address()} is empty. `opwatch nightly`, `compare` or `import` fills it.")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return "" if value is None else str(value)
