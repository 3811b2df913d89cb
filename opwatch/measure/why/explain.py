"""Evidence for why a case is slower in one build: its operators, libraries, primitives, page faults and a profile."""

import statistics
from collections.abc import Mapping

from pydantic import BaseModel, Field

from opwatch.builds.build import Build
from opwatch.builds.process import ProbeError
from opwatch.catalog.case import Case
from opwatch.frameworks.known import DEFAULT
from opwatch.measure.compiling import Compiled
from opwatch.measure.why import perf, placement, primitives, profile, sides
from opwatch.measure.why.attribution import Attribution, attribute
from opwatch.measure.why.profile import CodeChange
from opwatch.measure.workers import Worker
from opwatch.settings import MeasureSettings
from opwatch.verdicts.overall.code import CodeVerdict
from opwatch.verdicts.samples import BASELINE, CANDIDATE

ROUNDS = 7
PROFILE_ROUNDS, TURN_NS = 16, 30e6
LONG_CALL_NS = 20e6
LEAST_RISE = 0.03  # a profile cannot tell where a smaller slowdown lies
MAX_CHANGES = 6  # of each direction


class Side(BaseModel):
    failure: str | None = None
    time_ns: float | None = None
    page_faults: float | None = None  # a call, with the system's allocator
    primitives: list[str] = Field(default_factory=list)
    only_features: list[str] = Field(default_factory=list)
    only_libraries: list[str] = Field(default_factory=list)
    compiled: Compiled | None = None


class Explanation(BaseModel):
    baseline: Side
    candidate: Side
    primitive_library: str = DEFAULT.primitive_library
    grown: list[CodeChange] = Field(default_factory=list)
    shrunk: list[CodeChange] = Field(default_factory=list)
    no_profile: str | None = None  # why there is none
    code: CodeVerdict | None = None  # what the machine code says, if it says anything
    attribution: Attribution | None = None  # for a model or a workload
    no_attribution: str | None = None  # why such a case has none

    @property
    def is_of_a_case(self) -> bool:
        """Otherwise no case was run, and it says only how the builds differ."""
        return self.baseline.page_faults is not None or self.baseline.failure is not None


def explain(builds: Mapping[str, Build], case: Case, phase: str, settings: MeasureSettings) -> Explanation:
    """The caller holds the host lock."""
    explanation = of_builds(builds[BASELINE], builds[CANDIDATE])
    before, after = explanation.baseline, explanation.candidate
    as_users_run = settings.model_copy(update={"allocator": "system"})
    with sides.started(builds, case, as_users_run, primitives.VERBOSE) as workers:
        _trace(workers[BASELINE], case, phase, before)
        _trace(workers[CANDIDATE], case, phase, after)
    if before.failure or after.failure:
        explanation.no_profile = "the case fails"
        return explanation
    try:
        _profile(builds, case, phase, settings, explanation)
    except (perf.UnavailableError, ProbeError) as error:
        explanation.no_profile = str(error)
    try:
        explanation.attribution = attribute(builds, case, settings) if case.is_program else None
    except ProbeError as error:
        explanation.no_attribution = error.reason
    return explanation


def of_builds(baseline: Build, candidate: Build) -> Explanation:
    """The part that needs no measuring."""
    return Explanation(
        baseline=_differences(baseline, candidate),
        candidate=_differences(candidate, baseline),
        primitive_library=candidate.framework.primitive_library,
    )


def _differences(build: Build, other: Build) -> Side:
    known = build.features is not None and other.features is not None
    return Side(
        only_features=sorted(set(build.features or ()) - set(other.features or ())) if known else [],
        only_libraries=sorted(set(build.libraries) - set(other.libraries)),
    )


def _trace(worker: Worker, case: Case, phase: str, side: Side) -> None:
    try:
        with worker.awake():
            rounds = ROUNDS if worker.prepare(case, phase)["call_ns"] < LONG_CALL_NS else 2
            warm = worker.process.printed_bytes()
            side.page_faults = statistics.fmean(worker.ask("sample", calls=1)[2] for _ in range(rounds))
            side.compiled = Compiled(**worker.ask("compilation")) if case.compile else None
    except ProbeError as error:
        side.failure = worker.why_it_failed(case, error)
        return
    side.primitives = list(primitives.times(worker.process.output(warm)))


def _profile(builds: Mapping[str, Build], case: Case, phase: str, settings: MeasureSettings, into: Explanation) -> None:
    with sides.started(builds, case, settings) as workers:
        call_ns = max(sides.prepare(worker, case, phase) for worker in workers.values())
        rounds = PROFILE_ROUNDS if call_ns < 2 * TURN_NS else ROUNDS
        # These stand if perf cannot record.
        times = profile.call_times(profile.take_turns(workers, call_ns, 4 if call_ns < LONG_CALL_NS else 1, TURN_NS))
        into.baseline.time_ns, into.candidate.time_ns = times[BASELINE], times[CANDIDATE]
        program = perf.find()
        with perf.recording(program, (worker.pid for worker in workers.values())) as hits:
            turns = profile.take_turns(workers, call_ns, rounds, TURN_NS)
        times, changes = profile.call_times(turns), profile.changes(turns, hits)
        rise = times[CANDIDATE] / times[BASELINE] - 1
        is_worth_reading = rise > LEAST_RISE and placement.applies_to(builds, case)
        code = placement.compare(program, workers, rise) if is_worth_reading else None
    into.baseline.time_ns, into.candidate.time_ns = times[BASELINE], times[CANDIDATE]
    into.grown = [change for change in changes if change.change_ns > 0][:MAX_CHANGES]
    into.shrunk = [change for change in reversed(changes) if change.change_ns < 0][:MAX_CHANGES]
    if code == CodeVerdict.MOVED:
        with sides.started(builds, case, settings, builds[CANDIDATE].framework.tracing_variables) as workers:
            code = code if placement.make_the_same_calls(workers, case, phase) else None
    into.code = code
