"""The monthly files give the same answers as the nightly ones, and are only ever added."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.store import merged, monthly, query
from opwatch.store.backend import Folder
from opwatch.store.s3 import Bucket
from opwatch.store.tables import Store
from tests.support import stored
from tests.support.commands import opwatch
from tests.support.events import comparison

COMPARISONS = f"{monthly.FOLDER}/comparisons"
NIGHTS = (0, 1, 31, 61)  # two in January 2024, one in February and one in March


@pytest.fixture(params=[pytest.param("folder", marks=pytest.mark.quick), "s3"])
def store(request, monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", str(Path("cache").absolute()))
    if request.param == "folder":
        return filled(Folder(Path("store").absolute()))
    bucket = request.getfixturevalue("bucket")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket["endpoint"])  # for pandas
    return filled(Bucket(**bucket))


def filled(backend):
    store = Store(backend)
    for night in NIGHTS:
        stored.write_night(store, random.Random(night), "v1.9.x", "mkl", night)
    return store


def compact(store):
    return [part.key for part in merged.compact(store.backend, "2024-03") if part.table == "comparisons"]


def rows(store):
    """With an empty cache."""
    shutil.rmtree(locations.cache(), ignore_errors=True)
    return query.as_rows(store.backend, "FROM comparisons ORDER BY run, op")


def test_a_first_query_opens_one_file_for_each_ended_month_and_answers_the_same(store, monkeypatch):
    before, opened, local_path = rows(store), [], store.backend.local_path
    assert compact(store) == [f"{COMPARISONS}/2024-01.1.parquet", f"{COMPARISONS}/2024-02.1.parquet"]
    assert compact(store) == []
    monkeypatch.setattr(store.backend, "local_path", lambda key: opened.append(key) or local_path(key))
    assert rows(store) == before
    assert [key.rpartition("/")[2] for key in opened if key.startswith("comparisons/")] == ["2024-03-02-mkl.parquet"]

    plain = pd.read_parquet(store.backend.address(COMPARISONS))
    assert list(plain.columns) == before[0]
    assert plain.groupby("month").size().to_dict() == {"2024-01": 2 * len(stored.TIMES), "2024-02": len(stored.TIMES)}


def test_a_late_run_is_read_at_once_and_later_gets_a_part_of_its_own(store):
    compact(store)
    written = store.backend.details(COMPARISONS)
    stored.write_night(store, random.Random(9), "v1.9.x", "mkl", 5)
    before = rows(store)
    assert len(before[1]) == (len(NIGHTS) + 1) * len(stored.TIMES)
    assert compact(store) == [f"{COMPARISONS}/2024-01.2.parquet"]
    assert written.items() < store.backend.details(COMPARISONS).items()
    assert rows(store) == before


@pytest.mark.quick
def test_a_part_that_was_cut_short_is_finished_with_the_runs_that_it_had_listed():
    store = filled(Folder(Path("store")))
    compact(store)
    store.backend.delete(f"{COMPARISONS}/2024-01.1.parquet")
    stored.write_night(store, random.Random(9), "v1.9.x", "mkl", 5)
    before = rows(store)
    assert compact(store) == [f"{COMPARISONS}/2024-01.1.parquet", f"{COMPARISONS}/2024-01.2.parquet"]
    assert rows(store) == before
    assert len(before[1]) == (len(NIGHTS) + 1) * len(stored.TIMES)


@pytest.mark.quick
def test_a_run_that_was_moved_away_leaves_the_answers():
    store = filled(Folder(Path("store")))
    compact(store)
    store.backend.delete(store.backend.files("runs")[0])
    assert len(rows(store)[1]) == (len(NIGHTS) - 1) * len(stored.TIMES)


@pytest.mark.quick
def test_imports_and_unpublished_runs_stay_out():
    store = filled(Folder(Path("store")))
    for name in ("import-1234", "unpublished"):
        stored.write_run(store, name, 2, verdicts=[comparison("add", 1)])
    store.backend.delete(next(key for key in store.backend.files("runs") if "unpublished" in key))
    compact(store)
    assert "add" not in set(pd.read_parquet(f"store/{COMPARISONS}")["op"])


@pytest.mark.quick
def test_a_damaged_list_says_how_to_start_afresh():
    store = filled(Folder(Path(".opwatch/store")))
    assert "monthly files to" in opwatch("compact").stdout
    store.backend.replace(f"{monthly.FOLDER}/sources/comparisons/2024-01.1.json", b"{")
    with pytest.raises(OpwatchError, match=r"is damaged\. Delete .*monthly.*, and run `opwatch compact`"):
        rows(store)
