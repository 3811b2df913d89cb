"""What the confirmation finds out about its new alarms: what they share, and why the costliest are slower."""

import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from opwatch.builds.build import Build
from opwatch.catalog.case import MODELS, Case
from opwatch.errors import OpwatchError
from opwatch.measure.why.clues import Slowdown
from opwatch.measure.why.explain import Explanation
from opwatch.pipeline.lab import Lab
from opwatch.pipeline.origins import ADHOC
from opwatch.pipeline.run.plan import RunPlan
from opwatch.pipeline.run.purposes import Suspect
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.team_rules import Terms
from opwatch.verdicts.judge import Judgement
from opwatch.verdicts.metrics import COMPILER_METRICS, DEVICE, MEMORY, OUTPUT, TIME
from opwatch.verdicts.overall.grouping import Clue, Clues
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import Evidence

MAX_EXPLAINED = 5  # operators a run, and as many models or workloads; each takes a few seconds
PAIRS_TO_EXPLAIN = 4  # for its calls, its profile, its operators and its Python functions


class Alarm(NamedTuple):
    suspect: Suspect
    slowdown: Slowdown
    muted: bool

    @classmethod
    def of(cls, case: Case, phase: str, judged: Judgement, evidence: Evidence, rules: Rules) -> Self:
        usual = statistics.median(evidence.baseline[judged.metric]) if judged.metric in (TIME, DEVICE) else 0
        slowdown = Slowdown(case, phase, usual, usual * ((judged.ratio or 1) - 1))
        is_muted = rules.terms.get((case.id, judged.metric), Terms()).muted
        return cls(Suspect(case=case, phase=phase, metric=judged.metric), slowdown, is_muted)


class Inquiry:
    """Alarms come the costliest first. A failure here costs the run nothing but a warning."""

    def __init__(
        self, lab: Lab, plan: RunPlan, builds: Mapping[str, Build], seconds: float, pair_seconds: float
    ) -> None:
        """`seconds` are what is left of the run's budget. A pair of processes for one case takes `pair_seconds`."""
        self._lab, self._plan, self._builds, self._deadline = lab, plan, builds, time.monotonic() + seconds
        self._pair_seconds = pair_seconds
        self._where = "" if plan.purpose.origin == ADHOC else f"{plan.label}: "
        self.warnings: list[str] = []

    def clues(self, alarms: Sequence[Alarm]) -> Clues:
        plan = self._plan
        slow: dict[str, Slowdown] = {}
        for alarm in (each for each in alarms if each.suspect.metric not in (OUTPUT, *COMPILER_METRICS)):
            slow.setdefault(alarm.slowdown.key, alarm.slowdown)
        if not slow or not plan.purpose.looks_for_causes:
            return Clues()
        if (seconds_left := self._deadline - self._pair_seconds - time.monotonic()) <= 0:
            self.warnings.append("The causes go by the operators' names alone: the time budget ran out")
            return Clues()
        say(f"{self._where}looking for the causes of {plural(len(slow), 'regressed timing')}")
        # An import runs no operator, and a compiled model has fused many of its own.
        models = [case for case in plan.cases_in(MODELS) if case.inputs and not case.compile]
        settings = plan.measure.model_copy(update={"budget_seconds": seconds_left})
        try:
            return self._lab.clues(self._builds, list(slow.values()), models, settings)
        except OpwatchError as error:
            self.warnings.append(f"The causes go by the operators' names alone: {error}")
            return Clues()

    def explanations(self, alarms: Sequence[Alarm], clues: Clues) -> dict[str, Explanation]:
        """For each of the costliest operators, of the case that shows its slowdown most clearly."""
        by_operator: dict[str, list[Alarm]] = defaultdict(list)
        for alarm in (each for each in alarms if each.suspect.metric in (TIME, DEVICE, MEMORY)):  # those of a warm call
            case, clue = alarm.suspect.case, clues.timings.get(alarm.slowdown.key, Clue())
            by_operator[case.op if case.is_program else clue.operator or case.op].append(alarm)
        clearest = [max(own, key=lambda alarm: alarm.slowdown.rise).suspect for own in by_operator.values()]
        kinds = ([each for each in clearest if each.case.is_program == kind] for kind in (False, True))
        chosen = [suspect for own in kinds for suspect in own[:MAX_EXPLAINED]]
        if any(clues.fixed_ns.values()) and (shortest := _shortest_call(alarms)) and shortest not in chosen:
            chosen.append(shortest)  # its profile shows where the cost of every call has grown
        if chosen:
            say(f"{self._where}looking into {', '.join(suspect.case.op for suspect in chosen)}")
        explanations = {}
        for suspect in chosen:
            if time.monotonic() + PAIRS_TO_EXPLAIN * self._pair_seconds > self._deadline:
                self.warnings.append(f"{suspect.case.op} has no explanation: the time budget ran out")
                continue
            try:
                found = self._lab.explain(self._builds, suspect.case, suspect.phase, self._plan.measure)
                explanations[suspect.timing.key] = found
            except OpwatchError as error:
                self.warnings.append(f"{suspect.case.op} has no explanation: {error}")
        return explanations


def _shortest_call(alarms: Sequence[Alarm]) -> Suspect | None:
    timed = (each for each in alarms if each.suspect.metric == TIME and not each.suspect.case.is_program)
    shortest = min(timed, key=lambda alarm: alarm.slowdown.usual_ns, default=None)
    return shortest.suspect if shortest else None
