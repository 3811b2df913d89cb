"""All that the store knows about a branch: its runs, their verdicts, and its findings."""

import datetime
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from opwatch.builds.build import Pin
from opwatch.catalog import files
from opwatch.catalog.case import MODELS, Case
from opwatch.errors import InputError, hint, match
from opwatch.pipeline.branch import steering
from opwatch.pipeline.dates import believable, is_ahead
from opwatch.pipeline.origins import BACKFILL, BISECT, HUNTED, IMPORT, NIGHTLY, PAIRED
from opwatch.rows import Comparison, FindingEvent, Run, Score
from opwatch.store.layout import address_of
from opwatch.store.stored_rows import StoredRows
from opwatch.store.tables import Store
from opwatch.verdicts import merging
from opwatch.verdicts.findings import (
    ACCEPTED,
    Finding,
    Series,
    finding_id,
    id_on_build,
    is_bad,
    night_of,
    replay,
    series,
    unrevoked,
)
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.rules import IMPROVED
from opwatch.verdicts.samples import OWN
from opwatch.verdicts.standing import Standing, standing_of

# A branch of fixed wheels has the same two builds in every night's run.
RUNS_OF_A_BUILD = 10  # of each selection and hardware class: the newest, whose verdicts are read
_AGAIN = ("case_id", "phase", "metric", "hardware_class")  # what a verdict has in common with those that it replaces
_OF_A_RATIO = (
    "case_id",
    "phase",
    "hardware_class",
    "method_version",
    "ratio",
    "noise",
    "pairs",
    "slower_since",
    "baseline_value",
)


class _OnFindings(NamedTuple):
    """One run's verdicts on the cases of the branch's findings."""

    by_finding: dict[str, list[Comparison]]
    by_series: dict[tuple[str, Series], list[Comparison]]  # with the baseline's id


