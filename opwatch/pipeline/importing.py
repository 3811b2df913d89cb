"""import: another tool's results become a run that has only measurements."""

import datetime
import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from opwatch.formats import results_file
from opwatch.formats.timings import Timing
from opwatch.identity import short_hash
from opwatch.pipeline.notes import IMPORT, now
from opwatch.report.phrases import plural
from opwatch.store import definitions, schema
from opwatch.store.layout import RunAddress
from opwatch.store.tables import Store
from opwatch.verdicts.samples import CANDIDATE

UNKNOWN = "unknown"


class Provenance(NamedTuple):
    date: datetime.date | None
    branch: str
    flavor: str
    build: str | None


def import_file(store: Store, path: Path, given: Provenance) -> str:
    """Returns what happened, in words."""
    file = results_file.read(path)
    measurements = _measurements(file.found.timings)
    # By its figures, so that a file that was saved another way, or renamed, is the same file.
    figures = sorted((row["case_id"], row["phase"], f"{row['time_ns'] or 0:.5g}") for row in measurements)
    name = f"{IMPORT}-{short_hash(figures, str(file.date))}"
    if earlier := next((key for key in store.backend.files("runs") if key.endswith(f"/{name}.parquet")), None):
        return f"already imported, as {earlier}"
    date = given.date or file.date or datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC).date()
    build = given.build or (file.version and f"MXNet {file.version}")
    shared = {"run": name, "date": date, "origin": IMPORT, "branch_name": given.branch}
    shared |= {"format_version": definitions.FORMAT_VERSION, "build": build, "version": file.version, "side": CANDIDATE}
    run = {"night": name, "status": "complete", "missing": [], "warnings": [], "uncovered_ops": [], "suite": IMPORT}
    states = {"candidate": build, "covers_suite": False, "of_branch": False, "started_at": now(), "finished_at": now()}
    tables = {
        "measurements": [{**shared, **row} for row in measurements],
        "runs": [{**shared, **run, **states, "cases": len({row["case_id"] for row in measurements})}],
    }
    address = RunAddress(name, date, given.branch, given.flavor)
    store.write_run(address, {table: schema.to_arrow(table, tables.get(table, [])) for table in definitions.TABLES})
    said = f"{plural(len(measurements), 'timing')} of {date}"
    said += ", the day it was saved (--date gives another)" * (not given.date and not file.date)
    return said + f"; left out {plural(file.found.left_out, 'row')}, as aggregates, errors or without a time" * bool(
        file.found.left_out
    )


def _measurements(timings: list[Timing]) -> list[schema.Row]:
    rows, seen = [], Counter[tuple[str, str, str]]()
    for timing in timings:
        inputs = json.dumps(timing.inputs, sort_keys=True, default=str, skipkeys=True)
        # opperf can record the same inputs for calls that differed, so each keeps a row of its own.
        seen[timing.op, inputs, timing.phase] += 1
        case_id = short_hash(IMPORT, timing.op, inputs, seen[timing.op, inputs, timing.phase])
        row = {"case_id": case_id, "op": timing.op, "inputs": inputs, "phase": timing.phase}
        rows.append({**row, **_figures(timing), **timing.columns})
    return rows


def _figures(timing: Timing) -> schema.Row:
    if not (median := float(np.median(timing.times_ns))):
        return {"status": "not_measured", "reason": "the file rounds its time to 0", "time_ns": None}
    row = {"status": "ok", "time_ns": median, "samples": len(timing.times_ns)}
    if len(timing.times_ns) > 1:
        row |= {f"time_p{rank}_ns": float(np.percentile(timing.times_ns, rank)) for rank in (10, 90, 99)}
    return {**row, "cpu_ns": float(np.median(timing.cpu_ns)) if timing.cpu_ns else None}
