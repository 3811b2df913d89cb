"""Gathering from the store what is said of a branch's findings. report/story.py has the result."""

import datetime
from collections.abc import Iterable
from functools import cached_property

from opwatch.measure.why.explain import Explanation
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History, key_of
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import PAIRED
from opwatch.pipeline.workspace import Workspace
from opwatch.report.story import Background, FindingStory, tell
from opwatch.rows import Comparison, FindingEvent, Run
from opwatch.verdicts import finding_status
from opwatch.verdicts.findings import RECOVERED, Finding, is_alarm, is_bad

MAX_NIGHTS_BACK = 7  # in the search for a finding's last good night


class Stories:
    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace, self._history = workspace, history
        self._models: dict[str, list[Comparison]] = {}  # by run

    def of_each(self, findings: Iterable[Finding]) -> list[FindingStory]:
        return list(map(self.of, findings))

    def of(self, finding: Finding) -> FindingStory:
        """On the newest build on which it was measured."""
        if finding.recovered:
            return tell(finding, RECOVERED, [], self._background(finding))
        return self.on_build(finding, self._history.last_verdicts_on(finding), is_required=False)

    def on_build(
        self, finding: Finding, verdicts: list[Comparison], is_required: bool = True, is_head: bool = True
    ) -> FindingStory:
        """`verdicts` are the open finding's on that build."""
        status, background = self.status(finding, verdicts, is_required), self._background(finding)
        if status not in (finding_status.ACCEPTED, finding_status.FIXED):
            background = background._replace(last_good=self._last_good(finding, background.first_bad))
        earlier = [] if verdicts else self._history.last_verdicts_on(finding)
        return tell(finding, status, verdicts, background, earlier, is_head)

    def status(self, finding: Finding, verdicts: list[Comparison], is_required: bool = True) -> str:
        known_to_acceptance = set()
        if accepted := finding.accepted:
            known_to_acceptance = {
                run["run"] for run in self._history.runs if run["of_branch"] and run["finished_at"] <= accepted["at"]
            }
        return finding_status.status(finding, verdicts, now().date(), known_to_acceptance, needs_measuring=is_required)

    def _background(self, finding: Finding) -> Background:
        opened = finding.opened
        if finding.is_open and opened["run"] not in self._models:
            self._models |= self._history.model_verdicts([finding])
        explained = self._explanations.get((opened["run"], opened["baseline_id"]))
        models = self._models[opened["run"]] if finding.is_open else []
        nights = self._dates_by_flavor.get(opened["flavor"], set())
        return Background(self._first_bad(finding), None, models, explained, self._moves(opened), nights)

    def _moves(self, opened: FindingEvent) -> bool:
        watched = self._workspace.settings.branches.get(opened["branch_name"])
        if not watched or opened["flavor"] not in watched.flavors:
            return False
        return Branch(self._workspace, opened["branch_name"]).moves(opened["flavor"])

    @cached_property
    def _explanations(self) -> dict[tuple[str, str], Explanation]:
        """One for each run and baseline. All of them say the same about the builds."""
        events = (finding.opened for finding in self._history.findings.values())
        stored = {(each["run"], each["baseline_id"]): each["explanation"] for each in events if each["explanation"]}
        return {key: Explanation.model_validate_json(text) for key, text in stored.items()}

    def _first_bad(self, finding: Finding) -> Run | FindingEvent:
        """As in the view `finding_lives`. Only a night that was measured later, by a backfill, can precede its own."""
        opened, closed = finding.opened, finding.recovered_before
        earlier = [run for run in self._nights(opened["flavor"]) if run["date"] < opened["date"]]
        for at, run in enumerate(earlier):
            if run["finished_at"] > opened["at"] and not (closed and run["date"] <= closed):
                verdict = self._history.verdicts_by_finding(run).get(finding.id)
                if verdict and is_alarm(verdict) and not self._went_away(finding, verdict, earlier[at + 1 :]):
                    return run
        return opened

    def _went_away(self, finding: Finding, alarm: Comparison, nights: Iterable[Run]) -> bool:
        """If one of those nights was clear, the alarm was another slowdown than the finding's."""
        verdicts = (row for run in nights for row in self._history.verdicts_like(alarm, run))
        return any(_shows_it_good(row, finding) for row in verdicts)

    def _last_good(self, finding: Finding, first_bad: Run | FindingEvent) -> Run | None:
        earlier = [run for run in self._nights(finding.opened["flavor"]) if run["date"] < first_bad["date"]]
        for run in reversed(earlier[-MAX_NIGHTS_BACK:]):
            key = key_of(run["candidate_pin"]) or ""
            if key == key_of(finding.opened["baseline_pin"]):
                return run
            verdicts = self._history.verdicts_on(finding, key)
            if any(_shows_it_good(row, finding) for row in verdicts):
                return run
        return None

    def _nights(self, flavor: str) -> list[Run]:
        return self._nights_by_flavor.get(flavor, [])

    @cached_property
    def _dates_by_flavor(self) -> dict[str, set[datetime.date]]:
        return {flavor: {run["date"] for run in runs} for flavor, runs in self._nights_by_flavor.items()}

    @cached_property
    def _nights_by_flavor(self) -> dict[str, list[Run]]:
        """The run that stands for each date, as in the view `nights`, the oldest first."""
        screening = (run for run in self._history.runs if run["of_branch"] and run["suite"] != PAIRED)
        measured = sorted((run for run in screening if run["candidate_id"]), key=lambda run: run["covers_suite"])
        standing = {(run["flavor"], run["date"]): run for run in measured}
        nights: dict[str, list[Run]] = {}
        for (flavor, _), run in sorted(standing.items()):
            nights.setdefault(flavor, []).append(run)
        return nights


def _shows_it_good(verdict: Comparison, finding: Finding) -> bool:
    return is_bad(verdict) is False and verdict["hardware_class"] == finding.hardware_class
