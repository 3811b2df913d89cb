"""Comparing the two sides' answers: those of the first call, of the second, and of one after all the timed calls."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opwatch.catalog.case import Case
from opwatch.verdicts import answers
from opwatch.verdicts.answers import NOT_A_NUMBER, Allowance, Array, Distance, InputSize
from opwatch.verdicts.samples import BASELINE, CANDIDATE, SIDES

FIRST, SECOND, LAST = range(3)  # the answers that a probe keeps
_WHEN = {SECOND: "in the second call", LAST: "after repeated calls"}
TELLING_VALUES = 8  # an array with so many different values is not the same in two processes by chance

Ask = Callable[..., Any]  # takes a side, a request and its arguments, and gives the reply, or None if that side failed
Replies = Mapping[str, Mapping[str, Any]]  # by side


class AnswerFolder(NamedTuple):
    """Where a stage's probes write their answers."""

    path: str
    remembers: bool  # the baseline's answers stay there, so that its later processes are compared with its first


class _Difference(NamedTuple):
    """Of one array of one answer."""

    number: int  # of the answer
    candidate: Distance
    baseline: Distance | None = None  # from its own first process
    is_steady: bool = False  # the baseline always gives this array, whatever it does with the others

    @property
    def weight(self) -> tuple[float, bool, int, float]:
        """The heaviest is reported. Wrong values that chance cannot explain come before those that it may."""
        size = self.candidate.tolerances
        if size is None:
            return -1, False, -self.number, 0
        if self.candidate.is_wrong and size < NOT_A_NUMBER:
            return answers.FAR, self.is_steady, -self.number, size
        return size, False, -self.number, size


