"""One flavor of one branch, with the cases that are selected for it, and whether the store has them measured."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opwatch.builds.build import Pin
from opwatch.builds.source import toolchain
from opwatch.catalog.case import context_of, timings_of
from opwatch.catalog.selection import Selection, select
from opwatch.identity import short_hash
from opwatch.measure.requirements import require_gpu
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History, cases_of_findings, key_of
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import PAIRED
from opwatch.rows import Comparison, FindingEvent, Run
from opwatch.team_rules import in_force
from opwatch.verdicts import unsettled
from opwatch.verdicts.findings import finding_id, is_alarm, is_as_strict, terms_of
from opwatch.verdicts.rules import METHOD_VERSION
from opwatch.verdicts.samples import BASELINE, CANDIDATE


class Stored(NamedTuple):
    """What the store has on two builds and a selection of cases."""

    run: Run | None  # the newest that judged all the cases, as strictly, and with few enough inconclusive
    verdicts: list[Comparison]  # from every run of the two builds
    # These four leave out the open findings.
    alarms: list[Comparison]
    suspects: list[Comparison]  # unsettled
    waived: list[tuple[Comparison, FindingEvent]]  # alarms and suspects that were accepted, each with its acceptance
    muted: list[Comparison]  # alarms that a rule in force mutes

    @property
    def final_run(self) -> Run | None:
        """The run, if measuring again would have nothing to add."""
        return None if any(map(unsettled.was_cut_short, self.suspects)) else self.run


class BranchFlavor:
    def __init__(self, branch: Branch, name: str, selection: Selection) -> None:
        self.branch, self.name, self.workspace = branch, name, branch.workspace
        self.optional = branch.settings.flavors[name].optional
        settings = self.workspace.settings
        if not selection.names_cases:
            selection = selection.model_copy(update={"categories": settings.categories})
        self.cases = select(selection, settings, name, cases_of_findings(self.workspace.store, selection.findings))
        self.rules = in_force(settings.rules, branch.name, name, now().date())
        self.timings, self.suite = timings_of(self.cases), selection.suite_name(settings.suite)
        self.covers_suite = (
            timings_of(select(Selection(categories=settings.categories), settings, name)) <= self.timings
        )

    @property
    def on_gpu(self) -> bool:
        return context_of(self.cases) != "cpu"

    def require_gpu_and_compiler(self) -> None:
        """It downloads nothing."""
        if self.on_gpu and self.workspace.settings.gpu.remote:
            return
        require_gpu(self.cases, self.name)
        if self.branch.settings.repository:
            toolchain.check(self.workspace.recipe(self.name))

    def request_id(self, pins: Mapping[str, Pin]) -> str:
        keys, verdicts = {side: pin.key for side, pin in pins.items()}, self.workspace.settings.verdicts
        rules = (rule.model_dump(exclude={"reason", "until"}) for rule in self.rules)
        return short_hash(keys, sorted(self.timings), verdicts.model_dump(), METHOD_VERSION, *rules)

    def stored(self, history: History, pins: Mapping[str, Pin], among: Iterable[Run]) -> Stored:
        """Whether these builds are already measured. The nightly, a backfill and the gate differ only in `among`."""
        keys, threshold = (pins[BASELINE].key, pins[CANDIDATE].key), self.workspace.settings.verdicts.threshold
        same = (run for run in among if (key_of(run["baseline_pin"]), key_of(run["candidate_pin"])) == keys)
        newest_first = sorted(same, key=lambda run: run["finished_at"], reverse=True)
        run = next((run for run in newest_first if self._is_answered_by(run, history)), None)
        verdicts = history.verdicts_between(self.name, *keys, threshold, self.rules)
        known = {finding.id for finding in history.open_findings(self.name)}
        stored = Stored(run, verdicts, [], [], [], [])
        selected = (row for row in unsettled.suspects(verdicts) if (row["case_id"], row["phase"]) in self.timings)
        for row in (*filter(is_alarm, verdicts), *selected):
            if {row["finding"], finding_id(row)} & known:
                continue
            if terms_of(row, self.rules).muted:
                stored.muted.extend(filter(is_alarm, [row]))
                continue
            acceptance = history.acceptances.get(finding_id(row))
            if acceptance and unsettled.is_waived(row, acceptance, now().date()):
                stored.waived.append((row, acceptance))
            else:
                (stored.alarms if is_alarm(row) else stored.suspects).append(row)
        return stored

    def _is_answered_by(self, run: Run, history: History) -> bool:
        limits, share = self.workspace.settings.verdicts, run["inconclusive_share"]
        is_whole = run["suite"] != PAIRED and run["status"] == "complete" and not run["out_of_time"]
        if not is_whole or share is None or share > limits.max_inconclusive:
            return False
        own = history.own_verdicts(run)
        is_strict = all(is_as_strict(row, limits.threshold, self.rules) for row in own)
        return is_strict and self.timings <= {(row["case_id"], row["phase"]) for row in own}
