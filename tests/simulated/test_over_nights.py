"""A slowdown under the threshold adds up over nights. A simulated night measures a ratio to within 0.5%."""

import pytest

from opwatch.api import query
from opwatch.pipeline.branch import over_nights
from opwatch.pipeline.run import screen
from opwatch.verdicts import sampling

pytestmark = pytest.mark.quick


def named(summary):
    return {row["op"]: row["slower_since"] for row in summary.runs[0].comparisons if row["slower_since"]}


def test_it_is_named_with_its_first_night_opens_no_issue_and_ends_with_its_fix(site, monkeypatch):
    monkeypatch.setattr(over_nights, "NIGHTS", 6)
    for _ in range(2):
        site.night()
    assert named(site.night(exp=1.04, tanh=1.5, relu=0.96)) == {}
    first = site.today
    for _ in range(7):  # by then, its first night is no longer among those that are added up
        summary = site.night(exp=1.04, tanh=1.5, relu=0.96)
    assert named(summary) == {"exp": first}
    assert "Over nights: exp data=(256,256) forward has been " in summary.markdown()
    assert f") since {first}." in summary.markdown()
    ((low, high),) = query("SELECT lasting_low, lasting_high FROM latest_verdicts WHERE slower_since NOTNULL").values
    assert 1.03 < low < 1.04 < high < 1.05
    assert (site.events(), site.issues()) == ([("tanh", "found")], [("open", ["tanh"])])
    assert named(site.night()) == {}


def test_nights_on_other_hardware_or_against_another_baseline_are_not_added(site):
    for _ in range(4):
        summary = site.night(exp=1.04)
    assert list(named(summary)) == ["exp"]
    site.lab.cpu = "CPU two"
    assert named(site.night(exp=1.04)) == {}
    site.lab.cpu, site.baseline = "CPU one", "older.whl"
    site.lab.builds["older.whl"] = {}
    site.configure()
    assert named(site.night(exp=1.04)) == {}


@pytest.mark.parametrize(("in_new_processes", "events"), [(1.04, [("exp", "found")]), (1, [])])
def test_under_a_rule_for_its_size_only_new_data_opens_an_issue(site, monkeypatch, in_new_processes, events):
    for _ in range(4):
        site.night(exp=1.04, tanh=1.04)
    site.configure({"op": "exp", "threshold": 0.02})
    site.commit(exp=1.04, tanh=1.04)
    measure = site.lab.measure

    def measure_anew(builds, cases, stage, *rest):
        if stage.confirms:
            site.lab.builds[site.head]["exp"] = in_new_processes
        return measure(builds, cases, stage, *rest)

    monkeypatch.setattr(sampling, "suspects", lambda *_: {})  # tonight by itself raises no suspicion
    monkeypatch.setattr(site.lab, "measure", measure_anew)
    summary = site.nightly()
    assert (summary.missing, site.events(), len(site.issues())) == ([], events, len(events))
    assert [row["op"] for row in summary.runs[0].alarms] == [op for op, _ in events]
    assert "lost a gain" not in summary.markdown()


def test_what_leans_or_is_noisy_or_has_other_code_gets_more_pairs_and_nothing_gets_fewer(site, monkeypatch):
    def pairs(summary):
        return {row["op"]: row["pairs"] for row in summary.runs[0].comparisons if row["metric"] == "time"}

    site.lab.noise["exp"] = 0.03
    assert pairs(site.night(exp=1.03))["exp"] == 4
    second = pairs(site.night(exp=1.03))
    assert second.pop("exp") > 2 * max(second.values()) >= 8
    site.lab.noise.clear()
    site.configure(budget_seconds=60)
    assert pairs(site.night(exp=1.03))["exp"] == 4
    site.configure()
    with monkeypatch.context() as patch:
        patch.setattr(screen, "changed_families", lambda *_: {"relu"})
        assert pairs(site.night())["relu"] >= screen.CHANGED_CODE_PAIRS
    site.lab.noise["tanh"] = 0.3
    site.night()
    site.lab.noise.clear()
    assert pairs(site.night())["tanh"] > 6


def test_more_pairs_stop_when_the_spare_time_is_used_and_leave_the_night_complete(site, monkeypatch):
    site.lab.noise["exp"] = 0.03
    site.night(exp=1.03)
    monkeypatch.setattr(screen, "SPARE_SHARE", 0)
    summary = site.night(exp=1.03)
    assert max(row["pairs"] for row in summary.runs[0].comparisons if row["stage"] == "screen") <= 8
    assert summary.missing == []
