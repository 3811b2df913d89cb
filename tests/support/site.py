"""A team's installation on the simulated lab: one branch of nightly wheels, a calendar, and the commands."""

import contextlib
import datetime
import json
import re
import time
import types
from pathlib import Path

import pytest
from typer.testing import CliRunner

from opwatch.catalog import files
from opwatch.catalog.catalog import Catalog
from opwatch.cli.main import make_app
from opwatch.errors import OpwatchError
from opwatch.pipeline import dates, workspace
from opwatch.pipeline.night import closing
from opwatch.pipeline.run import engine, failures, screen
from tests.support import stages
from tests.support.builds import cases
from tests.support.commands import branch, section
from tests.support.simulation import SimulatedLab

OPS = ("exp", "tanh", "relu", "sigmoid")
# With these, one unknown timing stays under the default limit, as it would in a real suite.
STEADY = ("abs", "cos", "log", "sin", "sqrt", "square")
GATE = ("gate", "--branch", "v1")


class Site:
    def __init__(self, monkeypatch, seed=0):
        self.lab, self.days_ago = SimulatedLab(seed), 90
        self.lab.builds["release.whl"], self.baseline, self.head = {}, "release.whl", None
        suite = [case.but(backward=False) for case in files.read(cases(*OPS, *STEADY))]
        monkeypatch.setattr(Catalog, "suite", lambda *_: suite)
        monkeypatch.setattr(screen, "BUNDLE_CASES", 1)  # each category stands for a large one
        monkeypatch.setattr(workspace, "Lab", lambda: self.lab)
        monkeypatch.setattr(dates, "time", types.SimpleNamespace(time=lambda: time.time() - self.days_ago * 86400))
        self.configure()

    @property
    def today(self):
        return dates.now().date()

    def set_clock(self, date):
        """To late in that day, whenever the test runs. Or what a stored night of that day did may lie in the future."""
        evening = datetime.datetime.combine(date, datetime.time(23), datetime.UTC)
        self.days_ago += (dates.now() - evening) / datetime.timedelta(days=1)

    def configure(self, *rules, verdicts=None, **measure):
        """A rule lasts for 30 days unless it says otherwise."""
        usual = {"reason": "Agreed", "until": str(self.today + datetime.timedelta(30))}
        tables = section("verdicts", verdicts or {}) + section("measure", measure)
        tables += "".join(section("[rules]", usual | rule) for rule in rules)
        Path("opwatch.toml").write_text(tables + branch("v1", self.baseline, "night-{date}.whl"))

    def commit(self, **behaviours):
        """A day passes, and has a new wheel. `id` makes it the same build as another with that id."""
        self.days_ago -= 1
        self.head = f"night-{self.today:%Y%m%d}.whl"
        self.lab.builds[self.head] = behaviours

    def night(self, **behaviours):
        self.commit(**behaviours)
        return self.nightly()

    def release(self):
        """The head becomes the baseline."""
        self.baseline = self.head
        self.configure()

    @contextlib.contextmanager
    def failing(self, name):
        """The step of that name fails, in a run or after all runs."""
        perform, close = engine.perform, closing.perform

        def fail(folder):
            with failures.recorded(folder, name):
                raise OpwatchError("planted")

        def perform_or_fail(place, plan, step, *rest):
            return fail(place.staging(plan.run)) if step.name == name else perform(place, plan, step, *rest)

        def close_or_fail(place, night, step):
            return fail(place.staging(night.night)) if step == name else close(place, night, step)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(engine, "perform", perform_or_fail)
            patch.setattr(closing, "perform", close_or_fail)
            yield

    @contextlib.contextmanager
    def clock_ahead(self):
        """By a year. The head has a wheel under that date too."""
        self.days_ago -= 365
        self.lab.builds[f"night-{self.today:%Y%m%d}.whl"] = {"id": self.head, **self.lab.builds[self.head]}
        yield
        self.days_ago += 365

    def nightly(self, leave_out=("prune", "report", "status"), **request):
        return stages.run_night(None, leave_out, **request)

    def run(self, *arguments):
        """A command's exit status, and all that it printed."""
        done = CliRunner().invoke(make_app(arguments[0]), list(arguments))
        if isinstance(done.exception, OpwatchError):
            return done.exception.exit_status, str(done.exception)
        if done.exception and not isinstance(done.exception, SystemExit):
            raise done.exception
        return done.exit_code, done.stdout

    def gate(self, *flags):
        """Its exit status, and the status of each reason but the run's own."""
        status, rows = self.gate_rows(*flags)
        return status, sorted(row["status"] for row in rows if row["status"] != "measured")

    def gate_rows(self, *flags):
        status, printed = self.run(*GATE, *flags, "--format", "json")
        assert printed.startswith("["), printed
        return status, json.loads(printed)

    def blocking(self):
        return [(row["op"], row["reason_kind"]) for row in self.gate_rows()[1] if row["blocks"]]

    def compare_status(self):
        return self.run("compare", self.baseline, self.head)[0]

    def gate_text(self, *flags):
        return self.run(*GATE, *flags)[1]

    def accept(self, op, *flags):
        """All that the gate holds against this operator."""
        names = re.findall(rf"\b{op} data.*opwatch accept (\w+)", self.gate_text())
        status, printed = self.run("accept", *names, "--reason", "Known", *flags)
        assert status == 0, printed
        return printed

    def events(self):
        stored = sorted(workspace.Workspace().store.read("findings"), key=lambda event: event["at"])
        return [(event["op"], event["event"]) for event in stored if event["event"] != "filed"]

    def issue_files(self):
        return sorted(Path(".opwatch/issues").glob("*.md"))

    def issues(self):
        """Each one's state, and the operators in its table."""
        texts = [path.read_text() for path in self.issue_files()]
        return [(re.search("State: (.*)", text)[1], [op for op in OPS if f"| `{op}` |" in text]) for text in texts]

    def comments(self, number):
        return workspace.Workspace().tracker().comments(number)

    def mute(self, number):
        file = self.issue_files()[number - 1]
        file.write_text(re.sub("State: .*", "State: not planned", file.read_text(), count=1))
