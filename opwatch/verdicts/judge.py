"""The final verdicts on a timing, from its screen and its confirmation."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from opwatch.verdicts import behaviour
from opwatch.verdicts.behaviour import Behaviour
from opwatch.verdicts.estimate import estimate
from opwatch.verdicts.metrics import OUTPUT, TIME
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import ALARMS, BROKE, INCONCLUSIVE, MIN_PAIRS, SKIPPED, UNCHANGED, Rules
from opwatch.verdicts.samples import CANDIDATE, CHANGED, CONFIRM, SCREEN, Evidence, TimingId
from opwatch.verdicts.sampling import deciding_evidence, rules_for

_FARTHEST_BOUND = 50  # on the log scale. Few pairs put a corrected bound absurdly far out, and it must stay finite


@dataclass(frozen=True)
class Judgement:
    metric: str
    verdict: str
    kind: ReasonKind
    reason: str
    stage: str
    pairs: int
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    corrected_low: float | None = None
    corrected_high: float | None = None
    noise: float | None = None
    detectable: float | None = None


class Interruption(NamedTuple):
    """Why a timing did not get all the pairs that it might need."""

    kind: ReasonKind
    reason: str


OUT_OF_TIME = Interruption(ReasonKind.OUT_OF_TIME, "the time budget ran out")
_NOT_CONTINUED = Interruption(ReasonKind.CUT_SHORT, "it was not measured further")


def judge(
    timing: TimingId,
    screened: Mapping[TimingId, Evidence],
    confirmed: Mapping[TimingId, Evidence],
    rules: Rules,
    interruption: Interruption | None = None,
) -> list[Judgement]:
    """One judgement a metric. `interruption` says why the run could not confirm all that it wanted to."""
    metrics = rules.metrics_of(timing.case_id)
    screen, confirm = screened.get(timing, Evidence()), confirmed.get(timing, Evidence())
    evidence, stage = deciding_evidence(screened, timing, confirming=False), SCREEN
    retried = deciding_evidence(confirmed, timing, confirming=True)
    seen = (screen, confirm, evidence, retried)
    for failure in itertools.chain.from_iterable(each.failures[CANDIDATE] for each in seen):
        if failure.status == CHANGED:
            changed = Behaviour(SKIPPED, ReasonKind.CASE_CHANGED, f"since the run was planned, {failure.reason}")
            return _of_a_failure(changed, metrics, CONFIRM if confirm.pairs else SCREEN, pairs=0, is_own_failure=True)
    if retried.never_ran or retried.failures[CANDIDATE] or retried.answers[CANDIDATE]:
        evidence, stage = retried, CONFIRM
    found = behaviour.judge(evidence, confirming=stage == CONFIRM)
    if stage == CONFIRM:
        found = behaviour.remembering(screen, found)

    if evidence.never_ran and not found.is_suspect:
        ran_in_screen = bool(screen.log_ratios[TIME]) and not screen.never_ran
        if found.verdict == BROKE or not ran_in_screen:
            return _of_a_failure(found, metrics, stage, evidence.pairs, is_own_failure=evidence is confirm)
        reason = f"it ran in the screen, and then failed; {found.reason}"
        found = Behaviour(INCONCLUSIVE, ReasonKind.INTERMITTENT, reason)
    if found.verdict == INCONCLUSIVE and interruption:
        found = found._replace(reason=f"{found.reason}: {interruption.reason}")
        if found.kind == ReasonKind.CUT_SHORT:
            found = found._replace(kind=interruption.kind)

    # A failure that does not repeat takes nothing away from the pairs that ran.
    why_few = _with_failure(interruption, retried if retried.failed else evidence)
    judged = []
    for metric in metrics:
        if metric == OUTPUT:
            judged.append(Judgement(OUTPUT, *found, stage, len(evidence.answers[CANDIDATE])))
        else:
            judged.append(_judge_ratio(timing, metric, screen, confirm, rules, why_few))
    timed = judged[metrics.index(TIME)]
    if screen.pairs and timed.ratio is None:  # a case whose screen was cut short passes on no metric
        return [_no_better_than(timed, each) for each in judged]
    return judged


def across_hardware(screened: Judgement, confirmed: Judgement, threshold: float) -> Judgement:
    """The one that counts if the two stages ran on different CPUs. Another CPU can confirm a suspect, not clear it."""
    looked_bad = (screened.ratio or 0) > 1 + threshold or screened.kind == ReasonKind.UNCONFIRMED
    if screened.verdict == INCONCLUSIVE and looked_bad and confirmed.verdict not in ALARMS:
        return screened
    return confirmed


def _of_a_failure(
    found: Behaviour, metrics: Sequence[str], stage: str, pairs: int, is_own_failure: bool
) -> list[Judgement]:
    """Every metric has the failure's verdict. One break is one alarm, on the output of the phase that fails."""
    if found.verdict == BROKE and not is_own_failure:
        found = Behaviour(SKIPPED, ReasonKind.PART_OF_A_BREAK, "the forward pass fails")
    judged = []
    for metric in metrics:
        kind = found.kind
        if found.verdict == BROKE and metric != OUTPUT:
            kind = ReasonKind.PART_OF_A_BREAK
        judged.append(Judgement(metric, found.verdict, kind, found.reason, stage, pairs))
    return judged


