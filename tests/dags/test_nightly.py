"""The real DAG, on the embedded Airflow."""

import json
import os
import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from deploy.servers import wait_until
from opwatch.store import definitions
from tests.support.builds import BATCH_NORM, NEW, OLD, cases, faulty, obtain
from tests.support.commands import OPWATCH, branch, by_series, descendants, opwatch, rows, section, still_running
from tests.support.relay import Relay

NIGHT = ["nightly", "--branch", "v1.6.x", "--flavor", "mkl", "--cases", cases(BATCH_NORM), "--forward-only"]


def test_a_night_files_one_issue_in_gitea_and_leaves_parquet_in_minio(bucket, repository, gitea, monkeypatch):
    Path("opwatch.toml").write_text(section("store", bucket) + section("tracker", repository))
    first = opwatch(*NIGHT)

    (issue,) = gitea.get(f"/repos/{repository['repository']}/issues?state=all").json()
    assert "BatchNorm" in issue["title"]
    assert "the candidate runs `batch_normalization" in issue["body"]
    assert all(words in issue["body"] for words in (OLD, NEW, "Host:", "the baseline runs none"))
    assert "Between the builds, MKL gave way to OpenBLAS" in issue["body"].partition("**Next step.**")[0]
    assert "https://github.com/apache/mxnet/compare/c9818480680f...6eec9da55c50" in issue["body"]
    assert re.search(r"BatchNorm .* regressed", first.stdout)
    assert f"filed, {issue['html_url']}" in first.stdout
    assert re.search(r"New in the candidate, and run by no case: .*_np", first.stdout)

    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket["endpoint"])
    tables = {table: pd.read_parquet(f"{bucket['url']}/{table}") for table in definitions.TABLES}
    assert tables["runs"][["status", "origin", "branch", "flavor"]].to_numpy().tolist() == [
        ["complete", "nightly", "v1.6.x", "mkl"]
    ]
    assert sorted(tables["findings"]["event"]) == ["filed", "found"]
    assert set(tables["samples"]["stage"]) == {"screen", "confirm"}

    kept = b"".join(path.read_bytes() for path in Path(".opwatch").rglob("*") if path.is_file()).decode("latin-1")
    seen = kept + first.stderr + issue["body"] + "".join(table.to_csv() for table in tables.values())
    assert not any(os.environ[secret] in seen for secret in ("AWS_SECRET_ACCESS_KEY", "OPWATCH_TRACKER_TOKEN"))


@pytest.mark.acceptance
def test_a_second_night_files_nothing_and_the_issues_command_shows_the_slowdown(bucket, repository, gitea):
    Path("opwatch.toml").write_text(section("store", bucket) + section("tracker", repository))
    opwatch(*NIGHT)
    second = opwatch(*NIGHT)
    (issue,) = gitea.get(f"/repos/{repository['repository']}/issues?state=all").json()
    assert "not measured again" in second.stdout
    assert f"already filed, {issue['html_url']}" in second.stdout
    assert rows("query", "SELECT status FROM runs") == [{"status": "complete"}]

    script = re.search(r"```python\n(.*?)```", issue["body"], re.DOTALL)[1]
    printed = [subprocess.check_output([obtain(build).python, "-c", script], text=True) for build in (OLD, NEW)]
    assert float(printed[1].split()[1]) > 1.5 * float(printed[0].split()[1])

    Path("elsewhere").mkdir()
    command = re.search(r"^opwatch compare mxnet.*$", issue["body"], re.MULTILINE)[0]
    pasted = subprocess.run(f"{command} --format json", shell=True, capture_output=True, cwd="elsewhere")
    assert pasted.returncode == 1
    assert by_series(json.loads(pasted.stdout))["BatchNorm", "forward", "time"]["ratio"] > 2


