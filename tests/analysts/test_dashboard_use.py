"""What a reader does in the dashboard: taps, keys, searches, addresses and Back."""

import datetime
import json
import random
import shutil
from pathlib import Path

import boto3
import pytest
from playwright.sync_api import expect

from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.workspace import Workspace
from opwatch.store import definitions, schema
from opwatch.store.layout import RunAddress
from tests.support import stored
from tests.support.builds import LATEST
from tests.support.commands import branch, section
from tests.support.dashboard import follow
from tests.support.events import START, comparison

NIGHTS, SAMPLES, CASES = 90, 214, 450
HISTORY = "#finding?id=f1f1f1f1"
MANY = "#verdicts?branch=wide&flavor=mkl"


def date_of(night):
    return START.date() + datetime.timedelta(night)


def write_run(store, name, night, verdicts, samples=(), origin="nightly"):
    shared = {"run": f"{name}-{night}", "branch_name": name, "origin": origin, "stage": "screen"}
    shared |= {"format_version": definitions.FORMAT_VERSION}
    run = {**comparison("exp", 1, night), "finished_at": START, "status": "complete", "suite": "quick", "night": name}
    run |= {"covers_suite": True, "of_branch": True, "missing": [], "warnings": [], "uncovered_ops": []}
    tables = {"runs": [run], "comparisons": verdicts, "samples": samples}
    stamped = {table: [row | shared for row in tables.get(table, [])] for table in definitions.TABLES}
    address = RunAddress(shared["run"], date_of(night), name, "mkl")
    store.write_run(address, {table: schema.to_arrow(table, rows) for table, rows in stamped.items()})


def write_wide_night(store):
    """Many cases. One has 224 in its shape, and all have it in the digits that are not shown."""
    hidden = {"baseline_value": 1_002_240.0, "candidate_value": 1_002_240.0, "finding": None}
    verdicts = [comparison(f"op_{number:x}", 1.000224, **hidden) for number in range(CASES - 2)]
    verdicts += [comparison("Pooling", 1.000224, **hidden, inputs='{"data": [1, 3, 224, 224]}')]
    in_bytes = {"metric": "memory", "baseline_value": 2e6, "candidate_value": 4e6, "finding": None}
    verdicts[0] = comparison("leaky", 2, **in_bytes)
    verdicts[1] = comparison("long", 1.5, ratio_low=1.3349, **{**hidden, "baseline_value": 9e6, "candidate_value": 1e7})
    verdicts += [slow := comparison("dot", 1.3678, **hidden)]
    samples = [
        {**slow, "side": side, "pair": pair, "round": 0, "status": "ok", "value": 1e6 + 1e4 * pair}
        for side, count in (("baseline", SAMPLES), ("candidate", 12))
        for pair in range(count)
    ]
    close = {"side": "baseline", "round": 0, "status": "ok"}
    samples += [{**verdicts[1], **close, "pair": pair, "value": 138e3 + 400 * pair} for pair in range(5)]
    write_run(store, "wide", 0, verdicts, samples)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The first page of a site with 90 nights of v1, and a branch of one night with many cases."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("site"))
        Path("opwatch.toml").write_text(branch("v1", LATEST, LATEST))
        workspace, draw = Workspace(), random.Random(1)
        for night in range(NIGHTS):
            stored.write_night(workspace.store, draw, "v1", "mkl", night)
        stored.write_night(workspace.store, draw, "v1", "native", stored.NEW_HOST_ON)
        write_wide_night(workspace.store)
        write_run(workspace.store, "adhoc", 0, [comparison("only_compared", 2)], origin="adhoc")
        return Path(write_dashboard(workspace)[0]).as_uri()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_tap_gives_a_nights_ratio(first, phone):
    phone.goto(first + HISTORY)
    figure = phone.locator("figure").first
    figure.scroll_into_view_if_needed()
    x, y = centre(figure.locator(".point").nth(stored.SLOW_FROM))
    phone.touchscreen.tap(x, y + 60)  # a finger need not be on the dot
    reading = figure.locator("output")
    expect(reading).to_be_in_viewport()
    expect(reading).to_contain_text(f"{date_of(stored.SLOW_FROM)}: regressed, 1.")
    assert float(reading.inner_text().split()[2]) == pytest.approx(1.4, abs=0.02)

    before = figure.get_by_role("button", name="Previous night")
    assert min(before.bounding_box()[side] for side in ("width", "height")) >= 44
    before.tap()
    expect(reading).to_contain_text(str(date_of(stored.SLOW_FROM - 1)))
    assert float(reading.inner_text().split()[2]) == pytest.approx(1, abs=0.02)


