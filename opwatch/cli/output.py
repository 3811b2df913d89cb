"""Printing rows and tables. Outside text stays text: no markup, control codes or spreadsheet formulas."""

import datetime
import decimal
import json
import math
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from opwatch.progress import printable
from opwatch.report.delimited import csv_text
from opwatch.report.grid import Table

if TYPE_CHECKING:
    from opwatch.report.prose import Report

_COLOURS = {
    "regressed": "bold red",
    "broke": "bold red",
    "inconclusive": "yellow",
    "improved": "green",
    "fixed": "green",
}
_UNLIMITED = 1_000_000


def line(text: str = "") -> None:
    print(printable(text), flush=True)


def show(table: Table) -> None:
    header, rows = list(map(printable, table.header)), [list(map(printable, row)) for row in table.rows]
    drawn, width = _draw(header, rows), Console().width
    if sys.stdout.isatty() and cell_len(drawn[1]) > width and header[-1:] == ["Note"]:
        # Too wide for the terminal: each row's inputs and note go on a line below it.
        below = [at for at, title in enumerate(header) if title in ("Inputs", "Note")]
        kept_header, *kept = ([cell for at, cell in enumerate(row) if at not in below] for row in (header, *rows))
        title, rule, *lines = _draw(kept_header, kept)
        drawn = [title, rule]
        for text, row in zip(lines, rows, strict=True):
            details = "; ".join(filter(None, (row[at] for at in below)))
            drawn += [text, *textwrap.wrap(details, width, initial_indent="    ", subsequent_indent="    ")]
    print("\n".join(drawn), flush=True)


def _draw(header: list[str], rows: list[list[str]]) -> list[str]:
    """The header, a rule, and one line a row."""
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    for title in header:
        grid.add_column(Text(title), no_wrap=True)
    for row in rows:
        grid.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console = Console(width=_UNLIMITED)
    with console.capture() as drawn:
        console.print(grid)
    return [text.rstrip() for text in drawn.get().splitlines()]


def show_json(rows: Iterable[Mapping[str, Any]]) -> None:
    print(json.dumps([_plain(row) for row in rows], indent=1, default=str))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, decimal.Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value  # JSON has no NaN


def show_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sys.stdout.write(csv_text(header, rows))


def show_as(form: str, rows: Sequence[Mapping[str, Any]], table: Table, closing: Sequence[str] = ()) -> None:
    """`rows` are for programs; `table` and the `closing` sentences are for people."""
    if form == "json":
        show_json(rows)
    elif form == "csv":
        show_csv(list(rows[0]), (list(map(_flat, row.values())) for row in rows))
    elif form == "md":
        print("\n\n".join([table.markdown(), *closing]))
    else:
        show(table)
        for text in ["", *closing] if closing else ():
            line(text)


def show_report(form: str, rows: Sequence[Mapping[str, Any]], *reports: "Report") -> None:
    if form == "json":
        show_json(rows)
    elif form == "md":
        print("\n\n".join(report.markdown() for report in reports))
    else:
        for text in [text for report in reports for text in ("", *report.lines())][1:]:
            line(text)


def _flat(cell: Any) -> Any:
    return json.dumps(cell) if isinstance(cell, list | dict) else cell
