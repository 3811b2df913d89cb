"""The query command. It imports little, since analysts wait for its start."""

import sys
from typing import Annotated, Literal

import typer

from opwatch.cli import output
from opwatch.cli.config import Config
from opwatch.errors import InputError
from opwatch.report.delimited import FORMULA_STARTS, csv_text
from opwatch.report.grid import Table
from opwatch.store.opening import configured_backend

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
    from opwatch.store import query as querying  # the other commands need not pay for DuckDB's import

    backend = configured_backend(config)
    if form == "parquet":
        if sys.stdout.isatty():
            raise InputError("Parquet is not for a terminal. Send it to a file: add > results.parquet")
        import pyarrow.parquet as pq

        pq.write_table(querying.as_arrow(backend, sql), sys.stdout.buffer, compression="zstd")
    elif form == "csv":
        header, lines = querying.as_csv(backend, sql, FORMULA_STARTS)
        sys.stdout.buffer.write(csv_text(header, []).encode() + lines)
    elif form == "json":
        header, rows = querying.as_rows(backend, sql)
        output.show_json(dict(zip(header, row, strict=True)) for row in rows)
    else:
        output.show(Table(*querying.as_cells(backend, sql)))
