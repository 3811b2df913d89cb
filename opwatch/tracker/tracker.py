"""What opwatch needs from a tracker."""

import datetime
from typing import NamedTuple, Protocol


class Issue(NamedTuple):
    number: int
    url: str
    body: str
    is_open: bool


class Tracker(Protocol):
    def check(self) -> str:
        """Prove that issues can be filed, without filing one, and say where."""

    def find(self, marker: str, closed_since: datetime.datetime) -> Issue | None:
        """The issue with this line in its body, among the open and the recently closed ones."""

    def get(self, number: int) -> Issue | None: ...

    def create(self, title: str, body: str) -> Issue: ...

    def edit(self, number: int, body: str, is_open: bool | None) -> None:
        """`is_open` is None to leave the state alone."""

    def comments(self, number: int) -> list[str]: ...

    def comment(self, number: int, body: str) -> None: ...
