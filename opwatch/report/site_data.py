"""The dashboard's files. Its data comes as scripts, since a page opened from a folder may not fetch."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import duckdb
import pyarrow as pa

from opwatch.frameworks import known
from opwatch.identity import short_hash
from opwatch.report import causes, formatting
from opwatch.rows import Comparison
from opwatch.store import query, schema
from opwatch.store.backend import Backend
from opwatch.store.layout import RunAddress
from opwatch.store.tables import Store
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.overall.causes import ranked

PAGES = Path(__file__).with_name("site")
DAILY_DAYS = 90  # before them, a chart has a night a week
MAX_SAMPLES = 40  # a side
OPERATORS_AT_ONCE = 60
SUMMARY = "data/summary.js"
Files = dict[str, bytes]
Data = dict[str, str]  # JSON, by the name under which the page loads it
Suite = Callable[[str, str], list[dict[str, Any]]]  # the operators that a branch and flavor are configured to run

_OF_A_BRANCH = "origin <> 'adhoc'"  # the views also have the results of `compare`
_CHARTED = f"""
    CREATE TEMP TABLE charted AS
    SELECT run, month, branch_name, flavor, date, baseline, candidate, hardware_class,
        row_number() OVER (ORDER BY date, run) - 1 AS night
    FROM nights WHERE {_OF_A_BRANCH}
    QUALIFY date > max(date) OVER (PARTITION BY branch, flavor) - {DAILY_DAYS}
        OR date = max(date) OVER (PARTITION BY branch, flavor, date_trunc('week', date))
"""
# An alarm's first bad night: since then, no night has cleared it. A chart cannot tell, as it drops old nights.
_LATEST = f"""
    CREATE TEMP TABLE latest AS
    WITH verdicts AS (FROM latest_verdicts WHERE {_OF_A_BRANCH}),
    past AS (
        SELECT v.run, case_id, phase, metric, h.date, h.verdict = v.verdict AS is_bad,
            max(h.date) FILTER (h.verdict IN ('unchanged', 'improved'))
                OVER (PARTITION BY v.run, case_id, phase, metric) AS cleared
        FROM verdicts v JOIN case_history h USING (branch_name, flavor, baseline_id, case_id, phase, metric)
        WHERE v.verdict IN ('regressed', 'broke') AND h.date <= v.date
    )
    FROM verdicts LEFT JOIN (
        SELECT run, case_id, phase, metric, min(date) AS first_bad
        FROM past WHERE is_bad AND (cleared IS NULL OR date > cleared) GROUP BY ALL
    ) USING (run, case_id, phase, metric)
"""
_POINTS = """
    CREATE TEMP TABLE points AS
    SELECT op, case_id, phase, metric, night::INTEGER AS night, round(ratio * 1000)::INTEGER AS ratio,
        round(ratio_low * 1000)::INTEGER AS low, round(ratio_high * 1000)::INTEGER AS high
    FROM comparisons JOIN charted USING (run, month)
    WHERE pairing = 'own' AND ratio_high < 1e6 AND (metric = 'time' OR verdict <> 'unchanged' OR finding IS NOT NULL)
"""
_SCORES = """
    SELECT category, ratio, low, high, timings, left_out FROM scores WHERE run = ? AND category {}
    ORDER BY ratio DESC, category
"""
# A verdict rests on the confirmation's samples if there are any.
_SAMPLES = f"""
    INSERT INTO raw
    SELECT s.op, case_id, phase, metric, v.branch_name, v.flavor, side,
        min_by(round(value), hash(pair, "round"), {MAX_SAMPLES}), count(*)
    FROM one_run s JOIN latest v USING (run, pairing, case_id, phase, metric, stage)
    WHERE status = 'ok' AND (metric = 'time' OR (metric <> 'output' AND verdict NOT IN ('unchanged', 'skipped')))
    GROUP BY ALL
