"""The dashboard leads with the score and the causes, and stays small however many findings there are."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from opwatch.pipeline.dates import now
from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.workspace import Workspace
from tests.support import site as simulated
from tests.support import stored
from tests.support.builds import LATEST
from tests.support.commands import ROOT, branch, section
from tests.support.dashboard import follow
from tests.support.site import Site

OPS = (
    *("abs", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctanh", "cbrt", "ceil", "cos", "cosh", "erf"),
    *("exp", "expm1", "floor", "log", "log10", "log1p", "log2", "rint", "round", "sign", "sin", "sinh", "sqrt"),
)
# The worst is neither first nor last in the alphabet.
FACTORS = {op: 1.5 + 0.5 * ((7 * number) % len(OPS)) for number, op in enumerate(OPS)}
WORST_FIRST = sorted(OPS, key=FACTORS.get, reverse=True)


def publish():
    return Path(write_dashboard(Workspace())[0]).as_uri()


def first_cells(page, table):
    return page.get_by_role("table", name=table).locator("td:first-child")


def test_the_first_page_stays_small_and_leads_to_all_findings_with_the_costliest_first(page, monkeypatch):
    monkeypatch.setattr(simulated, "OPS", [(op, {"data": [256, 256 + more]}) for op in OPS for more in range(4)])
    Site(monkeypatch).night(**FACTORS)
    page.goto(publish())
    assert Path(".opwatch/report/data/summary.js").stat().st_size < 15_000
    expect(first_cells(page, "Causes of v1")).to_have_text([f"the operator {op}" for op in WORST_FIRST[:5]])
    expect(first_cells(page, "Findings of v1")).to_have_count(10)
    follow(page.get_by_role("link", name="All 100 findings"))
    expect(first_cells(page, "Findings")).to_have_text([op for op in WORST_FIRST for _ in range(4)])
    costs = page.get_by_role("table", name="Findings").locator("td:nth-child(2)").all_inner_texts()
    shown = [float(cost.split()[0]) * {"us": 1, "ms": 1000}[cost.split()[1]] for cost in costs]
    assert shown == sorted(shown, reverse=True)
    follow(first_cells(page, "Findings").get_by_role("link").last)
    expect(page.locator("h1")).to_have_text(f"{WORST_FIRST[-1]}, forward time")


def test_each_unsettled_case_has_a_page_and_they_hide_no_other_reason(page, monkeypatch):
    monkeypatch.setattr(simulated, "OPS", OPS[:9])
    site = Site(monkeypatch)
    site.lab.builds[site.baseline] |= dict.fromkeys(OPS[:9], "raises")
    site.configure(verdicts={"max_inconclusive": 1})
    site.night()
    site.days_ago -= 2  # without a wheel
    site.nightly()
    page.goto(publish())
    expect(page.locator("h3:text('Not measured') + ul")).to_contain_text("Supply that wheel")
    follow(page.get_by_role("link", name="All 9 reasons"))
    follow(page.locator("h2:text('Unsettled') + ul").get_by_role("link").last)
    expect(page.locator("main")).to_contain_text("unsettled against the baseline")
    expect(page.get_by_role("table", name="Nights")).to_contain_text("planted")


def test_the_issues_address_is_a_link(generated, page):
    Path("opwatch.toml").write_text(branch("v1.9.x", LATEST, LATEST))
    page.goto(publish())
    row = page.get_by_role("table", name="Findings of v1.9.x").locator("tbody tr")
    expect(row).to_contain_text("unsettled")
    expect(row.get_by_role("link", name="#7")).to_have_attribute("href", stored.ISSUE)
    expect(page.locator("h3")).to_have_text(
        ["Causes, the costliest first", "Findings, the costliest first", "Not measured"]
    )


def test_the_score_and_the_causes_lead_and_rules_are_named(page, monkeypatch):
    shapes = [(op, {"data": [256, size]}) for op in ("exp", "tanh", "relu", "sigmoid") for size in (256, 512)]
    monkeypatch.setattr(simulated, "OPS", shapes)
    site = Site(monkeypatch)
    mute = {"op": "relu", "mute": True, "reason": stored.HOSTILE, "until": "2999-01-01"}
    with Path("opwatch.toml").open("a") as settings:
        settings.write(section("[rules]", mute) + section("[rules]", mute | {"op": "exp", "until": "2001-01-01"}))
    site.night(exp=1.5, tanh=4, relu=9)
    scores = {row["category"]: row for row in Workspace().store.read("scores")}
    figures = {name: "{ratio:.3f} ({low:.3f} to {high:.3f})".format(**row) for name, row in scores.items()}
    causes = ["the operator tanh", "the operator exp"]

    page.clock.set_fixed_time(now())
    page.goto(publish())
    expect(page.locator("section h2")).to_have_text("v1: ✗ no-go")
    expect(page.locator(".flavors")).to_contain_text(f"slower than release.whl; the score is {figures['all']}")
    titles = ["Causes", "Findings", "Rules in force", "Muted", "Measured", "Idle rules"]
    expect(page.locator("h3")).to_contain_text(titles)
    expect(first_cells(page, "Causes of v1")).to_have_text(causes)
    expect(first_cells(page, "Findings of v1")).to_have_text(["tanh", "tanh", "exp", "exp"])
    expect(page.locator("h3:text('Rules in force') + ul")).to_contain_text(stored.HOSTILE)

    follow(page.get_by_role("link", name=causes[0]))
    page.reload()
    expect(first_cells(page, "Findings")).to_have_text(["tanh", "tanh"])
    accept = page.locator("code", has_text="accept").inner_text().split()[1:]
    follow(page.locator("nav").get_by_text("Verdicts"))
    expect(page.locator("h2 + p")).to_contain_text(figures["all"])
    expect(first_cells(page, "Categories")).to_have_text(["activation", "unary"])
    expect(page.get_by_role("table", name="Categories")).to_contain_text(figures["unary"])
    for words, op in {"open unary": "exp", "muted": "relu"}.items():
        page.get_by_label("Search").fill(words)
        expect(first_cells(page, "Verdicts")).to_have_text([op, op])
    follow(first_cells(page, "Verdicts").get_by_role("link").first)
    expect(page.locator("main")).to_contain_text(f"A rule mutes it: {stored.HOSTILE}")

    assert site.run(*accept)[0] == 0
    follow(page.locator("nav").get_by_text("Can we release?"))
    page.reload()
    expect(first_cells(page, "Causes of v1")).to_have_text(causes[1:])
    expect(page.locator("h3:text('Accepted') + ul li")).to_have_count(2)


def test_a_night_of_format_1_has_causes_and_a_score(page):
    shutil.copytree(ROOT / "tests/store/format_1", ".opwatch/store")
    Path("opwatch.toml").write_text(branch("v1.6.x", LATEST, LATEST))
    page.goto(publish())
    expect(page.get_by_role("listitem").filter(has_text="It was accepted")).to_contain_text("BatchNorm")
    follow(page.get_by_role("link", name="Verdicts for mkl"))
    expect(page.locator("main")).not_to_contain_text("This night has no score.")
    follow(page.get_by_role("table", name="Verdicts").locator("td[data-title=Finding] a").first)
    follow(page.get_by_role("link", name="Its cause"))
    expect(first_cells(page, "Findings")).to_have_text(["BatchNorm"])
    expect(page.locator(".place").nth(1)).to_contain_text("All of libmkldnn +230 us")
