"""The gate: go or no-go for a branch's head or another commit, from the store and, if asked, from new runs."""

from collections.abc import Iterator

from opwatch.builds.build import Pin
from opwatch.builds.source.repository import is_pull_request
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, UnbuildableError
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.flavor import BranchFlavor, Stored
from opwatch.pipeline.branch.history import History, key_of, pin_of
from opwatch.pipeline.branch.idle_rules import idle_rules
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import GATE, PAIRED
from opwatch.pipeline.run import engine
from opwatch.pipeline.run.plan import follow, new_plan, open_issues
from opwatch.pipeline.run.purposes import JudgeForGate, Settle, Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.report import gate as text
from opwatch.report.gate import Decision, Reason
from opwatch.rows import Comparison, Run
from opwatch.verdicts import gate
from opwatch.verdicts.findings import Finding, terms_of
from opwatch.verdicts.metrics import METRICS
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def decide(workspace: Workspace, name: str, ref: str | None, measure: bool) -> Decision:
    branch = Branch(workspace, name)
    commit = _commit(branch, ref) if ref or branch.settings.repository else None
    flavors = [BranchFlavor(branch, flavor, Selection()) for flavor in branch.settings.flavors]
    required = [_Judging(flavor, commit) for flavor in flavors if not flavor.optional]
    if not required:
        raise InputError(f"Every flavor of {branch.name} is optional, so nothing decides. Make one required.")
    if measure:
        workspace.store.prove_writable()
        for each in required:
            each.flavor.require_gpu_and_compiler()
        for each in required:
            each.measure()
    reasons = [reason for each in required for reason in each.reasons()]
    reasons += _other_flavors(branch, {each.flavor.name for each in required})
    reasons += _rules(branch)
    return Decision(branch.name, commit, branch.repository.commit(commit).subject if commit else "", reasons)


def _commit(branch: Branch, ref: str | None) -> str:
    head = branch.commits[-1].id
    commit = branch.repository.resolve(ref) if ref else head
    return branch.repository.merged(head, commit) if ref and is_pull_request(ref) else commit