"""
_SAMPLE_COLUMNS = [
    "run",
    "pairing",
    "stage",
    "op",
    "case_id",
    "phase",
    "metric",
    "side",
    "pair",
    "round",
    "value",
    "status",
]


def files(store: Store, facts: dict[str, Any], suite: Suite, last_summary: bytes | None) -> Iterator[Files]:
    """In batches, to be written in order. Until the last batch, readers see the whole of the previous dashboard.

    The data goes to whichever of two folders `last_summary` does not use. Each file names its edition, so that a page
    can refuse one that a cache has kept, or that was written after the page was opened.
    """
    folder = "b" if re.match(rb'loaded\("summary","a-', last_summary or b"") else "a"
    with query.connected(store.backend, "latest_verdicts case_history findings scores") as database:
        database.execute(_LATEST)
        database.execute(_CHARTED)
        # From the content, so that two hosts that write the same dashboard at once agree.
        runs = [row["run"] for row in _rows(database, "SELECT run FROM charted ORDER BY night")]
        edition = f"{folder}-{short_hash(runs, _rows(database, 'SELECT count(*) FROM findings'))}"
        latest = _rows(database, f"FROM latest_nights WHERE {_OF_A_BRANCH} ORDER BY branch_name, flavor")
        listed = [_listed(database, night) for night in latest]
        titles = {night["flavor"]: known.of_flavor(night["flavor"]).title for night in latest}
        facts = {**facts, "frameworks": titles if len(set(titles.values())) > 1 else {}}
        for batch in _data(database, store, latest, suite):
            yield {f"data/{folder}/{name}.js": _call(name, edition, text) for name, text in batch.items()}
    pages = {path.name: path.read_bytes() for path in PAGES.iterdir()}
    yield {SUMMARY: _call("summary", edition, _json({**facts, "latest": listed})), **pages}


def would_replace_others(backend: Backend, folder: str) -> bool:
    """Whether a file in the folder has the name of one of the dashboard's, and was not written by opwatch."""
    if (index := backend.get(f"{folder}index.html")) is not None:
        return b"<title>opwatch</title>" not in index
    summary = backend.get(folder + SUMMARY)
    if summary is not None and not summary.startswith(b'loaded("summary",'):
        return True
    return any(backend.get(folder + page.name) not in (None, page.read_bytes()) for page in PAGES.iterdir())


def _listed(database: duckdb.DuckDBPyConnection, night: dict[str, Any]) -> dict[str, Any]:
    kept = ("branch_name", "flavor", "date", "baseline", "candidate", "hardware_class", "uncovered_ops", "missing")
    score = next(iter(_rows(database, _SCORES.format("= 'all'"), night["run"])), None)
    return {**{name: night[name] for name in (*kept, "covers_suite")}, "file": _night_file(night), "score": score}


def _data(
    database: duckdb.DuckDBPyConnection, store: Store, latest: list[dict[str, Any]], suite: Suite
) -> Iterator[Data]:
    yield from (_night(database, night, suite) for night in latest)
    yield from _operators(database, store, latest)
    findings = "SELECT DISTINCT finding, branch_name, flavor, op, case_id, phase, metric FROM findings"
    nights = "SELECT branch_name, flavor, date, baseline, candidate, hardware_class FROM charted ORDER BY night"
    yield {"findings": _json({row["finding"]: _with_file(row) for row in _rows(database, findings)})}
    yield {"nights": _json(_rows(database, nights))}


def _night(database: duckdb.DuckDBPyConnection, night: dict[str, Any], suite: Suite) -> Data:
    verdicts = cast(list[Comparison], _rows(database, "FROM latest WHERE run = ?", night["run"]))
    reached = {row["op"] for row in verdicts}
    configured = [] if night["covers_suite"] else suite(night["branch_name"], night["flavor"])
    data = {
        "rows": [_verdict(row) for row in formatting.worth_showing(verdicts)],
        "causes": [abridged(causes.facts(cause)) for cause in ranked(filter(_has_a_cause, verdicts))],
        "scores": _rows(database, _SCORES.format("<> 'all'"), night["run"]),
        "unreached": [operator for operator in configured if operator["op"] not in reached],
    }
    return {_night_file(night): _json(data)}


