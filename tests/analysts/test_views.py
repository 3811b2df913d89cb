"""Which rows each view has, on stores whose right answers are known."""

import datetime
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from opwatch.api import query
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from opwatch.report.pages import files
from opwatch.store import definitions
from opwatch.verdicts import findings
from tests.support import stages, stored
from tests.support.events import START, comparison
from tests.support.site import Site

pytestmark = pytest.mark.quick

COMPARES = ["compare-early", "compare-late", "compare-long", "compare-short"]
ADDED = {"measurements": ["gb_per_s", "gflop_per_s"], "comparisons": ["difference"]}
ADDED |= {"findings": ["recorded_at"], "night_states": ["recorded_at"], "samples": ["framework"]}


def cells(sql):
    return [[None if pd.isna(cell) else cell for cell in row] for row in query(sql).astype(object).to_numpy()]


def day(night):
    return START.date() + datetime.timedelta(night)


def others(view):
    """Its runs that are not named as a branch's standing nights are."""
    return [run for (run,) in cells(f"SELECT DISTINCT run FROM {view} ORDER BY run") if not is_night(run)]


def is_night(run):
    return run.startswith(("2024-", "v2-")) and not run.endswith(("-old", "-request"))


def test_each_compare_is_a_night_and_the_latest_is_the_last_to_finish(varied):
    for view in ("nights", "case_history", "release_score", "current_comparisons", "current_scores"):
        assert others(view) == COMPARES, view
    for view in ("latest_nights", "latest_verdicts"):
        assert others(view) == ["compare-late", "compare-long"], view
    for view in ("current_runs", "current_measurements", "current_samples"):
        assert others(view) == ["bench", *COMPARES, "import"], view
    assert len(query("FROM nights")) == 2 * stored.NIGHTS + 11 + len(COMPARES)


def test_the_dashboard_leaves_out_the_results_of_compare_that_the_views_have(varied):
    *_, last = files.files(Workspace().store, files.SiteFacts(now(), [], lambda *_: None, {}), None)
    assert b'"branch_name":"v1.9.x"' in last[files.SUMMARY]
    assert b"adhoc" not in last[files.SUMMARY]


@pytest.mark.parametrize("table", definitions.ALL_TABLES)
def test_a_current_view_has_its_tables_columns_and_then_its_own(varied, table):
    columns = [*definitions.columns(table), *definitions.PARTITIONS, *ADDED.get(table, [])]
    assert list(query(f"FROM current_{table} LIMIT 0").columns) == columns


def test_other_pairings_and_earlier_tries_are_left_out(varied):
    for table in ("comparisons", "samples"):
        assert cells(f"SELECT DISTINCT pairing FROM {table} ORDER BY 1") == [["finding-b"], ["own"]]
        assert cells(f"SELECT DISTINCT pairing FROM current_{table}") == [["own"]]
    tries = f"night_states WHERE date = '{stored.LAST}' AND flavor = 'mkl'"
    assert len(query(f"FROM {tries}")) == 2
    assert cells(f"SELECT run, hour(recorded_at) FROM current_{tries}") == [[f"{stored.LAST}-mkl", 3]]


def test_the_computed_columns(varied):
    assert cells("SELECT difference FROM current_comparisons WHERE op = 'Pooling' ORDER BY 1") == [[2.5e5], [5e5]]
    rates = "SELECT gb_per_s, gflop_per_s FROM current_measurements WHERE run IN ('bench', 'import') ORDER BY run"
    assert cells(rates) == [[2, 30], [None, None]]
    added = "category, elements, shape[2], threads IS NOT NULL, hardware_class, date, other_date"
    assert cells(f"SELECT {added} FROM flavor_against_flavor WHERE branch = 'adhoc' AND flavor = 'mkl'") == [
        ["custom", 16, 32, True, "CPU two", stored.LAST, day(stored.NIGHTS - 2)]
    ]


def test_a_later_compare_does_not_age_the_branches_noise():
    stored.write_night(store := Workspace().store, random.Random(1), "v1.9.x", "mkl", 0)
    stored.write_run(store, "later", 99, 4, [comparison("exp", 1, noise=0.1)], branch="adhoc", origin="adhoc")
    assert cells("SELECT branch, op FROM noisiest_cases LIMIT 2") == [["v1.9.x", "relu"], ["adhoc", "exp"]]


def test_a_finding_that_comes_back_keeps_only_its_issue(varied):
    dates = cells("SELECT life, opened, first_bad_night, closed, days_to_fix FROM finding_lives WHERE op = 'tanh'")
    assert sorted(dates) == [[1, day(3), day(2), day(7), 4], [2, day(10), day(9), None, None]]
    said = "cause_name, culprit, culprit_note, issue_number, issue_url, accepted_ratio, person, note, until"
    assert cells(f"SELECT {said} FROM finding_lives WHERE op = 'tanh' ORDER BY life") == [
        ["first", "abc", "abc did it", 8, stored.ISSUE, 2, "Ann", "Known", stored.LAST],
        ["second", None, None, 8, stored.ISSUE, None, None, None, None],
    ]
    reported = "date, ratio, baseline_value, candidate_value, reported_hardware_class"
    assert cells(f"SELECT {reported} FROM open_findings WHERE op = 'tanh'") == [[day(11), 3, 100, 300, "CPU three"]]
    of_the_life = "first_bad_night, hardware_class, cause, issue_url, accepted_at"
    assert cells(f"SELECT {of_the_life} FROM open_findings WHERE op = 'tanh'") == [
        [day(9), "CPU two", "c2", stored.ISSUE, None]
    ]


