"""A ratio from a host that was too busy.

There, a call waits for its core, and a long call does so more often than a short one. That can make a slowdown look
twice as large in every pair, so the pairs' scatter does not show it. The calls' CPU times leave that waiting out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from opwatch.verdicts.estimate import middle_half
from opwatch.verdicts.judge import Judgement
from opwatch.verdicts.metrics import TIME
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import INCONCLUSIVE, REGRESSED, UNCHANGED, Rules
from opwatch.verdicts.samples import Sample

LEAST_SHARE = 0.8  # of a core, for each thread


def is_too_busy(cores_left: float | None, threads: int) -> bool:
    return cores_left is not None and cores_left < LEAST_SHARE * threads


def on_a_busy_host(
    judged: Judgement, rules: Rules, baseline: Sequence[Sample], candidate: Sequence[Sample]
) -> Judgement:
    """A verdict on a time, with its bounds widened to hold for the ratio of the CPU times too.

    It is inconclusive if those bounds no longer bear it out. `rules` have the case's threshold.
    """
    shift = math.exp(_log_share_on_cpu(candidate) - _log_share_on_cpu(baseline))
    down, up = min(1, shift), max(1, shift)
    widened = replace(
        judged,
        reason=f"{judged.reason}; the host was too busy to trust the size",
        ratio_low=judged.ratio_low and judged.ratio_low * down,
        ratio_high=judged.ratio_high and judged.ratio_high * up,
        corrected_low=judged.corrected_low and judged.corrected_low * down,
        corrected_high=judged.corrected_high and judged.corrected_high * up,
    )
    if widened.verdict == REGRESSED:
        stands = math.log(widened.corrected_low or 1) > rules.step(0.5)
    elif widened.verdict == UNCHANGED:  # a hair more is only the noise of the CPU times
        stands = math.log(widened.ratio_high or 1) < rules.step(2) or math.log(up) < rules.step(0.5)
    else:
        stands = True
    if stands:
        return widened
    reason = "the host was too busy: the two sides waited unequally for their core"
    return replace(widened, verdict=INCONCLUSIVE, kind=ReasonKind.CUT_SHORT, reason=reason, detectable=None)


def _log_share_on_cpu(samples: Sequence[Sample]) -> float:
    shares = [
        math.log(each.cpu_ns / each.value) for each in samples if each.metric == TIME and each.cpu_ns and each.value
    ]
    return middle_half(shares)[0] if shares else 0
