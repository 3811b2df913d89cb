"""The gate's answer: go or no-go, and every reason."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from opwatch.report import causes, formatting, prose, score
from opwatch.report.prose import Report, Sentence
from opwatch.rows import Comparison, FindingEvent, Run, Score
from opwatch.team_rules import TeamRule
from opwatch.verdicts import gate, unsettled
from opwatch.verdicts.findings import Finding, Judged, finding_id, is_bad
from opwatch.verdicts.overall.causes import Cause, cause_of, ranked, with_cause
from opwatch.verdicts.overall.score import ALL
from opwatch.verdicts.rules import INCONCLUSIVE, UNCHANGED

BLOCKS, UNMEASURED, ACCEPTED, RULES, CHANGES, MEASURED, NOTED = SECTIONS = (
    "Blocking",
    "Not measured",
    "Accepted",
    "Rules in force",
    "Against the branch's head",
    "Measured",
    "Also",
)
MAX_CHANGES = 30
MAX_OF_A_CAUSE = 5  # findings in the text; the JSON has them all


class Reason(NamedTuple):
    section: str
    flavor: str
    status: str
    words: Sentence
    comparison: Judged | None = None
    finding: str | None = None
    alarm: Judged | None = None  # the row by which it counts towards a cause
    issue_url: str | None = None
    score: Score | None = None

    @property
    def cause(self) -> str | None:
        return cause_of(self.alarm)["cause"] if self.alarm else None

    def in_words(self) -> Sentence:
        return Sentence(f"{self.flavor}: " * bool(self.flavor)) + self.words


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

    def causes(self) -> list[dict[str, Any]]:
        return list(map(causes.facts, self._blocking_causes()))

    def _blocking_causes(self) -> list[Cause[Judged]]:
        return ranked(each.alarm for each in self.reasons if each.alarm and each.section == BLOCKS)

    def _worst_first(self) -> list[Reason]:
        places = {id(row): at for at, row in enumerate(row for cause in self._blocking_causes() for row in cause.rows)}
        return sorted(self.reasons, key=lambda each: (SECTIONS.index(each.section), places.get(id(each.alarm), 0)))

    def report(self) -> Report:
        at = Sentence(" at {}", f"{self.commit[:12]} {self.subject}") if self.commit else Sentence("")
        sections: dict[str, list[Sentence]] = {title: [] for title in ("Causes", *SECTIONS)}
        if blocking := list(map(causes.sentence, self._blocking_causes())):
            sections["Causes"] = [
                *blocking,
                Sentence("To accept a whole cause, run {}.", prose.accept_command("CAUSE")),
            ]
        for (title, cause), group in itertools.groupby(self._worst_first(), lambda each: (each.section, each.cause)):
            sections[title] += _abridged(list(group), cause)
        return Report(Sentence(f"{self.word.upper()} for {{}}", self.branch) + at, {**sections})

    def rows(self) -> list[dict[str, Any]]:
        shared = {"decision": self.word, "branch": self.branch, "commit": self.commit}
        return [
            shared
            | prose.facts(each.comparison)
            | {"flavor": each.flavor, "status": each.status, "finding": each.finding, "reason": each.words.say()}
            | {"blocks": each.section in (BLOCKS, UNMEASURED), "cause": each.cause, "issue_url": each.issue_url}
            | {"score": each.score and {name: each.score[name] for name in ("ratio", "low", "high")}}
            for each in self.reasons
        ]


def _abridged(reasons: list[Reason], cause: str | None) -> list[Sentence]:
    """Of one cause's findings, only those are left out whose way out is the same as that of the first."""
    spare = [each for each in reasons if each.status == gate.OPEN][MAX_OF_A_CAUSE:]
    more = Sentence(f"... and {len(spare)} more of that cause: {{}}.", f"opwatch findings --cause {cause}")
    return [each.in_words() for each in reasons if each not in spare] + [more] * bool(spare)


