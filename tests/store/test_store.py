import datetime
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch.errors import InputError
from opwatch.store import definitions, schema
from opwatch.store.backend import Folder
from opwatch.store.layout import RunAddress, slug
from opwatch.store.query import as_arrow
from opwatch.store.s3 import Bucket
from opwatch.store.tables import Store

DATE = datetime.date(2024, 2, 29)


@pytest.fixture(params=["folder", "s3"])
def store(request, monkeypatch):
    if request.param == "folder":
        return Store(Folder(Path("store").absolute()))
    bucket = request.getfixturevalue("bucket")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket["endpoint"])  # for pandas
    monkeypatch.setenv("OPWATCH_CACHE", str(Path("cache").absolute()))
    return Store(Bucket(**bucket))


def write(store, run, branch="v1.6.x", ops=("relu", "abs"), tables=definitions.TABLES):
    for table in tables:
        rows = [
            {"run": run, "date": DATE, "branch_name": branch, "op": op} for op in (ops if table != "runs" else [None])
        ]
        store.write(RunAddress(run, DATE, branch, "mkl"), table, schema.to_arrow(table, rows))


def test_every_table_reads_with_bare_pandas(store):
    write(store, "a", ops=())
    write(store, "b", branch="release/2 'x'")
    write(store, "c", branch="2024")
    assert "runs/branch=v1.6.x/flavor=mkl/month=2024-02/a.parquet" in store.backend.files("runs")
    for table in definitions.TABLES:
        frame = pd.read_parquet(store.backend.address(table))
        assert list(frame.columns) == [*schema.arrow_schema(table).names, "branch", "flavor", "month"]
        assert set(frame["branch_name"]) >= {"release/2 'x'", "2024"}
        assert set(definitions.key(table)) <= set(frame.columns)
    assert [row["op"] for row in store.read("measurements", "2024")] == ["abs", "relu"]


def test_the_first_writer_wins_and_a_file_is_never_replaced(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: store.backend.put("staging/x", bytes([number]) * 100_000), range(8)))
    first = store.backend.get("staging/x")
    store.backend.put("staging/x", b"later")
    assert store.backend.get("staging/x") == first == first[:1] * 100_000
    assert store.backend.get("staging/absent") is None


def test_a_run_without_its_runs_file_is_not_read(store):
    write(store, "whole")
    write(store, "half", tables=definitions.TABLES[:-1])
    assert {row["run"] for row in store.read("findings")} == {"whole"}
    assert as_arrow(store.backend, "SELECT DISTINCT run, branch, flavor, month FROM Findings").to_pylist() == [
        {"run": "whole", "branch": "v1.6.x", "flavor": "mkl", "month": "2024-02"}
    ]


def test_proving_the_store_leaves_nothing(store):
    store.prove_writable()
    assert store.backend.files("staging") == []
    assert as_arrow(store.backend, "SELECT count(*) AS n FROM comparisons WHERE branch = 'x'").to_pylist() == [{"n": 0}]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM comparison", "Did you mean 'comparisons'"),
        ("SELECT raito FROM comparisons", "ratio"),
        ("COPY runs TO 'out.csv'", "read-only"),
        ("SELECT 1; DROP VIEW runs", "one SELECT"),
        ("SELECT * FROM read_text('secret.txt')", "Permission"),
    ],
)
def test_bad_sql_names_the_cause(sql, message):
    Path("secret.txt").write_text("x")
    store = Store(Folder(Path("store").absolute()))
    write(store, "a")
    with pytest.raises(InputError, match=message):
        as_arrow(store.backend, sql)


def test_a_missing_bucket_and_wrong_credentials_are_told_apart(bucket, monkeypatch):
    with pytest.raises(InputError, match="bucket absent does not exist"):
        Store(Bucket("s3://absent", bucket["endpoint"])).prove_writable()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wr0ng-secret")
    with pytest.raises(InputError, match="refuses the credentials") as refusal:
        Store(Bucket(**bucket)).prove_writable()
    assert "wr0ng" not in str(refusal.value)


@given(st.text(min_size=1), st.text(min_size=1))
def test_slugs_are_plain_and_distinct(one, other):
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]*", slug(one))
    assert (slug(one) == slug(other)) == (one == other)
