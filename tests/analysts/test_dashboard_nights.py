"""What the dashboard says of nights that the simulated lab has run."""

import re
from pathlib import Path

from playwright.sync_api import expect

from opwatch.errors import OpwatchError
from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.workspace import Workspace
from tests.support import both
from tests.support import site as simulated
from tests.support.site import Site

ONE_OF_EACH_CATEGORY = ("exp", "relu", "sum", "sort", "transpose")


def publish():
    return Path(write_dashboard(Workspace())[0]).as_uri()


def test_every_view_says_first_that_the_last_night_is_incomplete_and_what_it_lacks(page, monkeypatch):
    site = Site(monkeypatch)
    site.night()
    complete = site.today
    site.days_ago -= 2  # without a wheel; a night would take that of the day before
    site.nightly(leave_out=())
    first = Path(".opwatch/report/index.html").absolute().as_uri()
    for view in ("#verdicts", "#case", ""):
        page.goto(first + view)
        expect(page.locator("main > :first-child")).to_contain_text(f"v1 mkl, {site.today}: build: There is no wheel")
    line = page.get_by_role("listitem").filter(has_text=f"Last complete night: {complete}")
    expect(line).to_contain_text(f"The night of {site.today} is incomplete")
    site.commit()
    site.nightly(leave_out=())
    page.reload()
    expect(page.locator("main")).to_contain_text(f"Last complete night: {site.today}")
    expect(page.locator("main")).not_to_contain_text("incomplete")


def test_coverage_counts_the_operators_that_broke(page, monkeypatch):
    monkeypatch.setattr(simulated, "STEADY", ())
    site = Site(monkeypatch)
    site.lab.builds[site.baseline]["tanh"] = "removed"
    site.night(exp="crashes", relu="wrong", tanh="removed")
    page.goto(publish() + "#coverage")
    expect(page.locator("main")).to_contain_text("The suite has 4 operators: 1 judged, 2 broke, 1 not judged.")
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["✗ broke", "✗ broke", "not judged", "judged"])
    page.get_by_role("link", name="exp").click()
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
    expect(page.get_by_role("alert")).to_contain_text("The worker was lost. (and 1 more part)")
    expect(page.locator("main")).to_contain_text("The suite has 5 operators: 1 judged, 0 broke, 4 not judged.")
    expect(page.locator("tbody tr", has_text="transpose")).to_contain_text("the night did not reach it")


def test_every_view_names_the_framework_once_there_are_two(page, monkeypatch):
    both.run_a_night(monkeypatch)
    first = publish()
    for view in ("", "#verdicts", "#flavors", "#coverage"):
        page.goto(first + view)
        for name in ("mkl (MXNet)", "cpu_mkl (PyTorch)"):
            expect(page.locator("main")).to_contain_text(name)
    page.goto(first + "#verdicts?branch=v2&flavor=cpu_mkl")
    page.get_by_role("link", name="torch.exp", exact=True).first.click()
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
    page.get_by_role("link", name="exp", exact=True).first.click()
    expect(page.locator("main")).to_contain_text(re.compile(rf"has been \d\.\d% slower \(.*\) since {first}\."))
    expect(page.get_by_role("listitem").filter(has_text=str(first))).to_contain_text("slower since this night")
