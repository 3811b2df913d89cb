"""The gate: the account of a branch's head or another build, from the store and, if asked, from new runs."""

import datetime

from opwatch.builds.build import Pin
from opwatch.builds.source.repository import is_pull_request
from opwatch.catalog import shipped
from opwatch.catalog.selection import Selection
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks import known
from opwatch.pipeline.branch import night_states
from opwatch.pipeline.branch.accounts import Accounts
from opwatch.pipeline.branch.branch import Branch, DatedBuild
from opwatch.pipeline.branch.flavor import BranchFlavor
from opwatch.pipeline.branch.history import History, key_of, when
from opwatch.pipeline.branch.idle_rules import idle_rules
from opwatch.pipeline.branch.lookback import Lookback
from opwatch.pipeline.branch.restating import store_restated
from opwatch.pipeline.branch.stories import Stories
from opwatch.pipeline.dates import now, parse_night
from opwatch.pipeline.origins import GATE, NIGHTLY, PAIRED
from opwatch.pipeline.run import engine, purposes
from opwatch.pipeline.run.plan import follow, new_plan, open_issues
from opwatch.pipeline.run.purposes import Purpose, Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.report import gate_reasons as text
from opwatch.report.decision import Decision, NamedCandidate, Part, Reason
from opwatch.report.scope import Scope
from opwatch.report.story import FindingStory
from opwatch.rows import NightState, Run
from opwatch.verdicts import finding_status, merging
from opwatch.verdicts.account import Account, account_of_steps, worth_naming
from opwatch.verdicts.findings import Finding
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.samples import BASELINE, CANDIDATE, TimingId

# The steps that the gate plans for each flavor.
WHOLE_RUN = "a whole run of the two builds"
HEAD_IS_CURRENT = "a head that is no older than the last night"
MEASURING = "the measuring that was asked for"
LAST_NIGHT = "a whole run since the last night that failed"


def decide(workspace: Workspace, name: str, ref: str | None, measure: bool) -> Decision:
    branch = Branch(workspace, name)
    commit, date = _meaning_of(ref, branch)
    flavors = [BranchFlavor(branch, flavor, Selection(), will_measure=measure) for flavor in branch.settings.flavors]
    required = [_Candidate(flavor, commit, date, is_named=bool(ref)) for flavor in flavors if not flavor.optional]
    if not required:
        raise InputError(f"Every flavor of {branch.name} is optional, so nothing decides. Make one required.")
    if measure:
        workspace.store.prove_writable()
        for each in required:
            each.flavor.require_gpu_and_compiler()
        for each in required:
            each.measure()
    parts = [part for each in required for part in each.parts()]
    parts += _other_flavors(branch, {each.flavor.name for each in required})
    parts.append(Part(Account(), _rules(branch)))
    subject = branch.repository.commit(commit).subject if commit else ""
    return Decision(branch.name, commit, subject, parts, {each.flavor.name: each.named for each in required})


def _meaning_of(ref: str | None, branch: Branch) -> tuple[str | None, datetime.date | None]:
    """The commit to judge, or the date of the wheels. Neither, for the head of a branch of wheels."""
    if not branch.settings.repository:
        if not ref:
            return None, None
        if any(map(branch.moves, branch.settings.flavors)):
            return None, parse_night(ref)
    head = branch.commits[-1].id
    commit = branch.repository.resolve(ref) if ref else head
    if ref and is_pull_request(ref):
        return branch.repository.merged(head, commit), None
    return commit, None


