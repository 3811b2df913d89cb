"""A simulated site whose branch compares two interpreters, on cases that load files of the team's own."""

from pathlib import Path

from opwatch.builds.build import Pin
from opwatch.catalog import files, models, workloads
from opwatch.catalog.catalog import Catalog
from opwatch.identity import short_hash
from tests.support.commands import branch
from tests.support.simulation import SimulatedLab
from tests.support.site import Site

HERE = Path("/proc/self/cwd")  # stored cases have absolute paths, and this one suits the folder of any test
FILES = {
    "ranking.py": "import layers\ndef bench_rank(): ...\ndef bench_sort(): ...\n",
    "layers.py": "WIDTH = 8\n",
    "input.npy": "an array",
    "net-symbol.json": "{}",
}
BASE, NEXT = "base/bin/python", "next/bin/python"


class InterpreterLab(SimulatedLab):
    """Each build says which `framework` and which other `packages` it has."""

    def pin(self, text, folder=None, recipe=None, tokens=None, added=()):
        framework = short_hash(self.builds[text]["framework"])
        key = short_hash(framework, self.builds[text].get("packages"))
        return Pin(kind="interpreter", source=text, key=key, framework_key=framework)

    def obtain(self, pin, shared):
        pin.require_key(self.pin(pin.source).key)
        return super().obtain(pin, shared)


class OwnFilesSite(Site):
    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.lab, self.folder = InterpreterLab(), HERE
        self.lab.builds = {BASE: {"framework": "1.0"}, NEXT: {"framework": "2.0"}}
        for name, text in FILES.items():
            Path(name).write_text(text)
        monkeypatch.setattr(Catalog, "suite", lambda *_: self.cases())

    def cases(self):
        rule = f"file:{HERE}/input.npy"
        operators = f"""[
            {{"op": "exp", "inputs": {{"data": [4]}}, "backward": false}},
            {{"op": "relu", "inputs": {{"data": [4]}}, "backward": false, "values": {{"data": "{rule}"}}}}
        ]"""
        model = models.read("net-symbol.json", {}, self.folder)
        return [*files.read(operators), *workloads.read(f"{self.folder}/ranking.py"), model]

    def configure(self, more=""):
        Path("opwatch.toml").write_text('suite = "quick"\n' + more + branch("v1", BASE, NEXT))

    def commit(self, **behaviours):
        """A day passes, and the candidate's packages are upgraded."""
        self.days_ago -= 1
        self.lab.builds[NEXT] = {"framework": "2.0", "packages": self.days_ago, **behaviours}
