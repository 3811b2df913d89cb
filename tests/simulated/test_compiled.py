"""A longer compile and a new graph break, from the night that finds them to the one that clears them."""

import pytest

from opwatch.catalog import files
from opwatch.catalog.catalog import Catalog
from opwatch.pipeline.workspace import Workspace
from opwatch.verdicts.metrics import COMPILER_METRICS
from tests.support.commands import branch

pytestmark = pytest.mark.quick

CASES = '[{"op": "conv_block", "compile": true}, {"op": "transformer_block"}]'


@pytest.fixture
def site(site, monkeypatch, tmp_path):
    monkeypatch.setattr(Catalog, "suite", lambda *_: files.read(CASES))
    (tmp_path / "opwatch.toml").write_text(branch("v1", "release.whl", "night-{date}.whl", flavor="cpu_mkl"))
    return site


@pytest.mark.parametrize(
    ("fault", "metric", "words"),
    [
        ("compiles slowly", "compile", ["x as long to compile", " s", '"compile":true']),
        ("breaks its graph", "graph_breaks", ["conv_block has new graph breaks: 1", "`named by the probe`"]),
    ],
)
def test_each_is_a_finding_that_blocks_the_gate_until_it_recovers(site, fault, metric, words):
    (alarm,) = site.night(conv_block=fault).runs[0].alarms
    assert (alarm["metric"], alarm["stage"], alarm["cause_name"]) == (metric, "confirm", "the compiling of conv_block")
    assert [word for word in words if word not in site.issue_files()[0].read_text()] == []
    stored = Workspace().store.read("comparisons")
    assert {row["op"] for row in stored if row["metric"] in COMPILER_METRICS} == {"conv_block"}
    assert site.gate() == (1, ["open"])
    assert site.nightly().runs[0].reused
    site.night()
    site.night()
    assert (site.issues()[0][0], site.gate()[0]) == ("closed", 0)
