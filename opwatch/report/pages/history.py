"""What the charts show: the verdicts of earlier nights, and the samples behind one verdict."""

import datetime
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import duckdb
import pyarrow as pa

from opwatch.report import formatting, prose
from opwatch.report.pages.cells import Cells
from opwatch.rows import Comparison
from opwatch.store import duck, schema
from opwatch.store.layout import RunAddress
from opwatch.store.tables import Store
from opwatch.verdicts.findings import Judged, difference

DAILY_DAYS = 90  # before them, a chart has a night a week
MAX_SAMPLES = 40  # a side
OF_A_BRANCH = "origin <> 'adhoc'"  # the views also have the results of `compare`

_CHARTED = f"""
    CREATE TEMP TABLE charted AS
    SELECT run, month, branch_name, flavor, date, baseline, candidate, hardware_class,
        row_number() OVER (ORDER BY date, run) - 1 AS night
    FROM nights WHERE {OF_A_BRANCH}
    QUALIFY date > max(date) OVER (PARTITION BY branch, flavor) - {DAILY_DAYS}
        OR date = max(date) OVER (PARTITION BY branch, flavor, date_trunc('week', date))
"""
# Every timing has a chart, so these are kept short: the night, the ratio in thousandths to place it, and the ratio and
# its interval in hundredths, rounded as all other text rounds them.
_TIMES = """
    CREATE TEMP TABLE points AS
    SELECT op, case_id, phase, [night::INTEGER, round(ratio * 1000)::INTEGER]
        || [replace(printf('%.2f', x), '.', '')::INTEGER FOR x IN [ratio, ratio_low, ratio_high]] AS point
    FROM comparisons JOIN charted USING (run, month)
    WHERE pairing = 'own' AND ratio_high < 1e6 AND metric = 'time'
"""
_TOLD = "run date pairing stage case_id op phase metric verdict reason reason_kind candidate hardware_class ratio"
_TOLD += " ratio_low ratio_high baseline_value candidate_value branch_name flavor"
# A night that was run again is left out, unless the page rests on it.
_VERDICTS = f"""
    SELECT w.page, {", ".join(f"c.{name}" for name in _TOLD.split())}
    FROM comparisons c JOIN runs r ON c.run = r.run AND c.month = r.month
    JOIN wanted w ON (c.branch_name, c.flavor, c.case_id, c.phase, c.metric)
        = (w.branch_name, w.flavor, w.case_id, w.phase, w.metric)
    WHERE c.op IN {{}} AND c.date BETWEEN w.since AND w.until
        AND (c.finding = w.page OR c.baseline_id = w.baseline_id OR (w.baseline_id IS NULL AND c.pairing = 'own'))
        AND (list_contains(w.runs, c.run) OR c.run IN (SELECT run FROM nights)
            OR (r.of_branch AND r.suite = 'paired' AND w.baseline_id IS NOT NULL))
    QUALIFY row_number() OVER (PARTITION BY w.page, c.run ORDER BY c.finding IS NULL, c.pairing) = 1
        AND (list_contains(w.runs, c.run) OR c.date > max(c.date) OVER (PARTITION BY w.page) - {DAILY_DAYS}
            OR c.date = max(c.date) OVER (PARTITION BY w.page, date_trunc('week', c.date)))
    ORDER BY c.date, r.finished_at
"""
_ASKED = ("run", "pairing", "stage", "case_id", "phase", "metric")
_SAMPLES = f"""
    INSERT INTO raw
    SELECT page, s.op, case_id, phase, metric, a.branch_name, a.flavor, side,
        min_by(round(value), hash(pair, "round"), {MAX_SAMPLES}), count(*)
    FROM one_run s JOIN asked a USING ({", ".join(_ASKED)})
    WHERE status = 'ok' AND metric <> 'output' AND value IS NOT NULL
    GROUP BY ALL
"""


class ChartQuery(NamedTuple):
    """The verdicts for one page's chart."""

    page: str
    op: str
    branch_name: str
    flavor: str
    case_id: str
    phase: str
    metric: str
    baseline_id: str | None  # None for whichever baseline each night had
    since: datetime.date
    until: datetime.date
    runs: list[str]  # those that the page's text rests on

    @classmethod
    def like(cls, row: Judged, page: str, since: datetime.date) -> "ChartQuery":
        series = row["op"], row["branch_name"], row["flavor"], row["case_id"], row["phase"], row["metric"]
        return cls(page, *series, row["baseline_id"], since, datetime.date.max, [row["run"]])


