"""What must hold after any nights, with the default settings, whatever is planted and whichever step fails."""

import contextlib
import random
import re
import tempfile

import pytest
from hypothesis import Phase, example, given, note, settings
from hypothesis import strategies as st

from opwatch.errors import OpwatchError
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.workspace import Workspace
from opwatch.tracker.local import LocalTracker
from tests.support.oracle import Oracle, Promise
from tests.support.site import OPS, STEADY, Site

pytestmark = pytest.mark.quick

CHANGING = ("exp", "tanh")
SPEEDS = [1, 1, 1, 1, 0.3, 0.3, 1.3, 3, 9, {"CPU one": 3}]
BREAKS = ["wrong", "nan", "crashes", "hangs", "raises", "removed", "flaky"]
RELEASED = [1, 1, 1, 1, "removed", "removed", "hangs", "crashes", "raises"]
STEPS = ["build", "benchmark_unary", "benchmark_activation", "suspects", "confirm", "publish", "gains", "gains"]
STEPS += ["issues", "report", "prune"]


def draw_night(draw):
    """From a seeded generator, since Hypothesis's own draws favour the nights on which nothing happens."""
    first = draw.choice([1, 1, 2, 5])
    pairs = range(first, first + draw.choice([1, 3, 3]))
    stages = draw.choice([(True,), (False,), (True, False), (True, False)])
    hang = ("hang", draw.choice(["candidate", "baseline"]), pairs, stages, draw.choice(CHANGING))
    step = ("step", draw.choice(STEPS))
    troubles = [(), (), (), hang, hang, hang, step, step, step, ("crash", draw.randrange(26))]
    troubles += [("budget", draw.randrange(1, 28)), ("tracker down",), ("old wheels gone",), ("narrowed",)]
    troubles += [("no wheel",), ("clock ahead",), ("same build",)]
    return {
        "changes": {op: draw.choice(draw.choice([SPEEDS, SPEEDS, BREAKS])) for op in CHANGING if draw.random() < 0.5},
        "cpu": draw.choice(["CPU one", "CPU one", "CPU one", "CPU two"]),
        "trouble": draw.choice(troubles),
        "rule": draw.choice([*["as before"] * 8, None, None, "looser rule", "looser threshold", "mute"]),
        "person": draw.choice([None, None, "closes", "accepts", "accepts", "measures", "ships", "releases"]),
    }


class Watched(Site):
    """It tells the oracle what was planted, what opwatch stored, and what people did."""

    def __init__(self, monkeypatch, released):
        self.rule = None
        super().__init__(monkeypatch)
        self.lab.builds[self.baseline] |= released
        self.oracle = Oracle(self.lab)
        self.told, self.tracker_is_down, self.lacks_a_wheel, self._noted = [], False, False, set()
        create, comment = LocalTracker.create, LocalTracker.comment
        monkeypatch.setattr(LocalTracker, "create", lambda own, *given: self._tell(create, own, *given))
        monkeypatch.setattr(LocalTracker, "comment", lambda own, *given: self._tell(comment, own, *given))

    def _tell(self, post, tracker, *given):
        if self.tracker_is_down:
            raise OpwatchError("Cannot reach the tracker")
        self.told.append(given[1])
        return post(tracker, *given)

    def configure(self, **measure):
        rules = {"looser rule": [{"op": "exp", "threshold": 0.9}], "mute": [{"op": "exp", "mute": True}]}
        verdicts = {"threshold": 0.9} if self.rule == "looser threshold" else None
        super().configure(*rules.get(self.rule, ()), verdicts=verdicts, **measure)

    def set_rule(self, rule):
        self.rule = rule
        self.oracle.limit = 1.9 if rule in ("looser rule", "looser threshold") else 1.05
        self.oracle.muted = {"exp"} if rule == "mute" else set()
        self.configure()

    @contextlib.contextmanager
    def troubled(self, kind=None, *details):
        lab, start = self.lab, self.lab.pairs
        calm = lab.hangs, lab.breaks
        with contextlib.ExitStack() as stack:
            if kind == "hang":
                side, pairs, stages, hanging = details
                moments = {(confirming, hanging, pair) for confirming in stages for pair in pairs}
                lab.hangs = lambda *moment: side if moment[:3] in moments else None
            elif kind == "crash":
                lab.breaks = lambda *_: lab.pairs - start == details[0]
            elif kind == "budget":
                self.configure(budget_seconds=details[0])
            elif kind == "old wheels gone":
                lab.builds = {name: lab.builds[name] for name in (self.baseline, self.head)}
            elif kind == "step":
                stack.enter_context(self.failing(details[0]))
            elif kind == "clock ahead":
                stack.enter_context(self.clock_ahead())
            self.tracker_is_down = kind == "tracker down"
            self.oracle.wheels |= lab.builds
            yield
        (lab.hangs, lab.breaks), self.tracker_is_down = calm, False
        self.configure()

    def history(self):
        history = History(Workspace().store, "v1")
        for run in (run for run in history.runs if run["run"] not in self._noted):
            self._noted.add(run["run"])
            for row in history.own_verdicts(run):
                self.oracle.note(row, self.baseline)
        return history

    def objections(self):
        """A wheel that was measured under a wrong date is the same build."""
        self.history()
        for baseline, candidate, *rest in list(self.lab.timed):
            if self.oracle.wheels[candidate].get("id", candidate) == self.oracle.wheels[self.head].get("id", self.head):
                self.lab.timed.add((baseline, self.head, *rest))
        return self.oracle.objections(self.baseline, self.head, OPS + STEADY)

    def accept_all(self, *flags):
        named = re.findall(r"\b(\w+) data.*opwatch accept (\w+)", self.gate_text(*flags))
        findings = self.history().findings
        for op, name in named:
            if name in findings:  # it is accepted as the gate showed it, even if the head no longer has it
                self.oracle.accepted[op].append(findings[name].reported["candidate"])
        if named:
            assert self.run("accept", *(name for _, name in named), "--reason", "Known")[0] == 0
        for op, _ in named:
            self.oracle.accepted[op].append(self.head)


