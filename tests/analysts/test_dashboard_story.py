"""The dashboard tells each finding as the gate does, on nights that the real stages have run."""

import datetime
import json
import random
import re
import types

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import TwoFlavors, check_every_link, follow, visit

SLOW = {"exp": 1.4, "tanh": "leaks"}


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    """One branch's first week, with the dashboard as each turn left it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("story"))
        site, told = TwoFlavors(patch), types.SimpleNamespace()
        site.night()
        site.night(**SLOW, relu="crashes")
        told.found = site.today
        site.night(**SLOW)
        site.night(**SLOW)
        site.release()
        site.lab.cpu = "CPU two"
        with site.failing("benchmark_unary"):
            site.published_night(**SLOW, sigmoid="crashes")
        told.incomplete = site.moment()
        told.listed = json.loads(site.run("findings", "--all", "--format", "json")[1])

        site.commit(**SLOW, relu=2)
        site.gate("--measure")
        names = site.accept_all("--until", str(site.today))
        told.accepted = site.moment()
        site.run("accept", names[0], "--revoke", "--reason", "A model pays", "--by", "Bo")
        told.revoked, told.revoked_id = site.moment(), names[0]
        site.days_ago -= 1
        site.run("report")
        told.expired = site.moment()
        return told


@pytest.mark.parametrize("turn", ["incomplete", "accepted", "expired"])
def test_every_link_of_the_first_page_leads_to_rows_that_agree_with_the_gate_and_the_views(told, page, turn):
    check_every_link(page, getattr(told, turn))


def test_a_finding_that_a_release_contains_keeps_its_own_baseline_ratio_and_first_night(told, page):
    name = told.accepted.finding("exp")
    text = visit(page, told.accepted, f"#finding?id={name}")
    assert re.search(rf"exp data=\(256,256\) forward is 1\.[34]\dx slower .*, since {told.found}\.", text)
    assert "its own baseline, release.whl" in text
    heights = page.locator("figure .point:not(.baseline, .candidate)").evaluate_all(
        "(all) => all.map((p) => p.cy.baseVal.value)"
    )
    assert [height < 100 for height in heights] == [False, *[True] * 5]
    # Other hardware is a kind of dot, and no line in the history each time.
    assert (page.locator(".hollow").count(), "host changed" in text) == (2, False)
    assert re.search(r"It was first measured on CPU two: regressed, 1\.[34]\d \(", text)
    expect(page.locator("output").first).to_contain_text(f"{told.accepted.head} on CPU two")

    visit(page, told.accepted, "#verdicts?branch=v1&flavor=mkl")
    row = page.get_by_role("table", name="Verdicts").locator("tr", has_text="exp")
    expect(row).to_contain_text(re.compile("unchanged.*accepted, against the earlier release.whl"))


def test_findings_and_the_gate_give_the_same_state_figures_and_date(told):
    by_gate = {row["finding"]: row for row in told.incomplete.gate if row["finding"]}
    for row in (row for row in told.listed if row["state"] != "recovered"):
        gate = by_gate.pop(row["finding"])
        assert [row[name] for name in ("status", "first_bad_night", "ratio")] == [
            gate[name] for name in ("status", "first_bad_night", "ratio")
        ]
    assert by_gate == {}


def test_a_crash_of_an_incomplete_night_shows_its_error_and_a_recovered_one_its_verdict_and_inputs(told, page):
    text = visit(page, told.incomplete, f"#finding?id={told.incomplete.finding('sigmoid')}")
    assert re.search(
        rf"sigmoid data=\(256,256\) forward broke, since {told.incomplete.at.date()}: .*crashed \(planted\)", text
    )
    recovered = next(row for row in told.listed if row["state"] == "recovered")
    text = visit(page, told.incomplete, f"#finding?id={recovered['finding']}")
    assert re.search(rf"recovered on {recovered['closed']}(.|\n)*relu data=\(256,256\) forward broke, since ", text)
    outcomes = page.get_by_role("table", name="Nights").locator("td:last-child").all_inner_texts()
    assert [outcome.partition(":")[0] for outcome in outcomes] == ["unchanged", "unchanged", "broke", "unchanged"]


def test_a_leaks_chart_is_in_bytes_and_has_the_clean_night_before_it(told, page):
    text = visit(page, told.incomplete, f"#finding?id={told.incomplete.finding('tanh')}")
    assert "keeps 97.7 KiB more after each call, from 1 B to 97.7 KiB" in text
    assert "24.41" not in text
    page.get_by_role("slider", name="Night by night").press("Home")
    expect(page.locator("output").first).to_contain_text("unchanged, from 1 B to 1 B")


def test_a_cause_has_its_findings_of_both_flavors_and_shows_where_the_time_moved(told, phone):
    visit(phone, told.incomplete)
    phone.get_by_role("link", name="the operator exp").tap()
    expect(phone.get_by_role("table", name="Findings").locator("tbody tr")).to_have_count(2)
    expect(phone.locator("main")).to_contain_text("MKL gave way to OpenBLAS")
    places = ["A whole call +40 us", "All of libopenblas +110 us", "sgemm_kernel in libopenblas +90 us"]
    expect(phone.locator(".place > :first-child")).to_have_text([*places, "All of libmklml_intel -70 us"])
    widths = [bar.bounding_box()["width"] for bar in phone.locator(".bar").all()]
    assert widths[1] / widths[0] == pytest.approx(1.4, abs=0.02)
    expect(phone.locator(".point.candidate").first).to_be_attached()
    assert phone.evaluate("document.documentElement.scrollWidth") == 375
    assert min(link.bounding_box()["height"] for link in phone.locator("nav a").all()) >= 44


def test_an_answer_has_its_time_and_is_rewritten_by_whatever_changes_it(told, page):
    assert f"v1: ✓ go\n\nThis answer is of {told.accepted.at:%Y-%m-%d %H}:" in visit(page, told.accepted)
    assert "v1: ✗ no-go" in visit(page, told.revoked)
    text = visit(page, told.revoked, f"#finding?id={told.revoked_id}")
    today = told.revoked.at.date()
    assert re.search(rf"{today}: .*on {today} until {today} by Ann: Known\. Its acceptance was revoked by Bo", text)
    name = next(row["finding"] for row in told.expired.gate if row["status"] == "expired")
    text = visit(page, told.expired, f"#finding?id={name}")
    assert f"{told.expired.at.date()}: Its acceptance has expired" in text


def test_an_answer_says_when_it_has_gone_stale(told, page):
    assert "stale" not in visit(page, told.accepted)
    text = visit(page, told.accepted, days_later=21)
    assert "v1: ? stale (it was go)" in text
    assert f"it knows of no night since that of {told.accepted.at.date()}" in text
    text = visit(page, told.accepted, f"#finding?id={told.accepted.finding('exp')}", days_later=1)
    assert f"it rests on an acceptance that ended with {told.accepted.at.date()}" in text


def test_coverage_shows_an_incomplete_night_and_what_nobody_watches(told, page):
    text = visit(page, told.incomplete, "#coverage")
    assert f"The night of {told.incomplete.at.date()}" in text.partition("Coverage")[2]
    assert "The full suite has 4 operators: " in text
    expect(page.locator("tbody tr", has_text="sigmoid").first).to_contain_text("broke")
    page.get_by_label("Search").fill("Convolution not watched")
    expect(page.locator("tbody tr").first).to_contain_text("suite has no case of it")
    assert page.url.count("branch=v1") == 1


def test_no_table_hides_a_column_on_a_small_laptop(told, page):
    page.set_viewport_size({"width": 1160, "height": 800})
    for view in ("", "#verdicts"):
        visit(page, told.incomplete, view)
        hidden = page.locator(".scroll").evaluate_all("(all) => all.map((each) => each.scrollWidth - each.clientWidth)")
        assert set(hidden) == {0}


def test_an_issue_that_is_a_file_can_be_read(told, page):
    visit(page, told.incomplete)
    follow(page.get_by_role("link", name="0001.md").first)
    expect(page.locator("pre")).to_contain_text("**Next step.**")


def test_a_category_can_be_clicked_and_another_flavor_keeps_the_search_and_the_order(told, page):
    visit(page, told.accepted)
    follow(page.locator("nav").get_by_text("Verdicts"))
    assert "branch=v1&flavor=mkl" in page.url
    follow(page.get_by_role("table", name="Categories").get_by_role("link", name="activation"))
    expect(page.locator("main")).to_contain_text("Only the category activation")
    page.get_by_label("Search").fill("activation relu")
    page.get_by_role("button", name="Candidate").click()
    page.get_by_label("Branch and flavor").select_option("v1 native")
    expect(page).to_have_url(re.compile("flavor=native.*sort=Candidate"))
    expect(page.get_by_role("table", name="Verdicts").locator("td:first-child")).to_have_text(["relu"])


def _any_night(draw, site, behaviours):
    if draw.random() < 0.6:
        behaviours[draw.choice(["exp", "tanh", "relu", "sigmoid"])] = draw.choice(
            [1, 1, 1, 1.4, 3, 0.5, "leaks", "stalls", "starts_slowly", "crashes", "wrong", {"CPU one": 2}]
        )
    site.lab.cpu = draw.choice(["CPU one", "CPU one", "CPU two"])
    site.lab.noise = {"exp": 0.3} if draw.random() < 0.2 else {}
    kind = draw.choice(["whole", "whole", "whole", "narrowed", "incomplete", "measured", "backfilled"])
    if kind == "incomplete":
        with site.failing(draw.choice(["benchmark_unary", "benchmark_activation", "confirm", "build"])):
            site.published_night(**behaviours)
    elif kind == "measured":
        site.commit(**behaviours)
        site.gate("--measure")
    elif kind == "backfilled":
        site.commit(**behaviours)
        missed = str(site.today)
        site.published_night(**behaviours)
        site.run("backfill", "--branch", "v1", "--from", missed, "--to", missed)
    else:
        site.published_night(ops=["exp"] if kind == "narrowed" else [], **behaviours)


def _any_act(draw, site):
    act = draw.choice(["nothing", "release", "accept", "accept for a day", "revoke", "measure"])
    accepted = [row["finding"] for row in site.gate_rows()[1] if row["status"] == "accepted" and row["finding"]]
    if act == "release":
        site.release()
        site.run("report")
    elif act == "accept":
        site.accept_all()
    elif act == "accept for a day":
        site.accept_all("--until", str(site.today + datetime.timedelta(1)))
    elif act == "revoke" and accepted:
        site.run("accept", accepted[0], "--revoke", "--reason", "No")
    elif act == "measure":
        site.gate("--measure")
    return act != "nothing"


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(6))
def test_the_same_after_any_nights(page, monkeypatch, seed):
    site, draw, behaviours = TwoFlavors(monkeypatch, seed), random.Random(seed), {}
    site.published_night()
    for _ in range(10):
        _any_night(draw, site, behaviours)
        check_every_link(page, site.moment())
        if _any_act(draw, site):
            check_every_link(page, site.moment())