class _Candidate:
    """The build that the gate is asked about, in one required flavor."""

    def __init__(self, flavor: BranchFlavor, commit: str | None, date: datetime.date | None, is_named: bool) -> None:
        self.flavor, branch = flavor, flavor.branch
        self._baseline = branch.baseline(flavor.name)
        if date:  # the wheel is named, so it does not matter whether there is a newer one
            self._build = DatedBuild(branch.on(flavor.name, date), date if branch.moves(flavor.name) else None)
            self._head = _head_or(branch, flavor.name, self._build.pin)
        elif commit:
            self._build = DatedBuild(branch.pin(flavor.name, commit), branch.repository.commit(commit).at.date())
            self._head = branch.head(flavor.name).pin
        else:
            self._build = branch.head(flavor.name)
            self._head = self._build.pin
        self._pin, self._is_named = self._build.pin, is_named
        self._is_head = self._pin.key == self._head.key
        self._is_older = not self._is_head and (commit is None or commit in {each.id for each in branch.commits})
        self._failure: str | None = None
        self._read_history()

    @property
    def named(self) -> NamedCandidate:
        return NamedCandidate(self._pin.name, self._build.date, now().date())

    def measure(self) -> None:
        """Only what the store lacks: a whole run if there is none, and then whatever is still unknown."""
        if store_restated(self.flavor, self._history):
            self._read_history()
        baselines = [self._baseline]
        if not self._is_head and self._head.key != self._baseline.key:
            baselines.append(self._head)  # against the baseline alone, a backport could undo a gain unseen
        try:
            for baseline in baselines:
                if not self._whole_run(baseline) or (baseline is self._baseline and self._failed_night()):
                    self._screen(baseline)
            for baseline in baselines:
                self._settle(baseline, self._account(baseline))
            self._look_back()
        except UnbuildableError as error:
            self._failure = str(error)

    def parts(self) -> list[Part]:
        parts = []
        for finding in self._history.open_findings(self.flavor.name):
            verdicts = self._history.verdicts_on(finding, self._pin.key)
            parts.append(_of_finding(self._stories.on_build(finding, verdicts, is_head=self._is_head)))
        parts += [self._against_baseline(), self._of_last_night()]
        for lookback in self._lookbacks():
            account = self._accounts.of_lookback(lookback)
            parts.append(
                Part(account, text.about_entries(account, f"the earlier {lookback.build.name}", self._is_head))
            )
        if self._pin != self._head:
            parts.append(self._against_head())
        if self._failure:
            parts.append(Part(_step(MEASURING, is_done=False), [text.cannot_build(self.flavor.name, self._failure)]))
        return parts

    def _read_history(self) -> None:
        self._history = History(self.flavor.workspace.store, self.flavor.branch.name)
        self._accounts: Accounts = self.flavor.accounts(self._history)
        self._stories = Stories(self.flavor.workspace, self._history)
        self._whole_runs: dict[str, Run | None] = {}  # by the baseline's key

    def _pins(self, baseline: Pin) -> dict[str, Pin]:
        return {BASELINE: baseline, CANDIDATE: self._pin}

    def _account(self, baseline: Pin) -> Account:
        if baseline.key == self._baseline.key:
            return self.flavor.account(self._history, self._pins(baseline))
        # Where the candidate fails against the baseline, that has to be accepted once, and not against each head.
        verdicts = self._history.verdicts_between(self.flavor.name, self._baseline.key, self._pin.key)
        failing = set()
        for row in merging.merged(verdicts).values():
            if row["metric"] == TIME and row["reason_kind"] in (ReasonKind.BOTH_FAIL, ReasonKind.PART_OF_A_BREAK):
                failing.add(TimingId(row["case_id"], row["phase"]))
        return self.flavor.account(self._history, self._pins(baseline), without=failing)

    def _whole_run(self, baseline: Pin) -> Run | None:
        if baseline.key not in self._whole_runs:
            runs = self._history.runs_between(self.flavor.name, baseline.key, self._pin.key)
            self._whole_runs[baseline.key] = self.flavor.whole_run(self._history, self._pins(baseline), runs)
        return self._whole_runs[baseline.key]

    def _screening_runs(self) -> list[Run]:
        runs = self._history.runs_between(self.flavor.name, self._baseline.key, self._pin.key)
        return [run for run in runs if run["suite"] != PAIRED]

    def _lookbacks(self) -> list[Lookback]:
        """A pull request has none, since it is held to the head."""
        runs = self._screening_runs()
        if not runs or not (self._is_head or self._is_older):
            return []
        return self._accounts.lookbacks(runs[-1], until=self._build.date if self._is_older else None)

    def _against_baseline(self) -> Part:
        run, account = self._whole_run(self._baseline), self._account(self._baseline)
        reasons = text.about_entries(account, "the baseline", self._is_head, is_whole=run is not None)
        if run:
            verdicts, scores = self._history.own_verdicts(run), self._history.scores(run)
            reasons.append(text.about_run(run, self.named, self._scope(account), account, verdicts, scores))
        elif not self._failure:
            flavor, tries = self.flavor, self._screening_runs()
            reasons.append(text.unmeasured(flavor.name, self.named, self._baseline.name, flavor.suite, tries))
        return Part(account + _step(WHOLE_RUN, is_done=run is not None), reasons)

    def _scope(self, account: Account) -> Scope:
        flavor, settings = self.flavor, self.flavor.workspace.settings
        verdicts = self._history.verdicts_between(flavor.name, self._baseline.key, self._pin.key)
        ours = [row for row in verdicts if (row["case_id"], row["phase"]) in flavor.timings]
        in_catalog = shipped.operators(known.of_flavor(flavor.name))
        return Scope.of(flavor.suite, settings.categories, in_catalog, ours, account)

    def _of_last_night(self) -> Part:
        """A build that was asked for by name is judged on its own runs alone."""
        if later := self._night_after_head():
            reason = text.head_is_stale(self.flavor.branch.name, later, self.named)
            return Part(_step(HEAD_IS_CURRENT, is_done=False), [reason])
        if failed := self._failed_night():
            return Part(_step(LAST_NIGHT, is_done=False), [text.night_failed(failed)])
        return Part(Account(), [])

    def _night_after_head(self) -> Run | None:
        """The newest night, if it looked for a later wheel than the newest that is there."""
        if self._is_named or self.flavor.branch.settings.repository or not self._build.date:
            return None
        nights = [run for run in self._history.nights(self.flavor.name) if run["origin"] == NIGHTLY]
        if nights and when(nights[-1])[0] > self._build.date and key_of(nights[-1]["candidate_pin"]) != self._pin.key:
            return nights[-1]
        return None

    def _failed_night(self) -> NightState | Run | None:
        """The newest night, if it failed after the last whole run."""
        run = self._whole_run(self._baseline)
        if self._is_named or not run or self._night_after_head():
            return None
        flavor = self.flavor
        return night_states.last_failure(
            flavor.workspace.store, self._history, flavor.branch.name, flavor.name, since=run["finished_at"]
        )

    def _against_head(self) -> Part:
        name = self.flavor.name
        if self._is_head:
            return Part(Account(), [text.same_build_as_head(name)])
        if not self._whole_run(self._head):
            if self._is_older:
                return Part(Account(), [])
            return Part(_step(WHOLE_RUN, is_done=False), [] if self._failure else [text.not_against_head(name)])
        account = self._account(self._head)
        if self._is_older or self._head.key == self._baseline.key:  # then it only informs
            return Part(Account(), text.about_changes(name, account.verdicts, blocking=[]))
        reasons = text.about_changes(name, account.verdicts, account.alarms)
        return Part(account, reasons + text.about_entries(account, "the head"))

    def _screen(self, baseline: Pin) -> None:
        is_configured = baseline.key == self._baseline.key
        request_id = self.flavor.request_id(self._pins(baseline))
        purpose = purposes.gate(self.flavor.suite, is_configured, request_id, opens_findings=self._is_head)
        self._run(purpose, baseline, self._history.open_findings(self.flavor.name) if is_configured else [])

    def _look_back(self) -> None:
        """A build that turns out to be gone can hand over to a later one, which is then measured too."""
        tried: set[str] = set()
        while lookback := next((each for each in self._lookbacks() if each.build.key not in tried), None):
            tried.add(lookback.build.key)
            self._settle(lookback.build, self._accounts.of_lookback(lookback))

    def _settle(self, baseline: Pin, account: Account) -> None:
        rows = worth_naming(account.unknown)
        if baseline.key in (self._baseline.key, self._head.key) and not self._whole_run(baseline):
            rows = [row for row in rows if row["ratio"]]  # a starved run would only starve again
        if self._is_head:  # it can have an alarm that is no finding, if it was measured as a pull request
            rows += account.alarms
        suspects = []
        for row in rows:
            case = self._history.case_of(row)
            metrics = [row["metric"]] if row["ratio"] else case.metrics
            suspects += [Suspect(case=case, phase=row["phase"], metric=metric) for metric in metrics]
        due = []
        if baseline.key == self._baseline.key:
            due = [each for each in self._history.open_findings(self.flavor.name) if self._is_unsettled(each)]
        if due or suspects:
            self._run(purposes.settle(GATE, suspects, opens_findings=self._is_head), baseline, due)

    def _is_unsettled(self, finding: Finding) -> bool:
        verdicts = self._history.verdicts_on(finding, self._pin.key)
        return self._stories.status(finding, verdicts) == finding_status.UNSETTLED

    def _run(self, purpose: Purpose, baseline: Pin, findings: list[Finding]) -> None:
        flavor, pins = self.flavor, self._pins(baseline)
        purpose.followed = [follow(finding, self._pin, flavor, self._history) for finding in findings]
        purpose.issues = list(open_issues(self._history, flavor.name, pins))
        plan = new_plan(flavor.workspace, purpose, flavor.branch.name, flavor.name, pins, flavor.cases)
        # An earlier build may be gone by now, which the answer then says.
        engine.run_alone(flavor.workspace, plan, may_fail=baseline.key not in (self._baseline.key, self._head.key))
        self._read_history()


