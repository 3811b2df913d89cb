"""Requests to GitHub's or Gitea's API: its address, redirects, pages and rate limits. The token goes nowhere else."""

import datetime
import os
import re
import time
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx

from opwatch.errors import InputError, OpwatchError
from opwatch.progress import printable
from opwatch.settings import TrackerSettings

# For the servers that GitHub runs. An Enterprise Server is asked for no version, and answers in one that it has.
GITHUB_VERSION = "2026-03-10"
MAX_WAIT_SECONDS = 90  # for a rate limit to lift; a longer one is left to the next run
UNSTATED_WAIT_SECONDS = 60.0  # what GitHub asks for when a limit names no time
MAX_REDIRECTS = 5
WARNING_DAYS = 14  # before a token expires: enough to outlast a holiday
REDIRECTS = (301, 302, 303, 307, 308)


class Reply(NamedTuple):
    url: str  # that answered, after any redirects
    status: int
    headers: httpx.Headers
    data: Any  # None unless it is JSON
    next_page: str | None

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)

    @property
    def message(self) -> str:
        return str(self.data.get("message") or "") if isinstance(self.data, dict) else ""


class Api:
    def __init__(self, settings: TrackerSettings) -> None:
        token = os.environ.get(settings.token_env, "").strip()
        if not token or not (token.isascii() and token.isprintable()):
            raise InputError(
                f"{settings.token_env} holds no token. Export one that may write issues in {settings.repository}."
            )
        self._settings, self._token = settings, token
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        self._asks_for_version = settings.kind == "github" and _hosted_site(settings) is not None
        if self._asks_for_version:
            self._headers["X-GitHub-Api-Version"] = GITHUB_VERSION

    @cached_property
    def repository(self) -> str:
        """The address of the repository in the settings."""
        addresses = [f"{root}/repos/{self._settings.repository}" for root in _roots(self._settings)]
        for address in addresses if len(addresses) > 1 else ():
            reply = self._follow("GET", address, {})
            if reply.is_success and reply.data:
                return address
            if reply.status not in (404, 406, *REDIRECTS) and not reply.is_success:
                raise self.error(reply)
        return addresses[0]

    def request(self, method: str, url: str, expected: Collection[int] = (), **options: Any) -> Reply:
        """Raises unless the reply is a success or its status is `expected`."""
        reply = self.send(method, url, **options)
        if reply.is_success or reply.status in expected:
            return reply
        raise self.error(reply)

    def pages(self, url: str, **query: str | int) -> Iterator[Reply]:
        """Ends with the last page, or with a reply that is no success."""
        size = {"limit": 50} if self._settings.kind == "gitea" else {"per_page": 100}
        params: dict[str, str | int] = query | size
        asked = []
        while params not in asked:
            asked.append(params)
            yield (reply := self.send("GET", url, params=params))
            if not (reply.is_success and reply.next_page):
                return
            # The link's query holds GitHub's cursor. Its host can be another, which must not get the token.
            params = dict(httpx.QueryParams(reply.next_page.partition("?")[2]))
        raise OpwatchError(f"The pages of {url} lead in a circle. Check tracker.url, and any proxy before it.")

    def send(self, method: str, url: str, **options: Any) -> Reply:
        """Only a redirected or rate-limited request is sent again. After a lost reply, the caller must look first."""
        reply = self._follow(method, url, options)
        if reply.is_success and reply.data is None:
            raise InputError(f"{url} does not answer like {self._settings.kind}. Check tracker.url.")
        return reply

    def error(self, reply: Reply) -> OpwatchError:
        """What a failure means when it concerns the whole repository."""
        name, answer = self._settings.repository, self.answer(reply)
        if reply.status in (401, 403):
            return InputError(
                f"The tracker refuses the token in {self._settings.token_env} ({answer}). "
                f"Give one that may write issues in {name}."
            )
        if reply.status in REDIRECTS:
            return InputError(
                f"The tracker redirects {reply.url} ({reply.status}) to an address that opwatch does not send the "
                "token to. Set tracker.url and tracker.repository to where the issues are now."
            )
        if reply.status in (404, 410):
            return InputError(
                f"The tracker has no issues for {name} ({answer}). "
                "Check tracker.repository, and that the token can see it."
            )
        return OpwatchError(f"The tracker answers {answer} for {name}. The next run will catch up.")

    def answer(self, reply: Reply) -> str:
        """The status, and the tracker's own reason if it gives one."""
        reason = printable(reply.message.replace(self._token, "***"))[:200].strip(" .")
        return f"{reply.status}: {reason}" if reason else str(reply.status)

    def retirement(self, *replies: Reply) -> str | None:
        """A warning, if any reply says that the version which opwatch asks for will end. Each endpoint says its own."""
        days = [printable(reply.headers["sunset"])[:40] for reply in replies if reply.headers.get("sunset")]
        if not (days and self._asks_for_version):
            return None
        return f"GitHub retires version {GITHUB_VERSION} of its API, which opwatch uses, on {days[0]}. Upgrade opwatch."

    def _follow(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        for _ in range(MAX_REDIRECTS):
            reply = self._send_within_limits(method, url, options)
            if not (target := _redirect_target(method, reply)):
                break
            url = target
        return reply

    def _send_within_limits(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        reply = self._send_once(method, url, options)
        if (wait := _rate_limit_wait(reply)) is not None and wait <= MAX_WAIT_SECONDS:
            time.sleep(wait)
            reply = self._send_once(method, url, options)
        if _rate_limit_wait(reply) is not None:
            raise OpwatchError(
                f"The tracker is limiting requests for {self._settings.repository}. The next run will catch up."
            )
        return reply

    def _send_once(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        try:
            # httpx would follow to any host, and would turn a redirected write into a read that seems to succeed.
            response = httpx.request(method, url, headers=self._headers, timeout=30, follow_redirects=False, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise OpwatchError(
                f"Cannot reach the tracker at {url} ({type(error).__name__}). Check tracker.url and the network."
            ) from None
        try:
            data = response.json()
        except ValueError:
            data = None
        return Reply(url, response.status_code, response.headers, data, response.links.get("next", {}).get("url"))


def _roots(settings: TrackerSettings) -> list[str]:
    """Where the API may be, the likeliest first. tracker.url can name the site or its API."""
    if settings.kind == "gitea":
        return [settings.url.removesuffix("/api/v1") + "/api/v1"]
    if site := _hosted_site(settings):
        return [f"https://api.{site}"]
    # An Enterprise Server has it under /api/v3. A proxy can have it at the top.
    return [settings.url] if urlsplit(settings.url).path.strip("/") else [f"{settings.url}/api/v3", settings.url]


def _hosted_site(settings: TrackerSettings) -> str | None:
    """The site's host name, if GitHub itself runs it."""
    url = (settings.url or "https://github.com").lower()
    hosted = re.fullmatch(r"https://(?:api\.|www\.)?(github\.com|[\w-]+\.ghe\.com)(?:/api/v3)?", url)
    return hosted[1] if hosted else None


def _redirect_target(method: str, reply: Reply) -> str | None:
    """Only on the same server. After 302 or 303 a write may have been made, so it is not sent again."""
    if reply.status not in (REDIRECTS if method == "GET" else (301, 307, 308)) or not reply.headers.get("location"):
        return None
    source = httpx.URL(reply.url)
    try:
        target = source.join(reply.headers["location"])
    except (httpx.InvalidURL, ValueError):
        return None
    same_server = (target.scheme, target.netloc, target.userinfo) == (source.scheme, source.netloc, source.userinfo)
    return str(target) if same_server else None


def _rate_limit_wait(reply: Reply) -> float | None:
    if reply.status not in (403, 429):
        return None
    if reply.headers.get("retry-after", "").isdecimal():
        return float(reply.headers["retry-after"])
    if reply.headers.get("x-ratelimit-remaining") == "0" and reply.headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0.0, float(reply.headers["x-ratelimit-reset"]) - time.time())
    # Only its words tell GitHub's secondary limit from a refused token.
    is_limit = reply.status == 429 or re.search(r"rate limit|abuse detection", reply.message, re.IGNORECASE)
    return UNSTATED_WAIT_SECONDS if is_limit else None


def expiry_remarks(headers: httpx.Headers, token_env: str) -> tuple[list[str], list[str]]:
    """What GitHub's headers say about the day on which the token expires: the facts, and the warnings."""
    facts, warnings = [], []
    if day := _day(headers.get("github-authentication-token-expiration", "")):
        expires = f"the token in {token_env} expires on {day}"
        facts.append(expires)
        if (day - datetime.datetime.now(datetime.UTC).date()).days <= WARNING_DAYS:
            warnings.append(f"{expires}, and then no issue can be filed. Replace it.")
    return facts, warnings


def _day(text: str) -> datetime.date | None:
    """The time after it ends in UTC or in an offset, depending on the token."""
    try:
        return datetime.date.fromisoformat(re.split(r"[ T]", text.strip())[0])
    except ValueError:
        return None
