"""Several nights through the stages that the DAG calls, with a suite of two cases."""

from pathlib import Path

import pytest

from deploy.servers import free_port
from opwatch.catalog import files
from opwatch.catalog.catalog import Catalog
from opwatch.errors import OpwatchError
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.night.issues import sync_issues
from opwatch.pipeline.run.publish import publish
from opwatch.pipeline.workspace import Workspace
from opwatch.store.backend import Folder
from opwatch.store.tables import Store
from tests.support import stages
from tests.support.builds import OLD, cases, faulty
from tests.support.commands import branch, opwatch, section


@pytest.fixture(autouse=True)
def _small_suite(monkeypatch):
    suite = [case.but(backward=False) for case in files.read(cases("exp", "tanh"))]
    monkeypatch.setattr(Catalog, "suite", lambda *_: suite)
    monkeypatch.setattr("opwatch.pipeline.run.inquiry.MAX_EXPLAINED", 0)


def measured(day, baseline, candidate, origin="nightly", extra="", **request):
    """A night, up to its publishing."""
    Path("opwatch.toml").write_text("[verdicts]\nthreshold = 0.3\n" + branch("v1", baseline, candidate) + extra)
    return stages.measure(f"2024-01-{day:02}", origin, **request)


def run_night(*arguments, **options):
    return stages.finish(*measured(*arguments, **options), leave_out=("report", "prune", "status"))


def issues():
    """Each issue's state and operators."""
    texts = [path.read_text() for path in sorted(Path(".opwatch/issues").glob("*.md"))]
    return [("State: open" in text, [op for op in ("exp", "tanh") if f"| `{op}` |" in text]) for text in texts]


def open_findings():
    return sorted(
        finding.opened["op"] for finding in History(Workspace().store, "v1").findings.values() if finding.is_open
    )


@pytest.mark.acceptance
def test_a_finding_keeps_its_baseline_and_a_new_slowdown_gets_its_own_issue():
    slow, slower = faulty("slow", {"exp": 3}), faulty("slower", {"exp": 3, "tanh": 3})
    run_night(1, OLD, slow, ops=["exp"])
    # The slow build is released and becomes the baseline: exp must not recover by that.
    summary = run_night(2, slow, slower, ops=["tanh", "exp"])
    assert issues() == [(True, ["exp"]), (True, ["tanh"])]
    assert sorted((row["op"], row["baseline"]) for row in summary.runs[0].alarms) == [
        ("exp", OLD),
        ("tanh", str(Path(slow).absolute())),
    ]


@pytest.mark.acceptance
def test_a_late_finding_joins_the_open_issue_which_closes_after_two_clear_nights():
    run_night(1, OLD, faulty("first", {"exp": "wrong", "tanh": 3}), ops=["exp"])
    run_night(2, OLD, faulty("later", {"tanh": 3}), ops=["tanh"])
    assert issues() == [(True, ["exp", "tanh"])]
    run_night(3, OLD, OLD)
    assert open_findings() == ["exp", "tanh"]
    run_night(4, OLD, OLD)
    assert (open_findings(), issues()) == ([], [(False, ["exp", "tanh"])])


@pytest.mark.acceptance
def test_a_slowdown_that_hangs_once_in_its_confirmation_is_filed():
    summary = run_night(
        1, OLD, faulty("slow", {"exp": "slower_and_hangs_once"}), extra="[measure]\ntimeout_seconds = 3", ops=["exp"]
    )
    assert [(row["metric"], row["verdict"]) for row in summary.runs[0].alarms] == [("time", "regressed")]
    assert "fails in some processes only: timeout" in summary.runs[0].warnings[0]
    assert issues() == [(True, ["exp"])]


