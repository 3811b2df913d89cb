import os
from pathlib import Path

import pytest

from deploy import servers
from opwatch import locations
from tests.support.builds import LATEST, obtain
from tests.support.repository import Sources


@pytest.fixture(scope="session")
def _source_cache(tmp_path_factory, _environment):
    """The wheel, a cache of this test run's own, and a folder that has ccache and nothing else."""
    wheel, folder = Path(obtain(LATEST).library).parent, tmp_path_factory.mktemp("source-builds")
    for name in ("cache", "bin"):
        (folder / name).mkdir()
    (folder / "bin/ccache").symlink_to(servers.programs() / "ccache")
    for shared in ("bytecode", "airflow"):
        (locations.cache() / shared).mkdir(exist_ok=True)
        (folder / "cache" / shared).symlink_to(locations.cache() / shared)
    return wheel, folder / "cache", folder / "bin"


@pytest.fixture
def sources(_source_cache, monkeypatch):
    wheel, cache, programs = _source_cache
    monkeypatch.setenv("OPWATCH_CACHE", str(cache))
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    made = Sources("upstream", wheel)
    made.configure()
    return made
