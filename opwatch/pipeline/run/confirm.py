"""The stage that measures the suspects and the open findings again, in new processes, and judges them."""

import dataclasses

import pyarrow as pa

from opwatch.catalog.case import Case, context_of
from opwatch.catalog.sizes import Footprint
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run import columns
from opwatch.pipeline.run.build import built
from opwatch.pipeline.run.inquiry import Alarm, Inquiry
from opwatch.pipeline.run.notes import Confirmation, Pairing, SuspectList
from opwatch.pipeline.run.plan import ALL_CATEGORIES, RunPlan
from opwatch.pipeline.run.purposes import FollowedFinding, OpenIssue, Suspect
from opwatch.pipeline.run.screen import seconds_spent
from opwatch.pipeline.run.suspects import load_screen
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.verdicts.judge import OUT_OF_TIME, Interruption, Judgement, across_hardware, judge
from opwatch.verdicts.metrics import OUTPUT
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import BROKE, INCONCLUSIVE, REGRESSED, SKIPPED, Rules
from opwatch.verdicts.samples import BASELINE, CANDIDATE, CONFIRM, OWN, SCREEN, Evidence, TimingId, gather
from opwatch.verdicts.sampling import Confirm, count_ratios, rules_for


def confirm(workspace: Workspace, plan: RunPlan) -> None:
    staging = workspace.staging(plan.run)
    if "confirm" in staging.names():
        return
    if not (named := staging.load("suspects", SuspectList)):
        raise OpwatchError("there are no suspects to confirm, since the task that names them did not finish")
    confirming = _Confirming(workspace, plan, named)
    with workspace.lab.exclusive(f"confirming {plan.label}", plan.measure.budget_seconds):
        if "confirm" not in staging.names():  # or it was delivered twice, and the other has finished meanwhile
            note = confirming.run(plan.measure.budget_seconds - seconds_spent(staging, plan))
            staging.save_samples("confirm", columns.concatenated(confirming.tables), note)