@pytest.mark.acceptance
def test_a_backfill_leaves_the_tracker_alone_and_a_retried_publish_doubles_nothing(monkeypatch):
    workspace, night, (plan,) = measured(5, OLD, faulty("wrong", {"exp": "wrong"}), origin="backfill", ops=["exp"])
    write = Store.write

    def fail_last(store, address, table, *rest):
        if table == "runs":
            raise OpwatchError("the store went away")
        write(store, address, table, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", fail_last)
        with pytest.raises(OpwatchError):
            publish(workspace, plan)
    assert open_findings() == []
    for _ in range(2):
        publish(workspace, plan)
    sync_issues(workspace, night)
    assert [len(Folder(Path(".opwatch/store")).files(table)) for table in ("runs", "findings", "samples")] == [1, 1, 1]
    assert (open_findings(), issues()) == (["exp"], [])


def test_a_regression_confirmed_while_the_tracker_is_down_is_filed_by_the_next_run(repository, gitea):
    wrong, down = faulty("wrong", {"exp": "wrong"}), {**repository, "url": f"http://127.0.0.1:{free_port()}"}
    assert (
        "Cannot reach the tracker" in run_night(1, OLD, wrong, extra=section("tracker", down), ops=["exp"]).missing[0]
    )
    summary = run_night(1, OLD, wrong, extra=section("tracker", repository), ops=["exp"])
    assert summary.runs[0].reused
    assert [issue["title"] for issue in gitea.get(f"/repos/{repository['repository']}/issues").json()] == [
        "[v1] exp broke"
    ]


@pytest.mark.acceptance
def test_the_flavors_of_one_commit_share_an_issue():
    plain = "mxnet==1.5.1.post0"
    native = branch("v1", plain, faulty("native", {"exp": "wrong"}, plain), "native")
    run_night(1, OLD, faulty("mkl", {"exp": "wrong"}), extra=native, ops=["exp"])
    assert (open_findings(), issues()) == (["exp", "exp"], [(True, ["exp"])])


@pytest.mark.acceptance
def test_a_dry_run_posts_nothing_and_the_cap_holds_for_a_rerun_too():
    wrong = faulty("wrong", {"exp": "wrong"})
    two = {"extra": branch("v2", OLD, wrong) + "[tracker]\nmax_new_issues = 1\n", "ops": ["exp"]}
    (post,) = run_night(1, OLD, wrong, dry_run=True, **two).unposted
    assert (post.splitlines()[0], issues()) == ("Would open: [v1] exp broke", [])
    assert [each.action[:9] for each in run_night(1, OLD, wrong, **two).issues] == ["filed", "held back"]
    assert [each.action[:9] for each in run_night(1, OLD, wrong, **two).issues] == ["already f", "held back"]
    run_night(2, OLD, wrong, **two)
    assert len(issues()) == 2


@pytest.mark.acceptance
def test_a_month_in_gitea(repository, gitea):
    url, days = f"/repos/{repository['repository']}/issues", iter(range(1, 31, 2))

    def night(exp, tanh=3, **request):
        day = next(days)
        faults = {op: factor for op, factor in {"exp": exp, "tanh": tanh}.items() if factor > 1}
        run_night(
            day, OLD, faulty(f"day{day}", {**faults, "cos": day}), extra=section("tracker", repository), **request
        )
        return gitea.get(f"{url}/1").json()["state"]

    assert night(3, ops=["exp"]) == "open"
    assert night(3) == "open"  # tanh confirms only now, and is no slower than it was
    assert night(9) == "open"
    gitea.patch(f"{url}/1", json={"state": "closed", "title": "Ours"}).raise_for_status()
    assert night(9) == "open"
    assert [night(1), night(1)] == ["open", "open"]
    assert [night(1, 1), night(1, 1)] == ["open", "closed"]
    assert night(3, 1) == "open"
    (finding,) = History(Workspace().store, "v1").open_findings("mkl")
    assert "Closed http" in opwatch("accept", finding.id, "--reason", "Known").stdout
    assert night(3, 1) == "closed"

    assert [issue["title"] for issue in gitea.get(url, params={"state": "all"}).json()] == ["Ours"]
    comments = [comment["body"] for comment in gitea.get(f"{url}/1/comments").json()]
    leads = [
        "New findings belong here",
        "It has become worse",
        "This was closed, but",
        "It has partly recovered",
        "Every finding has recovered",
    ]
    leads += ["A finding is back", "Every finding has been accepted"]
    assert [comment[: len(lead)] for comment, lead in zip(comments, leads, strict=True)] == leads
