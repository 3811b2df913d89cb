"""What the stages leave in staging for each other."""

import datetime
from collections.abc import Iterable

from pydantic import BaseModel, Field

from opwatch.builds.build import Build, Pin
from opwatch.catalog.case import Case
from opwatch.measure.explain import Explanation
from opwatch.measure.host import Host
from opwatch.settings import MeasureSettings, VerdictSettings
from opwatch.store.layout import RunAddress
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import BASELINE, Subject
from opwatch.verdicts.stages import Questions, Series

NIGHTLY, BACKFILL, GATE, BISECT, ADHOC, IMPORT = "nightly", "backfill", "gate", "bisect", "adhoc", "import"
PAIRED = "paired"  # the suite of a run that has no screen
OWN = "own"  # the pairing of a run's two builds
ISSUE_PAIRING = "issue-"  # starts the name of a pairing that only decides which issue a finding joins
ALL_CATEGORIES = "all-categories"  # no category's name has a hyphen


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def subjects(cases: Iterable[Case]) -> set[tuple[str, str]]:
    return {(case.id, phase) for case in cases for phase in case.phases}


def context_of(cases: Iterable[Case]) -> str:
    """A GPU, if any of the cases needs one."""
    return next((case.ctx for case in cases if case.ctx != "cpu"), "cpu")


class Question(BaseModel):
    """One metric to confirm."""

    case: Case
    phase: str
    metric: str
    reported: float | None = None

    @property
    def subject(self) -> Subject:
        return Subject(self.case.id, self.phase)


def by_subject(questions: list[Question]) -> Questions:
    asked: Questions = {}
    for question in questions:
        metrics = asked.setdefault(question.subject, {})
        metrics[question.metric] = question.reported or metrics.get(question.metric)
    return asked


class Watch(BaseModel):
    """An open finding, which stays judged against the baseline and case that it was opened with."""

    finding: str
    baseline: Pin
    hardware_class: str
    question: Question


class OpenIssue(BaseModel):
    key: str
    revision: str
    candidate: Pin | None  # of the night that opened it, in this run's flavor

    @property
    def pairing(self) -> str:
        return ISSUE_PAIRING + self.key


class RunRef(BaseModel):
    run: str
    date: datetime.date
    branch: str
    flavor: str
    optional: bool = False
    on_gpu: bool = False
    covers_suite: bool = False
    reused: str | None = None  # why an earlier run answers this request

    @property
    def address(self) -> RunAddress:
        return RunAddress(self.run, self.date, self.branch, self.flavor)

    @property
    def label(self) -> str:
        return f"{self.branch} {self.flavor}"


class RunPlan(RunRef):
    night: str
    origin: str
    started_at: datetime.datetime = Field(default_factory=now)
    pins: dict[str, Pin]
    problem: str | None = None  # why the builds could not be pinned
    problem_is_input: bool = False
    cases: list[Case]
    parts: list[str]  # the benchmark tasks that have cases
    suite: str
    request_id: str | None = None
    verdicts: VerdictSettings
    measure: MeasureSettings
    cache_gb: float
    opens_findings: bool = False  # its candidate is on the branch
    questions: list[Question] = Field(default_factory=list)  # in place of a screen's suspects
    series: Series | None = None  # for one build's numbers, with nothing to judge
    watches: list[Watch] = Field(default_factory=list)
    open_issues: list[OpenIssue] = Field(default_factory=list)

    def rules(self, family_size: int = 1) -> Rules:
        return Rules(self.verdicts.threshold, self.verdicts.error_rate, max(1, family_size))

    def cases_in(self, *parts: str) -> list[Case]:
        return [case for case in self.cases if ALL_CATEGORIES in parts or case.category in parts]

    def pairing_of(self, watch: Watch) -> str:
        return OWN if watch.baseline.key == self.pins[BASELINE].key else f"finding-{watch.baseline.key}"


class NightPlan(BaseModel):
    night: str
    date: datetime.date
    origin: str
    runs: list[RunRef]
    dry_run: bool = False

    @property
    def speaks(self) -> bool:
        """Whether it may post, call and delete."""
        return self.origin == NIGHTLY and not self.dry_run


class Builds(BaseModel):
    sides: dict[str, Build]
    uncovered: list[str] = Field(default_factory=list)  # operators that the candidate added, and no case runs


class Failure(BaseModel):
    reason: str


class Part(BaseModel):
    """Comes with the samples of one task."""

    host: Host
    seconds: float
    out_of_time: bool


class Suspects(BaseModel):
    parts: list[str]  # that had arrived
    questions: list[Question]


class Pairing(BaseModel):
    baseline: Build
    questions: list[Question]


class Confirmation(Part):
    family_size: int
    pairings: dict[str, Pairing]
    explanations: dict[str, Explanation]  # by "<case id> <phase>"
    warnings: list[str]
