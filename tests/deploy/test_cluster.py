import json
import os
import re
import shlex
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.builds import BATCH_NORM, cases
from tests.support.commands import ROOT, rows
from tests.support.scheduler import finished_run, up


@pytest.mark.acceptance
def test_a_night_on_two_workers_that_share_no_folder():
    Path("settings.toml").write_text('schedule = "0 0 29 2 *"')
    command = [sys.executable, "-m", "deploy.cluster", "--config", Path("settings.toml").absolute()]
    said = []
    with up(command, said, cwd=ROOT) as api:
        conf = {"branches": ["v1.6.x"], "flavors": ["mkl"], "cases": cases(BATCH_NORM), "forward_only": True}
        api.post("/dagRuns", json={"logical_date": None, "conf": conf}).raise_for_status()
        assert finished_run(api, "manual", 600)["state"] == "success"

        access = Path(re.search(r"source (\S+)", "".join(said))[1])
        variables = dict(word.split("=", 1) for word in shlex.split(access.read_text()) if "=" in word)
        url = re.search(r"Issues: (http://[^/]+)/", "".join(said))[1]
        (issue,) = httpx.get(f"{url}/api/v1/repos/team/mxnet/issues", auth=("team", variables["GITEA_PASSWORD"])).json()
        assert "BatchNorm" in issue["title"]
        stored = rows("query", "SELECT * FROM runs", env=os.environ | variables)
        assert [run["status"] for run in stored] == ["complete"]

        logs = {
            worker: "".join(path.read_text() for path in (access.parent / worker / "airflow").rglob("*.log"))
            for worker in ("builder", "bencher")
        }
        done = [re.findall(r"(Installed|Fetched) MXNet", log) for log in logs.values()]
        assert done == [["Installed"] * 2, ["Fetched"] * 2]
        seen = json.dumps([logs, issue, stored, [path.read_text() for path in access.parent.glob("*.log")]])
        assert not any(variables[secret] in seen for secret in ("AWS_SECRET_ACCESS_KEY", "OPWATCH_TRACKER_TOKEN"))
    assert not access.parent.exists()
