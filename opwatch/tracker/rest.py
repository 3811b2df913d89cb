"""GitHub's REST API for issues, which Gitea also speaks."""

import datetime
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import httpx

from opwatch.errors import InputError, OpwatchError
from opwatch.progress import say
from opwatch.settings import TrackerSettings
from opwatch.tracker.tracker import Issue

MAX_WAIT_SECONDS = 90  # for a rate limit to lift; a longer one is left to the next run
MAX_ASSIGNEES = 10  # GitHub's
LABEL_COLOUR = "#ededed"


class RestTracker:
    def __init__(self, settings: TrackerSettings) -> None:
        token = os.environ.get(settings.token_env, "").strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise InputError(
                f"{settings.token_env} holds no token. Export one that may write issues in {settings.repository}."
            )
        self._settings = settings
        self._repository = f"{_api_root(settings)}/repos/{settings.repository}"
        self._page = {"limit": 50} if settings.kind == "gitea" else {"per_page": 100}
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}

    def check(self) -> str:
        repository = self._json(self._request("GET", self._repository))
        if repository.get("archived") or not repository.get("has_issues"):
            raise InputError(
                f"{self._settings.repository} takes no issues. Enable them, or set another tracker.repository."
            )
        # An issue without a title is refused as invalid, but only to a token that may create issues.
        self._request("POST", f"{self._repository}/issues", json={}, expected=(422,))
        return str(repository["html_url"])

    def find(self, marker: str, closed_since: datetime.datetime) -> Issue | None:
        # By listing: search lags behind a create, which is how duplicates get filed.
        listed = itertools.chain(
            self._list("issues", state="open"),
            self._list("issues", state="closed", since=f"{closed_since:%Y-%m-%dT%H:%M:%SZ}"),
        )
        issues = (_issue(item) for item in listed if not item.get("pull_request"))
        return next((issue for issue in issues if marker in issue.body.splitlines()), None)

    def get(self, number: int) -> Issue | None:
        reply = self._request("GET", f"{self._repository}/issues/{number}", expected=(404, 410))
        return _issue(self._json(reply)) if reply.is_success else None

    def create(self, title: str, body: str, labels: Sequence[str] = (), assignees: Sequence[str] = ()) -> Issue:
        url, plain = f"{self._repository}/issues", {"title": title, "body": body}
        if labels or assignees:
            routed = {"labels": self._label_keys(labels), "assignees": list(assignees[:MAX_ASSIGNEES])}
            reply = self._request("POST", url, json=plain | routed, expected=(403, 422))
            if reply.is_success:
                return _issue(self._json(reply))
            # Somebody who has left the team must not cost it the issue.
            say(f"Warning: the tracker refuses the settings' labels or assignees ({reply.status_code}). Check them.")
        return _issue(self._json(self._request("POST", url, json=plain)))

    def _label_keys(self, names: Sequence[str]) -> list[str | int]:
        """GitHub takes names, and makes the labels that it lacks. Gitea takes ids."""
        if self._settings.kind != "gitea":
            return list(names)
        ids = {label["name"].lower(): label["id"] for label in self._list("labels")}
        for name in names:
            if name.lower() not in ids:
                label = {"name": name, "color": LABEL_COLOUR}
                made = self._request("POST", f"{self._repository}/labels", json=label, expected=(403,))
                if made.is_success:
                    ids[name.lower()] = self._json(made)["id"]
        return [ids[name.lower()] for name in names if name.lower() in ids]

    def edit(self, number: int, body: str, is_open: bool | None) -> None:
        state = {} if is_open is None else {"state": "open" if is_open else "closed"}
        self._request("PATCH", f"{self._repository}/issues/{number}", json={"body": body, **state})

    def comments(self, number: int) -> list[str]:
        return [comment.get("body") or "" for comment in self._list(f"issues/{number}/comments")]

    def comment(self, number: int, body: str) -> None:
        self._request("POST", f"{self._repository}/issues/{number}/comments", json={"body": body})

    def _list(self, path: str, **filters: str) -> Iterator[dict[str, Any]]:
        # Not the Link header's own address: behind a proxy it can name another host, which must not get the token.
        for page in itertools.count(1):
            reply = self._request("GET", f"{self._repository}/{path}", params={**filters, **self._page, "page": page})
            items = self._json(reply)
            yield from items
            # Gitea's list of labels has no such header.
            if "next" not in reply.links and not (path == "labels" and items):
                return

    def _request(self, method: str, url: str, expected: tuple[int, ...] = (), **options: Any) -> httpx.Response:
        """Only a rate-limited request is sent again. After a lost reply, the caller must look before it retries."""
        reply = self._send(method, url, options)
        if (wait := _rate_limit_wait(reply)) is not None and wait <= MAX_WAIT_SECONDS:
            time.sleep(wait)
            reply = self._send(method, url, options)
        name, status = self._settings.repository, reply.status_code
        if _rate_limit_wait(reply) is not None:
            raise OpwatchError(f"The tracker is limiting requests for {name}. The next run will catch up.")
        if reply.is_success or status in expected:
            return reply
        if status in (401, 403):
            raise InputError(
                f"The tracker refuses the token in {self._settings.token_env} ({status}). "
                f"Give one that may write issues in {name}."
            )
        if status in (404, 410) or reply.is_redirect:
            raise InputError(
                f"The tracker has no issues for {name} ({status}). "
                "Check tracker.repository, and that the token can see it."
            )
        raise OpwatchError(f"The tracker answers {status} for {name}. The next run will catch up.")

    def _send(self, method: str, url: str, options: dict[str, Any]) -> httpx.Response:
        try:
            # A write that followed a 301 would become a read, and seem to succeed.
            return httpx.request(
                method, url, headers=self._headers, timeout=30, follow_redirects=method == "GET", **options
            )
        except httpx.HTTPError as error:
            raise OpwatchError(
                f"Cannot reach the tracker at {url} ({type(error).__name__}). Check tracker.url and the network."
            ) from None

    def _json(self, reply: httpx.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise InputError(
                f"{self._repository} does not answer like {self._settings.kind}. Check tracker.url."
            ) from None


def _api_root(settings: TrackerSettings) -> str:
    suffix = "/api/v1" if settings.kind == "gitea" else ""
    return (settings.url or "https://api.github.com").removesuffix(suffix) + suffix


def _issue(item: dict[str, Any]) -> Issue:
    closed = item.get("closed_at")
    return Issue(
        number=item["number"],
        url=item["html_url"],
        body=(item.get("body") or "").replace("\r\n", "\n"),
        is_open=item["state"] == "open",
        labels=tuple(each if isinstance(each, str) else each.get("name", "") for each in item.get("labels") or ()),
        not_planned=item.get("state_reason") == "not_planned",
        closed_at=datetime.datetime.fromisoformat(closed).astimezone(datetime.UTC) if closed else None,
    )


def _rate_limit_wait(reply: httpx.Response) -> float | None:
    if reply.status_code not in (403, 429):
        return None
    if reply.headers.get("retry-after", "").isdecimal():
        return float(reply.headers["retry-after"])
    if reply.headers.get("x-ratelimit-remaining") == "0" and reply.headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, float(reply.headers["x-ratelimit-reset"]) - time.time())
    return 60.0 if reply.status_code == 429 else None
