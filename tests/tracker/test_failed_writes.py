"""One issue's failure, through the stage that syncs a night's issues."""

import datetime
from pathlib import Path

import httpx
import pytest

from opwatch.errors import OpwatchError
from opwatch.pipeline.night.issues import last_attempt, sync_issues
from opwatch.pipeline.night.plan import NightPlan, NightRun
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions, schema
from opwatch.store.layout import RunAddress
from tests.support.commands import branch, section
from tests.support.events import START, comparison
from tests.support.github import HOME


def sync(day, ratios, found):
    """Stores a night in which `found` is new and has an issue key of its own, and syncs it."""
    workspace, date = Workspace(), START.date() + datetime.timedelta(day)
    ref = RunAddress(f"run{day}", date, "v1", "mkl")
    shared = {"run": ref.run, "origin": "nightly", "branch_name": "v1", "format_version": definitions.FORMAT_VERSION}
    rows = {op: comparison(op, ratio, day, **shared, issue_key=op, pairing="own") for op, ratio in ratios.items()}
    whole = {"of_branch": True, "covers_suite": True}
    tables = {
        "comparisons": list(rows.values()),
        "findings": [{**rows[found], "event": "found"}],
        "runs": [{**rows[found], "finished_at": rows[found]["at"], "night": ref.run, "suite": "quick"} | whole],
    }
    files = {name: schema.to_arrow(name, tables.get(name, [])) for name in definitions.TABLES}
    workspace.store.write_run(ref, files)
    sync_issues(workspace, NightPlan(night=ref.run, date=date, origin="nightly", runs=[NightRun(address=ref)]))


def configure(extra=""):
    Path("opwatch.toml").write_text(branch("v1", "mxnet==1.9.0", "mxnet==1.9.1") + extra)


@pytest.mark.parametrize("status", [403, 422, 500])
def test_issues_that_refuse_a_write_fail_the_night_but_hold_up_no_other(github, status):
    configure(section("tracker", {"kind": "github", "repository": HOME}))
    sync(1, {"relu": 3}, "relu")
    sync(2, {"relu": 3, "tanh": 2}, "tanh")
    github.fault = lambda request: request.method == "PATCH" and httpx.Response(status)
    with pytest.raises(OpwatchError) as failure:
        sync(3, {"relu": 3.1, "tanh": 2.1, "exp": 1.2}, "exp")
    assert [issue["title"].split()[1] for issue in github.home.issues.values()] == ["relu", "tanh", "exp"]
    assert all(f"issue {number} of {HOME}" in str(failure.value) for number in (1, 2))
    done = last_attempt(Workspace(), "run3")
    assert ([each.action for each in done.actions], done.finished) == (["filed"], False)


def test_a_damaged_file_holds_up_no_other_issue():
    configure()
    sync(1, {"relu": 3}, "relu")
    file = Path(".opwatch/issues/0001.md")
    file.write_text(file.read_text().replace("State: open", "State: pending"))
    with pytest.raises(OpwatchError, match=r"0001\.md must start with") as failure:
        sync(2, {"relu": 3, "exp": 1.2}, "exp")
    assert failure.value.exit_status == 2
    assert "exp is 1.20x slower" in file.with_name("0002.md").read_text()
