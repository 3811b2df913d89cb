"""The steps for your own Airflow in docs/deploy.md, followed on the oldest Airflow that opwatch allows."""

import contextlib
import datetime
import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from deploy.servers import wait_until
from tests.support import team
from tests.support.builds import BATCH_NORM, NEW, OLD, cases
from tests.support.commands import ROOT, branch

pytestmark = pytest.mark.acceptance
# A team has the dependencies of its release's day. Airflow does not bound them all, so later ones can break it.
OLDEST, DAY_AFTER_RELEASE = "3.0.0", "2025-04-23"


def install_airflow(environment):
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], check=True)
    install = ["uv", "pip", "install", "--quiet", "--python", environment, "--exclude-newer", DAY_AFTER_RELEASE]
    subprocess.run([*install, f"apache-airflow=={OLDEST}"], check=True)


def follow_the_docs(env):
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", ".", ROOT], check=True)
    commands = "".join(re.findall(r"^ {7}.*\n", (ROOT / "docs/deploy.md").read_text(), re.MULTILINE))
    with_uv = f'pip() {{ {Path(sys.executable).with_name("uv")} pip "$@" --python "$(command -v python)"; }}\n'
    subprocess.run(["bash", "-ec", with_uv + commands], env=env, check=True)  # pip itself takes a minute longer


def test_the_oldest_airflow_runs_a_night_beside_a_bundle_with_its_own_tasks_package(tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(need.startswith(f"apache-airflow>={OLDEST},") for need in needs)
    environment, home = tmp_path / "env", tmp_path / "airflow"
    install_airflow(environment)
    team.write_bundle(home / "dags", tmp_path / "signature")
    far_hour = (datetime.datetime.now(datetime.UTC).hour + 12) % 24
    Path("opwatch.toml").write_text(f'schedule = "0 {far_hour} * * *"\nretries = 0\n' + branch("v1", OLD, NEW))
    env = {
        **team.variables(environment, home),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "OPWATCH_CONFIG": str(tmp_path / "opwatch.toml"),
        "OPWATCH_HOME": str(tmp_path / "home"),
    }
    follow_the_docs(env)
    assert list(environment.glob(f"lib/*/site-packages/apache_airflow-{OLDEST}.dist-info"))
    subprocess.run(["airflow", "db", "migrate"], env=env, check=True)

    def have_been_parsed():
        assert team.select(home, "SELECT stacktrace FROM import_error") == []
        dags = {name for (name,) in team.select(home, "SELECT dag_id FROM serialized_dag")}
        return dags == {"opwatch_backfill", "opwatch_bisect", "opwatch_nightly", "team"}

    def have_ended():
        return not team.select(home, "SELECT 1 FROM dag_run WHERE state IN ('queued', 'running')")

    url = f"http://127.0.0.1:{env['AIRFLOW__API__PORT']}/api/v2"
    with contextlib.ExitStack() as stack:
        for arguments in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
            stack.enter_context(team.running(arguments, env))
        wait_until(have_been_parsed, 300, "the DAGs to be parsed", pause=1)
        wait_until(lambda: httpx.get(f"{url}/monitor/health", trust_env=False).is_success, 300, "the API", pause=1)
        conf = json.dumps({"cases": cases(BATCH_NORM), "forward_only": True})
        for arguments in (["opwatch_nightly", "--conf", conf], ["team"]):
            subprocess.run(["airflow", "dags", "trigger", *arguments], env=env, check=True)
        wait_until(have_ended, 1200, "the runs to end", pause=2)

    assert team.select(home, "SELECT task_id FROM task_instance WHERE state NOT IN ('success', 'skipped')") == []
    assert Path("signature").read_text() == "the team"
    (issue,) = Path("home/issues").glob("*.md")
    assert "BatchNorm" in issue.read_text().splitlines()[0]
