"""Verdicts on whether a case runs at all, and gives the same answer."""

from typing import NamedTuple

from opwatch.verdicts.answers import NOT_A_NUMBER, OTHER_DRAWS, OTHER_SHAPE, ROUNDING_ONLY
from opwatch.verdicts.reasons import ReasonKind
from opwatch.verdicts.rules import BROKE, FIXED, INCONCLUSIVE, NEW, SKIPPED, UNCHANGED
from opwatch.verdicts.samples import BASELINE, CANDIDATE, Evidence, Sample

FAILURE_REPEATS = 2  # each repeat of a hang costs a whole time-out
MAX_OCCASIONAL_FAILURES = 3  # at this many, a case that fails only now and then is measured no further
ANSWER_REPEATS = 3
_FATAL = ("crashed", "timeout", "out_of_memory")  # these can also be the host's doing
_LACKING = ("missing", "unsupported")  # the build says that it has no such operator, argument, type or gradient
_BREAK_OF_STATUS = {
    "missing": ReasonKind.REMOVED,
    "unsupported": ReasonKind.REMOVED,
    "crashed": ReasonKind.CRASHES,
    "out_of_memory": ReasonKind.CRASHES,
    "timeout": ReasonKind.HANGS,
}


class Behaviour(NamedTuple):
    verdict: str
    kind: ReasonKind
    reason: str

    @property
    def is_suspect(self) -> bool:
        """Whether new processes would settle it."""
        return self.kind == ReasonKind.UNCONFIRMED


def judge(evidence: Evidence, confirming: bool) -> Behaviour:
    if evidence.never_ran:
        return _judge_lasting_failure(evidence, confirming)
    if evidence.failed and not confirming:
        return _unconfirmed(first_failure(evidence))
    answers = _judge_answers(evidence, confirming)
    if evidence.failures[CANDIDATE] and answers.verdict != BROKE:
        return _fails_now_and_then(evidence)
    return answers


def remembering(screen: Evidence, confirmed: Behaviour) -> Behaviour:
    """The confirmation's verdict, unless it is all clear though the screen saw the candidate fail or answer wrongly."""
    if confirmed.verdict not in (UNCHANGED, NEW):
        return confirmed
    if screen.failures[CANDIDATE]:
        return _fails_now_and_then(screen)
    wrong = _disagreements(screen.answers[CANDIDATE])
    if confirmed.kind == ReasonKind.NOT_COMPARED:  # other values are then expected
        wrong = _beyond_chance(wrong)
    if wrong:
        return _wrong_now_and_then(wrong)
    return confirmed


def first_failure(evidence: Evidence) -> str:
    """In words, with the side that failed."""
    side = CANDIDATE if evidence.failures[CANDIDATE] else BASELINE
    return f"{side}: {_why(evidence.failures[side])}"


def baseline_lacks_it(evidence: Evidence) -> bool:
    """Whether the candidate ran, and the baseline failed only because it has no such operator."""
    return _lacks_it(evidence.lasting_failures(BASELINE)) and not evidence.failures[CANDIDATE]


def either_lacks_it(evidence: Evidence) -> bool:
    """Whether a build has no such operator, so that there will never be a ratio."""
    return any(_lacks_it(evidence.lasting_failures(side)) for side in (BASELINE, CANDIDATE))


def _judge_lasting_failure(evidence: Evidence, confirming: bool) -> Behaviour:
    """For a timing that failed in every process of one side, or of both."""
    before, after = evidence.lasting_failures(BASELINE), evidence.lasting_failures(CANDIDATE)
    is_repeated = confirming and evidence.pairs >= FAILURE_REPEATS
    if _lacks_it(before) and _lacks_it(after):
        return Behaviour(SKIPPED, ReasonKind.UNSUPPORTED, _why_both(before, after))
    if baseline_lacks_it(evidence):
        return Behaviour(NEW, ReasonKind.NEW, f"baseline: {_why(before)}")
    if before and after and not _died(before + after):
        return Behaviour(INCONCLUSIVE, ReasonKind.BOTH_FAIL, _why_both(before, after))
    if not is_repeated:
        return _unconfirmed(first_failure(evidence))
    if after and (not before or _lacks_it(before)):
        kind = _BREAK_OF_STATUS.get(after[0].status, ReasonKind.RAISES)
        return Behaviour(BROKE, kind, f"candidate: {_why(after)}")
    if after:
        return Behaviour(INCONCLUSIVE, ReasonKind.BOTH_FAIL, _why_both(before, after))
    if evidence.failures[CANDIDATE]:
        return _fails_now_and_then(evidence)
    if _died(before):
        return Behaviour(INCONCLUSIVE, ReasonKind.BASELINE_DIES, f"baseline: {_why(before)}")
    return Behaviour(FIXED, ReasonKind.BASELINE_RAISES, f"baseline: {_why(before)}")


