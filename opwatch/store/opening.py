"""The store that the settings name."""

from pathlib import Path

from opwatch import locations
from opwatch.settings import StoreSettings, find, load
from opwatch.store.backend import Folder
from opwatch.store.tables import Store


def open_store(settings: StoreSettings, config: Path) -> Store:
    if settings.url.lower().startswith("s3://"):
        from opwatch.store.s3 import Bucket  # boto3 is slow to import

        return Store(Bucket(settings.url, settings.endpoint))
    return Store(
        Folder(config.parent / Path(settings.url).expanduser() if settings.url else locations.home() / "store")
    )


def configured_store(config: Path | None) -> Store:
    path = find(config)
    return open_store(load(path).store, path)
