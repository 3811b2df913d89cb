"""A team's thresholds, smallest differences and mutes. A simulated call takes 100 us."""

import datetime
import json
from pathlib import Path

import pytest

from opwatch.pipeline.workspace import Workspace
from opwatch.team_rules import Subject, TeamRule, terms

pytestmark = pytest.mark.quick


def found(site):
    return sorted(op for op, event in site.events() if event == "found")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"op": "EXP", "threshold": 0.5}, ["relu"]),
        ({"category": "unary", "min_difference_us": 50}, ["relu"]),
        ({"category": "unary", "min_difference_us": 10}, ["exp", "relu"]),
        ({"branch": "v1", "threshold": 0.5}, []),
        ({"branch": "v1", "threshold": 0.5, "metric": "memory"}, ["exp", "relu"]),
        ({"op": "exp", "mute": True}, ["relu"]),
        ({"op": "exp", "mute": True, "metric": "memory"}, ["exp", "relu"]),
    ],
)
def test_a_rule_decides_what_is_a_finding_and_the_gate_lists_it(site, rule, expected):
    site.configure(rule)
    assert site.night(exp=1.3, relu=1.3).missing == []
    assert found(site) == expected
    assert site.gate()[0] == bool(expected)
    assert "(Agreed)" in site.gate_text().partition("Rules in force:")[2]


def test_a_case_goes_by_its_id_and_a_stricter_rule_finds_what_the_default_passes(site):
    site.configure({"branch": "v1", "threshold": 0.2})
    site.night(exp=1.15, tanh=1.15)
    assert site.gate() == (0, ["rule"])
    (case,) = json.loads(site.run("cases", "--op", "exp", "--format", "json")[1])
    site.configure({"case": case["case_id"], "threshold": 0.05}, {"branch": "v1", "threshold": 0.2})
    assert site.gate() == (3, ["rule", "rule", "unmeasured"])
    assert not site.nightly().runs[0].reused
    assert found(site) == ["exp"]


@pytest.mark.parametrize("effect", [{"mute": True}, {"threshold": 0.9}, {"min_difference_us": 90}])
def test_nothing_passes_on_a_rule_that_has_expired(site, effect):
    site.configure({"op": "exp", **effect, "until": str(site.today + datetime.timedelta(1))})
    summary = site.night(id="same", exp=1.5)
    assert (site.gate()[0], site.issues(), summary.idle_rules) == (0, [], [])
    site.commit(id="same", exp=1.5)
    status, statuses = site.gate()
    assert (status in (1, 3), "idle" in statuses, "rule" in statuses) == (True, True, False)
    assert "has expired" in site.nightly().markdown()
    assert site.issues() == [("open", ["exp"])]


def test_a_muted_slowdown_stays_in_sight(site):
    site.configure({"op": "exp", "mute": True, "reason": "See <b>@us</b>"})
    assert "Muted: exp data=(256,256) forward is 2." in site.night(exp=2.2).markdown()
    assert site.gate() == (0, ["muted", "rule"])
    assert "(`See <b>@us</b>`)" in site.gate_text("--format", "md")
    (row,) = (row for row in Workspace().store.read("comparisons") if row["verdict"] == "regressed")
    assert (row["muted"], row["rule"], row["finding"]) == (True, "See <b>@us</b>", None)
    status, printed = site.run("compare", site.baseline, site.head)
    assert (status, "regressed" in printed, "muted: See" in printed) == (0, True, True)


def test_a_mute_does_not_pass_a_finding_that_is_open(site):
    site.night(exp=2)
    site.configure({"op": "exp", "mute": True})
    site.night(exp=2)
    assert site.gate() == (1, ["open", "rule"])


def test_the_flag_outranks_a_rules_threshold(site):
    site.configure({"op": "exp", "threshold": 0.9})
    site.commit(exp=1.5)
    assert [site.run("compare", site.baseline, site.head, *flag)[0] for flag in ((), ("--threshold", "0.1"))] == [0, 1]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"op": "tahn"}, "matches no case. Did you mean 'tanh'?"),
        ({"branch": "v11"}, "matches no case. Did you mean 'v1'?"),
        ({"op": "exp", "category": "activation"}, "matches no case. `opwatch cases"),
        ({"case": "0123456789ab"}, "matches no case. `opwatch cases"),
        ({"op": "exp", "flavor": "native"}, "matches no case that a night measures."),
        ({"op": "exp", "until": "2020-01-01"}, "has expired."),
    ],
)
def test_an_idle_rule_is_named_by_the_doctor_and_the_summary(site, rule, words):
    site.configure({"op": "relu", "threshold": 0.1}, {**rule, "mute": True})
    summary = site.night()
    assert ("with warnings" in summary.headline(), len(summary.idle_rules)) == (True, 1)
    assert "Warning: Rule 2, a mute for " in summary.markdown()
    assert words in summary.markdown()
    (line,) = (line for line in site.run("doctor")[1].splitlines() if " rules: " in line)
    assert (line.startswith("FAILED"), words in line) == ("flavor" not in rule, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("op = 'exp'\nmute = true\nuntil = 2099-01-01", "reason: this key is missing"),
        ("op = 'exp'\nmute = true\nreason = 'x'", "until: this key is missing"),
        ("op = 'exp'\nmute = true\nreason = 'x'\nuntil = 0", "last day"),
        ("op = 'exp'\nreason = 'x'\nuntil = 2099-01-01", "either mute"),
        ("mute = true\nreason = 'x'\nuntil = 2099-01-01", "mute everything"),
        ("operator = 'exp'", "unknown key 'operator'"),
        ("threshold = 10\nreason = 'x'\nuntil = 2099-01-01", "less than 1"),
        ("metric = 'memory'\nmin_difference_us = 5\nreason = 'x'\nuntil = 2099-01-01", "means nothing"),
    ],
)
def test_a_bad_rule_is_refused(site, text, words):
    Path("opwatch.toml").write_text(f"[[rules]]\n{text}")
    status, message = site.run("cases")
    assert (status, words in message) == (2, True), message


def test_single_brackets_are_pointed_out(site):
    Path("opwatch.toml").write_text("[rules]\nop = 'exp'")
    assert "[[rules]]" in site.run("cases")[1]


def test_the_narrowest_rule_wins_each_limit_in_any_order():
    written = [
        {"case": "ours", "threshold": 0.1},
        {"op": "exp", "threshold": 0.2},
        {"category": "unary", "threshold": 0.3},
    ]
    written += [{"category": "unary", "min_difference_us": 4}, {"branch": "v1", "min_difference_us": 5}]
    rules = [TeamRule(**each, reason=str(at), until="2099-01-01") for at, each in enumerate(written)]
    for ordered in (rules, rules[::-1]):
        assert terms(ordered, Subject("1", "Ours", "exp", "unary"), "time") == (0.1, 4e3, False, "0; 3")
        assert terms(ordered, Subject("2", None, "exp", "unary"), "memory") == (0.2, 0, False, "1")
