"""What any tool's results file comes down to."""

import math
from dataclasses import dataclass, field
from typing import Any

NANOSECONDS = {"ns": 1.0, "us": 1e3, "\N{MICRO SIGN}s": 1e3, "ms": 1e6, "s": 1e9}


class BadLineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


@dataclass
class ImportedTiming:
    op: str
    times_ns: list[float]  # one for each repetition
    inputs: dict[str, Any] = field(default_factory=dict)
    phase: str = "forward"
    cpu_ns: list[float] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)  # of `measurements`, where the file has more to say


@dataclass
class Found:
    timings: list[ImportedTiming] = field(default_factory=list)
    left_out: int = 0  # aggregates, errors and skipped benchmarks
    stated_date: str = ""  # as a document gives it under a key of its own


def number(value: object, line: int, what: str) -> float | None:
    """None for the ways in which files say that there is no figure."""
    text = str(value).strip()
    if value is None or text.lower() in ("", "nan", "-nan", "n/a") or not text.strip("-"):
        return None
    try:
        parsed = float(text)
    except ValueError:
        parsed = math.nan
    if not 0 <= parsed < 1e15:
        raise BadLineError(line, f"{what} is {text[:40]!r}, which is no measurement. Correct it, or remove that row")
    return parsed
