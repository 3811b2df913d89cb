"""What a bisection found: a culprit, a range, several steps, or nothing."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opwatch.report import environments, formatting, prose
from opwatch.report.formatting import plural
from opwatch.report.prose import Report, Sentence
from opwatch.rows import Comparison


class NamedBuild(NamedTuple):
    id: str  # a whole commit id, or a BUILD
    name: str
    subject: str


class Blame(NamedTuple):
    good: str
    suspects: list[NamedBuild]
    comparison: Comparison
    unusable: int

    def names(self) -> Sentence:
        first, last = (f"{each.name} {each.subject}".strip() for each in (self.suspects[0], self.suspects[-1]))
        if len(self.suspects) == 1:
            return Sentence("{}", last)
        why = (
            f"{self.unusable} of them cannot be built or run" if self.unusable else "no smaller step could be confirmed"
        )
        return Sentence(f"the {len(self.suspects)} builds from {{}} to {{}} ({why})", first, last)

    def sentence(self) -> Sentence:
        row = self.comparison
        size = formatting.ratio(row) or row["verdict"]
        return self.names() + Sentence(
            f": {size} against {{}}, verified on {row['pairs']} new process pairs.", self.good
        )


@dataclass
class BisectSummary:
    whole: Comparison
    blames: list[Blame]
    why_none: str
    unusable: list[str]
    other_cases: int
    remarks: list[str] = field(default_factory=list)

    @property
    def culprit(self) -> str | None:
        suspects = [suspect for blame in self.blames for suspect in blame.suspects]
        return suspects[0].id if len(suspects) == 1 else None

    def report(self) -> Report:
        if self.culprit:
            headline = Sentence("The culprit is ") + self.blames[0].names()
        elif len(self.blames) > 1:
            headline = Sentence(f"It came in {len(self.blames)} steps.")
        else:
            headline = Sentence(
                "It came in a range that cannot be narrowed." if self.blames else f"No culprit. {self.why_none}"
            )
        also = [Sentence("{}", remark) for remark in self.remarks]
        if self.other_cases:
            others = plural(self.other_cases, "milder case")
            also.insert(0, Sentence(f"{others} regressed too, maybe elsewhere. Bisect them with --cases."))
        if origins := environments.told(self.whole, self.whole["flavor"]):
            also.append(origins)
        return Report(
            headline,
            {
                "From the good build to the bad one": [prose.alarm(self.whole) + Sentence(".")],
                "Steps": [blame.sentence() for blame in self.blames],
                "Skipped, since they cannot be built or run": [Sentence("{}", name) for name in self.unusable],
                "Also": also,
            },
        )

    def rows(self) -> list[dict[str, Any]]:
        return [
            prose.facts(blame.comparison)
            | {"good": blame.good, "suspects": [each.id for each in blame.suspects]}
            | {"culprit": blame.suspects[0].id if len(blame.suspects) == 1 else None}
            for blame in self.blames
        ]
