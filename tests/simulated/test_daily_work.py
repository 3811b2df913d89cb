"""What people see of causes and the score, and what they do with findings."""

import json
import re
import shlex
import statistics
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.catalog.selection import Selection, select
from opwatch.errors import OpwatchError
from opwatch.pipeline.run import inquiry
from opwatch.verdicts.overall.grouping import Clues
from tests.support import site as support
from tests.support.events import DEFAULTS

pytestmark = pytest.mark.quick


def listed(site, *flags):
    return json.loads(site.run("findings", *flags, "--format", "json")[1])


@pytest.fixture
def slowed(site):
    """exp has a cause of its own, and tanh and relu share a fixed cost."""
    site.lab.found_clues = Clues(fixed_ns={"forward": 20e3})
    site.summary = site.night(exp=3, tanh=1.2, relu=1.25)
    site.causes = list(dict.fromkeys(row["cause"] for row in listed(site)))
    return site


def test_the_issue_the_summary_and_the_gate_lead_with_the_causes(slowed):
    issue = slowed.issue_files()[0].read_text()
    assert re.search(r"\[v1\] exp is \d\.\d\dx slower \(\+\d+ us a call\); also every call\n", issue), issue
    assert re.search(r"\| from [\d.]+ us to \d+ us \(\+\d+ us\) \|", issue)
    assert issue.index("the operator exp") < issue.index("a fixed cost on every call") < issue.index("| `exp` |")
    assert "look at what every call goes through" in issue
    for text in (slowed.summary.markdown(), slowed.gate_text()):
        places = [text.index(each) for each in ("the operator exp", "a fixed cost on every call", "data=(256,256)")]
        assert places == sorted(places)


def test_a_fixed_cost_gets_a_profile_though_other_operators_cost_more(site, monkeypatch):
    monkeypatch.setattr(inquiry, "MAX_EXPLAINED", 1)
    site.lab.found_clues = Clues(fixed_ns={"forward": 20e3})
    site.lab.builds[site.baseline]["tanh"] = 0.1
    site.night(exp=3, tanh=0.3)
    assert set(query("SELECT op FROM findings WHERE explanation NOTNULL")["op"]) == {"exp", "tanh"}
    (command, *_) = re.findall(r"^opwatch (explain .*)", site.issue_files()[0].read_text(), re.MULTILINE)
    assert "--cases" in shlex.split(command)  # since a simulated explanation has no profile


def test_the_issues_commands_run(slowed):
    issue = slowed.issue_files()[0].read_text()
    assert slowed.run(*re.search(r"`opwatch (accept \w+ --reason TEXT)`", issue)[1].split())[0] == 0
    assert {row["op"]: row["state"] for row in listed(slowed)} == {"exp": "accepted", "tanh": "open", "relu": "open"}
    status, printed = slowed.run(*re.search(r"^opwatch (backfill .*)", issue, re.MULTILINE)[1].split(), "--dry-run")
    assert (status, str(slowed.today) in printed) == (0, True), printed


def test_an_issue_names_the_last_good_night_and_then_asks_for_no_backfill(site):
    site.night()
    good, night = site.head, site.today
    site.night(exp=3)
    issue = site.issue_files()[0].read_text()
    assert f"It began on {site.today}, with `{site.head}`; on {night}, `{good}` was still clear" in issue
    commits = [site.lab.pin(name, None, None, None).key[:12] for name in (good, site.head)]
    assert "**Next step.** Look for the change among `git log {}..{}`".format(*commits) in issue
    assert f"That reads the store at `{Path('.opwatch/store').absolute()}`" in issue
    assert "backfill" not in issue


@pytest.mark.parametrize(("fault", "verb"), [(3, "explain"), ("leaks", "bisect")])
def test_compare_ends_with_a_next_step_that_runs_after_a_script(site, fault, verb):
    site.commit(exp=fault)
    for form in ("md", "table"):
        printed = site.run("compare", site.baseline, site.head, "--op", "exp", "--format", form)[1]
        assert "mx.nd.exp(" in printed
        assert "--category unary" in " ".join(printed.rpartition("Next step")[2].split())
    command = shlex.split(printed.splitlines()[-1])
    assert (command[:2], site.run(*command[1:])[0]) == (["opwatch", verb], 0)


