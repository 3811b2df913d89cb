"""A slower kernel that the host's part of a call hides, from the night that finds it to the one that clears it."""

import pytest

from opwatch.catalog.catalog import Catalog
from opwatch.measure import gpu, requirements
from opwatch.pipeline.workspace import Workspace

pytestmark = pytest.mark.quick


def test_it_is_a_finding_of_its_own_and_only_cases_on_a_gpu_have_that_metric(site, monkeypatch):
    suite = [case.but(ctx="cpu" if case.op == "tanh" else "gpu") for case in Catalog.suite()]
    monkeypatch.setattr(Catalog, "suite", lambda *_: suite)
    monkeypatch.setattr(gpu, "find", lambda *_: None)
    monkeypatch.setattr(requirements, "require_device", lambda *_, **__: None)
    assert [(row["op"], row["metric"]) for row in site.night(exp="slow kernel").runs[0].alarms] == [("exp", "device")]
    assert "x slower on the GPU itself" in site.issue_files()[0].read_text()
    judged = {row["op"] for row in Workspace().store.read("comparisons") if row["metric"] == "device"}
    assert judged == {case.op for case in suite} - {"tanh"}
    assert site.gate() == (1, ["open"])
    assert site.nightly().runs[0].reused
    site.night()
    site.night()
    assert (site.issues(), site.gate()[0]) == ([("closed", ["exp"])], 0)
