"""A simulated night of a branch of each framework, in which each has one slow operator."""

from pathlib import Path

from opwatch.builds.build import Build
from opwatch.pipeline import workspace
from tests.support.commands import branch
from tests.support.simulation import SimulatedLab
from tests.support.stages import run_night


def run_a_night(monkeypatch):
    lab = SimulatedLab()
    lab.builds = {"old.whl": {}, "new.whl": {"exp": 2, "torch.exp": 2}}
    monkeypatch.setattr(workspace, "Lab", lambda: lab)
    monkeypatch.setattr(Build, "prove_flavor", lambda *_: None)  # a simulated build has only one
    watched = (("v1", "mkl"), ("v1", "native"), ("v2", "cpu_mkl"), ("v2", "cpu_generic"))
    tables = "".join(branch(name, "old.whl", "new.whl", flavor) for name, flavor in watched)
    Path("opwatch.toml").write_text('suite = "quick"\ncategories = ["unary"]\n' + tables)
    return run_night(None)
