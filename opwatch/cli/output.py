"""Printing rows and tables. Outside text stays text: no markup, control codes or spreadsheet formulas."""

import csv
import datetime
import decimal
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from opwatch.progress import printable
from opwatch.report.tables import Table

_COLOURS = {
    "regressed": "bold red",
    "broke": "bold red",
    "inconclusive": "yellow",
    "improved": "green",
    "fixed": "green",
}
_PIPE_WIDTH = 10_000  # a row stays one line for grep
_WIDE = 150


def line(text: str = "") -> None:
    print(printable(text), flush=True)


def show(table: Table) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    header, rows = table.header, table.rows
    if console.width < _WIDE and header[:2] == ["Operator", "Inputs"]:
        # Too narrow for every column: a row's inputs and note go under its operator.
        header = ["Operator", *header[2:-1]]
        rows = [["\n".join(filter(None, map(printable, (row[0], row[1], row[-1])))), *row[2:-1]] for row in rows]
    else:
        rows = [list(map(printable, row)) for row in rows]
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for title in header:
        grid.add_column(Text(printable(title)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    with console.capture() as drawn:
        console.print(grid)
    print("\n".join(text.rstrip() for text in drawn.get().splitlines()), flush=True)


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
    csv.writer(sys.stdout, lineterminator="\n").writerows([_inert(cell) for cell in row] for row in (header, *rows))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
