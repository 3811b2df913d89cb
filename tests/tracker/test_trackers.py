from pathlib import Path

import httpx
import pytest

from deploy.servers import free_port
from opwatch.errors import InputError, OpwatchError
from opwatch.tracker.local import LocalTracker
from opwatch.tracker.mirror import mirror
from opwatch.tracker.rest import RestTracker
from opwatch.verdicts.findings import replay
from tests.support.events import DEFAULTS, START, Nights, comparison, occasion, tracker_settings


@pytest.fixture(params=["local", "gitea", "github"])
def tracker(request):
    if request.param == "local":
        return LocalTracker(Path("issues"))
    settings = request.getfixturevalue("repository")
    if request.param == "github":  # Gitea's API stands in for GitHub Enterprise's
        settings |= {"kind": "github", "url": settings["url"] + "/api/v1"}
    return RestTracker(tracker_settings(settings))


def test_check_files_nothing_and_an_issue_can_be_kept(tracker):
    assert tracker.check()
    assert tracker.get(1) is None
    issue = tracker.create("Slow", "text\n<!-- marker -->")
    tracker.comment(issue.number, "news")
    tracker.edit(issue.number, "<!-- marker -->\nnew text", is_open=False)
    assert tracker.find("<!-- marker -->", START)[:4] == (*issue[:2], "<!-- marker -->\nnew text", False)
    assert tracker.find("<!-- other -->", START) is None
    assert tracker.comments(issue.number) == ["news"]


def test_a_create_whose_reply_was_lost_is_not_repeated(repository, gitea, monkeypatch):
    tracker, row = RestTracker(tracker_settings(repository)), comparison("relu", 2)
    group, send = list(replay([{**row, "event": "found"}]).values()), httpx.request

    def lose_reply(method, *arguments, **options):
        reply = send(method, *arguments, **options)
        if method == "POST":
            raise httpx.ReadTimeout("lost")
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(httpx, "request", lose_reply)
        with pytest.raises(OpwatchError, match="Cannot reach"):
            mirror(tracker, group, occasion(group, row["date"], {"relu": row}), DEFAULTS)
    for number in range(51):  # pushes it off the first page
        gitea.post(f"/repos/{repository['repository']}/issues", json={"title": f"Other {number}"}).raise_for_status()
    action, issue = mirror(tracker, group, occasion(group, row["date"], {"relu": row}), DEFAULTS)
    assert (action, issue.number) == ("already filed", 1)


def test_each_refusal_names_its_cause(repository, gitea, monkeypatch):
    def check(**changes):
        RestTracker(tracker_settings(repository | changes)).check()

    with pytest.raises(InputError, match=r"tracker\.repository"):
        check(repository="team/absent")
    with pytest.raises(OpwatchError, match="Cannot reach") as outage:
        check(url=f"http://127.0.0.1:{free_port()}")
    assert outage.value.exit_status == 3
    with pytest.raises(InputError, match="UNSET holds no token"):
        check(token_env="UNSET")
    read_only = gitea.post("/users/team/tokens", json={"name": "reader", "scopes": ["read:issue", "read:repository"]})
    for token in ("wr0ng-t0ken", read_only.json()["sha1"]):
        monkeypatch.setenv("OPWATCH_TRACKER_TOKEN", token)
        with pytest.raises(InputError, match="refuses the token") as refusal:
            check()
        assert token not in str(refusal.value)


@pytest.mark.parametrize("headers", [{"retry-after": "0"}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}])
def test_a_short_rate_limit_is_waited_out(repository, monkeypatch, headers):
    limited, send = [httpx.Response(403, headers=headers)], httpx.request
    monkeypatch.setattr(
        httpx, "request", lambda *given, **options: limited.pop() if limited else send(*given, **options)
    )
    assert RestTracker(tracker_settings(repository)).create("Slow", "text").number == 1


def test_labels_and_assignees_follow_the_category_and_a_mute_label_holds(repository, gitea):
    routes = {"labels": ["performance"], "categories": {"Custom": {"labels": ["ours"], "assignees": ["team"]}}}
    routes["categories"]["unary"] = {"labels": ["theirs"]}
    settings, url = tracker_settings(repository | routes), f"/repos/{repository['repository']}"
    for name in ("Performance", "opwatch-mute"):
        gitea.post(f"{url}/labels", json={"name": name, "color": "#000000"}).raise_for_status()
    nights = Nights(RestTracker(settings), DEFAULTS.model_copy(update={"tracker": settings}))
    nights.night({"relu": 1.2})
    issue = gitea.get(f"{url}/issues/1").json()
    assert {label["name"] for label in issue["labels"]} == {"Performance", "ours"}
    assert [user["login"] for user in issue["assignees"]] == ["team"]

    gitea.put(f"{url}/issues/1/labels", json={"labels": ["opwatch-mute"]}).raise_for_status()
    gitea.patch(f"{url}/issues/1", json={"state": "closed", "title": "Ours"}).raise_for_status()
    assert nights.night({"relu": 1.6})[0][0] == "muted"
    issue = gitea.get(f"{url}/issues/1").json()
    assert (issue["state"], issue["title"], issue["comments"], len(issue["labels"])) == ("closed", "Ours", 0, 1)
    assert "1.60 (" in issue["body"]


def test_an_assignee_who_has_left_does_not_cost_the_issue(repository, capsys):
    assert RestTracker(tracker_settings(repository)).create("Slow", "text", [], ["nobody-here"]).number == 1
    assert "refuses the settings' labels or assignees" in capsys.readouterr().err
