"""A night in a page: what regressed, what is missing, and where the issues and the Parquet are."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from opwatch.report import causes, formatting, markdown, prose, score, tables
from opwatch.rows import Comparison, Score
from opwatch.verdicts.findings import is_alarm, is_note
from opwatch.verdicts.overall.causes import Cause, ranked

MAX_NOTES = 10


class IssueAction(BaseModel):
    branch: str
    action: str
    url: str | None = None


@dataclass
class RunSummary:
    branch: str
    flavor: str
    optional: bool
    missing: list[str]
    builds: str = "not published"
    environments: Sequence[str] = ()  # where the builds came from, and which packages differ
    reused: str | None = None
    warnings: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    uncovered: Sequence[str] = ()
    scores: Sequence[Score] = ()
    hunt: str | None = None  # what it tried

    @property
    def causes(self) -> list[Cause[Comparison]]:
        return ranked(row for row in self.comparisons if is_alarm(row) and not row["muted"])

    @property
    def alarms(self) -> list[Comparison]:
        """Cause by cause."""
        return [row for cause in self.causes for row in cause.rows]

    def remarks(self) -> list[str]:
        lines = list(filter(None, [" ".join(self.environments), score.sentences(self.scores), self.reused]))
        lines += [f"{'Skipped (optional)' if self.optional else 'Missing'}: {part}" for part in self.missing]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        muted = (row for row in self.comparisons if is_alarm(row) and row["muted"])
        lines += _first("Muted", [f"{prose.alarm(row).say()}: {row['rule']}" for row in muted], "are muted")
        lasting = [row for row in self.comparisons if row["slower_since"]]
        lasting.sort(key=lambda row: -(row["lasting_ratio"] or 0))
        lines += _first("Over nights", [prose.lasting(row).say() for row in lasting], "are slower")
        notes = [f"{prose.case(row).say()}: {row['reason']}." for row in self.comparisons if is_note(row)]
        lines += _first("Note", notes, "differ by rounding or in their random numbers")
        if self.hunt:
            lines.append(f"The hunt: {self.hunt}")
        if self.uncovered:
            lines.append(f"New in the candidate, and run by no case: {', '.join(self.uncovered)}.")
        return lines + list(filter(None, [formatting.sensitivity(self.comparisons)]))

    def headline(self) -> str:
        return f"{self.builds}: {formatting.tally(formatting.worth_showing(self.comparisons))}"


def _first(title: str, lines: list[str], others: str) -> list[str]:
    shown = lines[:MAX_NOTES]
    if len(lines) > MAX_NOTES:
        shown.append(f"{len(lines) - MAX_NOTES} more {others}.")
    return [f"{title}: {line}" for line in shown]


@dataclass
class NightSummary:
    date: datetime.date
    runs: list[RunSummary]
    issues: list[IssueAction]
    other_missing: list[str]
    store: str
    unposted: Sequence[str] = ()
    idle_rules: Sequence[str] = ()

    @property
    def missing(self) -> list[str]:
        required = [
            f"{run.branch} {run.flavor}: {part}" for run in self.runs if not run.optional for part in run.missing
        ]
        return required + self.other_missing

    def closing_lines(self) -> list[str]:
        lines = [f"Issue for {each.branch}: {each.action}{', ' + each.url if each.url else ''}" for each in self.issues]
        lines = lines or ["No issue was filed."]
        lines += [f"Warning: {words}" for words in self.idle_rules]
        return [*lines, *(f"Missing: {part}" for part in self.other_missing), f"Parquet: {self.store}"]

    def headline(self) -> str:
        if self.missing:
            return f"The night of {self.date} failed: parts are missing."
        if self.idle_rules or any(run.warnings for run in self.runs):
            return f"The night of {self.date} is complete, with warnings."
        return f"The night of {self.date} is complete."

    def markdown(self) -> str:
        parts = [f"# {self.headline()}"]
        for run in self.runs:
            parts += [f"## {markdown.code(run.branch)}, {run.flavor}", markdown.code(run.headline())]
            if run.alarms:
                parts += [causes.table(run.causes).markdown(), tables.verdicts(run.alarms).markdown()]
            if remarks := run.remarks():
                parts.append(markdown.block("\n".join(remarks)))
        if self.unposted:
            parts += ["## Not posted, since this is a dry run", *map(markdown.block, self.unposted)]
        return "\n\n".join([*parts, "## Issues and data", markdown.block("\n".join(self.closing_lines()))]) + "\n"
