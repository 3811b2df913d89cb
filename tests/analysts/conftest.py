import pytest

from opwatch.store.backend import Folder
from opwatch.store.tables import Store
from tests.support import stored


@pytest.fixture(scope="session")
def _generated(tmp_path_factory):
    home = tmp_path_factory.mktemp("analysts")
    stored.fill(Store(Folder(home / "store")))
    return home


@pytest.fixture
def generated(_generated, tmp_path):
    """The generated store, as this folder's own. Tests don't write to it."""
    (tmp_path / ".opwatch").mkdir()
    (tmp_path / ".opwatch/store").symlink_to(_generated / "store")
    return _generated / "store"
