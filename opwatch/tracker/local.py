"""Issues as Markdown files in a folder: `0001.md`, with its title and state on top and its comments below."""

import contextlib
import datetime
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from opwatch.errors import InputError
from opwatch.tracker.tracker import Issue

_COMMENT = "\n\n<!-- comment -->\n---\n\n"
_HEAD = re.compile(r"\A\s*# (.*)\n+State: *(\w+) *\n+", re.IGNORECASE)


@dataclass
class _File:
    title: str
    is_open: bool
    body: str
    comments: list[str]


class LocalTracker:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def check(self) -> str:
        with self._locked(), tempfile.TemporaryFile(dir=self._folder):
            return str(self._folder)

    def find(self, marker: str, closed_since: datetime.datetime) -> Issue | None:
        issues = filter(None, map(self.get, self._numbers()))
        return next((issue for issue in issues if marker in issue.body.splitlines()), None)

    def get(self, number: int) -> Issue | None:
        if not self._path(number).exists():
            return None
        file = self._read(number)
        return Issue(number, str(self._path(number)), file.body, file.is_open)

    def create(self, title: str, body: str) -> Issue:
        with self._locked():
            number = max(self._numbers(), default=0) + 1
            self._write(number, _File(title, True, body, []))
        return Issue(number, str(self._path(number)), body, True)

    def edit(self, number: int, body: str, is_open: bool | None) -> None:
        with self._locked():
            file = self._read(number)
            self._write(number, _File(file.title, file.is_open if is_open is None else is_open, body, file.comments))

    def comments(self, number: int) -> list[str]:
        return self._read(number).comments

    def comment(self, number: int, body: str) -> None:
        with self._locked():
            file = self._read(number)
            file.comments.append(body)
            self._write(number, file)

    def _numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("*.md") if path.stem.isdecimal())

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:04}.md"

    def _read(self, number: int) -> _File:
        text = self._path(number).read_text(encoding="utf-8-sig", errors="replace")
        if not (head := _HEAD.match(text)):
            raise InputError(
                f"{self._path(number)} must start with `# Title` and `State: open` or `closed`. Restore those lines."
            )
        body, *comments = text[head.end() :].rstrip("\n").split(_COMMENT)
        return _File(head[1], head[2].lower() == "open", body, comments)

    def _write(self, number: int, file: _File) -> None:
        partial = self._folder / ".partial"
        head = f"# {file.title}\n\nState: {'open' if file.is_open else 'closed'}\n\n"
        partial.write_text(head + _COMMENT.join([file.body, *file.comments]) + "\n", encoding="utf-8")
        partial.replace(self._path(number))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder.with_name(f".{self._folder.name}.lock")):
                yield
        except OSError as error:
            raise InputError(f"Cannot write issues to {self._folder}: {error.strerror}. Check OPWATCH_HOME.") from error
