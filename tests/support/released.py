"""The stores that the released commits wrote. tests/store/released/write.py says what happened in them."""

import datetime
import tarfile
from pathlib import Path

from tests.support.commands import ROOT
from tests.support.site import Site

RELEASES = {"48300cb": 1, "cd6aba7": 2, "0a36bf5": 3}  # the format that each wrote
STORE = Path(".opwatch/store")
FAULTS = {"exp": 2, "tanh": "wrong", "relu": "crashes"}


def unpack(commit, folder="."):
    """Returns the store's folder."""
    with tarfile.open(ROOT / f"tests/store/released/{commit}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / STORE


def site_of(commit, monkeypatch):
    """The installation on the day of that release's last night, with the wheels that it had."""
    dates = sorted(datetime.date.fromisoformat(path.name[:10]) for path in unpack(commit).glob("runs/*/*/*/*"))
    site = Site(monkeypatch)
    site.lab.builds["release.whl"] = {"sigmoid": "removed"}
    site.set_clock(dates[0] - datetime.timedelta(1))
    for faults in ({}, FAULTS, FAULTS):
        site.commit(**faults)
    site.days_ago -= 1
    return site


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
