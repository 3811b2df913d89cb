"""Reading the JSON that pytest-benchmark writes for --benchmark-json and --benchmark-save."""

import json
import re
from collections import Counter
from typing import Any

from opwatch.formats.timings import NANOSECONDS, BadLineError, Found, ImportedTiming, number

_ADDRESS = re.compile(r" at 0x[\da-fA-F]+")  # in a parameter's repr; it would give each run's case another id


def is_its(document: dict[str, Any]) -> bool:
    """Google Benchmark's JSON has a list called `benchmarks` too."""
    listed = document["benchmarks"]
    return isinstance(listed, list) and any(isinstance(entry, dict) and "stats" in _folded(entry) for entry in listed)


def from_document(document: dict[str, Any], line: int, found: Found) -> None:
    entries = list(map(_folded, document["benchmarks"]))
    names = Counter(str(entry.get("name")) for entry in entries)
    for entry in entries:
        is_shared = names[str(entry.get("name"))] > 1  # by tests of different files or classes
        if not (name := (is_shared and entry.get("fullname")) or entry.get("name")):
            raise BadLineError(line, "a benchmark has no name. Correct it")
        if timing := _timing(str(name), entry, line):
            found.timings.append(timing)
        else:
            found.left_out += 1
    found.stated_date = str(document.get("datetime") or "")


def _timing(name: str, entry: dict[str, Any], line: int) -> ImportedTiming | None:
    """Each round's time, in seconds a call, is there only if the raw data was saved."""
    stats = _folded(entry.get("stats"))
    if not isinstance(rounds := stats.get("data") or [], list):
        raise BadLineError(line, f"`data` of {name} is not a list of times. Correct it")
    seconds = [number(time, line, f"a time of {name}") for time in rounds or [stats.get("median")]]
    if not (times_ns := [time * NANOSECONDS["s"] for time in seconds if time is not None]):
        return None
    columns: dict[str, Any] = {"category": str(entry["group"]) if entry.get("group") else None}
    if not rounds and (count := number(stats.get("rounds"), line, f"rounds of {name}")):
        columns["samples"] = round(count)
    return ImportedTiming(name, times_ns, _inputs(entry.get("params")), columns=columns)


def _inputs(params: object) -> dict[str, Any]:
    if not isinstance(params, dict):
        return {}
    return dict(json.loads(_ADDRESS.sub("", json.dumps(params, default=str, skipkeys=True))))


def _folded(value: object) -> dict[str, Any]:
    return {str(key).lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
