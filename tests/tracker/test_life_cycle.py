import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from opwatch.tracker import text
from opwatch.tracker.local import LocalTracker
from opwatch.tracker.mirror import mirror
from opwatch.verdicts import findings
from tests.support.events import comparison


class Nights:
    """Verdicts in, events and an issue out."""

    def __init__(self, tracker):
        self.tracker, self.events, self.before, self.count = tracker, [], {}, 0

    def night(self, ratios, mirrors=1):
        self.count += 1
        known = findings.replay(self.events)
        tonight = {op: comparison(op, ratio, self.count) for op, ratio in ratios.items()}
        for op, row in tonight.items():
            was_clear = op in self.before and findings.is_clear(self.before[op])
            if event := findings.next_event(known.get(op), row, was_clear, may_close=True):
                self.events.append({**row, "event": event})
        self.before = tonight
        group = list(findings.replay(self.events).values())
        return [mirror(self.tracker, group, tonight, 0.05) for _ in range(mirrors if group else 0)]


@given(
    st.lists(st.tuples(st.sampled_from([1.0, 1.2, 1.6]), st.sampled_from([1.0, 1.2]), st.integers(1, 3)), max_size=10)
)
def test_any_history_leaves_one_issue_in_the_right_state(history):
    with tempfile.TemporaryDirectory() as folder:
        tracker = LocalTracker(Path(folder) / "issues")
        nights = Nights(tracker)
        for number, (relu, exp, retries) in enumerate(history, 1):
            nights.night({"relu": relu, "exp": exp}, retries)
            slow = [max(night[:2]) > 1 for night in history[:number]]
            assert len(list(Path(folder).glob("issues/*.md"))) == any(slow)
            if any(slow):
                assert tracker.get(1).is_open == any(slow[-2:])
                assert len(tracker.comments(1)) == len(set(tracker.comments(1)))


def test_a_finding_is_worse_only_against_its_last_reported_ratio():
    nights = Nights(LocalTracker(Path("issues")))
    for ratio in (1.2, 1.22, 1.6, 1.62, 1.3, 1.0, 1.3, 1.0, 1.0):
        nights.night({"relu": ratio})
    assert [(event["event"], event["ratio"]) for event in nights.events] == [
        ("found", 1.2),
        ("worse", 1.6),
        ("recovered", 1.0),
    ]
    assert ["worse" in comment for comment in nights.tracker.comments(1)] == [True, False]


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
    nights.night({"relu": 1.22})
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
