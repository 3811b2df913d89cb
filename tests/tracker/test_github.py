import httpx
import jsonschema
import pytest

from opwatch.tracker.rest import RestTracker
from tests.support.events import DEFAULTS, Nights, tracker_settings
from tests.support.github import GitHub


def test_every_request_and_faked_reply_keeps_to_githubs_description(monkeypatch):
    github = GitHub()
    monkeypatch.setattr(httpx, "request", github.request)
    monkeypatch.setenv("OPWATCH_TRACKER_TOKEN", "token")
    settings = tracker_settings({"kind": "github", "repository": "team/mxnet", "labels": ["a"], "assignees": ["b"]})
    nights = Nights(RestTracker(settings), DEFAULTS.model_copy(update={"tracker": settings}))
    assert nights.tracker.check()
    actions = [nights.night({"relu": ratio})[0][0] for ratio in (1.2, 1.6, 1, 1, 1.2)]
    assert actions == ["filed", "already filed", "already filed", "closed", "reopened"]
    github.issues[0] |= {"state": "closed", "state_reason": "not_planned"}
    assert nights.night({"relu": 1.6})[0][0] == "muted"
    assert nights.tracker.get(1).labels == ("a",)
    assert (len(github.issues), len(github.comments), len(github.operations)) == (1, 3, 7)
    with pytest.raises(jsonschema.ValidationError):
        github.request("PATCH", "https://api.github.com/repos/team/mxnet/issues/1", json={"state": "shut"})
