"""A table of cells that the terminal and Markdown share."""

from collections.abc import Sequence
from typing import NamedTuple

from opwatch.report import markdown


class Table(NamedTuple):
    header: list[str]
    rows: Sequence[Sequence[str]]
    outside: frozenset[str] = frozenset({"Operator", "Inputs", "Note"})  # columns whose text is not ours
    foldable: tuple[str, ...] = ("Note", "Inputs")  # columns that go below their row, in this order, if it is too wide

    def markdown(self) -> str:
        cells = (
            [
                markdown.code(cell) if title in self.outside else cell
                for title, cell in zip(self.header, row, strict=True)
            ]
            for row in self.rows
        )
        return markdown.table(self.header, cells)