class Histories:
    def __init__(self, database: duckdb.DuckDBPyConnection, store: Store) -> None:
        self._database, self._store = database, store
        database.execute(_CHARTED)
        database.execute(_TIMES)
        texts = ("page", "op", "case_id", "phase", "metric", "branch_name", "flavor", "side")
        columns = ", ".join(f"{name} TEXT" for name in texts)
        database.execute(f'CREATE TEMP TABLE raw ({columns}, "values" DOUBLE[], total BIGINT)')

    def nights(self) -> list[Cells]:
        """Those to which the points of a timing's chart refer, by their places."""
        listed = rows(self._database, "FROM charted ORDER BY night")
        baselines: dict[tuple[str, str], str] = {}
        nights = []
        for night in listed:
            where = {name: night[name] for name in ("branch_name", "flavor", "date")}
            nights.append(where | {"on": _where(night["candidate"], night["hardware_class"])})
            if baselines.setdefault((night["branch_name"], night["flavor"]), night["baseline"]) != night["baseline"]:
                baselines[night["branch_name"], night["flavor"]] = night["baseline"]
                nights[-1]["news"] = f"A new release is the baseline: {prose.build(night['baseline'])}."
        return nights

    def verdicts(self, wanted: Sequence[ChartQuery]) -> dict[str, list[Comparison]]:
        """By page, the oldest first. They have only the columns that a chart needs."""
        found: dict[str, list[Comparison]] = defaultdict(list)
        if wanted:
            texts = dict.fromkeys(ChartQuery._fields, pa.string())
            kinds = texts | {"since": pa.date32(), "until": pa.date32(), "runs": pa.list_(pa.string())}
            self._database.register("wanted", pa.Table.from_pylist([w._asdict() for w in wanted], pa.schema(kinds)))
            for row in rows(self._database, _VERDICTS.format(duck.texts({each.op for each in wanted}))):
                found[row["page"]].append(cast(Comparison, row))
        return found

    def load_samples(self, asked: Iterable[tuple[str | None, Comparison]]) -> None:
        """Of verdicts, each with its page, or None for a case's. One run at a time: a full suite has half a million."""
        by_run: dict[RunAddress, list[Cells]] = defaultdict(list)
        for page, row in asked:
            given: Cells = {**row, "page": page}
            address = RunAddress(row["run"], row["date"], row["branch_name"], row["flavor"])
            by_run[address].append({name: given[name] for name in (*_ASKED, "page", "branch_name", "flavor")})
        for address, own in by_run.items():
            if data := self._store.backend.get(key := address.key("samples")):  # retention may have taken it
                with schema.opened(data, self._store.backend.address(key)) as file:
                    columns = [*_ASKED, "op", "side", "pair", "round", "value", "status"]
                    self._database.register("one_run", file.read(columns))
                kinds = pa.schema(dict.fromkeys(own[0], pa.string()))
                self._database.register("asked", pa.Table.from_pylist(own, kinds))
                self._database.execute(_SAMPLES)

    def samples_by_page(self) -> dict[str, list[Cells]]:
        found = defaultdict(list)
        for row in rows(self._database, 'SELECT page, side, "values", total FROM raw WHERE page NOTNULL ORDER BY side'):
            found[row.pop("page")].append(row)
        return found

    def of_operators(self, ops: Sequence[str]) -> dict[str, dict[str, str]]:
        """For each of them, the points and the samples of its cases, as JSON. There are too many for Python's own."""
        chosen = f"op IN {duck.texts(ops)}"
        parts = {
            "times": f"SELECT op, case_id, phase, list(point) AS points FROM points WHERE {chosen} GROUP BY ALL",
            "samples": f"SELECT * EXCLUDE (page) FROM raw WHERE page ISNULL AND {chosen}",
        }
        found = {op: dict.fromkeys(parts, json.dumps([])) for op in ops}
        for part, sql in parts.items():
            as_json = f"SELECT op, to_json(list(t)) FROM ({sql}) t GROUP BY op"
            for op, text in self._database.execute(as_json).fetchall():
                found[op][part] = text
        return found


def chart(verdicts: Sequence[Comparison], hardware_class: str) -> Cells:
    """Of the ratios, or of the differences if a floor has changed any ratio. Other hardware gets another dot."""
    is_of_ratios = all(formatting.has_ratio(row) for row in verdicts if row["ratio"])
    nights = []
    for row in verdicts:
        night = {"date": row["date"], "outcome": prose.outcome(row).say()}
        night |= {"on": _where(row["candidate"], row["hardware_class"]), "verdict": row["verdict"]}
        if row["hardware_class"] != hardware_class:
            night["is_elsewhere"] = True
        if row["ratio"] and is_of_ratios:
            night["point"] = [round(value or 0, 4) for value in (row["ratio"], row["ratio_low"], row["ratio_high"])]
        elif row["ratio"]:
            night["point"] = [round(difference(row))]
        nights.append(night)
    unit = formatting.unit(verdicts[0]["metric"]) if verdicts else None
    return {"is_of_ratios": is_of_ratios, "unit": unit, "hardware_class": hardware_class, "nights": nights}


def _where(candidate: str | None, hardware_class: str | None) -> str:
    return f"{prose.build(candidate)} on {hardware_class}"


def rows(database: duckdb.DuckDBPyConnection, sql: str, *parameters: object) -> list[dict[str, Any]]:
    table: pa.Table = database.sql(sql, params=parameters or None).to_arrow_table()
    return list(table.to_pylist())
