"""An operator that the baseline lacks is held to the first build that had it, and a head to earlier builds too."""

import re

import pytest

from opwatch.api import query
from opwatch.catalog.catalog import Catalog

pytestmark = pytest.mark.quick


def as_new(site):
    site.lab.builds[site.baseline]["exp"] = "removed"


@pytest.mark.parametrize("later", [9, "crashes", "wrong", "removed"])
def test_a_new_operator_is_watched_from_its_first_night(site, later):
    site.lab.builds[site.baseline]["exp"] = "removed"
    site.night(exp=1)
    site.night(exp=1)
    assert (site.gate(), site.issues()) == ((0, []), [])
    site.night(exp=later)
    assert (site.gate(), site.issues()) == ((1, ["open"]), [("open", ["exp"])])
    for _ in range(2):
        site.night(exp=1)
    assert (site.gate(), site.issues()[0][0]) == ((0, []), "closed")


def test_a_new_operator_that_crashes_on_its_first_night_is_broke(site):
    site.lab.builds[site.baseline]["exp"] = "removed"
    site.night(exp="crashes")
    assert (site.blocking(), site.compare_status(), len(site.issues())) == ([("exp", "crashes")], 1, 1)


def test_a_new_operator_that_creeps_is_held_to_its_first_night(site):
    site.lab.builds[site.baseline]["exp"] = "removed"
    for night in range(6):
        site.night(exp=1.025**night)
    assert site.gate()[0] == 1


@pytest.mark.parametrize("was_cleared", [True, False])
def test_a_new_operators_first_wheel_hands_over_only_to_one_that_was_no_slower(site, was_cleared):
    site.lab.builds[site.baseline]["exp"] = "removed"
    site.night(exp=1)
    first = site.head
    if was_cleared:
        site.night(exp=1)
    del site.lab.builds[first]
    site.night(exp=9)
    assert site.blocking() == [("exp", "measured" if was_cleared else "build_gone")]
    site.accept("exp")
    site.night(exp=9)
    assert site.gate()[0] == 0
    site.night(exp=30)
    assert site.gate()[0] == 1


@pytest.mark.parametrize("is_new", [False, True])
def test_what_the_gate_settles_later_is_held_to_earlier_builds_too(site, is_new):
    if is_new:
        as_new(site)
    site.night(exp=0.3)
    calm, side = site.lab.hangs, "candidate" if is_new else "baseline"
    site.lab.hangs = lambda _, op, pair, builds: (
        side if (op, pair) == ("exp", 1) or (op == "exp" and not is_new) else None
    )
    site.night()
    site.lab.hangs = calm
    assert (site.gate()[0], site.gate("--measure")) == (3, (1, ["open"]))


@pytest.mark.parametrize("is_gone", [False, True])
def test_an_older_build_that_no_night_measured_is_held_to_those_before_it(site, is_gone):
    site.night(exp=0.3)
    if is_gone:
        del site.lab.builds[site.head]
    site.commit()
    ref = ("--ref", str(site.today))
    site.night(exp=0.3)
    assert site.gate(*ref, "--measure")[0] == (3 if is_gone else 1)
    site.run("accept", *re.findall(r"opwatch accept ([0-9a-f]{8})", site.gate_text(*ref)), "--reason", "Known")
    assert site.gate(*ref)[0] == 0


def test_an_accepted_new_operator_is_still_watched_once_its_first_wheel_is_gone(site):
    as_new(site)
    site.night()
    first = site.head
    site.night()
    site.night(exp=1.3)
    site.accept("exp")
    del site.lab.builds[first]
    site.night(exp=1.3)
    assert site.gate() == (0, ["accepted"])
    site.night(exp=30)
    assert site.gate() == (1, ["accepted", "open"])


def test_accepting_one_builds_alarm_accepts_no_other_builds(site):
    refs = {}
    for factor in (1.2, 9):
        site.commit(exp=factor)
        refs[factor] = ("--ref", str(site.today))
    site.night()
    assert [site.gate(*ref, "--measure")[0] for ref in refs.values()] == [1, 1]
    (cause,) = {row["cause"] for row in site.gate_rows(*refs[1.2])[1] if row["blocks"]}
    assert site.run("accept", cause, "--reason", "Known")[0] == 2
    names = re.findall(r"opwatch accept ([0-9a-f]{8})", site.gate_text(*refs[1.2]))
    site.run("accept", *names, "--reason", "Known")
    assert [site.gate(*ref)[0] for ref in refs.values()] == [0, 1]
    site.run("accept", *names, "--reason", "Not after all", "--revoke")
    assert site.gate(*refs[1.2])[0] == 1


def test_a_new_operators_backward_pass_must_run(site, monkeypatch):
    suite = [case.but(backward=case.op == "exp") for case in Catalog.suite()]
    monkeypatch.setattr(Catalog, "suite", lambda *_: suite)
    as_new(site)
    (alarm,) = site.night(**{"exp backward": "crashes"}).runs[0].alarms
    assert (alarm["op"], alarm["phase"], site.gate()[0], site.compare_status()) == ("exp", "backward", 1, 1)


def test_a_new_operator_that_hung_once_is_not_excused(site):
    as_new(site)
    site.lab.hangs = lambda confirming, op, *_: "candidate" if (confirming, op) == (False, "exp") else None
    site.night()
    assert (site.blocking(), site.compare_status()) == ([("exp", "intermittent")], 3)


def test_an_earlier_build_is_measured_again_once_a_looser_rule_has_gone(site):
    as_new(site)
    site.configure({"op": "exp", "threshold": 0.5})
    site.night()
    site.night(exp=1.3)
    site.configure()
    assert (site.gate(), site.gate("--measure")) == ((3, ["unsettled"]), (1, ["open"]))


def test_one_noisy_new_operator_is_no_more_unknown_than_an_old_one(site):
    as_new(site)
    site.lab.noise["exp"] = 0.2
    noisy = 0
    for _ in range(5):
        site.night()
        assert all(row["ratio"] > 1.05 for row in site.gate_rows()[1] if row["blocks"])
        noisy += len(query("FROM comparisons WHERE reason_kind = 'noisy' AND ratio < 1.05"))
    assert noisy