class _Judging:
    """One required flavor of the build that the gate is asked about."""

    def __init__(self, flavor: BranchFlavor, commit: str | None) -> None:
        self.flavor, branch = flavor, flavor.branch
        self._baseline, self._head = branch.baseline(flavor.name), branch.head(flavor.name)
        self._candidate = branch.pin(flavor.name, commit) if commit else self._head
        self._is_head, self._is_ref = self._candidate.key == self._head.key, self._candidate != self._head
        self._is_older = not self._is_head and commit in {each.id for each in branch.commits}
        self._history = History(flavor.workspace.store, branch.name)
        self._failure: str | None = None

    def measure(self) -> None:
        """Only what the store lacks: a whole run if there is none, and then whatever is still unsettled."""
        # Against the baseline alone, a backport could undo one of the branch's gains unseen.
        baselines = {pin.key: pin for pin in (self._baseline, *[self._head] * (not self._is_head))}
        try:
            for baseline in baselines.values():
                if not self._stored(baseline).run:
                    self._judge(baseline)
            for baseline in (*baselines.values(), *self._builds_with_gains()):
                self._settle(baseline)
        except UnbuildableError as error:
            self._failure = str(error)

    def reasons(self) -> Iterator[Reason]:
        name, stored = self.flavor.name, self._stored(self._baseline)
        for finding in self._history.open_findings(name):
            verdicts = self._history.verdicts_on(finding, self._candidate.key)
            yield _about(finding, self._history, verdicts, self._is_head)
        yield from (text.about_alarm(row, "the baseline", self._is_head) for row in stored.alarms)
        yield from (text.about_muted(row, terms_of(row, self.flavor.rules).reasons or "") for row in stored.muted)
        if stored.run:
            yield text.about_run(stored.run, self._history.own_verdicts(stored.run), self._history.scores(stored.run))
        else:
            tries = (run for run in self._history.runs_on(name, self._candidate.key) if run["suite"] != PAIRED)
            ours = [run for run in tries if key_of(run["baseline_pin"]) == self._baseline.key]
            yield text.unmeasured(name, self._candidate.name, self._baseline.name, ours, self._failure)
        for each in (stored, *map(self._stored, self._builds_with_gains())):
            yield from self._unsettled(each)
        yield from (text.gain_not_checked(run) for run in self._gain_runs() if not run["baseline_id"])
        if self._is_ref:
            yield from self._against_head()

    def _stored(self, baseline: Pin) -> Stored:
        pins = {BASELINE: baseline, CANDIDATE: self._candidate}
        return self.flavor.stored(self._history, pins, self._history.runs_on(self.flavor.name, self._candidate.key))

    def _gain_runs(self) -> list[Run]:
        """Those that compared the head with an earlier build, whose gain it seemed to have lost."""
        runs = self._history.runs_on(self.flavor.name, self._candidate.key) if self._is_head else []
        return [each for run in runs if run["suite"] != PAIRED for each in self._history.lost_gain_runs(run)]

    def _builds_with_gains(self) -> list[Pin]:
        pins = (pin_of(run["baseline_pin"]) for run in self._gain_runs())
        return list({pin.key: pin for pin in pins if pin.key != self._baseline.key}.values())

    def _judge(self, baseline: Pin) -> None:
        is_configured = baseline.key == self._baseline.key
        purpose = JudgeForGate(
            suite=self.flavor.suite,
            covers_suite=is_configured,
            request_id=self.flavor.request_id({BASELINE: baseline, CANDIDATE: self._candidate}),
            opens_findings=self._is_head,
        )
        self._run(purpose, baseline, self._history.open_findings(self.flavor.name) if is_configured else [])

    def _settle(self, baseline: Pin) -> None:
        stored = self._stored(baseline)
        # The head can have an alarm that is no finding, if it was measured as a pull request.
        rows = [row for row in stored.suspects if stored.run or row["ratio"] or baseline.key != self._baseline.key]
        suspects = [
            Suspect(case=self._history.case_of(row), phase=row["phase"], metric=metric)
            for row in (*rows, *stored.alarms * self._is_head)
            for metric in ([row["metric"]] if row["ratio"] else METRICS)
        ]
        findings = self._history.open_findings(self.flavor.name) if baseline.key == self._baseline.key else []
        if (due := list(filter(self._is_unsettled, findings))) or suspects:
            self._run(Settle(origin=GATE, suspects=suspects, opens_findings=self._is_head), baseline, due)

    def _is_unsettled(self, finding: Finding) -> bool:
        verdicts = self._history.verdicts_on(finding, self._candidate.key)
        return _about(finding, self._history, verdicts).status == gate.UNSETTLED

    def _run(self, purpose: JudgeForGate | Settle, baseline: Pin, findings: list[Finding]) -> None:
        flavor, pins = self.flavor, {BASELINE: baseline, CANDIDATE: self._candidate}
        purpose.followed = [follow(finding, self._candidate) for finding in findings]
        purpose.issues = list(open_issues(self._history, flavor.name, pins))
        plan = new_plan(flavor.workspace, purpose, flavor.branch.name, flavor.name, pins, flavor.cases)
        # A build that had a gain may be gone by now, which must not cost the gate its answer.
        engine.run_alone(flavor.workspace, plan, may_fail=baseline.key not in (self._baseline.key, self._head.key))
        self._history = History(flavor.workspace.store, flavor.branch.name)

    def _unsettled(self, stored: Stored) -> Iterator[Reason]:
        # A run that was starved has hundreds of cases without a ratio, and is reported as a whole.
        is_starved = not stored.run and any(self._history.run(row["run"])["suite"] != PAIRED for row in stored.suspects)
        yield from (text.about_suspect(row) for row in stored.suspects if row["ratio"] or not is_starved)
        yield from (text.about_waived(row, acceptance) for row, acceptance in stored.waived)

    def _against_head(self) -> Iterator[Reason]:
        name = self.flavor.name
        if self._is_head:
            yield text.same_build_as_head(name)
        elif (stored := self._stored(self._head)).run:
            blocking = [] if self._is_older else stored.alarms
            yield from text.about_changes(name, stored.verdicts, blocking)
            if not self._is_older and self._head.key != self._baseline.key:
                yield from self._unsettled(stored)
        elif not self._is_older and not self._failure:
            yield text.not_against_head(name)


def _about(finding: Finding, history: History, verdicts: list[Comparison], is_head: bool = True) -> Reason:
    accepted = finding.accepted
    known = {
        run["run"] for run in history.runs if accepted and run["of_branch"] and run["finished_at"] <= accepted["at"]
    }
    return text.about_finding(finding, verdicts, gate.status(finding, verdicts, now().date(), known), is_head)


def _rules(branch: Branch) -> Iterator[Reason]:
    settings = branch.workspace.settings
    idle = {each.rule: each.words for each in idle_rules(settings)}
    for rule in settings.rules:
        if any(rule.covers(branch.name, flavor) for flavor in branch.settings.flavors):
            yield text.about_idle_rule(rule, idle[rule]) if rule in idle else text.about_rule(rule)


def _other_flavors(branch: Branch, required: set[str]) -> Iterator[Reason]:
    """Optional flavors need no run, but their open findings count. Each is judged where it was last measured."""
    history = History(branch.workspace.store, branch.name)
    flavors = {*branch.settings.flavors, *(each.opened["flavor"] for each in history.findings.values() if each.is_open)}
    for flavor in sorted(flavors - required):
        complete = (run for run in reversed(history.nights(flavor)) if run["status"] == "complete")
        yield text.about_optional(flavor, next(complete, None))
        yield from (_about(each, history, history.last_verdicts_on(each)) for each in history.open_findings(flavor))
