"""Markdown in which outside text stays text."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from opwatch.credentials import without_credentials
from opwatch.progress import printable


def code(text: object) -> str:
    """Inside a code span nothing is markup, a mention or a link to an issue."""
    plain = " ".join(printable(without_credentials(str(text))).replace("`", "'").split())
    return f"`{plain}`" if plain else ""


def block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *map(printable, without_credentials(text).rstrip("\n").split("\n")), fence])


def link(text: str, url: str) -> str:
    """`text` is our own."""
    return f"[{text}]({quote(url, safe=':/?#&=%@+,;')})"


def folded(summary: str, *parts: str) -> str:
    """Markdown that a reader has to open. `summary` is our own."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        # Backslashes before a bar are doubled, so that they cannot undo its escape.
        cells = [re.sub(r"(\\*)\|", r"\1\1\\|", printable(cell)) for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
