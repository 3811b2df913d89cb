"""Printing rows and tables. Outside text stays text: no markup, control codes or spreadsheet formulas."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json
from rich.cells import cell_len, set_cell_size

from opwatch.credentials import without_credentials
from opwatch.errors import InputError
from opwatch.progress import printable
from opwatch.report.grid import Table, csv_text

if TYPE_CHECKING:
    from opwatch.report.prose import Report
PIPE_WIDTH = 120  # unless COLUMNS is set
_COLOURS = {"regressed|broke": "bold red", "inconclusive": "yellow", "improved|fixed": "green"}


def line(text: str = "") -> None:
    print(printable(without_credentials(text)), flush=True)


def paragraph(text: str) -> None:
    for each in textwrap.wrap(text, _width(), break_long_words=False, break_on_hyphens=False):
        line(each)


def listing(title: str, code: str) -> None:
    """Code between two rules, as it is, so that it can be copied."""
    rule = "─" * min(len(title), _width())
    for text in (title, rule, *code.splitlines(), rule, ""):
        line(text)


def _width() -> int:
    return shutil.get_terminal_size((PIPE_WIDTH, 0)).columns


def show(table: Table) -> None:
    """Prints a table. While it is too wide, one foldable column after another moves to a line below its row."""
    width = _width()
    folded: list[int] = []
    title, rule, *lines = _draw(table, folded)
    for name in table.foldable:
        if name in table.header and len(rule) > width:
            folded = sorted([*folded, table.header.index(name)])
            title, rule, *lines = _draw(table, folded)
    drawn = [title, rule]
    for text, row in zip(lines, table.rows, strict=True):
        drawn.append(text)
        if folded:
            details = printable("; ".join(row[column] for column in folded if row[column]))
            drawn += textwrap.wrap(details, width, initial_indent="    ", subsequent_indent="    ")
    if sys.stdout.isatty():
        _print_coloured("\n".join(drawn))
    else:
        print("\n".join(drawn))
    sys.stdout.flush()


def _print_coloured(text: str) -> None:
    from rich.console import Console
    from rich.text import Text

    coloured = Text(text)
    for verdicts, colour in _COLOURS.items():
        coloured.highlight_regex(rf"(?<!\S)({verdicts})(?!\S)", colour)
    Console(soft_wrap=True).print(coloured)


def _draw(table: Table, left_out: Sequence[int]) -> list[str]:
    """The header, a rule, and one line a row. For a query's 5,000 rows, tabulate takes 0.25 s longer and Rich 5 s."""
    columns, widths = [], []
    for number, column in enumerate(zip(table.header, *table.rows, strict=True)):
        if number in left_out:
            continue
        shown = {cell: printable(cell) for cell in set(column)}
        width = max(map(cell_len, shown.values()))
        padded = {cell: set_cell_size(text, width) for cell, text in shown.items()}
        columns.append([padded[cell] for cell in column])
        widths.append(width)
    title, *lines = (" ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    return [title, "─" * (sum(widths) + len(widths) - 1), *lines]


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
        if closing:
            line()
        for text in closing:
            line(text)


def show_report(form: str, rows: Sequence[Mapping[str, Any]], *reports: "Report") -> None:
    if form == "json":
        show_json(rows)
    elif form == "md":
        print("\n\n".join(report.markdown() for report in reports))
    else:
        for number, report in enumerate(reports):
            if number > 0:
                line()
            for text in report.lines():
                line(text)


def require_new(path: Path) -> None:
    try:
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Name a new file with --output-file.") from error


def _flat(cell: Any) -> Any:
    return json.dumps(cell) if isinstance(cell, list | dict) else cell
