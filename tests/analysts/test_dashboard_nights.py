"""What the dashboard says of nights that the simulated lab has run."""

import re
from pathlib import Path

from playwright.sync_api import expect

from opwatch.errors import OpwatchError
from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.workspace import Workspace
from opwatch.report.pages import flavors
from tests.support import both
from tests.support import site as simulated
from tests.support.commands import branch
from tests.support.dashboard import TwoFlavors, follow
from tests.support.events import comparison
from tests.support.site import Site

ONE_OF_EACH_CATEGORY = ("exp", "relu", "sum", "sort", "transpose")


def publish():
    return Path(write_dashboard(Workspace())[0]).as_uri()


def test_every_view_of_a_branch_says_that_its_last_night_is_incomplete_and_what_it_lacks(page, monkeypatch):
    site = Site(monkeypatch)
    site.night()
    complete = site.today
    site.days_ago -= 2  # without a wheel; a night would take that of the day before
    site.nightly(leave_out=())
    first = Path(".opwatch/report/index.html").absolute().as_uri()
    for view, title in (("#verdicts", "Verdicts"), ("#coverage", "Coverage"), ("", "Can we release?")):
        page.goto(first + view)
        expect(page.locator("nav [aria-current=page]")).to_have_text(title)  # or the last view is still shown
        expect(page.get_by_role("alert")).to_contain_text(f"that of {site.today}, was incomplete: build: There is no")
    expect(page.locator(".flavors")).to_contain_text(f"Last complete night: {complete}")

    # Another branch's pages say nothing of it.
    settings = Path("opwatch.toml").read_text()
    Path("opwatch.toml").write_text(settings + branch("v2", site.baseline, site.head))
    site.nightly(leave_out=(), branches=["v2"])
    page.goto(first + "#verdicts?branch=v2")
    page.reload()
    expect(page.locator("h1")).to_have_text("Verdicts")
    expect(page.locator("main")).not_to_contain_text("incomplete")
    Path("opwatch.toml").write_text(settings)
    page.goto(first)

    site.commit()
    site.nightly(leave_out=())
    page.reload()
    expect(page.locator("main")).to_contain_text(f"Last complete night: {site.today}")
    expect(page.locator("main")).not_to_contain_text("incomplete")


def test_a_branch_without_a_schedule_goes_stale_with_a_command_that_measures_it(page, monkeypatch):
    site = Site(monkeypatch)
    Path("opwatch.toml").write_text("[branches.v1]\nscheduled = false\n" + Path("opwatch.toml").read_text())
    site.commit()
    site.nightly(branches=["v1"])
    page.goto(publish())  # the browser's clock is three months ahead of the site's
    expect(page.get_by_role("alert")).to_contain_text("the branch may have moved. Run opwatch nightly --branch v1")


def test_a_findings_page_keeps_its_own_figures_and_history_whatever_the_last_night_showed(page, monkeypatch):
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    site.commit(exp={"CPU one": 1.5})
    began = site.today
    site.night(exp={"CPU one": 1.5})
    site.run("backfill", "--branch", "v1", "--from", str(began), "--to", str(began))
    site.night(exp={"CPU one": 3})
    worse = site.today
    site.lab.cpu = "CPU two"
    site.night(exp={"CPU one": 3})
    page.goto(publish())
    follow(page.get_by_role("link", name="exp", exact=True))
    text = page.locator("main").inner_text()
    assert re.search(rf"exp data=\(256,256\) forward is [23]\.\d\dx slower .*, since {began}\.", text)
    assert re.search(rf"On {site.today}, {site.head} on CPU two: unchanged, [01]\.\d\d ", text)
    assert f"{began}: A backfill has shown that this was its first bad night." in text
    assert re.search(rf"{worse}: It became worse on CPU one: regressed, [23]\.\d\d \(.*\), from ", text)
    assert "The night has no profile of it. For one, run opwatch explain " in text


def test_a_cause_says_that_its_findings_are_ordered_by_state_once_one_is_accepted(page, monkeypatch):
    site = TwoFlavors(monkeypatch)
    site.night(exp=2)
    dearest = max((row for row in site.gate_rows()[1] if row["finding"]), key=lambda row: row["ratio"])
    page.goto(publish() + f"#cause?id={dearest['cause']}")
    expect(page.get_by_role("heading", name="Its findings, the costliest first")).to_be_visible()
    site.run("accept", dearest["finding"], "--reason", "Known")
    page.reload()
    expect(page.get_by_role("heading", name="Its findings, by state, and then the costliest first")).to_be_visible()
    expect(page.get_by_role("table", name="Findings").locator("tbody tr")).to_contain_text(["open", "accepted"])


