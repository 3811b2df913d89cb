"""What the store already knows about a branch."""

import datetime
from functools import cached_property

from opwatch.catalog.case import Case
from opwatch.errors import choose
from opwatch.pipeline.notes import NIGHTLY
from opwatch.store.schema import Row
from opwatch.store.tables import RunAddress, Store
from opwatch.verdicts.findings import Finding, replay


class History:
    def __init__(self, store: Store, branch: str) -> None:
        self._store, self._branch = store, branch

    @cached_property
    def runs(self) -> list[Row]:
        """Oldest first."""
        return sorted(self._store.read("runs", self._branch), key=lambda run: (run["date"], run["finished_at"]))

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return replay(self._store.read("findings", self._branch))

    def issues(self) -> dict[str, list[Finding]]:
        """The findings by issue key, the oldest issue first."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings.values():
            groups.setdefault(finding.issue_key, []).append(finding)
        return groups

    def is_overtaken(self, date: datetime.date) -> bool:
        return any(run["origin"] == NIGHTLY and run["date"] > date for run in self.runs)

    def last_authoritative(self, flavor: str) -> Row | None:
        nights = (run for run in reversed(self.runs) if run["origin"] == NIGHTLY and run["covers_suite"])
        return next((run for run in nights if run["flavor"] == flavor), None)

    def followed(self, run: Row) -> dict[str, Row]:
        """A run's comparisons that belong to a finding, by finding."""
        rows = self._store.read_run(RunAddress(run["run"], run["date"], self._branch, run["flavor"]), "comparisons")
        return {row["finding"]: row for row in rows if row["finding"]}


def cases_of_findings(store: Store, ids: list[str]) -> list[Case]:
    findings = replay(store.read("findings")) if ids else {}
    return [Case.model_validate_json(findings[choose("finding", each, findings)].opened["definition"]) for each in ids]
