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


@pytest.fixture(scope="session")
def _varied(tmp_path_factory):
    store = Store(Folder(root := tmp_path_factory.mktemp("varied") / "store"))
    stored.fill(store)
    stored.add_other_runs(store)
    stored.add_two_lives(store)
    return root


@pytest.fixture
def varied(_varied, tmp_path):
    """The generated store, with every other kind of run and a second branch. Tests don't write to it."""
    (tmp_path / ".opwatch").mkdir()
    (tmp_path / ".opwatch/store").symlink_to(_varied)
    return _varied