def test_tab_reaches_the_nights_and_soon_leaves_them(first, page):
    page.goto(first + HISTORY)
    chart, reading = page.get_by_role("slider", name="Night by night"), page.locator("output").first
    chart.focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Tab")
    expect(chart).to_be_focused()
    keys = {"End": NIGHTS - 1, "ArrowRight": NIGHTS - 1, "ArrowLeft": NIGHTS - 2, "Home": 0, "PageUp": 7}
    for key, night in keys.items():
        page.keyboard.press(key)
        expect(reading).to_contain_text(f"{date_of(night)}: ")
    expect(chart).to_have_attribute("aria-valuetext", reading.inner_text())
    for _ in range(3):
        page.keyboard.press("Tab")
    expect(page.locator("summary", has_text="Each night")).to_be_focused()


def test_a_cases_page_has_its_findings_first_bad_night(first, page):
    page.goto(first + "#verdicts?branch=v1&flavor=mkl")
    follow(page.get_by_role("link", name="BatchNorm", exact=True))
    expect(page.locator("main")).to_contain_text(f"regressed on {date_of(NIGHTS - 1)}")
    expect(page.locator("main ul")).to_contain_text(f"since {date_of(stored.SLOW_FROM)}.")


def test_a_chart_rounds_as_the_text_does_and_no_two_ticks_read_alike(first, page):
    page.goto(first + MANY)
    follow(page.get_by_role("link", name="long", exact=True))
    for place in ("h1 ~ p:not(.quiet)", "output"):
        expect(page.locator(place).first).to_contain_text("1.50 (1.33 to 1.52)")
    ticks = ["138 us", "138.5 us", "139 us", "139.5 us", "140 us"]
    expect(page.locator("figure").last.locator(".tick")).to_have_text(ticks)


def test_sorting_keeps_bytes_and_times_apart(first, page):
    page.goto(first + MANY + "&sort=-Baseline&rows=999")
    cells = page.locator("table").last.locator("td:first-child")
    expect(cells.first).to_have_text("long")
    expect(cells.last).to_have_text("leaky")


def test_a_shared_search_opens_at_its_results(first, page):
    page.set_viewport_size({"width": 375, "height": 400})
    page.goto(first + "#verdicts?branch=v1&flavor=mkl&q=batch")
    expect(page.get_by_role("link", name="BatchNorm", exact=True)).to_be_in_viewport()


def test_a_chart_fits_after_the_phone_is_turned(first, phone):
    phone.set_viewport_size({"width": 667, "height": 375})
    phone.goto(first + HISTORY)
    last = phone.locator(".interval + .point").last
    assert centre(last)[0] > 600
    phone.set_viewport_size({"width": 375, "height": 667})
    last_x = "[...document.querySelectorAll('.interval + .point')].at(-1).getBoundingClientRect().right"
    phone.wait_for_function(f"{last_x} < 375 && {last_x} > 300")
    assert phone.evaluate("document.documentElement.scrollWidth") == 375
    expect(phone.locator(".interval")).to_have_count(NIGHTS)


def test_a_search_finds_what_is_on_the_screen_and_nothing_else(first, page):
    page.goto(first + MANY)
    operators = page.locator("table").last.locator("td:first-child")
    for words, found in {"224": ["Pooling"], "1.37": ["dot"], "1.3678": [], "DOT 1 ms": ["dot"]}.items():
        page.get_by_label("Search").fill(words)
        expect(operators).to_have_text(found)


def test_a_case_says_how_many_of_its_samples_it_shows(first, phone):
    phone.goto(first + MANY)
    phone.get_by_role("link", name="dot", exact=True).tap()
    expect(phone.locator("main")).to_contain_text(f"40 of {SAMPLES} of the baseline, and all 12 of the candidate")
    expect(phone.locator(".point.baseline")).to_have_count(40)
    slowest = phone.locator(".point.candidate").last
    slowest.scroll_into_view_if_needed()
    phone.touchscreen.tap(*centre(slowest))
    expect(phone.locator("output").last).to_have_text("candidate: 1.11 ms")


@pytest.mark.parametrize("view", ["verdicts", "coverage", "flavors"])
def test_an_address_whose_branch_has_no_night_gets_a_notice(first, page, view):
    page.goto(f"{first}#{view}?branch=v7&flavor=mkl")
    expect(page.locator("main")).to_contain_text("The store has no night")
    expect(page.locator("main")).to_contain_text("v7 mkl")
    expect(page.locator("table")).to_have_count(0)
    follow(page.locator("main a").first)
    expect(page.locator("table").last).to_contain_text("BatchNorm")


