"""Printing rows and tables. Outside text stays text: no markup, control codes or spreadsheet formulas."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json
from rich.cells import cell_len

from opwatch.errors import InputError
from opwatch.progress import printable
from opwatch.report.delimited import csv_text
from opwatch.report.grid import Table

if TYPE_CHECKING:
    from opwatch.report.prose import Report
PIPE_WIDTH = 120  # unless COLUMNS is set
_COLOURS = {"regressed|broke": "bold red", "inconclusive": "yellow", "improved|fixed": "green"}


def line(text: str = "") -> None:
    print(printable(text), flush=True)


def paragraph(text: str) -> None:
    for each in textwrap.wrap(text, _width(), break_long_words=False, break_on_hyphens=False):
        line(each)


def _width() -> int:
    return shutil.get_terminal_size((PIPE_WIDTH, 0)).columns


def show(table: Table) -> None:
    width = _width()
    below: list[int] = []
    title, rule, *lines = _draw(table.header, table.rows)
    for name in (name for name in table.foldable if name in table.header):
        if cell_len(rule) > width:
            below = sorted([*below, table.header.index(name)])
            header, *rows = (
                [cell for at, cell in enumerate(row) if at not in below] for row in (table.header, *table.rows)
            )
            title, rule, *lines = _draw(header, rows)
    drawn = [title, rule]
    for text, row in zip(lines, table.rows, strict=True) if below else ():
        details = printable("; ".join(filter(None, (row[at] for at in below))))
        drawn += [text, *textwrap.wrap(details, width, initial_indent="    ", subsequent_indent="    ")]
    (_print_coloured if sys.stdout.isatty() else print)("\n".join(drawn if below else drawn + lines))
    sys.stdout.flush()


def _print_coloured(text: str) -> None:
    from rich.console import Console
    from rich.text import Text

    coloured = Text(text)
    for verdicts, colour in _COLOURS.items():
        coloured.highlight_regex(rf"(?<!\S)({verdicts})(?!\S)", colour)
    Console(soft_wrap=True).print(coloured)


def _draw(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The header, a rule, and one line a row. Rich's tables take a second for every few thousand rows."""
    columns, total = [], len(header) - 1
    for column in zip(header, *rows, strict=True):
        shown = {cell: printable(cell) for cell in set(column)}
        total += (width := max(map(cell_len, shown.values())))
        padded = {cell: text + " " * (width - cell_len(text)) for cell, text in shown.items()}
        columns.append(map(padded.__getitem__, column))
    title, *lines = (" ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    return [title, "─" * total, *lines]


def show_json(rows: Iterable[Mapping[str, Any]]) -> None:
    print(
        to_json(list(rows), indent=1, ensure_ascii=True, inf_nan_mode="null", bytes_mode="hex", fallback=str).decode()
    )


def show_as(form: str, rows: Sequence[Mapping[str, Any]], table: Table, closing: Sequence[str] = ()) -> None:
    """`rows` are for programs; `table` and the `closing` sentences are for people."""
    if form == "json":
        show_json(rows)
    elif form == "csv":
        sys.stdout.write(csv_text(list(rows[0]), (list(map(_flat, row.values())) for row in rows)))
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


def require_new(path: Path) -> None:
    try:
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Name a new file with --output-file.") from error


def _flat(cell: Any) -> Any:
    return json.dumps(cell) if isinstance(cell, list | dict) else cell
