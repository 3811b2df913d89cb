import datetime
from pathlib import Path

import pytest

from tests.support.builds import OLD, cases
from tests.support.commands import branch, rows
from tests.support.scheduler import finished_run, up


@pytest.mark.acceptance
def test_the_scheduler_runs_a_night_triggered_by_hand():
    far_hour = (datetime.datetime.now(datetime.UTC).hour + 12) % 24
    Path("opwatch.toml").write_text(
        f'schedule = "0 {far_hour} * * *"\n[verdicts]\nthreshold = 0.3\n' + branch("v1", OLD, OLD)
    )
    with up() as api:
        conf = {"cases": cases("exp"), "forward_only": True}
        api.post("/dagRuns", json={"logical_date": None, "conf": conf}).raise_for_status()
        run = finished_run(api, "manual", 400)
        assert api.get("/dagRuns").json()["total_entries"] == 1
    assert run["state"] == "success"
    stored = rows("query", "SELECT date, verdict FROM comparisons WHERE metric = 'time'")
    assert stored == [{"date": run["run_after"][:10], "verdict": "unchanged"}]