def test_coverage_counts_the_operators_that_broke(page, monkeypatch):
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    site.lab.builds[site.baseline]["tanh"] = "removed"
    site.night(exp="crashes", relu="wrong", tanh="removed")
    page.goto(publish() + "#coverage")
    expect(page.locator("main")).to_contain_text("The full suite has 4 operators: 1 judged, 2 broke, 1 not judged.")
    expect(page.locator("tbody td:nth-child(2)")).to_contain_text(["✗ broke", "✗ broke", "not judged", "judged"])
    follow(page.get_by_role("link", name="exp", exact=True))
    expect(page.locator("main")).to_contain_text("broke on")


def test_a_night_that_lost_categories_counts_them_and_keeps_its_total(page, monkeypatch):
    monkeypatch.setattr(simulated, "OPS", ONE_OF_EACH_CATEGORY)
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    measure = site.lab.measure

    def measure_only_exp(builds, cases, *rest):
        if any(case.op != "exp" for case in cases):
            raise OpwatchError("The worker was lost.")
        return measure(builds, cases, *rest)

    monkeypatch.setattr(site.lab, "measure", measure_only_exp)
    site.night()
    page.goto(publish() + "#coverage")
    expect(page.get_by_role("alert")).to_contain_text("The worker was lost (and 1 more part).")
    expect(page.locator("main")).to_contain_text("The full suite has 5 operators: 1 judged, 0 broke, 4 not judged.")
    expect(page.locator("tbody tr", has_text="transpose").first).to_contain_text("the night did not reach it")


def test_a_narrowed_night_is_not_the_releases_score(page, monkeypatch):
    site = Site(monkeypatch)
    site.commit(exp=3)
    site.nightly(ops=["exp"])
    page.goto(publish())
    expect(page.locator(".flavors")).to_have_text(re.compile("^mkl: No score yet[^%]*$"))
    follow(page.get_by_role("link", name="Verdicts for mkl"))
    expect(page.locator("h2 + p")).to_contain_text("1 time ratio. It is not the release's score")


def test_flavors_names_no_winner_where_a_time_says_nothing_or_the_hardware_differs(page, monkeypatch):
    site = TwoFlavors(monkeypatch)
    site.configure(verdicts={"max_inconclusive": 1})
    site.lab.noise = {"tanh": 0.8}
    site.commit(exp=2)
    site.nightly(flavors=["mkl"])
    site.commit(relu="wrong", sigmoid="crashes")
    site.nightly(flavors=["native"])
    page.goto(publish() + "#flavors")
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text(re.compile(r"expnative is [12]\.\d\dx faster"))
    for op, mark in {"tanh": "too noisy in mkl", "relu": "broken in native", "sigmoid": "broken in native"}.items():
        expect(rows.filter(has_text=op)).to_contain_text(f"no winner: {mark}")
    expect(page.locator("main")).to_contain_text("Of 1 timing, mkl is faster in 0 and native in 1. It leaves out 3")
    follow(page.get_by_role("link", name="sigmoid", exact=True))
    expect(page.locator("main")).to_contain_text(re.compile("v1 native.*crashed", re.DOTALL))
    page.go_back()

    site.lab.cpu = "CPU two"
    site.commit()
    site.nightly(flavors=["native"])
    publish()
    page.reload()
    expect(page.locator("main")).to_contain_text("different hardware, so neither can be called faster")
    expect(page.locator("main")).not_to_contain_text("x faster")


def test_flavors_pairs_a_training_case_on_a_gpu_with_the_same_on_a_cpu():
    nights = []
    for flavor, ctx in (("mkl", "cpu"), ("cu101", "gpu(0)")):
        row = comparison("Dropout", 1, case_id=ctx, ctx=ctx, training=True, candidate_value=1e5, flavor=flavor)
        nights.append(flavors.FlavorNight(row, flavors.timings([row])))
    assert [row["op"] for row in flavors.page(*nights)["rows"]] == ["Dropout"]


def test_every_view_names_the_framework_once_there_are_two(page, monkeypatch):
    both.run_a_night(monkeypatch)
    first = publish()
    for view in ("", "#verdicts", "#flavors", "#coverage"):
        page.goto(first + view)
        for name in ("mkl (MXNet)", " (PyTorch)"):
            expect(page.locator("main")).to_contain_text(name)
    page.goto(first + "#verdicts?branch=v2&flavor=cpu_mkl")
    follow(page.get_by_role("link", name="torch.exp", exact=True).first)
    expect(page.locator("main")).to_contain_text("v2 cpu_mkl (PyTorch): input=(256,768)")


def test_a_case_that_is_slower_over_nights_says_since_when(page, monkeypatch):
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    site.night()
    site.night(exp=1.04)
    first = site.today
    for _ in range(3):
        site.night(exp=1.04)
    page.goto(publish() + "#verdicts")
    follow(page.get_by_role("link", name="exp", exact=True).first)
    expect(page.locator("main")).to_contain_text(re.compile(rf"has been \d\.\d% slower \(.*\) since {first}\."))
    expect(page.get_by_role("listitem").filter(has_text=str(first))).to_contain_text("slower since this night")
