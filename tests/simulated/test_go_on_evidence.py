"""What is not known stops the gate, with the default settings, and each no-go has its way out."""

import json
import os
import re
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.builds.build import Build
from opwatch.pipeline.run import order
from opwatch.pipeline.run.tables import comparisons
from opwatch.verdicts import judge
from tests.support.commands import branch
from tests.support.site import OPS, STEADY

pytestmark = pytest.mark.quick

ALL_BUT_ONE = (OPS + STEADY)[1:]


def test_operators_that_the_candidate_has_lost_are_broke(site):
    summary = site.night(**dict.fromkeys(ALL_BUT_ONE, "removed"))
    assert sorted((row["op"], row["verdict"]) for row in summary.runs[0].alarms) == [
        (op, "broke") for op in sorted(ALL_BUT_ONE)
    ]
    assert (site.gate()[0], site.compare_status(), len(site.issues())) == (1, 1, 1)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("hangs", 3, "baseline_dies"),
        ("crashes", 3, "baseline_dies"),
        ("raises", 3, "baseline_raises"),
        ("crashes", "crashes", "both_fail"),
        ("raises", "raises", "both_fail"),
        ("removed", "raises", "both_fail"),
        (1, "flaky", "intermittent"),
        ("removed", "flaky", "intermittent"),
    ],
)
def test_a_case_that_was_not_compared_is_named_and_stops_the_gate(site, before, after, kind):
    site.lab.builds[site.baseline]["exp"] = before
    summary = site.night(exp=after)
    assert (summary.missing, summary.runs[0].warnings[0].startswith("Unsettled: exp")) == ([], True)
    assert (site.blocking(), site.gate("--measure")[0], site.compare_status()) == ([("exp", kind)], 3, 3)
    site.accept("exp")
    site.night(exp=after)
    assert site.gate() == (0, ["accepted"])


def test_a_night_in_which_most_cases_crash_on_both_builds_fails_until_they_are_accepted(site):
    site.lab.builds[site.baseline] = crashing = dict.fromkeys(ALL_BUT_ONE, "crashes")
    assert "Too much is unknown: 90%" in site.night(**crashing).missing[0]
    assert (site.gate()[0], site.run("doctor", "--max-age", "30h")[0]) == (3, 3)
    site.run("accept", *re.findall(r"opwatch accept (\w+)", site.gate_text()), "--reason", "Known")
    assert (site.night(**crashing).missing, site.gate()[0]) == ([], 0)


def test_what_neither_build_supports_is_excused_by_name(site):
    site.lab.builds[site.baseline]["exp"] = "removed"
    assert site.night(exp="removed").runs[0].warnings == []
    assert (site.gate(), site.compare_status()) == ((0, []), 0)
    assert "Excused are timings that neither build supports here (1): exp." in site.gate_text()


def test_a_run_in_which_nothing_is_supported_is_no_go(site):
    site.lab.builds[site.baseline] = lacking = dict.fromkeys(OPS + STEADY, "removed")
    assert "nothing was measured" in site.night(**lacking).missing[0]
    assert (site.gate("--measure")[0], site.compare_status()) == (3, 3)


@pytest.mark.parametrize("by", ["gate", "night"])
def test_a_slowdown_behind_a_hanging_baseline_is_found_once_the_hangs_end(site, by):
    site.lab.builds[site.baseline]["exp"] = "hangs"
    site.night(id="same", exp=3)
    del site.lab.builds[site.baseline]["exp"]
    if by == "night":
        assert not site.night(id="same", exp=3).runs[0].reused
    assert site.gate("--measure") == (1, ["open"])


def test_an_accepted_lack_of_pairs_does_not_cover_a_later_build(site):
    site.lab.hangs = lambda confirming, op, pair, _: "baseline" if op == "exp" and pair > confirming else None
    site.night()
    site.accept("exp")
    assert site.gate()[0] == 0
    site.night(exp=9)
    assert site.blocking() == [("exp", "cut_short")]


def test_a_dead_gains_step_fails_the_night_and_stops_the_gate(site):
    site.night(exp=0.3)
    with site.failing("gains"):
        assert site.night(id="same").missing == ["v1 mkl: gains: planted"]
    assert site.gate() == (3, ["unmeasured", "unsettled"])
    assert not site.night(id="same").runs[0].reused
    assert (site.gate(), site.issues()) == ((1, ["open"]), [("open", ["exp"])])


def test_one_night_looks_into_every_gain_that_is_lost(site):
    ops = (OPS + STEADY)[:5]
    with site.failing("gains"):
        for op in ops:
            site.night(**{op: 0.3})
    site.night()
    assert site.gate() == (1, ["open"] * len(ops))


@pytest.mark.parametrize("later", ["crashes", "hangs", "nan", "removed", "flaky"])
def test_an_accepted_changed_answer_covers_no_other_break(site, later):
    site.night(exp="wrong")
    site.accept("exp")
    site.night(exp="wrong")
    assert (site.gate(), site.issues()[0][0]) == ((0, ["accepted"]), "closed")
    site.night(exp=later)
    assert site.gate()[0] == 1
    assert site.issues()[0][0] == ("closed" if later == "flaky" else "open")
    site.accept("exp")
    assert site.gate()[0] == 0


@pytest.mark.parametrize("is_released", [True, False])
@pytest.mark.parametrize("looser", ["threshold", "min_difference_us", "verdicts"])
def test_only_the_threshold_that_opened_a_finding_clears_it(site, looser, is_released):
    site.night(exp=1.3)
    if is_released:
        site.release()
    if looser == "verdicts":
        site.configure(verdicts={"threshold": 0.5})
    else:
        site.configure({"op": "exp", looser: 0.5 if looser == "threshold" else 100})
    for _ in range(3):
        site.night(exp=1.3)
        assert (site.gate()[0], site.issues()) == (1, [("open", ["exp"])])
    (finding,) = query("SELECT finding FROM open_findings")["finding"]
    assert site.run("compare", "--finding", finding, site.head)[0] == 1
    for _ in range(2):
        site.night()
    assert (site.gate()[0], site.issues()[0][0]) == (0, "closed")