def _judge_answers(evidence: Evidence, confirming: bool) -> Behaviour:
    answers = evidence.answers[CANDIDATE]
    if not answers:
        return Behaviour(INCONCLUSIVE, ReasonKind.CUT_SHORT, "not measured")
    wrong = _disagreements(answers)
    if not wrong:
        farthest = max(answers, key=lambda answer: answer.value or 0)
        return Behaviour(UNCHANGED, _kind_of(farthest), farthest.reason or "")
    if not confirming or len(answers) < ANSWER_REPEATS:
        return _unconfirmed(wrong[0].reason or "")
    if unsteady := _disagreements(evidence.answers[BASELINE]):
        if any(answer.value == OTHER_SHAPE for answer in unsteady):
            reason = "the baseline's own shapes or types vary between processes"
            return Behaviour(INCONCLUSIVE, ReasonKind.BASELINE_VARIES, reason)
        wrong = _beyond_chance(wrong)
        if not wrong:
            reason = "same shapes and types; values are not compared, since the baseline's own vary between processes"
            return Behaviour(UNCHANGED, ReasonKind.NOT_COMPARED, reason)
    if len(wrong) < len(answers):
        return _wrong_now_and_then(wrong)
    return Behaviour(BROKE, _kind_of(wrong[0]), wrong[0].reason or "")


def _kind_of(answer: Sample) -> ReasonKind:
    if answer.value is None:
        return ReasonKind.NOT_COMPARED
    if answer.value == OTHER_DRAWS:
        return ReasonKind.OTHER_DRAWS
    if answer.value < ROUNDING_ONLY:
        return ReasonKind.SAME_ANSWER
    if answer.value == ROUNDING_ONLY:
        return ReasonKind.ROUNDING
    if answer.value < NOT_A_NUMBER:
        return ReasonKind.WRONG_VALUES
    if answer.value < OTHER_SHAPE:
        return ReasonKind.NOT_A_NUMBER
    return ReasonKind.WRONG_SHAPE


def _unconfirmed(what_was_seen: str) -> Behaviour:
    return Behaviour(INCONCLUSIVE, ReasonKind.UNCONFIRMED, f"not confirmed; {what_was_seen}")


def _fails_now_and_then(evidence: Evidence) -> Behaviour:
    reason = f"the candidate fails in some processes only: {_why(evidence.failures[CANDIDATE])}"
    return Behaviour(INCONCLUSIVE, ReasonKind.INTERMITTENT, reason)


def _wrong_now_and_then(wrong: list[Sample]) -> Behaviour:
    return Behaviour(INCONCLUSIVE, ReasonKind.SOMETIMES_WRONG, f"in some processes only: {wrong[0].reason}")


def _disagreements(answers: list[Sample]) -> list[Sample]:
    return [answer for answer in answers if (answer.value or 0) > ROUNDING_ONLY]


def _beyond_chance(answers: list[Sample]) -> list[Sample]:
    """Those that are wrong even if the values are random: NaN, or another shape."""
    return [answer for answer in answers if (answer.value or 0) >= NOT_A_NUMBER]


def _lacks_it(failures: list[Sample]) -> bool:
    return bool(failures) and all(failure.status in _LACKING for failure in failures)


def _died(failures: list[Sample]) -> bool:
    return any(failure.status in _FATAL for failure in failures)


def _why_both(before: list[Sample], after: list[Sample]) -> str:
    if _why(before) == _why(after):
        return f"both builds: {_why(after)}"
    return f"baseline: {_why(before)}; candidate: {_why(after)}"


def _why(failures: list[Sample]) -> str:
    return f"{failures[0].status.replace('_', ' ')} ({failures[0].reason})"