def test_compare_says_what_to_do_when_nothing_is_slower_or_the_time_ran_out(site):
    site.commit()
    compare = ("compare", site.baseline, site.head, "--op", "exp")
    assert site.run(*compare)[1].endswith("Next step: There is none, since nothing that was measured got worse.\n")
    last_paragraph = site.run(*compare, "--budget", "2")[1].split("\n\n")[-1]
    assert "a higher --budget" in " ".join(last_paragraph.split())


def test_a_proof_ends_with_a_next_step_that_runs(site):
    site.night(exp={"CPU one": 2})
    prove = ("compare", "--finding", listed(site)[0]["finding"])
    site.commit(exp=1.5)
    command = re.search(r"Next step:\n- See what your build still loses, with (.*)\.$", site.run(*prove, site.head)[1])[
        1
    ]
    assert (shlex.split(command)[2:4], site.run(*shlex.split(command)[1:])[0]) == ([site.baseline, site.head], 0)
    site.commit()
    command = re.search(r"Next step:\n- Bring the fix to the branch, and run (.*?)\. ", site.run(*prove, site.head)[1])[
        1
    ]
    assert site.run(*command.split()[1:])[0] == 0
    site.lab.cpu = "CPU two"
    assert site.run(*prove, site.head)[1].endswith("Next step:\n- Run this again on CPU one, where it was found.\n")


@pytest.mark.parametrize("fault", ["starts_slowly", "crashes"])
def test_an_issue_says_what_changed_though_no_case_was_profiled(site, fault):
    site.lab.builds[site.baseline]["libraries"] = ["libmklml_intel.so"]
    site.night(exp=fault, libraries=["libopenblas.so.0"])
    assert "MKL gave way to OpenBLAS" in site.issue_files()[0].read_text().partition("**Next step.**")[0]


def test_a_finding_that_has_outgrown_its_acceptance_is_not_listed_as_accepted(site):
    site.night(exp=2)
    site.accept("exp")
    site.commit(exp=4)
    assert site.gate("--measure") == (1, ["worsened"])
    assert [(row["state"], row["status"]) for row in listed(site)] == [("open", "worsened")]


def test_an_acceptance_is_stored_without_the_password_in_its_reason(slowed):
    assert slowed.run("accept", slowed.causes[0], "--reason", "See https://ann:n0t-for-you@wiki.invalid/exp")[0] == 0
    assert {row["accepted_because"] for row in listed(slowed)} == {"See https://wiki.invalid/exp", None}


def test_a_title_names_a_break_after_the_costliest_slowdown(site):
    site.night(exp="wrong", tanh=1.5, relu=4)
    assert re.search(r"\[v1\] relu is .*?; exp broke; also tanh\n", site.issue_files()[0].read_text())


def test_a_finding_keeps_its_cause_on_later_nights(slowed):
    slowed.lab.found_clues = Clues()
    slowed.night(exp=3, tanh=1.2, relu=1.25)
    assert sorted(query("SELECT DISTINCT cause FROM comparisons WHERE cause NOTNULL")["cause"]) == sorted(slowed.causes)


def test_a_failed_search_for_causes_loses_no_finding(site, monkeypatch):
    def fail(*_):
        raise OpwatchError("it no longer starts")

    monkeypatch.setattr(site.lab, "clues", fail)
    assert "go by the operators' names alone" in site.night(exp=2).runs[0].warnings[0]
    assert [row["cause_name"] for row in listed(site)] == ["the operator exp"]


def test_causes_are_accepted_together_by_someone_and_can_be_taken_back(slowed):
    assert slowed.run("accept", slowed.causes[0], "c000000", "--reason", "Known")[0] == 2
    assert slowed.gate() == (1, ["open"] * 3)
    status, printed = slowed.run("accept", *map(str.upper, slowed.causes), "--reason", "Known", "--by", "Release team")
    assert (status, printed.count("Accepted: "), printed.count("Closed ")) == (0, 3, 1)
    assert (slowed.gate(), slowed.gate_text().count("by Release team: Known")) == ((0, ["accepted"] * 3), 3)

    status, printed = slowed.run("accept", slowed.causes[1], "--revoke", "--reason", "A model pays for it")
    assert (status, "Reopened " in printed, slowed.issues()[0][0]) == (0, True, "open")
    assert slowed.gate() == (1, ["accepted", "open", "open"])
    assert query("SELECT count(person) FROM findings WHERE event = 'revoked'").iloc[0, 0] == 2
    assert slowed.run("accept", slowed.causes[1], "--revoke", "--reason", "Again")[0] == 2
    slowed.run("accept", slowed.causes[1], "--reason", "After all")
    assert slowed.gate() == (0, ["accepted"] * 3)


