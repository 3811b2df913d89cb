"""The three DAGs under a real scheduler, on the generated repository."""

import datetime
from pathlib import Path

import pytest

from deploy.servers import wait_until
from tests.support.commands import rows
from tests.support.repository import BRANCH, night
from tests.support.scheduler import finished_run, runs_of, up

pytestmark = pytest.mark.acceptance


def test_both_backfills_leave_the_tracker_alone_and_the_nightly_triggers_a_bisection(sources):
    hour = (datetime.datetime.now(datetime.UTC).hour + 12) % 24
    sources.configure(top=f'bisect = true\nschedule = "0 {hour} * * *"')
    sources.commit("Tidy", day=1)
    sources.commit("Tidy again", day=2)
    culprit = sources.commit("Slow", day=4, rounds=160)
    with up() as api:
        dates = {"from_date": f"{night(1)}T00:00:00Z", "to_date": f"{night(1)}T23:59:59Z"}
        api.post(api.base_url.join("../../backfills"), json={"dag_id": "opwatch_nightly", **dates}).raise_for_status()
        assert finished_run(api, "backfill", 600)["state"] == "success"

        conf = {"branch": BRANCH, "from_date": night(1), "to_date": night(3)}
        wait_until(lambda: api.get(runs_of(api, "backfill")).is_success, 120, "the DAG to be parsed")
        api.post(runs_of(api, "backfill"), json={"logical_date": None, "conf": conf}).raise_for_status()
        api.post("/dagRuns", json={"logical_date": None, "conf": {"date": night(4)}}).raise_for_status()
        ended = [("manual", "nightly"), ("manual", "backfill"), ("operator_triggered", "bisect")]
        runs = [finished_run(api, run_type, 600, dag) for run_type, dag in ended]
    assert [run["state"] for run in runs] == ["success"] * 3
    nights = rows("query", "SELECT date, origin FROM runs WHERE origin != 'bisect' ORDER BY finished_at")
    # The backfill was triggered first, and waited.
    assert [(run["date"], run["origin"]) for run in nights] == [
        (night(1), "backfill"),
        (night(4), "nightly"),
        (night(2), "backfill"),
    ]
    (issue,) = Path(".opwatch/issues").glob("*.md")
    assert f"was bisected to `{culprit[:12]} Slow`" in issue.read_text()
