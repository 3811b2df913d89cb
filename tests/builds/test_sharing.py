from pathlib import Path

import pytest

from opwatch.builds import pins
from opwatch.builds.cache import environments
from opwatch.builds.cache.sharing import SharedBuilds
from opwatch.store.backend import Folder
from tests.support.builds import OLD_NATIVE


@pytest.mark.acceptance
def test_a_build_reaches_another_host_through_the_store_unless_it_fails_its_hash(monkeypatch, capsys):
    store, pin = Folder(Path("store").absolute()), pins.pin(OLD_NATIVE, Path())
    made = environments.obtain(pin, SharedBuilds(store))
    monkeypatch.setenv("OPWATCH_CACHE", "second")
    with monkeypatch.context() as patch:
        patch.setattr("opwatch.packages.installer.install", pytest.fail)
        fetched = environments.obtain(pin, SharedBuilds(store))
    assert (fetched.id, Path(fetched.library).is_relative_to(Path("second").absolute())) == (made.id, True)

    piece = next(store.local_path(key) for key in store.files("builds") if not key.endswith("index"))
    piece.write_bytes(b"X" + piece.read_bytes()[1:])
    Path(fetched.library).write_text("damaged here too")
    capsys.readouterr()
    assert environments.obtain(pin, SharedBuilds(store)).id == made.id
    said = capsys.readouterr().err
    assert ("is damaged" in said, f"{piece.name} does not match its hash" in said) == (True, True)
    assert SharedBuilds(store).download(piece.parent.name, Path("third"))
