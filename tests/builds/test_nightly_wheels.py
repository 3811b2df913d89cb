"""PyTorch's nightlies, on a local index with the real one's traits.

It answers 403 for a missing file and for a literal plus sign, lists each project's files on a page of its own, and is
the only place that has the Triton which its wheels need.
"""

import datetime
from pathlib import Path
from urllib.parse import quote

import pytest

from opwatch.builds import downloads, nightlies, pins
from opwatch.errors import InputError
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.packages import installer
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.dates import now
from opwatch.pipeline.night.plan import NightRequest, draft_runs
from opwatch.pipeline.workspace import Workspace
from tests.support import indexes
from tests.support.commands import ROOT, branch, rows

pytestmark = pytest.mark.quick
TAG, TRITON = "cp311-cp311-manylinux_2_28_x86_64", "3.6.0+git9844da95"


class LikeS3(indexes.Files):
    def send_head(self):
        if "+" in self.path or not Path(self.translate_path(self.path)).exists():
            return self.send_error(403)
        return super().send_head()


def publish(folder, name, version, requires=(), tag=TAG):
    wheel = indexes.wheel(Path("site/whl", folder), name, version, requires=requires, tag=tag)
    (wheel.parent / name).mkdir(exist_ok=True)
    with (wheel.parent / name / "index.html").open("a") as page:
        page.write(f'<a href="/whl/{folder}/{quote(wheel.name)}#sha256={downloads.file_hash(wheel)}">{wheel.name}</a>')


def nightly(days_ago, release="2.8.0", requires=()):
    day = now().date() - datetime.timedelta(days_ago)
    publish("nightly/cpu", "torch", f"{release}.dev{day:%Y%m%d}+cpu", requires)
    return day


@pytest.fixture(autouse=True)
def server(_nothing_installed, monkeypatch):
    """The settings are the manual's, with this server in place of PyTorch's."""
    indexes.forget_this_hosts_mirrors(monkeypatch)
    indexes.publish("site/pypi", "numpy", "2.0")
    publish("cpu", "torch", "2.7.0+cpu")
    with indexes.serving("site", handler=LikeS3) as address:
        example = (ROOT / "docs/pytorch.md").read_text().partition("```toml\n")[2].partition("```")[0]
        Path("opwatch.toml").write_text(example.replace("https://download.pytorch.org", f"http://{address}"))
        assert "https://" not in Path("opwatch.toml").read_text()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{address}/pypi")
        yield address


def tonight():
    (draft,) = draft_runs(Workspace(), "night", NightRequest(), "nightly")
    return draft.problem or draft.plan.pins["candidate"].source


def test_a_night_that_starts_before_its_wheel_takes_the_one_before_and_no_older():
    nightly(2)
    assert "There is no wheel like" in str(tonight())
    yesterday = nightly(1)
    assert f"dev{yesterday:%Y%m%d}" in tonight()
    today = nightly(0)
    assert f"dev{today:%Y%m%d}" in tonight()


def test_a_backfill_crosses_a_release_and_passes_over_what_is_no_longer_listed():
    first, last = nightly(3, "2.9.0"), nightly(1, "2.10.0")
    planned = rows("backfill", "--branch", "torch", "--from", first, "--to", last, "--dry-run")
    assert [night["status"] for night in planned] == ["to measure", "no build", "to measure"]
    assert ("2.10.0.dev" in planned[0]["build"], "2.9.0.dev" in planned[2]["build"]) == (True, True)


def test_a_pattern_takes_the_highest_version_in_a_folder_too():
    for version in ("2.9.0", "2.10.0"):
        indexes.wheel("wheels [new]", "torch", version)
    assert nightlies.expanded("wheels [new]/torch-*.whl", Path.cwd()).endswith("torch-2.10.0-py3-none-any.whl")


def test_a_nightlys_triton_comes_from_its_own_index():
    day = nightly(0, requires=[f"triton=={TRITON}", "numpy"])
    publish("nightly/cpu", "triton", TRITON)
    pin, made = Branch(Workspace(), "torch").on("cpu_mkl", day), Path("made").absolute()
    FRAMEWORKS["torch"].install(str(downloads.kept(pin.key)), made, False, nightlies.own_index(pin))
    assert TRITON in (installer.packages(made) / "triton.py").read_text()


def test_the_index_has_the_releases_that_pip_users_run():
    for version in ("2.0.1", "2.1.1", "2.2.0", "2.5.0"):
        indexes.publish("site/pypi", "torch", version)
    indexes.publish("site/pypi", "numpy", "1.26")
    Path("opwatch.toml").write_text(branch("pip", "pypi:torch<2.2", "pypi:torch", "cpu_mkl"))
    pip = Branch(Workspace(), "pip")
    oldest, newest = pip.baseline("cpu_mkl"), pip.head("cpu_mkl").pin
    assert [each.source for each in pins.releases_between(oldest, newest)] == ["pypi:torch==2.2.0"]
    made = Path("made").absolute()
    FRAMEWORKS["torch"].install(oldest.source, made, False)
    assert [path.name for path in sorted(installer.packages(made).glob("*.dist-info"))] == [
        "numpy-1.26.dist-info",
        "torch-2.1.1.dist-info",
    ]
    with pytest.raises(InputError, match=r"older than 2\.1"):
        Workspace().pin("pypi:torch==2.0.1")
