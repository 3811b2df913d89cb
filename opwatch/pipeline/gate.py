"""gate: go or no-go for a branch's head or another commit, from the store and, if asked, from new runs."""

import secrets
from collections.abc import Iterator

from opwatch.builds.build import Pin
from opwatch.builds.repository import is_pull_request
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, UnbuildableError
from opwatch.pipeline.adhoc import measure_and_publish
from opwatch.pipeline.branches import Branch
from opwatch.pipeline.gains import confirm_lost_gains
from opwatch.pipeline.history import History, key_of
from opwatch.pipeline.lanes import Lane
from opwatch.pipeline.notes import ALL_CATEGORIES, GATE, PAIRED, RunPlan, now
from opwatch.pipeline.workspace import Workspace
from opwatch.report import gate as text
from opwatch.report import phrases, prose
from opwatch.report.gate import BLOCKS, CHANGES, NOTED, UNMEASURED, Decision, Reason
from opwatch.report.prose import Sentence
from opwatch.store.schema import Row
from opwatch.verdicts import gate
from opwatch.verdicts.findings import is_alarm, series
from opwatch.verdicts.rules import UNCHANGED
from opwatch.verdicts.samples import BASELINE, CANDIDATE

MAX_CHANGES = 30


def decide(workspace: Workspace, name: str, ref: str | None, measure: bool) -> Decision:
    branch = Branch(workspace, name)
    commit = _commit(branch, ref) if ref or branch.settings.repository else None
    lanes = [Lane(branch, flavor, Selection()) for flavor in branch.settings.flavors]
    required = [_Flavor(lane, commit) for lane in lanes if not lane.optional]
    if not required:
        raise InputError(f"Every flavor of {branch.name} is optional, so nothing decides. Make one required.")
    if measure:
        workspace.store.prove_writable()
        for flavor in required:
            flavor.lane.require_means()
        for flavor in required:
            flavor.measure()
    reasons = [reason for flavor in required for reason in flavor.reasons()]
    reasons += _others(branch, {flavor.lane.flavor for flavor in required})
    return Decision(branch.name, commit, branch.repository.commit(commit).subject if commit else "", reasons)


def _commit(branch: Branch, ref: str | None) -> str:
    head = branch.commits[-1].id
    commit = branch.repository.resolve(ref) if ref else head
    return branch.repository.merged(head, commit) if ref and is_pull_request(ref) else commit