class History:
    """It reads each table once, so make a new one after publishing."""

    def __init__(self, store: Store, branch: str) -> None:
        self._store, self._branch = store, branch
        self._comparisons: dict[str, list[Comparison]] = {}
        self._files: dict[str, StoredRows] = {}
        self._gains: dict[str, list[Comparison]] = {}
        self._on_findings: dict[str, _OnFindings] = {}
        self._between: dict[tuple[str, str, str], list[Comparison]] = {}
        self._definitions: dict[str, dict[str, str]] = {}

    @cached_property
    def runs(self) -> list[Run]:
        """Oldest first, and without imports."""
        return sorted(({**run, "finished_at": believable(run["finished_at"])} for run in self._stored_runs), key=when)

    @property
    def runs_ahead(self) -> list[Run]:
        """Those that a wrong clock dated in the future."""
        return [run for run in self._stored_runs if is_ahead(run["finished_at"])]

    @cached_property
    def _stored_runs(self) -> list[Run]:
        return [run for run in self._store.runs(self._branch) if run["origin"] != IMPORT]

    @cached_property
    def _runs_by_name(self) -> dict[str, Run]:
        return {run["run"]: run for run in self.runs}

    @cached_property
    def _runs_by_candidate(self) -> dict[tuple[str, str | None], list[Run]]:
        groups = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: run["finished_at"]):
            if run["origin"] != BISECT:
                groups[run["flavor"], key_of(run["candidate_pin"])].append(run)
        return groups

    @cached_property
    def _events(self) -> list[FindingEvent]:
        return _events(self._store, self._branch)

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return replay(self._events)

    @cached_property
    def acceptances(self) -> dict[str, list[FindingEvent]]:
        """For each suspect that is no finding, its last acceptance on each build. They end when it is confirmed."""

        def is_over(event: FindingEvent) -> bool:
            return event["finding"] in self.findings and self.findings[event["finding"]].opened["at"] > event["at"]

        accepted = (each for each in unrevoked(self._events) if each["event"] == ACCEPTED)
        last = {id_on_build(event): event for event in accepted if not event["issue_key"] and not is_over(event)}
        by_suspect = defaultdict(list)
        for event in last.values():
            by_suspect[event["finding"]].append(event)
        return dict(by_suspect)

    @cached_property
    def _finding_ids(self) -> dict[str, str]:
        return {finding_id(finding.opened): finding.id for finding in self.findings.values()}

    def finding_id(self, verdict: Comparison) -> str:
        """The finding that an alarm belongs to. One that was restated has kept the id that it was opened with."""
        return self._finding_ids.get(finding_id(verdict), finding_id(verdict))

    def run(self, name: str) -> Run:
        return self._runs_by_name[name]

    def screening_runs(self, flavor: str) -> list[Run]:
        return [run for run in self.runs if run["flavor"] == flavor and run["suite"] != PAIRED]

    def nights(self, flavor: str) -> list[Run]:
        """The runs that screened a night's cases, for the nightly or a backfill."""
        return [run for run in self.screening_runs(flavor) if run["origin"] in (NIGHTLY, BACKFILL)]

    def lookback_runs(self, run: Run) -> list[Run]:
        """The runs of the same night that held this run's candidate to earlier builds."""
        same = (run["night"], run["flavor"], PAIRED)
        return [each for each in self.runs if (each["night"], each["flavor"], each["suite"]) == same and each != run]

    def runs_on(self, flavor: str, candidate_key: str) -> list[Run]:
        """The runs of one candidate build, in the order in which they were measured."""
        return self._runs_by_candidate.get((flavor, candidate_key), [])

    def runs_between(self, flavor: str, baseline_key: str, candidate_key: str) -> list[Run]:
        """The runs of two builds whose verdicts are read, in the order in which they were measured.

        Those that were steered otherwise than the last one have answered another question. What a hunt chanced upon
        counts only through its findings.
        """
        runs = [run for run in self.runs_on(flavor, candidate_key) if key_of(run["baseline_pin"]) == baseline_key]
        runs = [run for run in runs if run["request_id"] != HUNTED]
        latest = steering.of_run(runs[-1]) if runs else None
        return _newest_of_each_kind(run for run in runs if steering.of_run(run) == latest)

    def runs_against(self, flavor: str, baseline_key: str) -> list[Run]:
        """The runs that held later builds to this one, with no screen."""
        ours = (run for run in self.runs if (run["flavor"], run["suite"], run["of_branch"]) == (flavor, PAIRED, True))
        return [run for run in ours if key_of(run["baseline_pin"]) == baseline_key and run["request_id"] != HUNTED]

    def has_night_after(self, date: datetime.date) -> bool:
        return any(run["origin"] == NIGHTLY and when(run)[0] > date for run in self.runs)

    def last_complete_night(self, flavor: str, hardware_class: str) -> Run | None:
        nights = (run for run in reversed(self.runs) if run["origin"] == NIGHTLY and run["covers_suite"])
        return next((run for run in nights if (run["flavor"], run["hardware_class"]) == (flavor, hardware_class)), None)

    def open_findings(self, flavor: str) -> list[Finding]:
        return [each for each in self.findings.values() if each.is_open and each.opened["flavor"] == flavor]

    def issues(self) -> dict[str, list[Finding]]:
        """The findings by issue key, the oldest issue first."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.findings.values():
            groups.setdefault(finding.issue_key, []).append(finding)
        return groups

    def comparisons(self, run: Run) -> list[Comparison]:
        if run["run"] not in self._comparisons:
            self._comparisons[run["run"]] = self._file(run).rows()
        return self._comparisons[run["run"]]

    def own_verdicts(self, run: Run) -> list[Comparison]:
        """Those between the run's own two builds."""
        return [row for row in self.comparisons(run) if row["pairing"] == OWN]

    def gains(self, run: Run) -> list[Comparison]:
        """Its own verdicts that are confirmed improvements."""
        if run["run"] not in self._gains:
            self._gains[run["run"]] = self._open(run).where(verdict=[IMPROVED], pairing=[OWN]).rows()
        return self._gains[run["run"]]

    def time_ratios(self, run: Run) -> list[Comparison]:
        """Its own verdicts that have a ratio of times, with only the columns that are needed to add nights up."""
        return [row for row in self._open(run).where(metric=[TIME], pairing=[OWN]).rows(_OF_A_RATIO) if row["ratio"]]

    def scores(self, run: Run) -> list[Score]:
        return self._store.scores(address_of(run))

    def model_verdicts(self, findings: Iterable[Finding]) -> dict[str, list[Comparison]]:
        """On the models' times, by each run that opened one of these findings.

        One that screened nothing, as a hunt's or the gate's, has those of the last whole run on the same builds.
        """
        found = {}
        for name in {finding.opened["run"] for finding in findings}:
            run = self.run(name)
            if run["suite"] == PAIRED:
                keys = (key_of(pin) or "" for pin in (run["baseline_pin"], run["candidate_pin"]))
                alike = reversed(self.runs_between(run["flavor"], *keys))
                screening = (each for each in alike if each["suite"] != PAIRED)
                run = max(screening, key=lambda each: each["covers_suite"], default=run)
            found[name] = self._open(run).where(category=[MODELS], metric=[TIME], pairing=[OWN]).rows()
        return found

    def verdicts_by_finding(self, run: Run) -> dict[str, Comparison]:
        """Those that opened or followed a finding, in this run or in its runs against earlier builds."""
        verdicts: dict[str, Comparison] = {}
        for each in (run, *self.lookback_runs(run)):
            verdicts |= {name: rows[-1] for name, rows in self._verdicts_on_findings(each).by_finding.items()}
        return verdicts

    def verdicts_like(self, verdict: Comparison, run: Run) -> list[Comparison]:
        """On the same timing of a finding's case and against the same baseline, in that run or in its lookbacks."""
        key = verdict["baseline_id"], series(verdict)
        runs = (run, *self.lookback_runs(run))
        return [row for each in runs for row in self._verdicts_on_findings(each).by_series.get(key, ())]

    def verdicts_on(self, finding: Finding, candidate_key: str) -> list[Comparison]:
        """How a build compares with the finding's baseline: one verdict from each hardware class that tried."""
        opened, verdicts = finding.opened, []
        for run in _newest_of_each_kind(self.runs_on(opened["flavor"], candidate_key)):
            can_clear = not steering.change_since(self.run(opened["run"]), steering.of_run(run))
            found = self._verdicts_on_findings(run)
            for row in found.by_series.get((opened["baseline_id"], series(opened)), ()):
                if row["finding"] != finding.id and (can_clear or is_bad(row) is not False):
                    verdicts.append(row)
            verdicts += found.by_finding.get(finding.id, ())
        return merging.by_hardware(verdicts)

    def last_verdicts_on(self, finding: Finding) -> list[Comparison]:
        """The same, for the branch's newest build on which the finding was measured."""
        ours = (run for run in reversed(self.runs) if run["flavor"] == finding.opened["flavor"] and run["of_branch"])
        last = next((run for run in ours if finding.id in self.verdicts_by_finding(run)), None)
        return self.verdicts_on(finding, key_of((last or finding.opened)["candidate_pin"]) or "")

    def verdicts_between(self, flavor: str, baseline_key: str, candidate_key: str) -> list[Comparison]:
        """From every run of these two builds, oldest first.

        It leaves out those that could not count, since a later run of the same request has decided the same question.
        """
        builds = flavor, baseline_key, candidate_key
        if builds not in self._between:
            decided: dict[str | None, set[tuple[str, ...]]] = defaultdict(set)
            verdicts: list[Comparison] = []
            for run in reversed(self.runs_between(*builds)):
                if keys := run["request_id"] and decided[run["request_id"]]:
                    own = self._file(run).where(pairing=[OWN]).without(_AGAIN, keys).rows()
                else:
                    own = self.own_verdicts(run)
                for row in own:
                    if standing_of(row) in (Standing.CLEAR, Standing.ALARM):
                        decided[run["request_id"]].add((*series(row), row["hardware_class"]))
                verdicts = own + verdicts
            self._between[builds] = verdicts
        return self._between[builds]

    def case_of(self, verdict: Comparison) -> Case:
        """A verdict has only the case's id. The run's measurements, or the finding, have its definition."""
        if finding := self.findings.get(verdict["finding"] or ""):
            return case_of(finding.opened)
        runs = self.runs_on(verdict["flavor"], key_of(self.run(verdict["run"])["candidate_pin"]) or "")
        return files.stored(next(filter(None, self._definitions_of(verdict["case_id"], runs))))

    def _definitions_of(self, case_id: str, likeliest: Sequence[Run]) -> Iterator[str | None]:
        """A case whose screen failed may still be judged, for a finding or for a question from an earlier run."""
        for run in reversed(likeliest):
            yield self._definitions_in(run).get(case_id)
        for finding in self.findings.values():
            if finding.opened["case_id"] == case_id:
                yield finding.opened["definition"]
        for run in reversed(self.runs):
            yield self._definitions_in(run).get(case_id)

    def _definitions_in(self, run: Run) -> dict[str, str]:
        if run["run"] not in self._definitions:
            measured = self._store.open_file(address_of(run).key("measurements")).rows(["case_id", "definition"])
            self._definitions[run["run"]] = {row["case_id"]: row["definition"] for row in measured}
        return self._definitions[run["run"]]

    def _verdicts_on_findings(self, run: Run) -> _OnFindings:
        if run["run"] not in self._on_findings:
            found = _OnFindings(defaultdict(list), defaultdict(list))
            cases = {finding.opened["case_id"] for finding in self.findings.values()}
            for row in self._file(run).where_any(finding=self.findings, case_id=cases).rows():
                found.by_series[row["baseline_id"], series(row)].append(row)
                if row["finding"]:
                    found.by_finding[row["finding"]].append(row)
            self._on_findings[run["run"]] = found
        return self._on_findings[run["run"]]

    def _file(self, run: Run) -> StoredRows:
        """The run's verdicts, kept for the next question about them."""
        if run["run"] not in self._files:
            self._files[run["run"]] = self._open(run)
        return self._files[run["run"]]

    def _open(self, run: Run) -> StoredRows:
        """The same without keeping them, for a question that goes through a month of runs."""
        return self._files.get(run["run"]) or self._store.open_file(address_of(run).key("comparisons"))


