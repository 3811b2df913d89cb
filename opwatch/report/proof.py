"""The answer to "did my edit fix it?", with the library that each side loaded."""

from typing import Any, NamedTuple

from opwatch.builds.build import Build
from opwatch.report import environments, next_step, prose
from opwatch.report.prose import Report, Sentence
from opwatch.rows import Comparison
from opwatch.verdicts.findings import Finding, Judged
from opwatch.verdicts.reasons import BEYOND_JUDGING, ReasonKind

FIXED, NOT_FIXED, NOT_REPRODUCED, CANNOT_TELL = "fixed", "not fixed", "doesn't reproduce on this CPU", "can't tell"
_SIDES = {"baseline": "The baseline", "found_in": "Where it was found", "candidate": "Your build"}


class Proof(NamedTuple):
    finding: Finding
    answer: str
    before: Judged
    after: Comparison | None  # None if the finding did not reproduce
    builds: dict[str, Build]

    def report(self) -> Report:
        measured = [
            Sentence(f"{_SIDES[side]}: ") + prose.outcome(row)
            for side, row in (("found_in", self.before), ("candidate", self.after))
            if row
        ]
        hosts = (self.finding.opened["hardware_class"], (self.after or self.before)["hardware_class"])
        hardware = []
        if self.answer == NOT_REPRODUCED or hosts[0] != hosts[1]:
            hardware.append(Sentence("It was found on {}; this is {}.", *hosts))
        loaded = []
        for side, made in self.builds.items():
            template = _SIDES[side] + ": {}, from {}"
            if _is_users(made):
                template += ", as you compiled it"
            loaded.append(Sentence(template, made.library, made.pin.source))
        origins = environments.told(self.after or self.before, self.before["flavor"])
        return Report(
            Sentence(f"Finding {self.finding.id}, ") + prose.case(self.before) + Sentence(f": {self.answer}."),
            {
                "Against the finding's baseline": measured,
                "The builds": [origins] if origins else [],
                "Hardware": hardware,
                "Libraries loaded": loaded,
                "Next step": [self._next_step()],
            },
        )

    def _next_step(self) -> Sentence:
        opened, verdict = self.finding.opened, self.after or self.before
        if self.answer == FIXED:
            gate = prose.measure_command(opened["branch_name"])
            return Sentence("Bring the fix to the branch, and run {}. Two clear nights then close the finding.", gate)
        if self.answer == NOT_FIXED:
            if explain := next_step.explain(opened, self.builds["candidate"].pin):
                return Sentence("See what your build still loses, with {}.", explain)
            return Sentence("Change your build further, and run this again.")
        if verdict["reason_kind"] in BEYOND_JUDGING:
            return Sentence("Restore what has changed, or run {}.", prose.accept_command(self.finding.id))
        if verdict["hardware_class"] != opened["hardware_class"]:
            return Sentence("Run this again on {}, where it was found.", opened["hardware_class"])
        if verdict["reason_kind"] == ReasonKind.OUT_OF_TIME:
            return Sentence("Run this again with a higher {} in the settings.", "measure.budget_seconds")
        if verdict["ratio"] is None and self.answer == CANNOT_TELL:
            return Sentence("Mend what is named above, and run this again.")
        return Sentence("Run this again on an idle host, best on {}, which found it.", opened["host"])

    def row(self) -> dict[str, Any]:
        libraries = {f"{side}_library": self.builds[side].library if side in self.builds else None for side in _SIDES}
        comparison = self.after or self.before
        answered = {"finding": self.finding.id, "answer": self.answer, "reason": comparison["reason"]}
        return {**prose.facts(comparison), **answered, "found_in_ratio": self.before["ratio"], **libraries}


def _is_users(made: Build) -> bool:
    return made.pin.kind == "checkout" and made.pin.recipe is None
