"""Wheels named by URL. They are kept by content, since the file behind a URL can change."""

import contextlib
import netrc
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

import httpx

from opwatch import locations
from opwatch.builds.contents import file_hash
from opwatch.credentials import without_credentials
from opwatch.errors import InputError, OpwatchError
from opwatch.identity import short_hash

_PASSING = (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_EARLY, httpx.codes.TOO_MANY_REQUESTS)


def public(url: str) -> str:
    """The URL without the parts that can hold credentials."""
    parts = urlsplit(url)
    return without_credentials(f"{parts.scheme}://{parts.netloc}{parts.path}")


def kept(key: str) -> Path | None:
    return next((locations.cache() / "wheels" / key).glob("*.whl"), None)


def fetch(url: str) -> Path:
    """The wheel at `url`, downloaded unless the server says that it is the one seen before."""
    name = Path(unquote(urlsplit(url).path)).name
    if not name.endswith(".whl"):
        raise InputError(f"{public(url)} is not a wheel. Give a URL whose path ends in .whl.")
    with opened(url) as reply:
        return _save(reply, public(url), name)


@contextlib.contextmanager
def opened(url: str) -> Iterator[httpx.Response]:
    """The reply, if it is a success."""
    parts = urlsplit(url)
    encoded = parts._replace(path=parts.path.replace("+", "%2B")).geturl()  # S3 would take a plus sign for a space
    try:
        with httpx.stream("GET", encoded, auth=_login(parts), follow_redirects=True, timeout=60) as reply:
            if reply.is_server_error or reply.status_code in _PASSING:
                raise OpwatchError(
                    f"Cannot download {public(url)} now: the server answers {reply.status_code}. Try again later."
                )
            if reply.status_code != 200:
                kind = InputError if reply.is_client_error else OpwatchError
                raise kind(
                    f"There is no wheel at {public(url)}: the server answers {reply.status_code}. Check the URL."
                )
            yield reply
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise OpwatchError(
            f"Cannot download {public(url)} ({type(error).__name__}). Check the URL and network."
        ) from None


def _login(parts: SplitResult) -> httpx.Auth | None:
    """From ~/.netrc, as for pip, unless the address has its own."""
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        return None if parts.username else httpx.NetRCAuth(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"))
    return None


def _save(reply: httpx.Response, url: str, name: str) -> Path:
    wheels = locations.cache() / "wheels"
    wheels.mkdir(parents=True, exist_ok=True)
    version = reply.headers.get("etag")
    seen = wheels / f"seen-{short_hash(url, version)}"
    if version and seen.exists() and (wheel := kept(seen.read_text())):
        return wheel
    with tempfile.NamedTemporaryFile(dir=wheels) as partial:
        partial.writelines(reply.iter_bytes())
        partial.flush()
        key = file_hash(Path(partial.name))[:16]
        (wheels / key).mkdir(exist_ok=True)
        if not kept(key):
            (wheels / key / name).hardlink_to(partial.name)
    seen.write_text(key)
    return next((wheels / key).glob("*.whl"))
