"""A host's noise: one build against itself, and on a GPU against a planted slowdown too."""

import math
import statistics
import time
from collections.abc import Mapping, Sequence

from opwatch import hostlock
from opwatch.builds.build import Build
from opwatch.catalog import shipped
from opwatch.catalog.case import Case, Timing
from opwatch.errors import OpwatchError
from opwatch.measure.agenda import Job
from opwatch.measure.sampler import measure_jobs
from opwatch.settings import Settings
from opwatch.verdicts.estimate import Estimate, estimate
from opwatch.verdicts.metrics import DEVICE, TIME
from opwatch.verdicts.rules import LOOKS, MIN_PAIRS, Rules
from opwatch.verdicts.samples import BASELINE, CANDIDATE, FORWARD, SIDES, Evidence, TimingId, gather
from opwatch.verdicts.sampling import Survey

SECONDS, GPU_SECONDS = 50, 180  # a process takes far longer to load a GPU's kernels
PAIRS, GPU_PAIRS = 12, LOOKS[0]
THRESHOLDS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
PLANTED = "planted"  # before the id of a case
LEAST_FOUND = 0.8  # of the planted slowdowns
_ROW_BY_ROW = ("unary", "binary", "activation")  # categories whose kernels take a time in proportion to their rows
_ADVICE = "Stop other work on it, use a quieter host, or raise verdicts.threshold."


def check_noise(build: Build, settings: Settings, ctx: str = "cpu") -> str:
    """The figures in a few sentences, which are raised if the host is too noisy for the threshold."""
    on_gpu, rules = ctx != "cpu", Rules(settings.verdicts.threshold, settings.verdicts.error_rate)
    cases = [case.but(ctx=ctx) for case in shipped.suite("quick", build.framework, on_gpu) if not case.is_program]
    groups = [[Job.of(case, phase) for phase in case.phases] for case in cases]
    share = 2 * rules.threshold
    if on_gpu:
        groups += [[_with_more_rows(case, share)] for case in cases if case.category in _ROW_BY_ROW]
    seconds, pairs = (GPU_SECONDS, GPU_PAIRS) if on_gpu else (SECONDS, PAIRS)
    with hostlock.exclusive("measuring its own noise", seconds):
        stage, deadline = Survey(pairs, metrics=(TIME, DEVICE)), time.monotonic() + seconds
        evidence = gather(measure_jobs(dict.fromkeys(SIDES, build), groups, stage, settings.measure, deadline).samples)

    latencies = _estimates(evidence, TIME)
    if not latencies:
        raise OpwatchError(f"This host did not finish {MIN_PAIRS[TIME]} process pairs in {seconds} s. {_ADVICE}")
    kernels = _estimates(evidence, DEVICE)
    undecided = _undecided(latencies + kernels, rules)
    figures = (
        f"{build.pin.source} against itself scatters by {_scatter(latencies)}, and {undecided:.0%} of them stay "
        f"undecided at a threshold of {rules.threshold:.1%}"
    )
    is_too_noisy = undecided > settings.verdicts.max_inconclusive
    if on_gpu:
        planted = _estimates(evidence, DEVICE if kernels else TIME, planted=True)
        found = sum(each.centre > 0 and rules.has_changed(each) for each in planted)
        is_too_noisy = is_too_noisy or not found or found < LEAST_FOUND * len(planted)
        sentences = [figures, _of_plants(planted, found, share), _resolution(latencies + kernels, settings)]
        if kernels:
            sentences.insert(1, f"The time on the GPU itself scatters by {_scatter(kernels)}")
        figures = ". ".join(sentences)
    if is_too_noisy:
        raise OpwatchError(f"This host is too noisy to judge: {figures}. {_ADVICE}")
    return figures


def _with_more_rows(case: Case, share: float) -> Job:
    """The candidate's kernel gets that much more to do. Unlike a hook, that works in any build."""
    inputs = dict(case.inputs)
    for name, value in case.inputs.items():
        if isinstance(value, list):
            inputs[name] = [math.ceil(value[0] * (1 + share)), *value[1:]]
    sides = {BASELINE: Timing(case, FORWARD), CANDIDATE: Timing(case.but(inputs=inputs), FORWARD)}
    return Job(TimingId(f"{PLANTED} {case.id}", FORWARD), sides)


def _estimates(evidence: Mapping[TimingId, Evidence], metric: str, planted: bool = False) -> list[Estimate]:
    chosen = (each for timing, each in evidence.items() if timing.case_id.startswith(PLANTED) == planted)
    return [estimate(each.log_ratios[metric]) for each in chosen if len(each.log_ratios[metric]) >= MIN_PAIRS[metric]]


def _undecided(estimates: Sequence[Estimate], rules: Rules) -> float:
    return statistics.fmean(not rules.is_unchanged(found) for found in estimates)


def _scatter(estimates: Sequence[Estimate]) -> str:
    spreads = [found.spread for found in estimates]
    return (
        f"{statistics.median(spreads):.1%} between process pairs (the median of {len(spreads)} timings; at worst "
        f"{max(spreads):.1%})"
    )


def _of_plants(planted: Sequence[Estimate], found: int, share: float) -> str:
    if not planted:
        return "No planted slowdown could be measured"
    seen = math.expm1(statistics.median(each.centre for each in planted))
    return f"Kernels with {share:.0%} more to do were found in {found} of {len(planted)} cases, as {seen:.1%} slower"


def _resolution(estimates: Sequence[Estimate], settings: Settings) -> str:
    for threshold in THRESHOLDS:
        if _undecided(estimates, Rules(threshold, settings.verdicts.error_rate)) <= settings.verdicts.max_inconclusive:
            return f"This GPU can serve a threshold of {threshold:.0%}, at which it resolves {2 * threshold:.0%}"
    return f"This GPU cannot serve a threshold of even {THRESHOLDS[-1]:.0%}"
