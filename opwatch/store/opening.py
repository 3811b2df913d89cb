"""The folder or bucket that the settings name."""

from pathlib import Path

from opwatch import locations
from opwatch.settings import StoreSettings, find, load
from opwatch.store.backend import Backend, Folder


def open_backend(settings: StoreSettings, config: Path) -> Backend:
    if settings.url.lower().startswith("s3://"):
        from opwatch.store.s3 import Bucket  # boto3 is slow to import

        return Bucket(settings.url, settings.endpoint)
    return Folder(config.parent / Path(settings.url).expanduser() if settings.url else locations.home() / "store")


def configured_backend(config: Path | None) -> Backend:
    path = find(config)
    return open_backend(load(path).store, path)
