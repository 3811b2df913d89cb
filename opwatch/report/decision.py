"""The gate's answer in words. The account decides it, and the sections only arrange the reasons for a reader."""

import datetime
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from opwatch.report import causes, formatting, prose
from opwatch.report.prose import Report, Sentence
from opwatch.report.scope import Scope
from opwatch.report.story import FindingStory
from opwatch.rows import Score
from opwatch.verdicts import finding_status
from opwatch.verdicts.account import Account
from opwatch.verdicts.findings import Judged
from opwatch.verdicts.overall.causes import Cause, ranked
from opwatch.verdicts.standing import Standing

BLOCKS, UNMEASURED, ACCEPTED, RULES, CHANGES, MEASURED, NOTED = SECTIONS = (
    "Blocking",
    "Not measured",
    "Accepted",
    "Rules in force",
    "Against the branch's head",
    "Measured",
    "Also",
)
MAX_OF_A_CAUSE = 5  # findings in the text; the JSON has them all


class Reason(NamedTuple):
    section: str
    flavor: str
    status: str
    words: Sentence
    comparison: Judged | None = None
    story: FindingStory | None = None
    alarm: Judged | None = None  # the row by which it counts towards a cause
    score: Score | None = None
    scope: Scope | None = None
    standing: Standing | None = None  # of what it is about in the account, if that stops the release

    @property
    def cause(self) -> str | None:
        return self.alarm["cause"] if self.alarm else None

    def in_words(self) -> Sentence:
        return Sentence(f"{self.flavor}: ") + self.words if self.flavor else self.words


class Part(NamedTuple):
    """A part of the gate's account, with the reasons that tell it."""

    account: Account
    reasons: list[Reason]


class NamedCandidate(NamedTuple):
    name: str
    date: datetime.date | None
    today: datetime.date

    def sentence(self) -> Sentence:
        if not self.date:
            return Sentence("{}", self.name)
        days = (self.today - self.date).days
        age = f"{formatting.plural(days, 'day')} old" if days > 0 else "today"
        return Sentence(f"{{}} (of {self.date}, {age})", self.name)


@dataclass(frozen=True)
class Decision:
    branch: str
    commit: str | None
    subject: str
    parts: Sequence[Part]
    candidates: Mapping[str, NamedCandidate]  # by required flavor

    @cached_property
    def account(self) -> Account:
        return sum((part.account for part in self.parts), Account())

    @cached_property
    def reasons(self) -> list[Reason]:
        return [reason for part in self.parts for reason in part.reasons]

    @cached_property
    def word(self) -> str:
        return "go" if self.account.standing == Standing.CLEAR else "no-go"

    def _blocking_causes(self) -> list[Cause[Judged]]:
        return ranked(each.alarm for each in self.reasons if each.alarm and each.standing == Standing.ALARM)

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
        shared, rows = {"decision": self.word, "branch": self.branch, "commit": self.commit}, []
        for each in self.reasons:
            row = shared | prose.facts(each.comparison)
            story = each.story
            row |= {"flavor": each.flavor, "status": each.status, "finding": story and story.id}
            row |= {"reason": each.words.say(), "blocks": each.standing is not None, "cause": each.cause}
            row |= {"issue_url": story and story.issue_url, "first_bad_night": story and story.first_bad_night}
            row["score"] = each.score and {name: each.score[name] for name in ("ratio", "low", "high")}
            row["coverage"] = each.scope._asdict() if each.scope else None
            candidate = self.candidates.get(each.flavor)
            row["candidate"] = candidate.name if candidate else None
            row["candidate_date"] = candidate.date if candidate else None
            row["reason_kind"] = each.comparison["reason_kind"] if each.comparison else None
            rows.append(row)
        return rows


def _abridged(reasons: list[Reason], cause: str | None) -> list[Sentence]:
    """Of one cause's findings, only those are left out whose way out is the same as that of the first."""
    spare = [each for each in reasons if each.status == finding_status.OPEN][MAX_OF_A_CAUSE:]
    sentences = [each.in_words() for each in reasons if each not in spare]
    if spare:
        sentences.append(
            Sentence(f"... and {len(spare)} more of that cause: {{}}.", f"opwatch findings --cause {cause}")
        )
    return sentences
