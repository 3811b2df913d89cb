import datetime
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opwatch.tracker import text
from opwatch.tracker.local import LocalTracker
from opwatch.verdicts import findings
from tests.support.events import START, Nights, comparison, stories

pytestmark = pytest.mark.quick

NIGHT = st.tuples(st.sampled_from([1.0, 1.0, 1.2, 1.6]), st.sampled_from([1.0, 1.0, 1.2]), st.integers(1, 2))


def set_state(file, state):
    file.write_text(re.sub("State: .*", f"State: {state}", file.read_text(), count=1))


@settings(max_examples=150)
@given(st.lists(NIGHT | st.sampled_from(["closed", "not planned", "accept"]), max_size=14))
def test_any_order_of_events_leaves_one_issue_that_says_what_its_findings_do(history):
    with tempfile.TemporaryDirectory() as folder:
        tracker, file = LocalTracker(Path(folder) / "issues"), Path(folder) / "issues/0001.md"
        nights, was_closed_by_hand, is_muted = Nights(tracker), False, False
        for event in [(1.2, 1.0, 1), *history]:
            if event == "accept":
                for op in (op for op, row in nights.before.items() if findings.is_alarm(row)):
                    nights.accept(op)
            elif isinstance(event, str):
                was_closed_by_hand, is_muted = True, is_muted or event == "not planned"
                set_state(file, "not planned" if is_muted else event)
            else:
                said = tracker.comments(1) if file.exists() else []
                nights.night({"relu": event[0], "exp": event[1]}, mirrors=event[2])
                known, issue, comments = findings.replay(nights.events).values(), tracker.get(1), tracker.comments(1)
                is_due = any(each.is_open and each.reported is not each.accepted for each in known)
                assert list(file.parent.glob("*.md")) == [file]
                assert issue.is_open == is_due or (was_closed_by_hand and not issue.is_open)
                assert not (is_muted and issue.is_open)
                assert len(comments) == len(set(comments))
                assert not is_muted or all(each.startswith("New findings") for each in comments[len(said) :])


def test_a_claimed_fix_is_doubted_only_by_a_later_build():
    nights = Nights(LocalTracker(Path("issues")))
    nights.night({"relu": 1.2}, build="first")
    set_state(Path("issues/0001.md"), "closed")
    assert nights.night({"relu": 1.2}, build="first")[0][0] == "closed by hand, though not recovered"
    assert nights.night({"relu": 1.2}, build="second")[0][0] == "reopened"


@pytest.mark.parametrize(
    ("cut_off_at_midnight", "actions"), [(True, ["closed by hand", "reopened"]), (False, ["reopened"])]
)
def test_a_fix_that_came_after_midnight_is_not_judged_that_night(monkeypatch, cut_off_at_midnight, actions):
    nights, get = Nights(LocalTracker(Path("issues"))), LocalTracker.get
    nights.night({"relu": 1.2})
    set_state(Path("issues/0001.md"), "closed")
    closed_at = START + datetime.timedelta(days=2, hours=1)
    monkeypatch.setattr(LocalTracker, "get", lambda *given: get(*given)._replace(closed_at=closed_at))
    for action in actions:
        assert nights.night({"relu": 1.2}, cut_off_at_midnight=cut_off_at_midnight)[0][0].startswith(action)


def test_a_relapse_is_not_told_as_the_others_recovery():
    nights = Nights(LocalTracker(Path("issues")))
    for relu, exp in ((1.2, 1.2), (1, 1.2), (1, 1.2), (1, 1), (1, 1), (1.2, 1)):
        nights.night({"relu": relu, "exp": exp})
    assert [comment[:13] for comment in nights.tracker.comments(1)] == [
        "It has partly",
        "Every finding",
        "A finding is ",
    ]


def test_an_acceptance_that_expires_reopens_the_issue():
    nights = Nights(LocalTracker(Path("issues")))
    nights.night({"relu": 1.2})
    nights.accept("relu", until=START.date() + datetime.timedelta(3))
    assert [nights.night({"relu": 1.2})[0][0] for _ in range(3)] == ["closed", "settled", "reopened"]


def test_a_finding_is_worse_only_against_its_last_reported_ratio():
    nights = Nights(LocalTracker(Path("issues")))
    for ratio in (1.2, 1.22, 1.6, 1.62, 1.3, 1.0, 1.3, 1.0, 1.0):
        nights.night({"relu": ratio})
    assert [(event["event"], event["ratio"]) for event in nights.events] == [
        ("found", 1.2),
        ("worse", 1.6),
        ("recovered", 1.0),
    ]
    leads = [comment[:23] for comment in nights.tracker.comments(1)]
    assert leads == ["It has become worse:\n\n-", "It has partly recovered", "Every finding has recov"]


def test_a_backfill_reopens_nothing():
    found, recovered = (
        {**comparison("relu", 2, 5), "event": "found"},
        {**comparison("relu", 1, 9), "event": "recovered"},
    )
    backfilled = {**comparison("relu", 2, 3), "event": "found", "at": comparison("relu", 2, 30)["at"]}
    assert not findings.replay([found, recovered, backfilled])["relu"].is_open


def test_a_persons_edits_and_closing_survive():
    nights = Nights(LocalTracker(Path("issues")))
    nights.night({"relu": 1.2})
    file = Path("issues/0001.md")
    edited = "\ufeff# Ours now\n\nState: CLOSED\n\nA note on top.\n" + file.read_text().partition("State: open\n")[2]
    file.write_text(edited.replace("\n", "\r\n"))
    nights.night({"relu": 1.22}, build="build1")
    assert file.read_text().startswith("# Ours now\n\nState: closed\n\nA note on top.")
    assert "1.22 (" in file.read_text()


def test_hundreds_of_findings_fit_in_one_issue_and_outside_text_stays_text():
    hostile = "`@octocat` | #1 <img src=x>\n<!-- opwatch state x -->"
    rows = [comparison(f"op{number}", 2 + number, branch_name=hostile, host=hostile) for number in range(800)]
    group = stories(findings.replay({**row, "event": "found"} for row in rows).values())
    body = text.body(group, text.Surroundings(0.05, hostile))
    assert len(body) < 65_536
    assert "The other 750 are milder" in body
    assert len(text.title(group)) <= 256
    assert "op799 is 801.00x slower" in text.title(group)
    outside_code = "".join(body.replace("```", "`").split("`")[::2])
    outside_code = re.sub("</?(details|summary)>", "", outside_code)
    assert not any(mark in outside_code for mark in ("@", "#1", "<"))
