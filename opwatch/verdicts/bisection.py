"""Finding where in a line of builds a case became slower, from paired measurements."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from opwatch.rows import Comparison
from opwatch.verdicts.findings import is_alarm
from opwatch.verdicts.metrics import OUTPUT
from opwatch.verdicts.rules import BROKE

Item = TypeVar("Item")
Asked = TypeVar("Asked", contravariant=True)


class Oracle(Protocol[Asked]):
    def compare(self, older: Asked, newer: Asked) -> Comparison | None:
        """None if `newer` cannot be built, or cannot run the case."""

    def verify(self, older: Asked, newer: Asked) -> Comparison | None:
        """The same on new data."""


class Jump(NamedTuple, Generic[Item]):
    """One suspect is a culprit. Several are a range that could not be narrowed."""

    good: Item
    suspects: Sequence[Item]
    comparison: Comparison
    unusable: Sequence[Item]


def rise(comparison: Comparison | None) -> float:
    """On the log scale. A break counts as one large step."""
    if comparison and comparison["metric"] == OUTPUT:
        return float(comparison["verdict"] == BROKE)
    return math.log(comparison["ratio"]) if comparison and comparison["ratio"] else 0.0


class Search(Generic[Item]):
    """Estimates only steer it. Whatever it reports has passed `verify`."""

    def __init__(self, oracle: Oracle[Item], threshold: float) -> None:
        self._oracle, self._step = oracle, math.log1p(threshold)
        self.unusable: list[Item] = []

    def steps(self, line: Sequence[Item], total: float) -> list[Jump[Item]]:
        """`total` is the rise from the first of `line` to the last."""
        return self._in_halves(line, total) or self._verified(line)

    def _in_halves(self, line: Sequence[Item], total: float) -> list[Jump[Item]]:
        for middle in sorted(range(1, len(line) - 1), key=lambda at: abs(2 * at - len(line) + 1)):
            if line[middle] in self.unusable:
                continue
            if (answer := self._oracle.compare(line[0], line[middle])) is None:
                self.unusable.append(line[middle])
                continue
            left, right = rise(answer), total - rise(answer)
            if min(left, right) > self._step:  # a second step, or only the error of two estimates
                right = rise(self._oracle.compare(line[middle], line[-1]))
            halves = ((line[: middle + 1], left), (line[middle:], right))
            return [step for half, size in halves if size > self._step for step in self.steps(half, size)]
        return []

    def _verified(self, line: Sequence[Item]) -> list[Jump[Item]]:
        answer = self._oracle.verify(line[0], line[-1])
        unusable = [each for each in line if each in self.unusable]
        return [Jump(line[0], line[1:], answer, unusable)] if answer and is_alarm(answer) else []
