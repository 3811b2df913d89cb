"""What opwatch owns in an issue: the text between its two markers, and its own comments."""

import re
from collections.abc import Mapping

from opwatch.tracker.tracker import Issue, Tracker

# The second marker holds what opwatch last knew, so that it can tell a person's doing from its own.
_SECTION = re.compile(r"^<!-- opwatch issue [\w-]+ -->$.*^<!-- opwatch state (\S+) -->$", re.DOTALL | re.MULTILINE)


def marker(key: str) -> str:
    return f"<!-- opwatch issue {key} -->"


def wrap(key: str, text: str, state: str) -> str:
    return f"{marker(key)}\n{text}\n\n<!-- opwatch state {state} -->"


def without_markers(body: str) -> str:
    return re.sub(r"^<!-- opwatch .* -->$", "", body, flags=re.MULTILINE).strip()


def state_in(issue: Issue) -> str:
    return found[1] if (found := _SECTION.search(issue.body)) else ""


def rewrite(tracker: Tracker, issue: Issue, section: str, is_open: bool) -> None:
    body = _SECTION.sub(lambda _: section, issue.body) if state_in(issue) else f"{issue.body}\n\n{section}"
    if body != issue.body or is_open != issue.is_open:
        tracker.edit(issue.number, body, None if is_open == issue.is_open else is_open)


def tell(tracker: Tracker, issue: Issue, comments: Mapping[str, str]) -> None:
    """Each comment has a key, by which it is made only once."""
    said = {line for comment in tracker.comments(issue.number) for line in comment.splitlines()} if comments else set()
    for key, words in comments.items():
        if (mark := f"<!-- opwatch news {key} -->") not in said:
            tracker.comment(issue.number, f"{words}\n\n{mark}")
