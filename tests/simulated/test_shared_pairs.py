"""The screening tasks of small categories share their process pairs, and a fault still costs only its own category."""

import pytest

from opwatch.errors import OpwatchError
from opwatch.pipeline.run import engine, order, publish, screen
from opwatch.pipeline.run.order import Step
from tests.support import site as simulated
from tests.support import stages
from tests.support.site import Site

pytestmark = pytest.mark.quick


class KilledError(BaseException):
    pass


@pytest.fixture
def site(monkeypatch):
    """Its categories are activation, reduction and sorting with a case each, and unary with three."""
    monkeypatch.setattr(simulated, "OPS", ("relu", "sum", "sort", "exp", "tanh", "abs"))
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    monkeypatch.setattr(screen, "BUNDLE_CASES", 4)
    return site


def fail_with(site, monkeypatch, op, error):
    measure = site.lab.measure

    def measure_or_fail(builds, cases, *rest):
        if any(case.op == op for case in cases):
            raise error
        return measure(builds, cases, *rest)

    monkeypatch.setattr(site.lab, "measure", measure_or_fail)


def judged(summary):
    return sorted(row["op"] for row in summary.runs[0].comparisons if row["metric"] == "time")


def test_a_night_starts_pairs_for_each_bundle_and_counts_their_time_once(site):
    site.commit()
    workspace, night, (plan,) = stages.plan(None)
    assert screen.bundles(plan) == [["activation", "reduction", "sorting"], ["unary"]]
    summary = stages.finish(workspace, night, [plan], leave_out=("report", "prune", "status"))
    assert (summary.missing, len(judged(summary)), site.lab.pairs) == ([], 6, 2 * 4)
    assert workspace.store.run(plan.address)["measure_seconds"] == pytest.approx(2 * 4 + 6 * 4 * 0.05)


def test_the_score_counts_a_shared_pair_as_one_observation(site, monkeypatch):
    pairs = {}

    def note_pairs(verdicts, by_pair):
        pairs.update((row["op"], set(by_pair(row))) for row in verdicts if row["metric"] == "time")
        return []

    monkeypatch.setattr(publish, "scores", note_pairs)
    site.night()
    assert pairs["relu"] == pairs["sum"] == pairs["sort"]
    assert pairs["relu"].isdisjoint(pairs["exp"])


def test_a_category_that_fails_costs_the_others_of_its_bundle_nothing(site, monkeypatch):
    fail_with(site, monkeypatch, "sum", OpwatchError("planted"))
    summary = site.night()
    assert summary.missing == ["v1 mkl: benchmark_reduction: planted"]
    assert judged(summary) == ["abs", "exp", "relu", "sort", "tanh"]


def test_after_a_kill_each_task_measures_only_its_own_category(site, monkeypatch):
    fail_with(site, monkeypatch, "sum", KilledError())
    site.commit()
    workspace, _, (plan,) = stages.plan(None)
    engine.perform(workspace, plan, Step(order.BUILD))
    with pytest.raises(KilledError):
        screen.screen(workspace, plan, "activation")
    for category in ("sorting", "activation"):
        screen.screen(workspace, plan, category)
    assert screen.arrived(workspace.staging(plan.run).names(), plan) == ["activation", "sorting"]
