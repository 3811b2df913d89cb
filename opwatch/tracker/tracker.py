"""What opwatch needs from a tracker."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Issue(NamedTuple):
    number: int
    url: str
    body: str
    is_open: bool
    labels: tuple[str, ...] = ()
    not_planned: bool = False
    closed_at: datetime.datetime | None = None

    def is_muted(self, label: str) -> bool:
        return not self.is_open and (self.not_planned or label.lower() in map(str.lower, self.labels))


class Tracker(Protocol):
    def check(self) -> str:
        """Prove that issues can be filed, without filing one, and say where."""

    def find(self, marker: str, closed_since: datetime.datetime) -> Issue | None:
        """The issue with this line in its body, among the open and the recently closed ones."""

    def get(self, number: int) -> Issue | None: ...

    def create(self, title: str, body: str, labels: Sequence[str] = (), assignees: Sequence[str] = ()) -> Issue: ...

    def edit(self, number: int, body: str, is_open: bool | None) -> None:
        """`is_open` is None to leave the state alone."""

    def comments(self, number: int) -> list[str]: ...

    def comment(self, number: int, body: str) -> None: ...
