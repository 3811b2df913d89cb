"""What a run is for, as the fields that its stages read, and the kinds of run that set them."""

from pydantic import BaseModel, Field

from opwatch.builds.build import Pin
from opwatch.catalog.case import Case
from opwatch.pipeline.origins import ADHOC, BISECT, GATE, HUNTED, PAIRED
from opwatch.verdicts.samples import TimingId
from opwatch.verdicts.sampling import CallCounts

ISSUE_PAIRING = "issue-"  # starts the name of a pairing that only decides which issue a finding joins


class Suspect(BaseModel):
    """One metric of one timing, which the confirmation is to measure."""

    case: Case
    phase: str
    metric: str
    worse_beyond: float | None = None  # for an open finding: the upper bound of its last reported ratio
    threshold: float | None = None  # for an open finding: the one that opened it

    @property
    def timing(self) -> TimingId:
        return TimingId(self.case.id, self.phase)


class FollowedFinding(BaseModel):
    """An open finding. It stays judged against the baseline and the case that it was opened with."""

    id: str
    suspect: Suspect
    baseline: Pin
    baseline_id: str
    hardware_class: str  # the one that found it
    is_accepted: bool
    upper_bounds: dict[str, float | None]  # of its last reported ratio, on each hardware class
    cause: str | None = None  # its name, which stays what it was when the finding was opened
    cause_model_ns: float | None = None
    steered_otherwise: str | None = None  # how this run's allocator or variables differ from those that found it

    @property
    def pairing(self) -> str:
        """Unless it is measured in the run's own."""
        return f"finding-{self.baseline.key}"


class OpenIssue(BaseModel):
    key: str
    revision: str
    candidate: Pin | None  # of the night that opened it, in this run's flavor

    @property
    def pairing(self) -> str:
        return ISSUE_PAIRING + self.key


class Purpose(BaseModel):
    origin: str
    suite: str
    # What it measures.
    screens: bool = True  # if not, it only confirms `suspects`
    by_category: bool = False  # each category is screened by a task of its own, so that a failure costs little
    suspects: list[Suspect] = Field(default_factory=list)
    call_counts: CallCounts | None = None  # for one build's numbers, where there is nothing to judge
    least_pairs: dict[str, int] | None = None  # of the screen, by a timing's key; None if it has no time to spare
    looks_for_causes: bool = True
    seconds_for_causes: float = 0  # of the budget, which the confirmation must leave for them
    known_causes: dict[str, str] = Field(default_factory=dict)  # their names, by a timing's key
    hunt_seconds: float = 0  # for a search of its builds afterwards
    is_quiet: bool = False  # its caller says what is being measured
    # How it bears on a branch.
    is_on_branch: bool = False  # its builds must have the flavor, and the branch's acceptances apply
    opens_findings: bool = False  # false if the candidate is not on the branch, as for a pull request
    followed: list[FollowedFinding] = Field(default_factory=list)
    issues: list[OpenIssue] = Field(default_factory=list)
    request_id: str | None = None
    must_be_complete: bool = False  # it fails if it runs out of time, or leaves too much unknown
    covers_suite: bool = False
    lists_uncovered: bool = False
    optional: bool = False
    problem: str | None = None  # why the builds could not be pinned

    @property
    def looks_back(self) -> bool:
        """Whether its candidate is also held to the branch's earlier builds."""
        return self.screens and self.opens_findings


def night(origin: str, suite: str, covers_suite: bool, optional: bool) -> Purpose:
    """Screens and confirms one night's build, for the nightly or a backfill."""
    return Purpose(
        origin=origin,
        suite=suite,
        by_category=True,
        is_on_branch=True,
        opens_findings=True,
        must_be_complete=True,
        covers_suite=covers_suite,
        lists_uncovered=True,
        optional=optional,
    )


def gate(suite: str, covers_suite: bool, request_id: str, opens_findings: bool) -> Purpose:
    """Screens and confirms the build that the gate is asked about."""
    return Purpose(
        origin=GATE,
        suite=suite,
        is_on_branch=True,
        opens_findings=opens_findings,
        request_id=request_id,
        must_be_complete=True,
        covers_suite=covers_suite,
    )


def settle(origin: str, suspects: list[Suspect], opens_findings: bool) -> Purpose:
    """Confirms given suspects on a branch: against an earlier build, or because the gate finds them unsettled."""
    return Purpose(
        origin=origin, suite=PAIRED, screens=False, suspects=suspects, is_on_branch=True, opens_findings=opens_findings
    )


def hunt(of: Purpose, suspects: list[Suspect], seconds_for_causes: float) -> Purpose:
    """Confirms what a hunt has found in the builds of a night or of the command. Its search was the screen."""
    return Purpose(
        origin=of.origin,
        suite=PAIRED,
        screens=False,
        suspects=suspects,
        is_on_branch=of.is_on_branch,
        opens_findings=of.opens_findings,
        seconds_for_causes=seconds_for_causes,
        request_id=HUNTED,
    )


def compare(origin: str, suite: str) -> Purpose:
    """Screens and confirms any two builds, for `compare` and for the ends of a bisection."""
    return Purpose(origin=origin, suite=suite, looks_for_causes=origin != BISECT)


def recheck(origin: str, suspect: Suspect) -> Purpose:
    """Confirms one suspect on any two builds, for a step of a bisection or the proof of a fix."""
    return Purpose(
        origin=origin, suite=PAIRED, screens=False, suspects=[suspect], looks_for_causes=False, is_quiet=True
    )


def bench(suite: str, call_counts: CallCounts) -> Purpose:
    """Times one build."""
    return Purpose(origin=ADHOC, suite=suite, call_counts=call_counts)