def _with_failure(interruption: Interruption | None, evidence: Evidence) -> Interruption | None:
    if not evidence.failed:
        return interruption
    failure = behaviour.first_failure(evidence)
    if interruption:
        return Interruption(interruption.kind, f"{failure}: {interruption.reason}")
    return Interruption(ReasonKind.CUT_SHORT, failure)


def _no_better_than(timed: Judgement, other: Judgement) -> Judgement:
    if other.verdict != UNCHANGED:
        return other
    return replace(other, verdict=INCONCLUSIVE, kind=timed.kind, reason=timed.reason)


def _judge_ratio(
    timing: TimingId, metric: str, screen: Evidence, confirm: Evidence, rules: Rules, why_few: Interruption | None
) -> Judgement:
    confirming = len(confirm.log_ratios[metric]) >= MIN_PAIRS[metric]
    stage, evidence = (CONFIRM, confirm) if confirming else (SCREEN, screen)
    log_ratios, rules = evidence.log_ratios[metric], rules_for(rules, timing, metric, evidence)
    if len(log_ratios) < MIN_PAIRS[metric] and not rules.is_large(log_ratios):
        if left_out := confirm.left_out.get(metric) or screen.left_out.get(metric):
            return Judgement(metric, SKIPPED, ReasonKind.NOT_APPLICABLE, left_out, stage, len(log_ratios))
        kind, why = why_few or (ReasonKind.CUT_SHORT, "the case failed")
        reason = f"{len(log_ratios)} of {MIN_PAIRS[metric]} process pairs measured: {why}"
        return Judgement(metric, INCONCLUSIVE, kind, reason, stage, len(log_ratios))

    if metric == TIME and screen.allocates_more and not confirming and rules.is_unchanged(estimate(log_ratios)):
        kind, why = why_few or _NOT_CONTINUED
        reason = f"the candidate allocates more, and was not timed with the system's allocator: {why}"
        return Judgement(metric, INCONCLUSIVE, kind, reason, stage, len(log_ratios))

    found, verdict = estimate(log_ratios), rules.verdict(metric, log_ratios, confirming)
    detectable = rules.detectable(found, could_confirm=not why_few)
    kind = ReasonKind.MEASURED
    if verdict == UNCHANGED:
        reason = f"a rise of {detectable:.1%} would have been caught" if detectable else f"within {rules.threshold:.1%}"
    elif verdict != INCONCLUSIVE:
        reason = f"{math.expm1(found.centre):+.1%}, confirmed on {found.pairs} new process pairs"
    elif rules.has_run_its_course(metric, log_ratios, confirming):
        kind = ReasonKind.NOISY
        reason = f"undecided after {found.pairs} process pairs, which scatter by {found.spread:.1%}"
    else:
        kind, why = why_few or _NOT_CONTINUED
        reason = f"undecided after {found.pairs} process pairs: {why}"
    plain, corrected = found.margin(), min(found.margin(rules.tail), _FARTHEST_BOUND)
    return Judgement(
        metric,
        verdict,
        kind,
        reason,
        stage,
        found.pairs,
        ratio=math.exp(found.centre),
        ratio_low=math.exp(found.centre - plain),
        ratio_high=math.exp(found.centre + plain),
        corrected_low=math.exp(found.centre - corrected) if confirming else None,
        corrected_high=math.exp(found.centre + corrected) if confirming else None,
        noise=found.spread,
        detectable=detectable,
    )