def test_nights_without_a_wheel_stop_the_gate_which_names_the_old_one(site):
    site.night()
    date = site.today
    site.days_ago -= 6
    assert (site.gate()[0], f"{site.head} (of {date}, 6 days old)" in site.gate_text()) == (0, True)
    assert "There is no wheel" in site.nightly().missing[0]
    assert site.gate("--measure") == (3, ["unmeasured"])
    assert f"opwatch gate --branch v1 --ref {date}" in site.gate_text()
    site.days_ago -= 30
    assert site.gate("--ref", str(date)) == (0, [])
    site.night()
    assert site.gate() == (0, [])


def test_a_failed_night_stops_the_gate_until_the_build_is_measured_again(site):
    site.night()
    with site.failing("confirm"):
        site.nightly(again=True)
    assert "failed: confirm: planted. Run the gate with --measure." in site.gate_text()
    assert (site.gate()[0], site.gate("--measure")[0]) == (3, 0)


def test_issues_go_on_after_a_night_whose_clock_was_a_year_ahead(site):
    site.commit(tanh=3)
    with site.clock_ahead():
        site.nightly()
    assert "is dated in the future" in site.night(exp=1.5, tanh=3).runs[0].warnings[0]
    assert site.issues() == [("open", ["tanh"]), ("open", ["exp"])]
    assert query("SELECT date FROM latest_nights")["date"].astype(str).tolist() == [str(site.today)]
    site.accept("tanh")
    assert site.gate() == (1, ["accepted", "open"])
    for _ in range(2):
        site.night()
    assert (site.gate(), [state for state, _ in site.issues()]) == ((0, []), ["closed", "closed"])
    with Path("opwatch.toml").open("a") as settings:
        settings.write("[retention]\nsamples_days = 1\n")
    for samples in Path(".opwatch/store/samples").rglob("*.parquet"):
        os.utime(samples, (0, 0))
    assert (site.run("prune")[0], list(Path(".opwatch/store/samples").rglob("*.parquet"))) == (0, [])
    site.days_ago -= 59
    assert site.run("doctor", "--max-age", "30h")[0] == 3


def test_compare_does_not_pass_a_noisy_case_that_looks_slower(site):
    site.lab.noise["exp"] = 0.4
    site.commit(exp=1.3)
    status, printed = site.run("compare", site.baseline, site.head, "--format", "json")
    (row,) = [row for row in json.loads(printed) if (row["op"], row["metric"]) == ("exp", "time")]
    assert (row["verdict"], row["pairs"], row["ratio_low"] > 1.05, status) == ("inconclusive", 40, True, 3)


def test_compare_does_not_pass_a_candidate_that_hung_only_in_the_screen(site):
    site.lab.hangs = lambda confirming, op, pair, _: (
        "candidate" if (confirming, op, pair) == (False, "exp", 2) else None
    )
    site.commit()
    assert site.compare_status() == 3


def test_a_run_of_an_earlier_method_is_measured_again(site, monkeypatch):
    site.night(exp=3)
    with monkeypatch.context() as patch:
        patch.setattr(comparisons, "METHOD_VERSION", 3)
        site.night()
    assert site.gate() == (1, ["unmeasured", "unsettled"])
    assert site.gate("--measure") == (0, ["fixed"])


def test_each_timing_is_judged_once(site, monkeypatch):
    judged, ratio = [], judge._judge_ratio
    monkeypatch.setattr(judge, "_judge_ratio", lambda *given: judged.append(given[:2]) or ratio(*given))
    site.night(exp=3)
    assert len(judged) == len(set(judged)) == 5 * len(OPS + STEADY)


def test_a_baseline_that_lacks_everything_is_no_go(site):
    site.lab.builds[site.baseline] = dict.fromkeys(OPS + STEADY, "removed")
    assert ("no timing could be compared" in site.night().missing[0], site.gate()[0]) == (True, 3)


def test_an_accepted_finding_that_looks_much_worse_does_not_pass(site):
    site.night(exp=1.3)
    site.accept("exp")
    site.lab.noise["exp"] = 0.4
    site.night(exp=1.65)
    (row,) = [row for row in site.gate_rows()[1] if row["finding"]]
    assert (row["verdict"], row["ratio"] > 1.5, row["status"]) == ("regressed", True, "unsettled")


def test_an_accepted_occasional_hang_covers_no_occasional_wrong_answer(site):
    site.night(exp="flaky")
    site.accept("exp")
    site.night(exp="sometimes wrong")
    assert site.blocking() == [("exp", "sometimes_wrong")]


def test_an_old_finding_of_a_retired_flavor_can_be_accepted(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(comparisons, "METHOD_VERSION", 3)
        site.night(exp=3)
    monkeypatch.setattr(Build, "prove_flavor", lambda *_: None)
    Path("opwatch.toml").write_text(branch("v1", site.baseline, "night-{date}.whl", flavor="native"))
    site.night()
    site.accept("exp")
    assert site.gate() == (0, ["accepted", "optional"])


def test_a_night_that_failed_before_it_recorded_its_state_stops_the_gate(site):
    site.night()
    with site.failing("confirm"):
        site.nightly(again=True, leave_out=order.AFTER_ALL_RUNS)
    assert (site.gate(), site.gate("--measure")) == ((3, ["unmeasured"]), (0, []))
