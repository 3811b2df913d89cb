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
from tests.support.events import START, Nights, comparison

NIGHT = st.tuples(st.sampled_from([1.0, 1.0, 1.2, 1.6]), st.sampled_from([1.0, 1.0, 1.2]), st.integers(1, 2))


def set_state(file, state):
    file.write_text(re.sub("State: .*", f"State: {state}", file.read_text(), count=1))


class Expected:
    """The rules as the manual gives them, kept apart from the code that follows them."""

    def __init__(self):
        self.reported, self.accepted, self.last = {}, set(), {}
        self.is_open = self.is_muted = self.is_due = self.was_doubted = False

    def night(self, ratios):
        for op, ratio in ratios.items():
            if ratio > self.reported.get(op, 1):
                self.reported[op] = ratio
                self.accepted.discard(op)
            elif ratio == 1 == self.last.get(op):
                self.reported.pop(op, None)
        self.last, due = ratios, set(self.reported) - self.accepted
        if bool(due) != self.is_due:
            self.is_due, self.is_open, self.was_doubted = bool(due), bool(due) and not self.is_muted, False
        elif any(ratios[op] > 1 for op in due) and not (self.is_open or self.is_muted or self.was_doubted):
            self.is_open = self.was_doubted = True


@settings(max_examples=200)
@given(st.lists(NIGHT | st.sampled_from(["closed", "not planned", "accept"]), max_size=14))
def test_any_order_of_events_leaves_one_issue_in_the_right_state(history):
    with tempfile.TemporaryDirectory() as folder:
        tracker, file = LocalTracker(Path(folder) / "issues"), Path(folder) / "issues/0001.md"
        nights, expected = Nights(tracker), Expected()
        for event in [(1.2, 1.0, 1), *history]:
            if event == "accept":
                for op in (op for op, ratio in expected.last.items() if ratio > 1):
                    nights.accept(op)
                    expected.accepted.add(op)
                    expected.reported[op] = expected.last[op]
            elif isinstance(event, str):
                set_state(file, "not planned" if expected.is_muted else event)
                expected.is_open, expected.is_muted = False, expected.is_muted or event == "not planned"
            else:
                said, ratios = tracker.comments(1) if file.exists() else [], {"relu": event[0], "exp": event[1]}
                nights.night(ratios, event[2])
                expected.night(ratios)
                assert (list(file.parent.glob("*.md")), tracker.get(1).is_open) == ([file], expected.is_open)
                assert len(tracker.comments(1)) == len(said if expected.is_muted else set(tracker.comments(1)))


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


def test_a_narrow_run_closes_nothing_and_a_backfill_reopens_nothing():
    found, recovered = (
        {**comparison("relu", 2, 5), "event": "found"},
        {**comparison("relu", 1, 9), "event": "recovered"},
    )
    assert findings.next_event(findings.replay([found])["relu"], recovered, was_clear=True, may_close=False) is None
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
    group = list(findings.replay({**row, "event": "found"} for row in rows).values())
    body = text.body(group, {}, 0.05)
    assert len(body) < 65_536
    assert "The other 750 are milder" in body
    assert len(text.title(group)) <= 256
    assert "op799 is 801.00x slower" in text.title(group)
    outside_code = "".join(body.replace("```", "`").split("`")[::2])
    assert not any(mark in outside_code for mark in ("@", "#1", "<"))