ANN = {"event": "accepted", "person": "Ann", "note": "Known", "until": stored.LAST}
BO = {"event": "accepted", "person": "Bo", "note": "For good"}
REVOKED = {"event": "revoked", "person": "Cy", "note": "No"}


@pytest.mark.parametrize(
    ("remarks", "shown"),
    [
        ([ANN], ["Ann", "Known", stored.LAST]),
        ([ANN, BO], ["Bo", "For good", None]),
        ([ANN, BO, REVOKED], [None, None, None]),
        ([ANN, REVOKED, BO], ["Bo", "For good", None]),
        ([{**ANN, "issue_key": ""}], [None, None, None]),
        ([ANN, {**BO, "issue_key": ""}], ["Ann", "Known", stored.LAST]),
    ],
)
def test_an_acceptance_is_the_last_one_unless_it_was_revoked(remarks, shown):
    events = [comparison("exp", 2, hour) | each for hour, each in enumerate([{"event": "found"}, *remarks])]
    stored.write_run(Workspace().store, "one", 0, events=events, of_branch=True)
    for view in ("finding_lives", "open_findings"):
        assert cells(f"SELECT person, note, until, accepted_at IS NULL FROM {view}") == [[*shown, not shown[0]]]


def test_a_finding_outlives_the_run_that_opened_it():
    store, alarm = Workspace().store, comparison("exp", 2, event="found")
    stored.write_run(store, "first-try", 0, 1, [alarm], [alarm], of_branch=True)
    stored.write_run(store, "second-try", 0, 2, [comparison("exp", 1)], of_branch=True)
    assert cells("SELECT run FROM current_comparisons") == [["second-try"]]
    assert cells("SELECT run, recorded_at FROM current_findings") == [["first-try", START]]
    assert cells("SELECT op, first_bad_night FROM open_findings") == [["exp", day(0)]]


def test_any_events_leave_the_same_findings_open_as_in_the_pipeline():
    draw, store, kinds = random.Random(3), Workspace().store, ["found", "worse", "recovered", "elsewhere"]
    for night in range(8):  # recorded in any order, as backfills are
        times = (START + datetime.timedelta(seconds=draw.randrange(10**6)) for _ in range(60))
        events = [comparison(f"op{name}", 2, event=draw.choice(kinds), at=at) for name, at in enumerate(times)]
        stored.write_run(store, f"run{night}", night, events=events, of_branch=True)
    replayed = findings.replay(store.finding_events()).values()
    expected = sorted([each.id, each.opened["date"]] for each in replayed if each.is_open)
    assert 10 < len(expected) < 50
    assert cells("SELECT finding, opened FROM open_findings ORDER BY finding") == expected


def first_bad_nights(site, start):
    """After a backfill from that date: what it says, and what the gate and the view say."""
    printed = site.run("backfill", "--branch", "v1", "--from", str(start), "--to", str(site.today), "--format", "json")[
        1
    ]
    (of_backfill,) = (row["first_bad"] for row in json.loads(printed) if row.get("finding"))
    (of_gate,) = (row["first_bad_night"] for row in site.gate_rows()[1] if row["finding"])
    ((of_view,),) = cells("SELECT first_bad_night FROM open_findings")
    return {of_backfill, of_gate, str(of_view)}


@pytest.mark.parametrize("was_measured", [False, True])
def test_an_earlier_slowdown_that_went_away_is_not_the_first_bad_night(monkeypatch, was_measured):
    site = Site(monkeypatch)
    site.commit(exp=2)
    start = site.today
    site.commit()
    if was_measured:
        site.nightly()
    site.commit(exp=2)
    began = site.today
    site.night(exp=2)
    site.night()
    site.night(exp=2)
    assert first_bad_nights(site, start) == {str(began)}


def test_a_lost_gains_first_bad_night_is_the_same_everywhere(monkeypatch):
    site = Site(monkeypatch)
    site.commit(exp=0.5)
    start = site.today
    site.commit()
    began = site.today
    site.commit()
    assert first_bad_nights(site, start) == {str(began)}


def test_the_life_of_a_finding_that_the_pipeline_recorded(monkeypatch):
    site = Site(monkeypatch)
    site.night()
    site.commit(exp=2)
    missed = site.today
    site.night(exp=2)
    found = site.today
    assert cells("SELECT op, opened, first_bad_night FROM open_findings") == [["exp", found, found]]
    stages.run_night(str(missed), origin="backfill")
    ((finding,),) = cells("SELECT finding FROM open_findings")
    assert site.run("accept", finding, "--reason", "Known")[0] == 0
    site.night()
    site.night()
    lives = cells("SELECT first_bad_night, opened, closed, days_to_fix, note, issue_url FROM finding_lives")
    assert lives == [[missed, found, site.today, 2, "Known", str(Path(".opwatch/issues/0001.md").absolute())]]
    assert cells("FROM open_findings") == []
