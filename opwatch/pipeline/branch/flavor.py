"""One flavor of one branch, with the cases that are selected for it, and whether the store has them measured."""

from collections.abc import Iterable, Mapping, Set

from opwatch.builds.build import Pin
from opwatch.builds.source import toolchain
from opwatch.catalog.case import Case, context_of, metrics_by_id, timings_of
from opwatch.catalog.selection import Selection, select
from opwatch.identity import short_hash
from opwatch.measure import parameters
from opwatch.measure.requirements import require_gpu
from opwatch.pipeline.branch import steering
from opwatch.pipeline.branch.accounts import Accounts
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.branch.history import History, cases_of_findings, key_of
from opwatch.pipeline.dates import now
from opwatch.pipeline.origins import PAIRED
from opwatch.rows import Run
from opwatch.settings import Settings
from opwatch.team_rules import in_force
from opwatch.verdicts.account import Account, every_metric
from opwatch.verdicts.rules import METHOD_VERSION
from opwatch.verdicts.samples import BASELINE, CANDIDATE, TimingId


def nightly_cases(settings: Settings, flavor: str) -> list[Case]:
    """The cases that a night must cover."""
    return select(Selection(categories=settings.categories), settings.for_branches(), flavor)


class BranchFlavor:
    def __init__(self, branch: Branch, name: str, selection: Selection, will_measure: bool = True) -> None:
        self.branch, self.name, self.workspace = branch, name, branch.workspace
        self._will_measure = will_measure
        self.optional = branch.settings.flavors[name].optional
        settings = self.workspace.settings.for_branches()
        if not selection.names_cases:
            selection = selection.model_copy(update={"categories": settings.categories})
        selected = select(selection, settings, name, cases_of_findings(self.workspace.store, selection.findings))
        self.cases = parameters.counted(
            selected, lambda: self.workspace.obtain(branch.head(name).pin), settings.measure
        )
        self.cases_by_id = {case.id: case for case in self.cases}
        self.rules = in_force(settings.rules, branch.name, name, now().date())
        self.timings, self.suite = timings_of(self.cases), selection.suite_name(settings.suite)
        asked = selection.model_dump(include=set(Selection.model_fields))
        is_the_suite = asked == Selection(categories=settings.categories).model_dump()
        self.covers_suite = is_the_suite or timings_of(nightly_cases(settings, name)) <= timings_of(selected)

    @property
    def on_gpu(self) -> bool:
        return context_of(self.cases) != "cpu"

    def require_gpu_and_compiler(self) -> None:
        """Fails if this host lacks the GPU or the compiler that the flavor needs, before anything is downloaded."""
        if self.on_gpu and self.workspace.settings.gpu.remote:
            return
        require_gpu(self.cases, self.name)
        if self.branch.is_compiled(self.name):
            toolchain.check(self.workspace.recipe(self.name))

    def request_id(self, pins: Mapping[str, Pin]) -> str:
        keys, verdicts = {side: pin.key for side, pin in pins.items()}, self.workspace.settings.verdicts
        rules = (rule.model_dump(exclude={"reason", "until"}) for rule in self.rules)
        checks = {case.id: case.answer_check for case in self.cases}
        steered = steering.here(self.workspace.settings)
        return short_hash(keys, sorted(self.timings), checks, verdicts.model_dump(), METHOD_VERSION, steered, *rules)

    def accounts(self, history: History) -> Accounts:
        return Accounts(self.workspace.settings, history, self.branch.name, self.name, self.cases)

    def account(self, history: History, pins: Mapping[str, Pin], without: Set[TimingId] = frozenset()) -> Account:
        """Of the selected cases' timings, from all the runs of these two builds."""
        verdicts = history.verdicts_between(self.name, pins[BASELINE].key, pins[CANDIDATE].key)
        planned = every_metric(sorted(self.timings - without), metrics_by_id(self.cases))
        return self.accounts(history).of_verdicts(planned, verdicts)

    def whole_run(self, history: History, pins: Mapping[str, Pin], among: Iterable[Run]) -> Run | None:
        """The newest run of these two builds that finished every step, and judged all the selected cases."""
        keys, accounts = (pins[BASELINE].key, pins[CANDIDATE].key), self.accounts(history)
        measured = history.runs_between(self.name, *keys)
        if not measured or not self._is_steered_like(measured[-1]):
            return None
        latest = steering.of_run(measured[-1])
        screening = (run for run in among if run["suite"] != PAIRED and steering.of_run(run) == latest)
        same = (run for run in screening if (key_of(run["baseline_pin"]), key_of(run["candidate_pin"])) == keys)
        for run in sorted(same, key=lambda run: run["finished_at"], reverse=True):
            if accounts.of_run(run, every_metric(self.timings, metrics_by_id(self.cases))).is_whole:
                return run
        return None

    def _is_steered_like(self, run: Run) -> bool:
        """Someone who only reads the store need not have the variables that the nightly has."""
        here, there = steering.here(self.workspace.settings), steering.of_run(run)
        return here == there if self._will_measure else here.items() <= there.items()

    def final_run(self, history: History, pins: Mapping[str, Pin], among: Iterable[Run]) -> Run | None:
        """A complete run of these two builds, if measuring them again would have nothing to add."""
        run = self.whole_run(history, pins, (each for each in among if each["status"] == "complete"))
        if not run:
            return None
        account = self.account(history, pins)
        return run if account.is_complete and account.is_final else None