class _Flavor:
    """One required flavor."""

    def __init__(self, lane: Lane, commit: str | None) -> None:
        self.lane, branch = lane, lane.branch
        self._baseline, self._head = branch.baseline(lane.flavor), branch.head(lane.flavor)
        self._candidate = branch.pin(lane.flavor, commit) if commit else self._head
        self._is_head, self._is_ref = self._candidate.key == self._head.key, self._candidate != self._head
        self._is_older = not self._is_head and commit in {each.id for each in branch.commits}
        self._history = History(lane.workspace.store, branch.name)
        self._failure: str | None = None

    def measure(self) -> None:
        """Only what the store lacks."""
        workspace, unsettled = self.lane.workspace, any(each.status == gate.UNSETTLED for each in self._findings())
        try:
            if unsettled or not self._stored(self._baseline) or (self._is_head and self._new_alarms()):
                plan = self._draft(self._baseline)
                measure_and_publish(workspace, plan)
                if self._is_head:
                    confirm_lost_gains(workspace, plan.branch, plan.run)
            # Against the baseline alone, a backport could undo one of the branch's gains unseen.
            if not self._is_head and self._head.key != self._baseline.key and not self._stored(self._head):
                measure_and_publish(workspace, self._draft(self._head).model_copy(update={"watches": []}))
        except UnbuildableError as error:
            self._failure = str(error)
        self._history = History(workspace.store, self.lane.branch.name)

    def reasons(self) -> Iterator[Reason]:
        flavor = self.lane.flavor
        yield from self._findings()
        for row in self._new_alarms():
            yield Reason(BLOCKS, flavor, row["verdict"], prose.alarm(row) + Sentence(" against the baseline."), row)
        if run := self._stored(self._baseline):
            yield text.about_run(run, self._history.own(run))
        else:
            yield Reason(UNMEASURED, flavor, "unmeasured", self._why_unmeasured())
        if self._is_ref:
            yield from self._changes()

    def _draft(self, baseline: Pin) -> RunPlan:
        pins = {BASELINE: baseline, CANDIDATE: self._candidate}
        plan = self.lane.draft(secrets.token_hex(6), now().date(), GATE, pins, self._history)
        plan.parts, plan.opens_findings = [ALL_CATEGORIES], self._is_head
        plan.covers_suite = baseline == self._baseline
        return plan

    def _runs(self, baseline: Pin) -> list[Row]:
        runs = self._history.runs_on(self.lane.flavor, self._candidate.key)
        return [run for run in runs if key_of(run, BASELINE) == baseline.key and run["suite"] != PAIRED]

    def _stored(self, baseline: Pin) -> Row | None:
        return self._history.covering(self._draft(baseline), self._runs(baseline))

    def _findings(self) -> Iterator[Reason]:
        for finding in self._history.open_findings(self.lane.flavor):
            comparison = self._history.verdict_on(finding, self._candidate.key)
            yield text.about_finding(finding, comparison, gate.standing(finding, comparison, now().date()))

    def _new_alarms(self) -> list[Row]:
        """Those of this build that are no open finding."""
        last = {series(row): row for run in self._runs(self._baseline) for row in self._history.own(run)}
        known = [
            self._history.verdict_on(each, self._candidate.key)
            for each in self._history.open_findings(self.lane.flavor)
        ]
        return [row for row in last.values() if is_alarm(row) and row not in known]

    def _why_unmeasured(self) -> Sentence:
        if self._failure:
            return Sentence("{}", self._failure)
        if runs := self._runs(self._baseline):
            said = [
                *runs[-1]["missing"],
                *runs[-1]["warnings"],
                "it covers only part of the suite, or has a higher threshold",
            ]
            return Sentence(f"run {runs[-1]['run']} is not enough: {{}}. Add --measure.", said[0].rstrip("."))
        return Sentence("no run has measured {} against {}. Add --measure.", self._candidate.name, self._baseline.name)

    def _changes(self) -> Iterator[Reason]:
        flavor = self.lane.flavor
        if self._is_head:
            yield Reason(CHANGES, flavor, UNCHANGED, Sentence("it changes no build input, so it is the head's build."))
        elif run := self._stored(self._head):
            shown = phrases.worth_showing(self._history.own(run))
            yield Reason(CHANGES, flavor, "compared", Sentence(f"{phrases.tally(shown)}."))
            for row in [row for row in shown if row["verdict"] != UNCHANGED][:MAX_CHANGES]:
                if is_alarm(row) and not self._is_older:
                    yield Reason(BLOCKS, flavor, row["verdict"], prose.alarm(row) + Sentence(" against the head."), row)
                else:
                    words = prose.case(row) + Sentence(
                        f" {row['metric']}: {row['verdict']} {phrases.ratio(row)}".rstrip()
                    )
                    yield Reason(CHANGES, flavor, row["verdict"], words, row)
        elif not self._is_older and not self._failure:
            yield Reason(
                UNMEASURED, flavor, "unmeasured", Sentence("nothing decisive sets it against the head. Add --measure.")
            )


def _others(branch: Branch, required: set[str]) -> Iterator[Reason]:
    """Optional flavors need no run, but their open findings count. They are judged on their last run."""
    history = History(branch.workspace.store, branch.name)
    flavors = {*branch.settings.flavors, *(each.opened["flavor"] for each in history.findings.values() if each.is_open)}
    for flavor in sorted(flavors - required):
        last = next((run for run in reversed(history.nights(flavor)) if run["status"] == "complete"), None)
        if last:
            yield Reason(
                NOTED,
                flavor,
                "optional",
                Sentence(f"optional; last measured for {last['date']}, at {{}}.", last["candidate"]),
            )
        else:
            yield Reason(NOTED, flavor, "optional", Sentence("optional, and never measured."))
        for finding in history.open_findings(flavor):
            comparison = history.verdict_on(finding, (last and key_of(last, CANDIDATE)) or "")
            yield text.about_finding(finding, comparison, gate.standing(finding, comparison, now().date()))
