"""Verdicts on whether a case runs at all, and gives the same answer."""

import math
from typing import NamedTuple

from opwatch.verdicts.rules import BROKE, FIXED, INCONCLUSIVE, NEW, SKIPPED, UNCHANGED
from opwatch.verdicts.samples import BASELINE, CANDIDATE, Evidence, Sample

FAILURE_REPEATS = 2  # each repeat of a hang costs a whole time-out
ANSWER_REPEATS = 3


class Behaviour(NamedTuple):
    verdict: str
    reason: str
    suspect: bool = False  # new processes would settle it


def judge(evidence: Evidence, confirming: bool) -> Behaviour:
    return _judge_failure(evidence, confirming) if evidence.failed else _judge_answers(evidence, confirming)


def _judge_failure(evidence: Evidence, confirming: bool) -> Behaviour:
    before, after = evidence.failures[BASELINE], evidence.failures[CANDIDATE]
    if before and after:
        if _why(before) == _why(after):
            return Behaviour(SKIPPED, f"both builds: {_why(after)}")
        return Behaviour(SKIPPED, f"baseline: {_why(before)}; candidate: {_why(after)}")
    if before and before[0].status in ("missing", "unsupported"):
        return Behaviour(NEW, f"baseline: {_why(before)}")
    if after and after[0].status == "missing":
        return Behaviour(SKIPPED, f"candidate: {_why(after)}")

    side, failures = (BASELINE, before) if before else (CANDIDATE, after)
    if not confirming or len(failures) == evidence.pairs < FAILURE_REPEATS:
        return Behaviour(INCONCLUSIVE, f"not confirmed; {side}: {_why(failures)}", suspect=True)
    if len(failures) < evidence.pairs:
        return Behaviour(INCONCLUSIVE, f"the {side} fails in some processes only: {_why(failures)}")
    return Behaviour(FIXED if before else BROKE, f"{side}: {_why(failures)}")


def _judge_answers(evidence: Evidence, confirming: bool) -> Behaviour:
    answers = evidence.answers[CANDIDATE]
    wrong = _disagreements(answers)
    if not answers:
        return Behaviour(INCONCLUSIVE, "not measured")
    if not wrong:
        return Behaviour(UNCHANGED, answers[0].reason or "")
    if not confirming or len(answers) < ANSWER_REPEATS:
        return Behaviour(INCONCLUSIVE, f"not confirmed; {wrong[0].reason}", suspect=True)
    if unsteady := _disagreements(evidence.answers[BASELINE]):
        if _other_shape(unsteady):
            return Behaviour(INCONCLUSIVE, "the baseline's own shapes or types vary between processes")
        wrong = _other_shape(wrong)
        if not wrong:
            return Behaviour(UNCHANGED, "same shapes and types; the baseline's own values vary between processes")
    if len(wrong) < len(answers):
        return Behaviour(INCONCLUSIVE, f"in some processes only: {wrong[0].reason}")
    return Behaviour(BROKE, wrong[0].reason or "")


def _disagreements(answers: list[Sample]) -> list[Sample]:
    return [answer for answer in answers if (answer.value or 0) > 1]


def _other_shape(answers: list[Sample]) -> list[Sample]:
    return [answer for answer in answers if answer.value == math.inf]


def _why(failures: list[Sample]) -> str:
    return f"{failures[0].status.replace('_', ' ')} ({failures[0].reason})"