@pytest.mark.acceptance
def test_a_nights_hunt_files_what_the_catalog_lacks_and_the_gate_blocks_on_it():
    top = 'suite = "quick"\ncategories = ["unary"]\n[hunt]\nseconds = 40\n'
    Path("opwatch.toml").write_text(top + branch("v1", OLD, faulty("narrow", {"exp": "slower_in_float64"})))
    assert re.search(r"tried [\d,]+ inputs", opwatch("nightly").stdout)
    # The plant's wrapper adds microseconds to `exp` in any type, and that may be found too.
    assert rows("query", "SELECT DISTINCT op, phase, metric FROM open_findings") == [
        {"op": "exp", "phase": "forward", "metric": "time"}
    ]
    assert "only in float64" in Path(".opwatch/issues/0001.md").read_text()
    assert "float64" in opwatch("gate", "--branch", "v1", status=1).stdout


@pytest.mark.acceptance
def test_a_failed_build_and_a_killed_category_cost_only_themselves():
    lanes = branch("v1", OLD, NEW) + branch("v1", OLD, NEW, "native")  # these are not native builds
    Path("opwatch.toml").write_text("retries = 0\n" + lanes + branch("v2", OLD, "absent.whl", extra="optional = true"))
    Path("ours.py").write_text("def bench_ours():\n    return lambda: 1\n")  # its category shares no pairs
    command = [
        *OPWATCH,
        "nightly",
        "--cases",
        cases(BATCH_NORM),
        "--workload",
        "ours.py",
        "--forward-only",
        "--jobs",
        "1",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as night:
        assert any("custom: measuring" in line for line in night.stderr)
        wait_until(lambda: descendants(night, "launch.py"), 30, "a probe")[0].parent().kill()
        summary, _ = night.communicate()

    assert night.returncode == 3
    assert "failed: parts are missing" in summary
    assert "Missing: benchmark_custom: its process was killed" in summary
    assert re.search(r"Missing: build: .* is a mkl build, not native", summary)
    assert "Skipped (optional): build: There is no wheel" in summary
    assert "DagRun failed" in next(Path(".opwatch/airflow").glob("nightly-*/????????????.log")).read_text()
    assert [list(run.values()) for run in rows("query", "SELECT branch, flavor, status FROM runs ORDER BY ALL")] == [
        ["v1", "mkl", "incomplete"],
        ["v1", "native", "incomplete"],
        ["v2", "mkl", "skipped"],
    ]
    assert rows("query", "SELECT op, verdict FROM comparisons WHERE metric = 'time'") == [
        {"op": "BatchNorm", "verdict": "regressed"}
    ]
    assert "BatchNorm" in Path(".opwatch/issues/0001.md").read_text()


@pytest.mark.acceptance
def test_all_that_a_killed_nightly_started_ends_with_it():
    Path("opwatch.toml").write_text(branch("v1", OLD, NEW))
    command = [*OPWATCH, "nightly", "--cases", cases(BATCH_NORM), "--forward-only"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as night:
        assert any("measuring" in line for line in night.stderr)
        wait_until(lambda: descendants(night, "launch.py"), 240, "a probe")
        started = descendants(night)
        night.kill()
    assert still_running(started) == []


@pytest.mark.acceptance
def test_a_starved_night_fails_in_every_way_that_people_watch(monkeypatch):
    Path("opwatch.toml").write_text(
        'categories = ["pooling"]\n[measure]\nbudget_seconds = 2\n' + branch("v1", OLD, OLD)
    )
    with Relay() as monitor:
        monkeypatch.setenv("OPWATCH_HEARTBEAT_URL", f"{monitor.url}/beat")
        monkeypatch.setenv("OPWATCH_WEBHOOK_URL", f"{monitor.url}/failed")
        assert "Missing: The time budget of 2 s ran out" in opwatch("nightly", status=3).stdout
    assert [request.path for request in monitor.requests] == ["/failed"]
    assert "lacks The time budget" in opwatch("doctor", "--max-age", "30h", status=3).stdout