def about_finding(finding: Finding, verdicts: Sequence[Comparison], status: str, is_head: bool) -> Reason:
    """`verdicts` are the finding's on the build that is being judged."""
    verdict = max(verdicts, key=unsettled.weight, default=None)
    shown = verdict if verdict and is_bad(verdict) and status != gate.ACCEPTED else finding.reported
    words = Sentence(f"finding {finding.id}, ") + prose.alarm(shown) + Sentence(". ")
    accept = prose.accept_command(finding.id)
    if accepted := finding.accepted if status in (gate.ACCEPTED, gate.EXPIRED, gate.WORSENED) else None:
        turn = {gate.EXPIRED: ", which has expired", gate.WORSENED: ", and has become worse"}.get(status, "")
        words += _acceptance(accepted, turn)
        if turn:  # an acceptance takes its ratio from the branch's head
            merge = " merge it and" * (status == gate.WORSENED and not is_head)
            words += Sentence(f" Fix it, or{merge} run {{}} again.", accept)
    elif status == gate.FIXED:
        words += Sentence("That is fixed in this build.")
    elif status == gate.UNSETTLED:
        words += _acceptance(finding.accepted) + Sentence(" ") if finding.accepted else Sentence("")
        words += _how_to_settle(finding, verdict)
    else:
        words += Sentence("Fix it, or run {}.", accept)
    if finding.culprit and status != gate.FIXED:
        words += Sentence(" Bisected: {}.", finding.culprit["note"])
    if finding.filed:
        words += Sentence(" Issue: {}", finding.filed["issue_url"])
    section = BLOCKS if status in gate.BLOCKING else ACCEPTED if status == gate.ACCEPTED else NOTED
    if status == gate.UNSETTLED and finding.accepted and not verdicts:  # all that it lacks is a measurement
        section = UNMEASURED
    flavor, url = finding.opened["flavor"], finding.filed["issue_url"] if finding.filed else None
    alarm = with_cause(shown, finding.opened)
    return Reason(section, flavor, status, words, verdict or finding.reported, finding.id, alarm, url)


def _how_to_settle(finding: Finding, verdict: Comparison | None) -> Sentence:
    accept = prose.accept_command(finding.id)
    if verdict is None:
        return Sentence("It was not measured on this build; add --measure.")
    if is_bad(verdict) is False and verdict["hardware_class"] != finding.hardware_class:
        elsewhere = Sentence("It does not show on {}. ", verdict["hardware_class"])
        return elsewhere + prose.only_its_hardware(finding.id, finding.hardware_class)
    if verdict["verdict"] in (INCONCLUSIVE, UNCHANGED):
        return Sentence(
            "No measurement of this build settles it ({}). Add --measure, or run {}.", verdict["reason"], accept
        )
    return Sentence("It cannot be judged in this build ({}). To let it pass, run {}.", verdict["reason"], accept)


def _acceptance(event: FindingEvent, turn: str = "") -> Sentence:
    size = f" at {event['ratio']:.2f}x" if event["ratio"] else ""
    until = f" until {event['until']}" if event["until"] else ""
    by = Sentence(" by {}", event["person"]) if event["person"] else Sentence("")
    return (
        Sentence(f"It was accepted{size}{until}") + by + Sentence(f"{turn}: {{}}.", (event["note"] or "").rstrip("."))
    )


def about_alarm(row: Comparison, against: str, is_head: bool = False) -> Reason:
    """For one that is no finding, because its build was not on the branch when it was measured."""
    advice = "Add --measure to make it a finding" if is_head else "Fix it"
    words = Sentence(f" against {against}. {advice}, or run {{}}.", prose.accept_command(finding_id(row)))
    return Reason(BLOCKS, row["flavor"], row["verdict"], prose.alarm(row) + words, row, alarm=row)


def about_muted(row: Comparison, why: str) -> Reason:
    return Reason(RULES, row["flavor"], "muted", Sentence("muted: ") + prose.alarm(row) + Sentence(" ({}).", why), row)


