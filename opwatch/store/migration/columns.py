"""Giving an older file of a table the present columns. A value that it has stays as it is."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from opwatch.catalog import sizes
from opwatch.errors import DamagedFileError, InputError
from opwatch.frameworks import known
from opwatch.store import definitions, layout, schema
from opwatch.store.backend import Backend
from opwatch.store.migration import sentences
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.metrics import threshold_of
from opwatch.verdicts.overall.causes import named, of_operator

Columns = dict[str, Any]  # by name, a value for each row
Read = Callable[[str], pa.Table | None]  # gives the stored file that has a key, in whatever format it is
_FIRST_THRESHOLD = 0.05  # the default of every earlier release


def is_older(backend: Backend, key: str, source: Path | bytes) -> bool:
    """Whether a table's file, given as its path or its content, lacks a column. One of a later format is refused."""
    address = backend.address(key)
    found = schema.schema_of(source, address)
    version = int((found.metadata or {}).get(schema.VERSION_KEY, 0))
    if version > definitions.FORMAT_VERSION:
        raise InputError(f"{address} was written by a later release, in format {version}. Upgrade opwatch here.")
    if not {"run", "date", "branch_name", "format_version"} <= set(found.names):
        raise DamagedFileError(f"{address} was not written by opwatch. Move it away.")
    return not set(definitions.columns(layout.table_of(key))) <= set(found.names)


def with_present_columns(key: str, older: pa.Table, read: Read) -> pa.Table:
    """Some values come from the other files of the same run, which `read` fetches."""
    table = layout.table_of(key)
    derived = {"framework": [framework_of(layout.flavor_of(key))] * len(older)}
    if table in _DERIVATIONS and len(older):
        derived |= _DERIVATIONS[table](key, older, read)
    columns = []
    for field in schema.arrow_schema(table):
        column = pa.array(derived.get(field.name, [None] * len(older)), field.type)
        if field.name in older.column_names:
            column = pc.coalesce(older[field.name].cast(field.type), column)
        columns.append(column)
    return pa.table(columns, schema=schema.arrow_schema(table))


def framework_of(flavor: str) -> str | None:
    """None for an import that was given no flavor."""
    return None if flavor == "unknown" else known.of_flavor(flavor).name


def _for_measurements(key: str, older: pa.Table, read: Read) -> Columns:
    return {"shape": _shapes(older)}


def _for_comparisons(key: str, older: pa.Table, read: Read) -> Columns:
    return {"shape": _shapes(older), "muted": [False] * len(older), "reason_kind": _kinds(older), **_causes(older)}


def _for_findings(key: str, older: pa.Table, read: Read) -> Columns:
    """An event gets the values of its run's verdict, if that is the verdict whose ratio it has."""
    verdicts = {}
    if (compared := read(layout.key_beside(key, "comparisons"))) is not None:
        followed = compared.filter(pc.is_valid(compared["finding"])).to_pylist()
        verdicts = {(row["finding"], row["ratio"]): row for row in followed}
    configured = _configured_threshold(read(layout.key_beside(key, "runs")))
    values: Columns = {"baseline_value": [], "candidate_value": [], "threshold": []}
    for event in older.to_pylist():
        verdict = verdicts.get((event["finding"], event["ratio"]), {})
        values["baseline_value"].append(verdict.get("baseline_value"))
        values["candidate_value"].append(verdict.get("candidate_value"))
        values["threshold"].append(verdict.get("threshold") or threshold_of(event["metric"], configured))
    return {**values, "reason_kind": _kinds(older), **_causes(older)}


def _for_runs(key: str, older: pa.Table, read: Read) -> Columns:
    new = []
    if (compared := read(layout.key_beside(key, "comparisons"))) is not None:
        is_own_timing = (pc.field("pairing") == "own") & (pc.field("metric") == "time")
        rows = compared.filter(is_own_timing & pc.field("verdict").isin(["new", "fixed"])).to_pylist()
        new = sorted(f"{row['case_id']} {row['phase']}" for row in rows)
    failed = [sentences.failed_steps(missing or ()) for missing in older["missing"].to_pylist()]
    return {"failed_steps": failed, "new_timings": [new] * len(older)}


def _configured_threshold(runs: pa.Table | None) -> float:
    """A run that was never finished has no file in `runs`, and so no settings."""
    settings = json.loads(runs["settings"][0].as_py() or "{}") if runs else {}
    return float(settings.get("verdicts", {}).get("threshold", _FIRST_THRESHOLD))


def _shapes(older: pa.Table) -> list[Any]:
    texts, by_text = older["inputs"].to_pylist(), {}
    for text in set(texts):
        inputs = json.loads(text or "null")
        by_text[text] = sizes.data_shape(inputs) if isinstance(inputs, dict) else None
    return [by_text[text] for text in texts]


def _kinds(older: pa.Table) -> list[str]:
    columns = (older[name].to_pylist() for name in ("origin", "metric", "verdict", "reason"))
    return [sentences.reason_kind(*row).value for row in zip(*columns, strict=True)]


def _causes(older: pa.Table) -> Columns:
    """The cause of an alarm for which nobody looked for one is its operator."""
    columns: Columns = {name: [None] * len(older) for name in ("cause", "cause_name")}
    for at, verdict in enumerate(older["verdict"].to_pylist()):
        if verdict in ("regressed", "broke") and is_alarm(row := older.slice(at, 1).to_pylist()[0]):
            cause = named(row["branch_name"], of_operator(row["op"], broke=verdict == "broke"))
            columns["cause"][at], columns["cause_name"][at] = cause["cause"], cause["cause_name"]
    return columns


_DERIVATIONS: dict[str, Callable[[str, pa.Table, Read], Columns]] = {
    "measurements": _for_measurements,
    "comparisons": _for_comparisons,
    "findings": _for_findings,
    "runs": _for_runs,
}
