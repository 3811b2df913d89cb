"""GitHub's REST API for issues, which Gitea also speaks."""

import datetime
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from opwatch.errors import InputError, OpwatchError
from opwatch.progress import say
from opwatch.settings import TrackerSettings
from opwatch.tracker.api import REDIRECTS, Api, Reply, expiry_remarks
from opwatch.tracker.tracker import Issue, IssueError, RefusedError

MAX_ASSIGNEES = 10  # GitHub's
LABEL_COLOUR = "#ededed"
_REFUSALS = (403, 404, 410, 422, 423, *REDIRECTS)  # Gitea answers 423 in an archived repository


class RestTracker:
    def __init__(self, settings: TrackerSettings) -> None:
        self._settings, self._api = settings, Api(settings)
        self._forwarded: dict[int, str] = {}  # where each transferred issue is now

    def check(self) -> str:
        reply = self._api.request("GET", self._api.repository)
        if reply.data.get("archived") or not reply.data.get("has_issues"):
            raise InputError(
                f"{self._settings.repository} takes no issues. Enable them, or set another tracker.repository."
            )
        # An issue without a title is refused as invalid, but only to a token that may create issues.
        refusal = self._api.request("POST", self._issues, json={}, expected=(422,))
        facts, warnings = expiry_remarks(reply.headers, self._settings.token_env)
        if retirement := self._api.retirement(reply, refusal):
            warnings.append(retirement)
        if reply.url != self._api.repository:
            warnings.append(
                f"{self._settings.repository} is now {reply.data['full_name']}. Set tracker.repository to that, "
                "since a new repository can take the old name."
            )
        for warning in warnings:
            say(f"Warning: {warning}")
        return "; ".join([reply.data["html_url"], *facts])

    def find(self, marker: str, closed_since: datetime.datetime) -> Issue | None:
        # By listing: search lags behind a create, which is how duplicates get filed.
        listed = itertools.chain(
            self._list(self._issues, state="open"),
            self._list(self._issues, state="closed", since=f"{closed_since:%Y-%m-%dT%H:%M:%SZ}"),
        )
        issues = (_issue(item) for item in listed if not item.get("pull_request"))
        return next((issue for issue in issues if marker in issue.body.splitlines()), None)

    def get(self, number: int) -> Issue | None:
        url = f"{self._issues}/{number}"
        reply = self._api.send("GET", url)
        was_redirected = reply.url != url
        if reply.status in (404, 410, *REDIRECTS) or (was_redirected and reply.status == 403):
            return None
        if not reply.is_success:
            raise self._api.error(reply) if reply.status == 403 else self._issue_error(number, reply)
        if reply.data.get("pull_request"):
            return None
        if was_redirected and self._is_elsewhere(reply.data):
            # It has a new number there, which in the configured repository is somebody else's issue.
            self._forwarded[number] = reply.url
            return _issue(reply.data)._replace(number=number, is_transferred=True)
        return _issue(reply.data)

    def create(self, title: str, body: str, labels: Sequence[str] = (), assignees: Sequence[str] = ()) -> Issue:
        plain = {"title": title, "body": body}
        if labels or assignees:
            routed = {"labels": self._label_keys(labels), "assignees": list(assignees[:MAX_ASSIGNEES])}
            reply = self._api.request("POST", self._issues, json=plain | routed, expected=(403, 422))
            if reply.is_success:
                return _issue(reply.data)
            # Somebody who has left the team must not cost it the issue.
            say(f"Warning: the tracker refuses the settings' labels or assignees ({reply.status}). Check them.")
        reply = self._api.request("POST", self._issues, json=plain, expected=(422,))
        if not reply.is_success:
            raise IssueError(
                f"The tracker rejects the new issue {title!r} ({self._api.answer(reply)}). "
                "`opwatch nightly --dry-run` prints it, for filing by hand."
            )
        return _issue(reply.data)

    def edit(self, number: int, body: str, is_open: bool | None) -> None:
        state = {} if is_open is None else {"state": "open" if is_open else "closed"}
        self._checked(number, self._api.send("PATCH", self._address(number), json={"body": body, **state}))

    def comments(self, number: int) -> list[str]:
        pages = self._api.pages(f"{self._address(number)}/comments")
        return [comment.get("body") or "" for page in pages for comment in self._checked(number, page).data]

    def comment(self, number: int, body: str) -> None:
        self._checked(number, self._api.send("POST", f"{self._address(number)}/comments", json={"body": body}))

    @property
    def _issues(self) -> str:
        return f"{self._api.repository}/issues"

    def _address(self, number: int) -> str:
        return self._forwarded.get(number, f"{self._issues}/{number}")

    def _is_elsewhere(self, item: dict[str, Any]) -> bool:
        """A redirect alone does not tell, since a renamed repository redirects too."""
        home = self._api.request("GET", self._api.repository).data["html_url"]
        return not item["html_url"].lower().startswith(f"{home.lower()}/")

    def _label_keys(self, names: Sequence[str]) -> list[str | int]:
        """GitHub takes names, and makes the labels that it lacks. Gitea takes ids."""
        if self._settings.kind != "gitea":
            return list(names)
        url = f"{self._api.repository}/labels"
        # This list has no Link header, so its pages are counted.
        pages = (self._api.request("GET", url, params={"limit": 50, "page": page}).data for page in itertools.count(1))
        ids = {label["name"].lower(): label["id"] for page in itertools.takewhile(bool, pages) for label in page}
        for name in names:
            if name.lower() not in ids:
                made = self._api.request("POST", url, json={"name": name, "color": LABEL_COLOUR}, expected=(403,))
                if made.is_success:
                    ids[name.lower()] = made.data["id"]
        return [ids[name.lower()] for name in names if name.lower() in ids]

    def _list(self, url: str, **filters: str) -> Iterator[dict[str, Any]]:
        for page in self._api.pages(url, **filters):
            if not page.is_success:
                raise self._api.error(page)
            yield from page.data

    def _checked(self, number: int, reply: Reply) -> Reply:
        if not reply.is_success:
            raise self._issue_error(number, reply)
        return reply

    def _issue_error(self, number: int, reply: Reply) -> OpwatchError:
        if reply.status == 401:
            return self._api.error(reply)
        issue = f"issue {number} of {self._settings.repository}"
        if number in self._forwarded:
            issue += ", since transferred"
        if reply.status in _REFUSALS:
            return RefusedError(
                f"The tracker refuses to update {issue} ({self._api.answer(reply)}). "
                f"Unlock it, or check that the token in {self._settings.token_env} may write there."
            )
        return IssueError(f"The tracker answers {self._api.answer(reply)} for {issue}. The next run will catch up.")


def _issue(item: dict[str, Any]) -> Issue:
    closed = item.get("closed_at")
    return Issue(
        number=item["number"],
        url=item["html_url"],
        body=(item.get("body") or "").replace("\r\n", "\n"),
        is_open=item["state"] == "open",
        labels=tuple(each if isinstance(each, str) else each.get("name", "") for each in item.get("labels") or ()),
        dismissed=item.get("state_reason") in ("not_planned", "duplicate"),
        closed_at=datetime.datetime.fromisoformat(closed).astimezone(datetime.UTC) if closed else None,
    )