class _Confirming:
    """Only a failure of the run's own pairing fails it. What that has confirmed outlives any later failure."""

    def __init__(self, workspace: Workspace, plan: RunPlan, named: SuspectList) -> None:
        self._workspace, self._plan, self._builds = workspace, plan, built(workspace, plan)
        self._warnings: list[str] = []
        self._unmeasured: dict[str, Judgement] = {}
        self._gpu_clocks_mhz: list[int] = []
        self._cores_left: list[float] = []
        self._footprints: dict[str, Footprint] = {}
        self._seconds = self._budget = self._pair_seconds = 0.0
        self.tables: list[pa.Table] = []
        self._pairings = {OWN: Pairing(baseline=self._builds[BASELINE], suspects=list(named.suspects))}
        hardware_class = self._hardware_class()
        for finding in plan.purpose.followed:
            self._follow(finding, hardware_class)
        self._family_size = sum(count_ratios(pairing.asked()) for pairing in self._pairings.values())
        samples, self._screens = load_screen(workspace.staging(plan.run), named.categories)
        suspected = {suspect.case.id for suspect in self._pairings[OWN].suspects}
        self._screened = gather(columns.read_samples(samples, OWN, SCREEN, list(suspected)))

    def run(self, budget: float) -> Confirmation:
        plan = self._plan
        self._budget = budget - plan.purpose.seconds_for_causes
        asked = sum(len(pairing.asked()) for pairing in self._pairings.values())
        if asked and not plan.purpose.is_quiet:
            where = "" if plan.purpose.origin == ADHOC else f"{plan.label}: "
            say(f"{where}confirming {plural(asked, 'suspect')} in new processes")
        evidence = {name: self._measure(name) for name in self._pairings}
        out_of_time = any(pairing.interruption == OUT_OF_TIME for pairing in self._pairings.values())
        alarms = self._new_alarms(evidence[OWN])
        news = [alarm for alarm in alarms if plan.purpose.opens_findings and not alarm.muted]
        for issue in plan.purpose.issues if news else ():
            self._compare_with(issue, [alarm.suspect for alarm in news])
        inquiry = Inquiry(self._workspace.lab, plan, self._builds, budget - self._seconds, self._pair_seconds)
        unexplained = [alarm for alarm in alarms if alarm.slowdown.key not in plan.purpose.known_causes]
        clues = dataclasses.replace(inquiry.clues(unexplained), known=plan.purpose.known_causes)
        explanations = inquiry.explanations(news, clues)
        return Confirmation(
            host=self._workspace.lab.host(context_of(plan.cases), self._gpu_clocks_mhz),
            seconds=self._seconds,
            out_of_time=out_of_time,
            family_size=self._family_size,
            pairings=self._pairings,
            unmeasured=self._unmeasured,
            explanations=explanations,
            clues=clues,
            warnings=self._warnings + inquiry.warnings,
            footprints=self._footprints,
            cores_left=min(self._cores_left, default=None),
        )

    def _follow(self, finding: FollowedFinding, hardware_class: str) -> None:
        name = self._plan.pairing_of(finding)
        installed = self._builds[CANDIDATE].added_modules
        if change := finding.suspect.case.changed_file(installed) or finding.steered_otherwise:
            changed = SKIPPED, ReasonKind.CASE_CHANGED, change
            self._unmeasured[finding.id] = Judgement(finding.suspect.metric, *changed, CONFIRM, pairs=0)
            return
        try:
            if name not in self._pairings:
                self._pairings[name] = Pairing(baseline=self._workspace.obtain(finding.baseline))
        except OpwatchError as error:
            if isinstance(error, InputError):
                found = SKIPPED, ReasonKind.BUILD_GONE, f"its baseline can no longer be installed: {error}"
            else:  # such as a server that is down
                found = INCONCLUSIVE, ReasonKind.NOT_MEASURED, f"its baseline could not be installed: {error}"
            self._unmeasured[finding.id] = Judgement(finding.suspect.metric, *found, CONFIRM, pairs=0)
            return
        bound = finding.upper_bounds.get(hardware_class)
        self._pairings[name].suspects.append(finding.suspect.model_copy(update={"worse_beyond": bound}))

    def _compare_with(self, issue: OpenIssue, alarms: list[Suspect]) -> None:
        """To learn whether the build behind an open issue had tonight's new alarms already."""
        if not issue.candidate or issue.candidate.key == self._plan.pins[CANDIDATE].key:
            return
        try:
            self._pairings[issue.pairing] = Pairing(baseline=self._workspace.obtain(issue.candidate), suspects=alarms)
            self._measure(issue.pairing)
            interruption = self._pairings[issue.pairing].interruption
            problem = interruption.reason if interruption else None
        except OpwatchError as error:
            problem = str(error)
        if problem:
            self._warnings.append(
                f"New findings could not be compared with {issue.candidate.name}, which an open issue is about, so "
                f"they may get an issue of their own: {problem}"
            )

    def _hardware_class(self) -> str:
        return self._workspace.lab.host(context_of(self._plan.cases)).hardware_class

    def _rules(self, name: str) -> Rules:
        return self._plan.rules(self._family_size, self._pairings[name].suspects)

    def _measure(self, name: str) -> dict[TimingId, Evidence]:
        """Samples a pairing's suspects, and leaves the verdicts with the pairing."""
        pairing, evidence = self._pairings[name], self._sample(name)
        if name == OWN and any(note.out_of_time for note in self._screens.values()):
            pairing.interruption = OUT_OF_TIME
        cases, rules = {suspect.timing: suspect.case for suspect in pairing.suspects}, self._rules(name)
        here = self._hardware_class()
        for timing, case in cases.items():
            if name == OWN:
                pairing.judged[timing.key] = self._judge_with_screen(timing, case, evidence, rules, here)
            else:
                pairing.judged[timing.key] = judge(timing, {}, evidence, rules, pairing.interruption)
        return evidence

    def _sample(self, name: str) -> dict[TimingId, Evidence]:
        pairing, plan = self._pairings[name], self._plan
        # The last of an id counts, so a finding on an answer keeps its own tolerance, whatever tonight's case has.
        suspects = sorted(pairing.suspects, key=lambda each: each.metric == OUTPUT)
        # With both phases, since a finding's backward pass is measured even on a forward-only night.
        cases = list({each.case.id: each.case.but(backward=True) for each in suspects}.values())
        builds = {**self._builds, BASELINE: pairing.baseline}
        stage = Confirm(self._rules(name), pairing.asked(), self._screened if name == OWN else {})
        try:
            sampled = self._workspace.lab.measure(builds, cases, stage, plan.measure, self._budget - self._seconds)
        except OpwatchError as error:
            if name == OWN:
                raise
            pairing.interruption = Interruption(ReasonKind.CUT_SHORT, str(error))
            return {}
        if sampled.out_of_time:
            pairing.interruption = OUT_OF_TIME
        self._seconds += sampled.seconds
        if name == OWN and any(case.needs_own_processes for case in cases):
            self._pair_seconds = sampled.seconds / max(1, len({sample.pair for sample in sampled.samples}))
        if sampled.cores_left is not None:
            self._cores_left.append(sampled.cores_left)
        self._gpu_clocks_mhz += sampled.gpu_clocks_mhz
        self._footprints |= {timing.key: seen for timing, seen in sampled.footprints.items()}
        self.tables.append(columns.samples_table(plan, cases, name, CONFIRM, sampled.samples))
        return gather(sampled.samples)

    def _judge_with_screen(
        self, timing: TimingId, case: Case, evidence: dict[TimingId, Evidence], rules: Rules, here: str
    ) -> list[Judgement]:
        """`here` is the hardware class of the confirmation."""
        judged = judge(timing, self._screened, evidence, rules, self._pairings[OWN].interruption)
        screen = self._screens.get(case.category) or self._screens.get(ALL_CATEGORIES)
        if not screen or screen.host.hardware_class == here:
            return judged
        moved = Interruption(ReasonKind.CUT_SHORT, f"the confirmation ran on other hardware, {here}")
        counting = []
        for first, last in zip(judge(timing, self._screened, {}, rules, moved), judged, strict=True):
            threshold = rules_for(rules, timing, first.metric, self._screened[timing]).threshold
            counting.append(across_hardware(first, last, threshold))
        return counting

    def _new_alarms(self, evidence: dict[TimingId, Evidence]) -> list[Alarm]:
        """Those that are no open finding yet, the costliest first."""
        followed = (each.suspect for each in self._plan.purpose.followed if self._plan.pairing_of(each) == OWN)
        known = {(suspect.timing, suspect.metric) for suspect in followed}
        own, rules, alarms = self._pairings[OWN], self._rules(OWN), []
        for timing, case in {suspect.timing: suspect.case for suspect in own.suspects}.items():
            for judged in own.judged[timing.key]:
                is_alarm = judged.verdict == (BROKE if judged.metric == OUTPUT else REGRESSED)
                if is_alarm and (timing, judged.metric) not in known:
                    alarms.append(Alarm.of(case, timing.phase, judged, evidence[timing], rules))
        return sorted(alarms, key=lambda alarm: -alarm.slowdown.added_ns)