def _head_or(branch: Branch, flavor: str, fallback: Pin) -> Pin:
    """A branch whose wheels stopped coming has no head, and can still ship one of them."""
    try:
        return branch.head(flavor).pin
    except InputError:
        return fallback


def _step(name: str, is_done: bool) -> Account:
    return account_of_steps([name], finished=[name] if is_done else [])


def _of_finding(story: FindingStory) -> Part:
    return Part(Account([story.entry]), [text.about_finding(story)])


def _rules(branch: Branch) -> list[Reason]:
    settings, reasons = branch.workspace.settings, []
    idle = {each.rule: each.words for each in idle_rules(settings)}
    for rule in settings.rules:
        if any(rule.covers(branch.name, flavor) for flavor in branch.settings.flavors):
            reasons.append(text.about_idle_rule(rule, idle[rule]) if rule in idle else text.about_rule(rule))
    return reasons


def _other_flavors(branch: Branch, required: set[str]) -> list[Part]:
    """Optional flavors need no run, but their open findings count. Each is judged where it was last measured."""
    history, parts = History(branch.workspace.store, branch.name), []
    flavors = {*branch.settings.flavors, *(each.opened["flavor"] for each in history.findings.values() if each.is_open)}
    for flavor in sorted(flavors - required):
        complete = (run for run in reversed(history.nights(flavor)) if run["status"] == "complete")
        parts.append(Part(Account(), [text.about_optional(flavor, next(complete, None))]))
        parts += map(_of_finding, Stories(branch.workspace, history).of_each(history.open_findings(flavor)))
    return parts