def when(run: Run) -> tuple[datetime.date, datetime.datetime]:
    """Its place in the order of the nights."""
    return night_of(run["date"], run["finished_at"]), run["finished_at"]


def _events(store: Store, branch: str | None = None) -> list[FindingEvent]:
    return [{**event, "at": believable(event["at"])} for event in store.finding_events(branch)]


def all_findings(store: Store) -> dict[str, Finding]:
    """Of every branch, by their ids."""
    return replay(_events(store))


def _newest_of_each_kind(runs: Iterable[Run]) -> list[Run]:
    by_kind: dict[tuple[str | None, str | None], list[Run]] = defaultdict(list)
    for run in runs:
        by_kind[run["hardware_class"], run["request_id"]].append(run)
    kept = (run for group in by_kind.values() for run in group[-RUNS_OF_A_BUILD:])
    return sorted(kept, key=lambda run: run["finished_at"])


def key_of(stored_pin: str | None) -> str | None:
    return json.loads(stored_pin)["key"] if stored_pin else None


def pin_of(stored_pin: str | None) -> Pin:
    """For a row whose builds were pinned."""
    return Pin.model_validate_json(stored_pin or "")


def case_of(event: FindingEvent) -> Case:
    return files.stored(event["definition"])


def find_findings(store: Store, ids: list[str]) -> list[Finding]:
    known = all_findings(store) if ids else {}
    for name in ids:
        if match(name, known) is None:
            raise unknown_finding(store, name, list(known))
    return [known[name] for name in dict.fromkeys(match(name, known) or "" for name in ids)]


def unknown_finding(store: Store, name: str, known: list[str]) -> InputError:
    advice = hint(name, known) if known else f"The store at {store.backend.address()} has none; check the settings."
    return InputError(f"Unknown finding {name!r}. {advice}")


def cases_of_findings(store: Store, ids: list[str]) -> list[Case]:
    return [case_of(finding.opened) for finding in find_findings(store, ids)]