def test_an_acceptance_shows_in_the_gate_before_the_head_is_measured(site):
    site.night(exp=2)
    site.commit(exp=2)
    assert "Once the head is measured" in site.run("accept", listed(site)[0]["finding"], "--reason", "Known")[1]
    assert site.gate() == (3, ["unmeasured", "unsettled"])
    assert ("It was accepted at" in site.gate_text(), "Blocking" in site.gate_text()) == (True, False)
    assert site.gate("--measure") == (0, ["accepted"])


def test_a_large_cause_does_not_fill_the_gate(monkeypatch):
    monkeypatch.setattr(support, "OPS", ops := ("exp", "log", "sin", "cos", "tan", "abs", "sqrt", "ceil"))
    site = support.Site(monkeypatch)
    site.lab.found_clues = Clues(fixed_ns={"forward": 50e3})
    site.night(**dict.fromkeys(ops, 1.5))
    assert (site.gate_text().count(": finding "), site.gate()) == (5, (1, ["open"] * 8))
    (command,) = re.findall(r"and 3 more of that cause: opwatch (.*)\.", site.gate_text())
    assert site.run(*command.split())[1].count(" open") == 8


def test_findings_are_listed_until_they_recover(slowed):
    assert [row["op"] for row in listed(slowed, "--branch", "V1")] == ["exp", "relu", "tanh"]
    assert slowed.run("findings", "--branch", "v2")[0] == 2
    assert re.search(r"^\w{8} \w{7} exp .*\+\d+ us a call +open", slowed.run("findings")[1], re.MULTILINE)
    assert len(slowed.run("findings", "--format", "csv")[1].splitlines()) == 4
    slowed.night()
    slowed.night()
    assert slowed.run("findings") == (0, "There are no open findings.\n")
    assert {row["state"] for row in listed(slowed, "--all")} == {"recovered"}


def test_a_dry_run_lists_the_cases_and_measures_nothing(site):
    site.commit()
    status, printed = site.run("compare", site.baseline, site.head, "--op", "exp", "--dry-run")
    assert (status, site.lab.pairs, "1 case, 1 timing." in printed) == (0, 0, True)
    assert json.loads(site.run("cases", "--op", "exp", "--format", "json")[1])[0]["case_id"] in printed
    assert site.run("compare", site.baseline, "absent.whl", "--dry-run")[0] == 2


def test_a_proof_stops_as_soon_as_a_worse_build_is_shown_to_be_slow(site):
    site.night(exp=2)
    site.commit(exp=2.2)
    before = site.lab.pairs
    assert site.run("compare", "--finding", listed(site)[0]["finding"], site.head)[0] == 1
    assert site.lab.pairs - before == 12


def test_one_score_stands_in_the_summary_compare_the_gate_and_the_store(site):
    summary = site.night(**dict.fromkeys(support.OPS + support.STEADY, 1.02))
    assert (site.issues(), site.gate()) == ([], (0, []))
    (ratio, low, high), *others = query("SELECT ratio, low, high FROM release_score WHERE category = 'all'").to_numpy()
    ratios = query("SELECT ratio FROM latest_verdicts WHERE metric = 'time'")["ratio"]
    assert (others, ratio, 1 < low < 1.02 < high) == ([], pytest.approx(statistics.geometric_mean(ratios)), True)
    assert set(query("FROM release_score")["category"]) == {"all", "unary", "activation"}
    for text in (summary.markdown(), site.gate_text()):
        assert f"Score: {ratio:.3f} ({low:.3f} to {high:.3f})" in text
    assert json.loads(site.gate_text("--format", "json"))[0]["score"] == {"ratio": ratio, "low": low, "high": high}
    assert re.search(r"Score: 1\.0[12].*:\sslower\.", site.run("compare", site.baseline, site.head)[1])


def test_a_blocks_bare_name_leads_to_its_whole_name():
    with pytest.raises(OpwatchError, match=r"Did you mean 'gluon\.rnn\.LSTM'"):
        select(Selection(ops=["LSTM"]), DEFAULTS, "mkl")