class AnswerCheck:
    """The comparison of one timing's answers in one pair of processes."""

    def __init__(self, case: Case, phase: str, folder: AnswerFolder, ask: Ask, prepared: Replies) -> None:
        """Compares the answers that the probes kept as they prepared the case."""
        self._phase, self._folder, self._ask = phase, folder, ask
        stated = dict(prepared[BASELINE]["stated"])
        if case.tolerance is not None:  # the case's own outranks that of its workload's code
            stated.pop("tolerance", None)
        self._case = case.model_copy(update=stated)
        self._digests: list[tuple[str, str]] = []  # the baseline's and the candidate's, for each answer
        self._differences: list[_Difference] = []
        self._left_out: list[str] = []
        self._draws_otherwise = False
        self._is_repeatable = len({each["digest"] for each in prepared[BASELINE]["answers"]}) == 1
        self._draws_anew = len({str(each.get("draws")) for each in prepared[BASELINE]["answers"]}) > 1
        for both in zip(prepared[BASELINE]["answers"], prepared[CANDIDATE]["answers"], strict=False):
            self.add(dict(zip(SIDES, both, strict=True)))

    @property
    def wants_last_answer(self) -> bool:
        return len(self._digests) == LAST

    @property
    def has_found_fault(self) -> bool:
        """Whether later calls could show nothing worse."""
        return any((each.candidate.tolerances or 0) >= NOT_A_NUMBER for each in self._differences)

    @property
    def needs_fresh_inputs(self) -> bool:
        """For the last answer of an operator that changes its state, since the sides make other numbers of calls."""
        return not self._case.is_program and (self._case.updates_inputs or self._has_changed(SECOND))

    def add(self, kept: Replies) -> None:
        """Compare the next answer, given what each side says of it."""
        number, digests = len(self._digests), (kept[BASELINE]["digest"], kept[CANDIDATE]["digest"])
        is_repeated = digests in self._digests
        self._digests.append(digests)
        self._left_out += [*kept[BASELINE]["left_out"], *kept[CANDIDATE]["left_out"]]
        self._draws_otherwise |= not self._case.seeded and _are_other_draws(
            *(kept[side].get("draws") for side in SIDES)
        )
        if is_repeated:
            return
        if digests[0] != digests[1]:
            self._differences += self._compare(number)
        elif not kept[BASELINE]["holds_values"]:
            self._differences.append(_Difference(number, answers.NO_VALUES))
        elif self._case.uninitialised:
            self._differences.append(_Difference(number, answers.ONLY_SHAPES))
        else:
            self._differences.append(_Difference(number, answers.IDENTICAL))

    def distances(self) -> dict[str, Distance]:
        """The candidate's from the baseline, and the baseline's from its first process if that is known."""
        if not self._differences:
            return {}
        worst = max(self._differences, key=lambda each: each.weight)
        size, reason = worst.candidate
        if worst.number != FIRST and (size or 0) >= answers.ROUNDING_ONLY:
            reason += f" ({_WHEN[worst.number]})"
        if self._left_out and not worst.candidate.is_wrong:
            reason += f"; not compared: {', '.join(list(dict.fromkeys(self._left_out))[:5])}"
        found = {CANDIDATE: Distance(size, reason)}
        if worst.baseline:
            found[BASELINE] = worst.baseline
        return found

    def _has_changed(self, number: int) -> bool:
        """Whether that answer of the baseline is another than its first."""
        return self._digests[number][0] != self._digests[FIRST][0]

    def _compare(self, number: int) -> list[_Difference]:
        paths = {side: Path(self._folder.path, f"{side}-{threading.get_ident()}.npz") for side in SIDES}
        if not all(self._ask(side, "save_answer", path=str(paths[side]), number=number) for side in SIDES):
            return []
        allowed, expected = self._allowance(number), _load(paths[BASELINE])
        found = self._distances(expected, _load(paths[CANDIDATE]), allowed)
        if self._draws_otherwise:
            undrawn = self._undrawn if len(found) == len(expected) else set()
            found = [each if at in undrawn else _by_other_draws(each) for at, each in enumerate(found)]
        remembered = Path(self._folder.path, f"{self._case.id}-{self._phase}-{number}.npz")
        if not remembered.exists():
            if self._folder.remembers:
                paths[BASELINE].rename(remembered)
            return [_Difference(number, each) for each in found]

        own = self._distances(_load(remembered), expected, allowed)
        differences = []
        for at, each in enumerate(found):
            is_steady = len(own) == len(found) > 1 and own[at] == answers.IDENTICAL and _is_telling(expected[at])
            differences.append(_Difference(number, each, own[at] if is_steady else answers.farthest(own), is_steady))
        return differences

    def _distances(self, expected: list[Array], actual: list[Array], allowed: Allowance) -> list[Distance]:
        found = answers.distances(expected, actual, allowed)
        if answers.farthest(found).is_wrong and self._widening > 1:
            return answers.distances(expected, actual, allowed._replace(widening=self._widening))
        return found

    @functools.cached_property
    def _widening(self) -> float:
        """A GPU's threads may add in any order. The baseline's first two calls show how far that moves its answer."""
        case = self._case
        if self._is_repeatable or not case.is_on_gpu or case.updates_inputs or (case.model and case.training):
            return 1
        repeated = self._baselines_first_two()
        return answers.widening_for(repeated[FIRST], repeated[SECOND], self._allowance(FIRST)) if repeated else 1

    @functools.cached_property
    def _undrawn(self) -> set[int]:
        """The places of the floats that the baseline gives again though it draws anew. Other draws don't excuse them.

        There are none if a sample of tokens or classes may have repeated by chance, with all that follows from it.
        """
        if self._is_repeatable or not (self._draws_anew and (repeated := self._baselines_first_two())):
            return set()
        same = {at: one for at, (one, other) in enumerate(zip(*repeated, strict=False)) if np.array_equal(one, other)}
        if any(answers.values_of(array).dtype.kind in "iu" for array in same.values()):
            return set()
        return {at for at, array in same.items() if _is_telling(array)}

    def _baselines_first_two(self) -> list[list[Array]]:
        """Empty if the baseline has failed."""
        path, repeated = Path(self._folder.path, f"repeated-{threading.get_ident()}.npz"), []
        for number in (FIRST, SECOND):
            if not self._ask(BASELINE, "save_answer", path=str(path), number=number):
                return []
            repeated.append(_load(path))
        return repeated

    def _allowance(self, number: int) -> Allowance:
        size = self._ask(BASELINE, "input_size") if self._case.cancels else None
        allowed = allowance(self._case, self._phase, InputSize(*size) if size else None)
        if allowed.check == "shape" or not self._has_changed(number):
            return allowed
        if number == SECOND and (self._case.is_program or self._case.updates_inputs):
            return allowed._replace(compounds=self._case.is_program)
        if number == LAST and self.needs_fresh_inputs:
            return allowed
        # The baseline's answer is no reference: it is far from its start, or has changed though it has no state.
        self._left_out.append(f"the values {_WHEN[number]}, which change from call to call")
        return allowed._replace(check="shape")


def allowance(case: Case, phase: str, inputs: InputSize | None) -> Allowance:
    """How a case's first answer may differ. The size of its inputs matters only if it cancels."""
    return Allowance(
        check=case.check_for(phase),
        tolerance=case.tolerance,
        quantised=case.quantised,
        cancelling=inputs if case.cancels else None,
        uninitialised=case.uninitialised,
        vectors_only=not case.workload,
        tf32=case.is_on_gpu and bool(case.is_program or case.library or case.tf32),
    )


def _are_other_draws(before: Sequence[Any] | None, after: Sequence[Any] | None) -> bool:
    """Whether both steps draw from one seed, and leave their generators in other states. Each is (seed, state)."""
    return bool(before and after and before[0] == after[0] and before[1] != after[1])


def _by_other_draws(found: Distance) -> Distance:
    """No release promises the same random numbers. NaN and other shapes are faults all the same."""
    if found.is_wrong and (found.tolerances or 0) < NOT_A_NUMBER:
        return Distance(answers.OTHER_DRAWS, f"the builds draw other random numbers from one seed, and {found.reason}")
    return found


def _is_telling(array: Array) -> bool:
    return len(np.unique(answers.values_of(array))) >= TELLING_VALUES


def _load(path: Path) -> list[Array]:
    with np.load(path) as arrays:
        return list(arrays.values())