def about_rule(rule: TeamRule) -> Reason:
    return Reason(RULES, rule.flavor or "", "rule", prose.rule(rule) + Sentence("."))


def about_idle_rule(rule: TeamRule, words: Sentence) -> Reason:
    return Reason(NOTED, rule.flavor or "", "idle", words)


def about_suspect(row: Comparison) -> Reason:
    where = Sentence(" on {}", row["hardware_class"]) if row["pairs"] else Sentence("")
    advice = Sentence(" Add --measure") + where + Sentence(", or run {}.", prose.accept_command(finding_id(row)))
    return Reason(UNMEASURED, row["flavor"], gate.UNSETTLED, Sentence("unsettled: ") + prose.suspect(row) + advice, row)


def about_waived(row: Comparison, acceptance: FindingEvent) -> Reason:
    words = prose.alarm(row) + Sentence(".") if is_bad(row) else Sentence("unsettled: ") + prose.suspect(row)
    return Reason(ACCEPTED, row["flavor"], gate.ACCEPTED, words + Sentence(" ") + _acceptance(acceptance), row)


def about_run(run: Run, comparisons: Sequence[Comparison], scores: Sequence[Score]) -> Reason:
    tally, limits = formatting.tally(formatting.worth_showing(comparisons)), formatting.sensitivity(comparisons) or ""
    words = f"{tally}, against {{}} on {{}} (run {run['run']}). {score.sentences(scores) or ''} {limits}"
    said = Sentence(" ".join(words.split()), run["baseline"], run["hardware_class"])
    whole = next((each for each in scores if each["category"] == ALL), None)
    return Reason(MEASURED, run["flavor"], "measured", said, score=whole)


def unmeasured(flavor: str, candidate: str, baseline: str, tries: Sequence[Run], failure: str | None) -> Reason:
    if failure:
        words = Sentence("{}", failure)
    elif tries:
        last = tries[-1]
        why = [*last["missing"], *last["warnings"], "it covers only part of the suite, or has a higher threshold"][0]
        words = Sentence(f"run {last['run']} is not enough: {{}}. Add --measure.", why.rstrip("."))
    else:
        words = Sentence("no run has measured {} against {}. Add --measure.", candidate, baseline)
    return Reason(UNMEASURED, flavor, "unmeasured", words)


def about_changes(flavor: str, verdicts: Sequence[Comparison], blocking: Sequence[Comparison]) -> Iterator[Reason]:
    """What a ref changes against the branch's head."""
    shown = formatting.worth_showing(verdicts)
    yield Reason(CHANGES, flavor, "compared", Sentence(f"{formatting.tally(shown)}."))
    yield from (about_alarm(row, "the head") for row in blocking)
    for row in [row for row in shown if row["verdict"] != UNCHANGED and row not in blocking][:MAX_CHANGES]:
        words = Sentence(f" {row['metric']}: {row['verdict']} {formatting.ratio(row)}".rstrip())
        yield Reason(CHANGES, flavor, row["verdict"], prose.case(row) + words, row)


def gain_not_checked(run: Run) -> Reason:
    words = Sentence("a gain of {} may be lost, and that build cannot be made: {}", run["baseline"], run["missing"][0])
    return Reason(NOTED, run["flavor"], gate.UNSETTLED, words)


def same_build_as_head(flavor: str) -> Reason:
    return Reason(CHANGES, flavor, UNCHANGED, Sentence("it changes no build input, so it is the head's build."))


def not_against_head(flavor: str) -> Reason:
    return Reason(
        UNMEASURED, flavor, "unmeasured", Sentence("no complete run compares it with the head. Add --measure.")
    )


def about_optional(flavor: str, last: Run | None) -> Reason:
    if last is None:
        return Reason(NOTED, flavor, "optional", Sentence("optional, and never measured."))
    words = Sentence(f"optional; last measured for {last['date']}, at {{}}.", last["candidate"])
    return Reason(NOTED, flavor, "optional", words)
