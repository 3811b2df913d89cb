"""Reading another tool's results file, of whichever kind its content shows it to be."""

import contextlib
import datetime
import json
import re
from pathlib import Path
from typing import NamedTuple

from opwatch.errors import InputError
from opwatch.formats import extraction, google_benchmark, opperf_reader, pytest_benchmark
from opwatch.formats.timings import BadLineError, Found

MAX_BYTES = 32 << 20
_LOG_DRESSING = re.compile(r"\x1b\[[\d;]*m|^\d{4}-\d\d-\d\dT[\d:]{8}\.\d+Z ", re.MULTILINE)  # colours, a CI's stamps
# Google Benchmark's, in its JSON or on the line above "Running" or "Run on".
_DAY = r"\d{4}[-/]\d\d[-/]\d\d"
_DATE = re.compile(rf'"date": *"({_DAY}[^"]*)"|^"?({_DAY}[T -][\d:+Z-]+)\W*\n"?Run', re.MULTILINE)


class ResultsFile(NamedTuple):
    found: Found
    date: datetime.date | None
    version: str | None


def read(path: Path) -> ResultsFile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")
        return parse(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: it is not UTF-8 text. Check the file, or save it as UTF-8.") from None
    except BadLineError as error:
        raise InputError(f"{path}, {error}.") from None


def parse(saved: str) -> ResultsFile:
    text = _LOG_DRESSING.sub("", re.sub(r"\r\n?", "\n", saved))
    if not text.strip():
        raise BadLineError(1, "it is empty. Check the run that wrote it")
    lines, found = text.split("\n"), Found()
    opperf_reader.from_rows(extraction.markdown_rows(lines, "operator"), found)
    opperf_reader.from_rows(extraction.csv_rows(lines, "operator"), found)
    google_benchmark.from_rows(extraction.csv_rows(lines, "name"), found)
    if not found.timings:  # or a table's inputs would be taken for documents
        for line, document in extraction.documents(text):
            keyed = {str(key).lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
            if "benchmarks" not in keyed:
                opperf_reader.from_document(document, line, found)
            elif pytest_benchmark.is_its(keyed):
                pytest_benchmark.from_document(keyed, line, found)
            else:
                google_benchmark.from_document(keyed, line, found)
    if not found.timings:  # a log that has the JSON too has the console's rounded figures twice over
        google_benchmark.from_console(lines, found)
    if not found.timings:
        kinds = "opperf's JSON or Markdown, Google Benchmark's JSON, CSV or console output, or pytest-benchmark's JSON"
        cause = "it has only errors, skipped rows and other statistics" if found.left_out else "it holds no timing"
        raise BadLineError(1, f"{cause}. Give {kinds}")
    version = re.search(r"\bMXNet - v?(\d[\w.]*)", text)
    return ResultsFile(found, _date(found.stated_date or _google_date(text)), version[1] if version else None)


def _google_date(text: str) -> str:
    stated = _DATE.search(text)
    return stated[1] or stated[2] if stated else ""


def _date(stated: str) -> datetime.date | None:
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.datetime.fromisoformat(stated.strip().replace("/", "-"))
        return (moment.astimezone(datetime.UTC) if moment.tzinfo else moment).date()
    return None
