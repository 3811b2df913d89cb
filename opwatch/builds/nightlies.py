"""Wheels on a project's own server, such as PyTorch's nightlies: finding one by a pattern, and its dependencies."""

import contextlib
import fnmatch
import glob
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from opwatch.builds import arguments, downloads
from opwatch.builds.build import Pin
from opwatch.errors import InputError
from opwatch.packages.installer import Indexes


def expanded(text: str, folder: Path) -> str:
    """For a wheel with `*` in its name, the one of the highest version that fits. Any other BUILD stays as it is."""
    place, _, pattern = text.rpartition("/")
    if "*" not in pattern or not pattern.lower().endswith(".whl"):
        return text
    if "://" in text.removeprefix("file://"):
        listed = _links(place, pattern.partition("-")[0])
    else:
        listed = {path.name: str(path) for path in arguments.path_of(text, folder).parent.glob("*.whl")}
    versions = {}
    for name in fnmatch.filter(listed, glob.escape(unquote(pattern)).replace("[*]", "*")):
        with contextlib.suppress(InvalidWheelFilename):
            versions[name] = parse_wheel_filename(name)[1]
    if not versions:
        raise InputError(
            f"There is no wheel like {arguments.shown(text)}. Check the pattern. An index may list only its last weeks."
        )
    return listed[max(sorted(versions), key=versions.__getitem__)]


def own_index(pin: Pin) -> Indexes:
    """Where a wheel came from. Its folder on a server is an index, or else is a project's page in one."""
    place, _, name = pin.source.rpartition("/")
    if pin.kind == "wheel":
        return [("find-links", place)]
    if pin.kind != "url":
        return []
    return [("extra-index-url", place.removesuffix(f"/{canonicalize_name(name.partition('-')[0])}"))]


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.addresses: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (address := dict(attrs).get("href")):
            self.addresses.append(address)


def _links(place: str, project: str) -> dict[str, str]:
    """The address of each file, by its name: from the project's page in an index, or else from the folder's listing."""
    for page in (f"{place}/{canonicalize_name(project)}/", f"{place}/"):
        with contextlib.suppress(InputError), downloads.opened(page) as reply:
            links = _Links(reply.read().decode(errors="replace")).addresses
            addresses = (urljoin(page, link).partition("#")[0] for link in links)
            return {unquote(urlsplit(address).path.rpartition("/")[2]): address for address in addresses}
    return {}
