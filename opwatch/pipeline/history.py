"""What the store already knows about a branch."""

import datetime
import json
from collections.abc import Iterable
from functools import cached_property

from opwatch.catalog.case import Case
from opwatch.errors import InputError, hint, match
from opwatch.pipeline.notes import BACKFILL, BISECT, NIGHTLY, OWN, PAIRED, Question, RunPlan, subjects
from opwatch.settings import VerdictSettings
from opwatch.store.layout import RunAddress
from opwatch.store.schema import Row
from opwatch.store.tables import Store
from opwatch.verdicts import findings
from opwatch.verdicts.findings import Finding, replay
from opwatch.verdicts.samples import CANDIDATE, SIDES


class History:
    def __init__(self, store: Store, branch: str) -> None:
        self._store, self._branch = store, branch
        self._comparisons: dict[str, list[Row]] = {}

    @cached_property
    def runs(self) -> list[Row]:
        """Oldest first."""
        return sorted(self._store.read("runs", self._branch), key=lambda run: (run["date"], run["finished_at"]))

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return replay(self._store.read("findings", self._branch))

    def run(self, name: str) -> Row:
        return next(run for run in self.runs if run["run"] == name)

    def nights(self, flavor: str) -> list[Row]:
        """The runs that screened a night's cases."""
        ours = (run for run in self.runs if run["flavor"] == flavor)
        return [run for run in ours if run["origin"] in (NIGHTLY, BACKFILL) and run["suite"] != PAIRED]

    def companions(self, run: Row) -> list[Row]:
        """The runs that looked into a night's lost gains."""
        same = (run["night"], run["flavor"], PAIRED)
        return [each for each in self.runs if (each["night"], each["flavor"], each["suite"]) == same]

    def open_findings(self, flavor: str) -> list[Finding]:
        return [each for each in self.findings.values() if each.is_open and each.opened["flavor"] == flavor]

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

    def comparisons(self, run: Row) -> list[Row]:
        if run["run"] not in self._comparisons:
            self._comparisons[run["run"]] = self._store.read_run(address_of(run), "comparisons")
        return self._comparisons[run["run"]]

    def own(self, run: Row) -> list[Row]:
        return [row for row in self.comparisons(run) if row["pairing"] == OWN]

    def followed(self, run: Row) -> dict[str, Row]:
        """A night's comparisons that belong to a finding, by finding."""
        rows = (row for each in (run, *self.companions(run)) for row in self.comparisons(each))
        return {row["finding"]: row for row in rows if row["finding"]}

    def runs_on(self, flavor: str, key: str) -> list[Row]:
        """The runs of one candidate build, as they were measured."""
        ours = (run for run in self.runs if run["flavor"] == flavor and run["origin"] != BISECT)
        return sorted((run for run in ours if key_of(run, CANDIDATE) == key), key=lambda run: run["finished_at"])

    def verdict_on(self, finding: Finding, key: str) -> Row | None:
        """The last comparison of a finding's case and baseline with a candidate build."""
        opened = finding.opened
        for run in reversed(self.runs_on(opened["flavor"], key)):
            for row in self.comparisons(run):
                is_same = row["baseline_id"] == opened["baseline_id"] and findings.series(row) == findings.series(
                    opened
                )
                if is_same or row["finding"] == finding.id:
                    return row
        return None

    def covering(self, plan: RunPlan, runs: Iterable[Row]) -> Row | None:
        """The last of `runs` that judged the plan's builds on all its cases, as strictly and with enough to say."""
        for run in sorted(runs, key=lambda run: run["finished_at"], reverse=True):
            same_builds = all(key_of(run, side) == plan.pins[side].key for side in SIDES)
            if same_builds and run["suite"] != PAIRED and is_decisive(run, plan.verdicts):
                own = self.own(run)
                is_strict = all(row["threshold"] <= plan.verdicts.threshold for row in own)
                if is_strict and subjects(plan.cases) <= {(row["case_id"], row["phase"]) for row in own}:
                    return run
        return None


def address_of(row: findings.Row) -> RunAddress:
    return RunAddress(row["run"], row["date"], row["branch_name"], row["flavor"])


def key_of(row: findings.Row, side: str) -> str | None:
    return json.loads(row[f"{side}_pin"])["key"] if row[f"{side}_pin"] else None


def is_decisive(run: Row, verdicts: VerdictSettings) -> bool:
    share = run["inconclusive_share"]
    is_whole = run["status"] == "complete" and not run["out_of_time"]
    return bool(is_whole and share is not None and share <= verdicts.max_inconclusive)


def find_findings(store: Store, ids: list[str]) -> list[Finding]:
    known = replay(store.read("findings")) if ids else {}
    for name in ids:
        if match(name, known) is None:
            advice = (
                hint(name, known) if known else f"The store at {store.backend.address()} has none; check the settings."
            )
            raise InputError(f"Unknown finding {name!r}. {advice}")
    return [known[name] for name in dict.fromkeys(match(name, known) or "" for name in ids)]


def question_of(row: findings.Row, reported: float | None = None) -> Question:
    case = Case.model_validate_json(row["definition"])
    return Question(case=case, phase=row["phase"], metric=row["metric"], reported=reported)


def cases_of_findings(store: Store, ids: list[str]) -> list[Case]:
    return [question_of(finding.opened).case for finding in find_findings(store, ids)]