def test_back_returns_to_the_same_rows_and_place(first, page):
    page.goto(first + MANY)
    page.get_by_role("button", name="Show more").click()
    rows = page.locator("table").last.locator("tbody tr")
    expect(rows.nth(200)).to_be_focused()  # the button is gone
    opened = rows.nth(320).get_by_role("link").first
    opened.scroll_into_view_if_needed()
    place = opened.bounding_box()
    follow(opened)
    expect(page.locator("h1")).to_contain_text("forward time")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(rows).to_have_count(CASES)
        assert opened.bounding_box() == place
        expect(opened).to_be_focused()


@pytest.mark.parametrize("order", ["flavor=mkl&other=native", "flavor=native&other=mkl"])
def test_flavors_says_which_is_faster(first, page, order):
    page.goto(f"{first}#flavors?branch=v1&{order}")
    expect(page.locator("main")).to_contain_text("On the geometric mean, mkl is 1.8")
    expect(page.locator("main")).to_contain_text("mkl is faster in 5")
    expect(page.locator("tbody tr", has_text="BatchNorm")).to_contain_text("mkl is 1.4")


def test_a_menu_click_leaves_the_menu_in_view(first, page):
    page.set_viewport_size({"width": 375, "height": 300})
    page.goto(first)
    for view in ("Verdicts", "Coverage"):
        follow(page.locator("nav").get_by_text(view))
        expect(page.locator("h1")).to_have_text(view)
        expect(page.locator("nav")).to_be_in_viewport(ratio=1)


def test_an_address_that_is_cut_off_says_so(first, page):
    page.goto(first + "#verdicts")
    whole = page.get_by_role("link", name="exp", exact=True).get_attribute("href")
    for end in (whole.index("&file"), whole.index("&id") - 2, whole.index("&phase"), len(whole) - 2):
        page.goto("about:blank")
        page.goto(first + whole[:end])
        expect(page.locator("main")).to_contain_text("Copy the whole address")
        expect(page.locator("main")).not_to_contain_text("null")


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda file: file.write_text('loaded("stories-1","a-')], ids=["lost", "cut"]
)
def test_a_data_file_that_failed_is_tried_again(first, page, problems, damage):
    shutil.copytree(Path(first.removeprefix("file://")).parent, "site")
    file = Path("site/data/a/stories-1.js")
    whole = file.read_bytes()
    damage(file)
    page.goto(Path("site/index.html").absolute().as_uri() + HISTORY)
    expect(page.locator("main")).to_contain_text("data/a/stories-1.js")
    file.write_bytes(whole)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".interval")).to_have_count(NIGHTS)
    assert len(problems) == 1
    problems.clear()


def test_results_of_compare_are_left_out(first, page):
    page.goto(first + "#verdicts")
    expect(page.locator("option")).to_have_text(["v1 mkl", "v1 native", "wide mkl"])
    data = Path(first.removeprefix("file://")).with_name("data")
    assert [file.name for file in data.rglob("*.js") if b"adhoc" in file.read_bytes()] == []


@pytest.mark.acceptance
def test_a_tap_gives_a_nights_ratio_on_the_site_that_s3_serves(bucket, phone):
    Path("opwatch.toml").write_text(section("store", bucket) + branch("v1", LATEST, LATEST))
    name, _, prefix = bucket["url"].removeprefix("s3://").partition("/")
    read_site = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
    read_site["Resource"] = [f"arn:aws:s3:::{name}/{prefix}/site/*"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [read_site]})
    boto3.client("s3", endpoint_url=bucket["endpoint"]).put_bucket_policy(Bucket=name, Policy=policy)
    workspace, nights = Workspace(), range(stored.SLOW_FROM - 1, stored.SLOW_FROM + 2)
    for night in nights:
        stored.write_night(workspace.store, random.Random(night), "v1", "mkl", night)
    write_dashboard(workspace)

    phone.context.set_offline(False)
    phone.goto(f"{bucket['endpoint']}/{name}/{prefix}/site/index.html")
    phone.get_by_role("link", name="Verdicts for mkl").tap()
    phone.get_by_role("link", name="BatchNorm", exact=True).tap()
    expect(phone.locator(".bad").first).to_have_css("font-weight", "600")  # S3 gave the style sheet its type
    dot = phone.locator(".point").first
    dot.scroll_into_view_if_needed()
    phone.touchscreen.tap(*centre(dot))
    expect(phone.locator("output").first).to_contain_text(f"{date_of(nights[0])}: ")
