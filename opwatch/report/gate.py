"""The gate's answer: go or no-go, and every reason."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opwatch.report import phrases, prose
from opwatch.report.phrases import Row
from opwatch.report.prose import Report, Sentence
from opwatch.verdicts import gate
from opwatch.verdicts.findings import Finding

BLOCKS, UNMEASURED, ACCEPTED, CHANGES, MEASURED, NOTED = SECTIONS = (
    "Blocking",
    "Not measured",
    "Accepted",
    "Against the branch's head",
    "Measured",
    "Also",
)


class Reason(NamedTuple):
    section: str
    flavor: str
    status: str
    words: Sentence
    comparison: Row | None = None
    finding: str | None = None


class Decision(NamedTuple):
    branch: str
    commit: str | None
    subject: str
    reasons: list[Reason]

    def has(self, section: str) -> bool:
        return any(reason.section == section for reason in self.reasons)

    @property
    def word(self) -> str:
        return "no-go" if self.has(BLOCKS) or self.has(UNMEASURED) or not self.has(MEASURED) else "go"

    def report(self) -> Report:
        at = Sentence(" at {}", f"{self.commit[:12]} {self.subject}") if self.commit else Sentence("")
        sections = {
            title: [Sentence(f"{each.flavor}: ") + each.words for each in self.reasons if each.section == title]
            for title in SECTIONS
        }
        return Report(Sentence(f"{self.word.upper()} for {{}}", self.branch) + at, {**sections})

    def rows(self) -> list[dict[str, Any]]:
        shared = {"decision": self.word, "branch": self.branch, "commit": self.commit}
        return [
            shared
            | prose.facts(each.comparison)
            | {"flavor": each.flavor, "status": each.status, "finding": each.finding, "reason": each.words.say()}
            | {"blocks": each.section in (BLOCKS, UNMEASURED)}
            for each in self.reasons
        ]


def about_finding(finding: Finding, comparison: Row | None, standing: str) -> Reason:
    shown = comparison if comparison and standing in (gate.OPEN, gate.EXPIRED, gate.WORSENED) else finding.reported
    words = Sentence(f"finding {finding.id}, ") + prose.alarm(shown) + Sentence(". ")
    if accepted := finding.accepted if standing in (gate.ACCEPTED, gate.EXPIRED, gate.WORSENED) else None:
        size = f" at {accepted['ratio']:.2f}x" if accepted["ratio"] else ""
        until = f" until {accepted['until']}" if accepted["until"] else ""
        turn = {gate.EXPIRED: ", which has expired", gate.WORSENED: ", and has become worse"}.get(standing, "")
        words += Sentence(f"It was accepted{size}{until}{turn}: {{}}.", accepted["note"].rstrip("."))
    elif standing == gate.FIXED:
        words += Sentence("That is fixed in this build.")
    elif standing == gate.UNSETTLED:
        words += Sentence("No measurement of this build settles it; add --measure.")
    else:
        words += Sentence("Fix it, or run {}.", f"opwatch accept {finding.id} --reason TEXT")
    if finding.culprit and standing != gate.FIXED:
        words += Sentence(" Bisected: {}.", finding.culprit["note"])
    if finding.filed:
        words += Sentence(" Issue: {}", finding.filed["issue_url"])
    section = BLOCKS if standing in gate.BLOCKING else ACCEPTED if standing == gate.ACCEPTED else NOTED
    return Reason(section, finding.opened["flavor"], standing, words, comparison or finding.reported, finding.id)


def about_run(run: Row, comparisons: Sequence[Row]) -> Reason:
    tally, limits = phrases.tally(phrases.worth_showing(comparisons)), phrases.sensitivity(comparisons) or ""
    words = f"{tally}, against {{}} on {{}} (run {run['run']}). {limits}".strip()
    return Reason(MEASURED, run["flavor"], "measured", Sentence(words, run["baseline"], run["hardware_class"]))