def check_go_rests_on_evidence(site, *flags):
    """For each operator, so that one that rightly blocks hides no mistake about another."""
    status, reasons = site.gate_rows(*flags)
    blocking = [reason for reason in reasons if reason["blocks"]]
    assert (status == 0) == (not blocking)
    if any(reason["op"] is None for reason in blocking):
        return
    assert flags or not site.lacks_a_wheel
    for objection in site.objections():
        op = objection.split()[0] if isinstance(objection, str) else objection.op
        assert op in {reason["op"] for reason in blocking}, (objection, site.gate_text(*flags))


def check_no_confirmed_slowdown_is_lost(site):
    history = site.history()
    for run in history.runs:
        for row in history.own_verdicts(run):
            if row["verdict"] == ("broke" if row["metric"] == "output" else "regressed") and not row["muted"]:
                assert row["finding"] in history.findings
    for finding in history.findings.values():
        if finding.recovered:
            opened = finding.opened
            promise = Promise(opened["op"], finding.hardware_class, opened["baseline"], 1.05, opened["metric"])
            assert not site.oracle.is_broken(promise, finding.recovered["candidate"])


def check_the_night_said_so(site, summary, ops):
    """A night that passes has filed or named all that is wrong. One that could not post has failed."""
    if summary.missing:
        return
    history = site.history()
    open_findings = history.open_findings("mkl")
    said = " ".join(summary.runs[0].warnings) + " ".join(f" {each.opened['op']} " for each in open_findings)
    for objection in site.objections():
        op = objection.split()[0] if isinstance(objection, str) else objection.op
        assert op not in ops or f" {op} " in said, objection
    tonight = {row["finding"] for row in summary.runs[0].alarms}
    for finding in (each for each in open_findings if each.id in tonight or each.opened["origin"] == "nightly"):
        was_told = any(finding.id in text or "A finding is back" in text for text in site.told)
        opened = finding.opened
        promise = Promise(opened["op"], finding.hardware_class, opened["baseline"], 1.05, opened["metric"])
        # An issue about what went away while the tracker was down would be a false alarm.
        is_gone = not site.oracle.is_broken(promise, site.head)
        assert finding.accepted or was_told or (is_gone and not finding.filed), site.told


def check_no_go_has_a_way_out(site):
    """By doing only what the gate advises."""
    flags = re.findall(r"opwatch gate --branch v1 (--ref \S+)", site.gate_text())
    flags = flags[0].split() if flags else []
    if "--measure" in site.gate_text(*flags):
        site.gate("--measure", *flags)
        check_go_rests_on_evidence(site, *flags)
    site.accept_all(*flags)
    assert site.gate(*flags)[0] == 0, site.gate_text(*flags)
    check_go_rests_on_evidence(site, *flags)


def live_through(site, night, behaviours):
    trouble = night["trouble"][:1]
    if night["rule"] != "as before":
        site.set_rule(night["rule"])
    site.lacks_a_wheel = False
    if trouble == ("no wheel",) and site.head:
        site.lacks_a_wheel = site.head != f"night-{site.today:%Y%m%d}.whl"  # a night may take the day before's
        site.days_ago -= 1
    elif trouble == ("same build",) and site.head:
        site.commit(**{"id": site.head, **site.oracle.wheels[site.head]})
    else:
        behaviours |= night["changes"]
        site.commit(**behaviours)
    site.lab.cpu = night["cpu"]
    ops = ["exp"] if trouble == ("narrowed",) else []
    with site.troubled(*night["trouble"]):
        summary = site.nightly(ops=ops)
    if site.lacks_a_wheel:
        assert summary.missing
    elif night["trouble"] in [("step", step) for step in STEPS[:-2]]:
        assert summary.missing or summary.runs[0].reused
    check_no_confirmed_slowdown_is_lost(site)
    check_the_night_said_so(site, summary, ops or CHANGING)
    check_go_rests_on_evidence(site)


def act(site, person):
    if person == "accepts":
        site.accept_all()
    elif person == "measures":
        site.gate("--measure")
        check_go_rests_on_evidence(site)
    elif person == "ships":
        check_no_go_has_a_way_out(site)
    elif person == "releases":
        site.release()
    elif person == "closes":
        for number in range(len(site.issue_files())):
            site.mute(number + 1)


def check_nights(seed):
    draw = random.Random(seed)
    with pytest.MonkeyPatch.context() as monkeypatch, tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        released = {op: draw.choice(RELEASED) for op in CHANGING}
        note(released)
        site, behaviours = Watched(monkeypatch, released), {}
        nights = [draw_night(draw) for _ in range(draw.randint(3, 6))]
        for night in nights:
            note(night)
            live_through(site, night, behaviours)
            if night is not nights[-1]:
                act(site, night["person"])
        check_no_go_has_a_way_out(site)
        check_no_confirmed_slowdown_is_lost(site)


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])  # a smaller seed is no simpler
@given(st.integers(0, 2**32))
@example(10210953)  # a case is judged for a finding, in a night that did not screen it
@example(1112)  # a finding's baseline is gone, and so is the build that it hands over to
def test_no_slowdown_is_lost_and_the_gate_is_right(seed):
    check_nights(seed)


@pytest.mark.acceptance
@settings(max_examples=300, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_the_same_on_many_more_nights(seed):
    check_nights(seed)
