"""What must hold after any nights, whatever times out, crashes or runs out of budget in them."""

import contextlib
import json
import random
import re
import tempfile

import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from opwatch.errors import OpwatchError
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.workspace import Workspace
from opwatch.tracker.local import LocalTracker
from opwatch.verdicts.findings import is_alarm
from tests.support.site import Site

pytestmark = pytest.mark.quick

CHANGING = ("exp", "tanh")
BEHAVIOURS = [1, 1, 3, 3, 9, {"CPU one": 3}, {"CPU one": 3}, "wrong", "crashes", "removed"]


def draw_night(draw):
    """From a seeded generator, since Hypothesis's own draws favour the nights on which nothing happens."""
    first = draw.choice([1, 2, 2, 5])
    hang = ("hang", draw.choice(["candidate", "baseline"]), range(first, first + draw.choice([1, 3, 3])), draw.random())
    troubles = [(), (), hang, hang, hang, ("crash", draw.randrange(26)), ("budget", draw.randrange(1, 28))]
    return {
        "changes": {op: draw.choice(BEHAVIOURS) for op in CHANGING if draw.random() < 0.5},
        "cpu": draw.choice(["CPU one", "CPU one", "CPU two"]),
        "trouble": draw.choice([*troubles, ("tracker down",), ("old wheels gone",), ("narrowed",)]),
        "person": draw.choice([None, None, None, "mutes", "accepts"]),
    }


class Watched(Site):
    """It knows the truth that was planted, what people were told, and what they accepted."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.told, self.accepted, self.tracker_is_down = [], {}, False
        create, comment = LocalTracker.create, LocalTracker.comment
        monkeypatch.setattr(LocalTracker, "create", lambda own, *given: self._tell(create, own, *given))
        monkeypatch.setattr(LocalTracker, "comment", lambda own, *given: self._tell(comment, own, *given))

    def _tell(self, post, tracker, *given):
        if self.tracker_is_down:
            raise OpwatchError("Cannot reach the tracker")
        self.told.append((self.today, given[1]))
        return post(tracker, *given)

    @contextlib.contextmanager
    def troubled(self, kind=None, *details):
        lab, start = self.lab, self.lab.pairs
        calm = lab.hangs, lab.breaks
        if kind == "hang":
            side, pairs, chance = details
            # A baseline that ran in no process of either stage gives no ratio, and the verdict on that is `fixed`.
            spares_screen = chance % 0.5 > 0.1 or (side == "baseline" and {1, 2} <= set(pairs))
            ops, stages = CHANGING[chance > 0.5 :][:1], (True,) if spares_screen else (True, False)
            lab.hangs = lambda confirming, op, pair, _: (
                side if confirming in stages and op in ops and pair in pairs else None
            )
        elif kind == "crash":
            lab.breaks = lambda *_: lab.pairs - start == details[0]
        elif kind == "budget":
            self.configure(budget_seconds=details[0])
        elif kind == "old wheels gone":
            lab.builds = {name: lab.builds[name] for name in (self.baseline, self.head)}
        self.tracker_is_down = kind == "tracker down"
        yield
        (lab.hangs, lab.breaks), self.tracker_is_down = calm, False
        self.configure()

    def is_bad(self, op, cpu=None):
        return self.lab.behaviour(self.head, op, cpu) not in (1, "removed")

    def still_has(self, finding):
        """Whether the head has it, on the hardware that found it."""
        behaviour = self.lab.behaviour(self.head, finding.opened["op"], finding.hardware_class)
        return behaviour not in ((1, "wrong") if finding.opened["metric"] == "time" else (1, 3, 9))

    def accept_all(self):
        for op, name in re.findall(r"\b(exp|tanh) data.*opwatch accept (\w+)", self.gate_text()):
            assert self.run("accept", name, "--reason", "Known")[0] == 0
            self.accepted[op] = self.head


def check_nothing_is_lost(site, history, summary, ops):
    for run in history.runs:
        assert all(row["finding"] in history.findings for row in history.own_verdicts(run) if is_alarm(row))
    open_ops = {finding.opened["op"] for finding in history.open_findings("mkl")}
    named = {op for op in CHANGING for warning in summary.runs[0].warnings if f"Unsettled: {op} " in warning}
    assert set(filter(site.is_bad, ops)) <= open_ops | named or summary.missing
    assert summary.missing or not history.nights("mkl")[-1]["out_of_time"]
    for finding in history.findings.values():
        assert not (finding.recovered and finding.recovered["date"] == site.today and site.still_has(finding))


def check_someone_was_told(site, history, summary):
    """A night that could not post has failed, which calls the webhook."""
    for row in summary.runs[0].alarms if not summary.other_missing else ():
        if (finding := history.findings.get(row["finding"])) and not finding.accepted:
            since = [text for date, text in site.told if date >= finding.opened["date"]]
            assert any(finding.id in text or "A finding is back" in text for text in since)


def check_go_rests_on_evidence(site, history):
    """For each operator, so that one that rightly blocks hides no mistake about the other."""
    reasons = json.loads(site.gate_text("--format", "json"))
    for reason in (reason for reason in reasons if reason["status"] == "fixed"):
        assert not site.still_has(history.findings[reason["finding"]])
    if not any(reason["status"] == "unmeasured" for reason in reasons):
        assert history.nights("mkl")[-1]["covers_suite"]
        for op in filter(site.is_bad, CHANGING):
            own = [reason for reason in reasons if reason["op"] == op]
            assert any(each["blocks"] or (each["status"] == "accepted" and op in site.accepted) for each in own)


def check_no_go_has_a_way_out(site):
    """By doing only what the gate advises."""
    if "--measure" in site.gate_text():
        site.gate("--measure")
    site.accept_all()
    assert site.gate()[0] == 0, site.gate_text()


def check_nights(seed):
    draw = random.Random(seed)
    with pytest.MonkeyPatch.context() as monkeypatch, tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        site, behaviours = Watched(monkeypatch), {}
        for night in [draw_night(draw) for _ in range(draw.randint(3, 6))]:
            note(night)
            behaviours, site.lab.cpu = behaviours | night["changes"], night["cpu"]
            site.commit(**behaviours)
            ops = ["exp"] if night["trouble"] == ("narrowed",) else []
            with site.troubled(*night["trouble"]):
                summary = site.nightly(ops=ops)
            history = History(Workspace().store, "v1")
            check_nothing_is_lost(site, history, summary, ops or CHANGING)
            check_someone_was_told(site, history, summary)
            check_go_rests_on_evidence(site, history)
            if night["person"] == "accepts":
                site.accept_all()
            for number in range(len(site.issue_files()) if night["person"] == "mutes" else 0):
                site.mute(number + 1)
        check_no_go_has_a_way_out(site)


@settings(max_examples=15, phases=[Phase.generate])  # a smaller seed is no simpler
@given(st.integers(0, 2**32))
def test_no_slowdown_is_lost_and_the_gate_is_right(seed):
    check_nights(seed)


@pytest.mark.acceptance
@settings(max_examples=150, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_the_same_on_many_more_nights(seed):
    check_nights(seed)
