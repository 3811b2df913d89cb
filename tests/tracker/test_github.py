import datetime
import time

import httpx
import jsonschema
import pytest

from opwatch.errors import InputError, OpwatchError
from opwatch.tracker.rest import RestTracker
from tests.support.events import START, tracker_settings
from tests.support.github import HOME, VERSION

SECONDARY_LIMIT = {"message": "You have exceeded a secondary rate limit. Please wait a few minutes."}


def test_every_request_and_faked_reply_keeps_to_githubs_description(github, nights):
    assert nights.tracker.check()
    actions = [nights.night({"relu": ratio})[0][0] for ratio in (1.2, 1.6, 1, 1, 1.2)]
    assert actions == ["filed", "already filed", "already filed", "closed", "reopened"]
    github.home.issues[1] |= {"state": "closed", "state_reason": "not_planned"}
    assert nights.night({"relu": 1.6})[0][0] == "muted"
    assert nights.tracker.get(1).labels == ("a",)
    assert (len(github.home.issues), len(nights.tracker.comments(1)), len(github.operations)) == (1, 3, 7)
    with pytest.raises(jsonschema.ValidationError):
        github.request("PATCH", "https://api.github.com/repos/team/mxnet/issues/1", json={"state": "shut"})


def test_an_issue_closed_as_a_duplicate_stays_closed(github, nights):
    nights.night({"relu": 1.2})
    github.home.issues[1] |= {"state": "closed", "state_reason": "duplicate"}
    assert nights.night({"relu": 1.6})[0][0] == "muted"
    assert (github.home.issues[1]["state"], github.home.comments[1]) == ("closed", [])


@pytest.mark.parametrize("refusals", [1, 2])
def test_a_secondary_rate_limit_is_waited_for_and_costs_no_labels(github, nights, monkeypatch, refusals):
    waits, limited = [], [httpx.Response(403, json=SECONDARY_LIMIT) for _ in range(refusals)]
    monkeypatch.setattr(time, "sleep", waits.append)
    github.fault = lambda request: request.method == "POST" and limited and limited.pop()
    if refusals == 2:
        with pytest.raises(OpwatchError, match="limiting requests") as limit:
            nights.night({"relu": 1.2})
        assert (limit.value.exit_status, github.home.issues) == (3, {})
    assert nights.night({"relu": 1.2})[0][1].labels == ("a",)
    assert waits == [60]


def test_pages_follow_the_links_cursor_but_not_its_host(github, nights):
    github.link_root = "https://elsewhere.invalid"
    for number in range(5):
        github.add_issue(github.home, body=f"<!-- {number} -->")
    assert nights.tracker.find("<!-- 0 -->", START).number == 1
    assert [request.url.host for request in github.requests] == ["api.github.com"] * 3


def test_pages_that_lead_in_a_circle_end_with_an_error(github, nights):
    endless = {"link": '<https://api.github.com/x?page=2>; rel="next"'}
    github.fault = lambda _: len(github.requests) < 9 and httpx.Response(200, json=[], headers=endless)
    with pytest.raises(OpwatchError, match="lead in a circle"):
        nights.tracker.find("<!-- 0 -->", START)


@pytest.mark.parametrize(
    "target",
    ["https://elsewhere.invalid/x", "//elsewhere.invalid", "http://api.github.com/x", "https://api.github.com:8"],
)
def test_a_redirect_to_another_server_is_not_followed(github, nights, target):
    github.fault = lambda _: httpx.Response(307, headers={"location": target})
    for action in (nights.tracker.check, lambda: nights.tracker.create("Slow", "text")):
        with pytest.raises(InputError, match=r"redirects .* Set tracker\.url"):
            action()
    assert len(github.requests) == 2


@pytest.mark.parametrize(
    ("url", "root", "version"),
    [
        ("", "https://api.github.com", VERSION),
        ("https://github.com", "https://api.github.com", VERSION),
        ("https://team.ghe.com", "https://api.team.ghe.com", VERSION),
        ("https://git.example.invalid", "https://git.example.invalid/api/v3", None),
        ("https://git.example.invalid/api/v3/", "https://git.example.invalid/api/v3", None),
        ("https://proxy.example.invalid", "https://proxy.example.invalid", None),
    ],
)
def test_the_api_is_found_from_the_sites_address_and_asked_for_a_version_that_it_has(github, url, root, version):
    github.root = root
    tracker = RestTracker(tracker_settings({"kind": "github", "repository": HOME, "url": url}))
    assert tracker.create("Slow", "text").number == 1
    assert {request.headers.get("x-github-api-version") for request in github.requests} == {version}


@pytest.mark.parametrize(("days", "zone", "warns"), [(90, "UTC", False), (3, "+0100", True)])
def test_the_check_says_when_the_token_expires(github, nights, capsys, days, zone, warns):
    day = datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days)
    github.headers["github-authentication-token-expiration"] = f"{day} 08:27:43 {zone}"
    assert nights.tracker.check().endswith(f"OPWATCH_TRACKER_TOKEN expires on {day}")
    assert ("Replace it" in capsys.readouterr().err) == warns


def test_the_check_warns_of_a_retiring_version_and_bears_an_unreadable_expiry(github, nights, capsys):
    github.headers |= {"sunset": "Fri, 10 Mar 2028 00:00:00 GMT", "github-authentication-token-expiration": "soon"}
    assert nights.tracker.check() == f"https://github.com/{HOME}"
    assert "10 Mar 2028 00:00:00 GMT. Upgrade opwatch" in capsys.readouterr().err


@pytest.mark.parametrize(("url", "warns"), [("", True), ("https://git.example.invalid/api/v3", False)])
def test_a_retirement_is_read_from_the_issues_too_and_told_only_where_an_upgrade_helps(github, capsys, url, warns):
    retiring = httpx.Response(422, json={}, headers={"sunset": "Sun, 10 Mar 2030 00:00:00 GMT"})
    github.root, github.fault = url or github.root, lambda request: retiring if request.method == "POST" else None
    RestTracker(tracker_settings({"kind": "github", "repository": HOME, "url": url})).check()
    assert ("10 Mar 2030 00:00:00 GMT. Upgrade opwatch" in capsys.readouterr().err) == warns


def test_an_error_gives_githubs_reason_as_one_line_without_the_token(github, nights):
    github.fault = lambda _: httpx.Response(403, json={"message": "s3cret needs\n\x1bSAML."})
    with pytest.raises(InputError, match=r"\(403: \*\*\* needs +SAML\)"):
        nights.tracker.check()