def abridged(cause: dict[str, Any]) -> dict[str, Any]:
    """A fixed cost on every call has every operator."""
    return {**cause, "ops": cause["ops"][: causes.MAX_OPS], "more_ops": len(cause["ops"][causes.MAX_OPS :])}


def _has_a_cause(row: Comparison) -> bool:
    return is_alarm(row) and not row["muted"]


def _verdict(row: Comparison) -> dict[str, Any]:
    given: dict[str, Any] = {**row, "inputs": formatting.inputs(row)}
    kept = ["op", "case_id", "category", "inputs", "phase", "metric", "verdict", "reason", "detectable"]
    kept += ["ratio", "ratio_low", "ratio_high", "baseline_value", "candidate_value"]
    kept += [name for name in ("case_name", "first_bad", "rule", "muted") if given[name]]
    kept += ["slower_since", "lasting_ratio", "lasting_low", "lasting_high"] if row["slower_since"] else []
    kept += ["cause", "cause_name"] if _has_a_cause(row) else []
    return _with_file({name: given[name] for name in kept})


def _operators(database: duckdb.DuckDBPyConnection, store: Store, latest: list[dict[str, Any]]) -> Iterator[Data]:
    database.execute(_POINTS)
    _load_samples(database, store, latest)
    ops = [row["op"] for row in _rows(database, "SELECT op FROM latest UNION SELECT op FROM findings ORDER BY op")]
    parts = {
        "series": "SELECT op, case_id, phase, metric, list([night, ratio, low, high]) AS points "
        "FROM points {} GROUP BY ALL",
        "samples": "FROM raw {}",
        "events": "SELECT op, case_id, phase, metric, branch_name, flavor, date, event, finding, issue_url, note "
        'FROM findings {} ORDER BY "at"',
    }
    for start in range(0, len(ops), OPERATORS_AT_ONCE):
        batch: dict[str, dict[str, str]] = {
            op: dict.fromkeys(parts, "[]") for op in ops[start : start + OPERATORS_AT_ONCE]
        }
        for part, sql in parts.items():
            chosen = sql.format("WHERE op IN (SELECT unnest(?))")
            as_json = f"SELECT op, to_json(list(t)) FROM ({chosen}) t GROUP BY op"
            for op, text in database.execute(as_json, [list(batch)]).fetchall():
                batch[op][part] = text
        texts = {
            _operator_file(op): ",".join(f'"{part}":{text}' for part, text in own.items()) for op, own in batch.items()
        }
        yield {name: f"{{{text}}}" for name, text in texts.items()}


def _load_samples(database: duckdb.DuckDBPyConnection, store: Store, latest: list[dict[str, Any]]) -> None:
    """Of the latest nights only, and one at a time: a full suite has half a million."""
    named = ", ".join(f"{name} TEXT" for name in ("op", "case_id", "phase", "metric", "branch_name", "flavor", "side"))
    database.execute(f'CREATE TEMP TABLE raw ({named}, "values" DOUBLE[], total BIGINT)')
    for night in latest:
        address = RunAddress(night["run"], night["date"], night["branch_name"], night["flavor"])
        if data := store.backend.get(key := address.key("samples")):  # retention may have taken it
            with schema.opened(data, store.backend.address(key)) as file:
                database.register("one_run", file.read(_SAMPLE_COLUMNS))
            database.execute(_SAMPLES)


def _rows(database: duckdb.DuckDBPyConnection, sql: str, *parameters: object) -> list[dict[str, Any]]:
    table: pa.Table = database.sql(sql, params=parameters or None).to_arrow_table()
    return list(table.to_pylist())


def _night_file(night: dict[str, Any]) -> str:
    return f"night-{short_hash(night['branch_name'], night['flavor'])}"


def _operator_file(op: str) -> str:
    return f"op-{short_hash(op)}"


def _with_file(row: dict[str, Any]) -> dict[str, Any]:
    return {**row, "file": _operator_file(row["op"])}


def _json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), default=str)


def _call(name: str, edition: str, data: str) -> bytes:
    return f'loaded("{name}","{edition}",{data});\n'.encode()
