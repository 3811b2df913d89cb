import csv
import io
import json
import re
import subprocess
import sys
import threading
from operator import itemgetter
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from opwatch.api import query
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions
from opwatch.store.s3 import Bucket
from tests.support import stored
from tests.support.commands import OPWATCH, opwatch, section


def plain(frame):
    return [
        [round(cell, 6) if isinstance(cell, float) else str(cell)[:10] for cell in row]
        for row in frame.to_numpy().tolist()
    ]


def test_the_views_leave_out_a_superseded_run(generated):
    assert len(query("FROM nights")) == 2 * stored.NIGHTS
    assert len(query("FROM case_history WHERE op = 'exp'")) == 2 * stored.NIGHTS
    assert query("SELECT flavor, op FROM latest_verdicts WHERE verdict = 'regressed'").to_numpy().tolist() == [
        ["mkl", "BatchNorm"]
    ]
    assert query("SELECT op, issue_url FROM open_findings").to_numpy().tolist() == [["BatchNorm", stored.ISSUE]]
    assert query("SELECT op FROM noisiest_cases")["op"][0] == "relu"
    ratio = query("SELECT ratio FROM flavor_against_flavor WHERE op = 'exp' AND flavor = 'native'")["ratio"]
    assert ratio.tolist() == [pytest.approx(2, rel=0.03)]


def test_the_stores_own_readme_and_sql_work_without_opwatch(generated, capsys):
    readme, sql = (generated / "README.md").read_text(), (generated / "athena.sql").read_text()
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert (printed.count("BatchNorm"), "exp" in printed) == (stored.NIGHTS - stored.SLOW_FROM, False)
    assert sql.count("'projection.flavor.values' = 'mkl,native'") == len(definitions.ALL_TABLES)

    with duckdb.connect() as database:
        for table in definitions.ALL_TABLES:
            database.execute(re.search(r"`(CREATE VIEW .*?)`", readme)[1].replace("runs", table))
            theirs, ours = (
                database.sql(f"FROM {table}").to_arrow_table().to_pandas(),
                pd.read_parquet(generated / table),
            )
            declared = re.findall(r"`(\w+)`", re.search(rf"EXISTS {table} (.*?)STORED", sql, re.DOTALL)[1])
            assert list(theirs.columns) == list(ours.columns) == declared
            assert sorted(plain(theirs[definitions.key(table)])) == sorted(plain(ours[definitions.key(table)]))
        database.execute(sql[sql.index("CREATE OR REPLACE VIEW") :])
        assert database.sql("SELECT count(*) FROM latest_verdicts").fetchall() == [(2 * len(stored.TIMES),)]


def test_each_text_format_keeps_order_types_and_outside_text(generated):
    sql = """SELECT "date", finished_at, -1.5 AS "=n", '=1,"x"' AS text, 'nan'::DOUBLE AS nan, NULL AS none FROM nights
        WHERE flavor = 'mkl' ORDER BY 1 DESC"""
    dates = sorted(map(str, query(sql)["date"]), reverse=True)
    header, *rows = csv.reader(opwatch("query", sql, "--format", "csv").stdout.splitlines())
    assert (header[2], [row[0] for row in rows], rows[0][2:]) == ("'=n", dates, ["-1.5", '\'=1,"x"', "nan", ""])
    objects = json.loads(opwatch("query", sql, "--format", "json").stdout)
    assert ([row["date"] for row in objects], list(objects[0].values())[2:]) == (dates, [-1.5, '=1,"x"', None, None])
    assert pd.Timestamp(objects[0]["finished_at"]) == pd.Timestamp(rows[0][1])
    title, _, *lines = opwatch("query", sql).stdout.splitlines()
    assert [(line[:10], line.index("=1")) for line in lines] == [(date, title.index("text")) for date in dates]


def test_a_query_starts_without_the_slow_imports(generated):
    command = [sys.executable, "-X", "importtime", "-m", "opwatch", "query", "FROM case_history", "--format", "csv"]
    slow = {"duckdb", "pandas", "pyarrow", "scipy", "boto3"}
    for needed in ({"duckdb", "pyarrow"}, {"duckdb"}):  # pyarrow checks the format of the files that the cache lacks
        imported = set(re.findall(r"\| +(\w+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M))
        assert {"duckdb"} <= imported & slow <= needed


def test_parquet_output(generated):
    written = subprocess.check_output([*OPWATCH, "query", "SELECT op FROM open_findings", "--format", "parquet"])
    assert pd.read_parquet(io.BytesIO(written))["op"].tolist() == ["BatchNorm"]


@pytest.mark.acceptance
def test_readers_never_fail_during_a_publish_and_the_cache_fetches_a_file_once(bucket, monkeypatch):
    Path("opwatch.toml").write_text(section("store", bucket))
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket["endpoint"])
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    stored.fill(Workspace().store, nights=[0])
    fetched, get = [], Bucket.get
    monkeypatch.setattr(Bucket, "get", lambda self, key: fetched.append(key) or get(self, key))
    (
        publisher := threading.Thread(target=stored.fill, args=(Workspace().store,), kwargs={"nights": range(1, 8)})
    ).start()
    counts = []
    while publisher.is_alive() or len(counts) < 2:
        counts.append(len(query("SELECT run FROM comparisons")))
        assert len(pd.read_parquet(f"{bucket['url']}/comparisons")) >= counts[-1]
    assert [count % len(stored.TIMES) for count in counts] == [0] * len(counts)
    assert len(query("SELECT DISTINCT run FROM comparisons")) == 17
    assert len([key for key in fetched if key.startswith("comparisons/")]) == 17


def test_a_long_history_reads_the_same_through_the_cache(generated, monkeypatch):
    def read():
        rows = Workspace().store.read("runs", "v1.9.x")
        return sorted(
            ({name: row[name] for name in (*definitions.columns("runs"), "flavor")} for row in rows),
            key=itemgetter("run"),
        )

    one_by_one = read()
    monkeypatch.setattr("opwatch.store.tables.FEW_FILES", 0)
    assert read() == one_by_one != []
