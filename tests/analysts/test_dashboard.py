import datetime
import random
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from opwatch.errors import OpwatchError
from opwatch.pipeline.night.dashboard import write_dashboard
from opwatch.pipeline.workspace import Workspace
from opwatch.store.backend import Folder
from opwatch.tracker import text
from opwatch.verdicts.findings import replay
from tests.support import stored
from tests.support.builds import LATEST
from tests.support.commands import branch, opwatch, section
from tests.support.dashboard import follow
from tests.support.events import START, comparison, stories


def test_from_the_gate_to_a_cases_history(generated, page):
    unreachable = section("branches.v2", {"repository": "absent", "baseline": "1"}) + "[branches.v2.flavors.mkl]"
    Path("opwatch.toml").write_text(branch("v1.9.x", LATEST, LATEST) + unreachable)
    first = Path(opwatch("report").stdout.removeprefix("Dashboard: ").strip()).as_uri()
    page.clock.set_fixed_time(START + datetime.timedelta(stored.NIGHTS - 1, hours=4))
    page.goto(first)
    expect(page.locator("section h2")).to_have_text(["v1.9.x: ✗ no-go", "v2: ? unknown"])
    page.screenshot(path="release.png")

    page.get_by_text("Verdicts for mkl").focus()
    page.keyboard.press("Enter")
    operators = page.get_by_role("table", name="Verdicts").locator("td:first-child a")
    expect(operators.first).to_have_text("BatchNorm")
    page.screenshot(path="verdicts.png")
    page.get_by_role("button", name="Baseline").press("Enter")
    expect(operators).to_have_text(sorted(stored.TIMES, key=stored.TIMES.get))
    page.get_by_label("Search").fill("<IMG")
    page.reload()
    expect(operators).to_have_text([stored.HOSTILE])
    follow(operators)
    expect(page.locator("h1")).to_contain_text(stored.HOSTILE)
    expect(page.locator("ol li")).to_contain_text(["A new release is the baseline: mxnet==1.9.1"])
    assert page.locator("img").count() == 0

    event = {**comparison("BatchNorm", 2), "event": "found", "finding": "f1f1f1f1"}
    issue = text.body(stories(replay([event]).values()), text.Surroundings(0.05, "store", first))
    page.goto(re.search(r"\]\((\S+#finding\S+)\)", issue)[1])
    expect(page.locator("h1")).to_have_text("BatchNorm, forward time")
    expect(page.locator("ol li")).to_contain_text(["It was found on CPU two: regressed, 1."])
    expect(page.get_by_role("link", name="#7")).to_have_attribute("href", stored.ISSUE)
    expect(page.locator(".interval")).to_have_count(stored.NIGHTS)
    expect(page.locator(".point.baseline")).to_have_count(12)
    page.screenshot(path="case.png", full_page=True)

    page.set_viewport_size({"width": 375, "height": 700})
    views = {
        "finding?id=f1f1f1f1": "Samples",
        "flavors": "mkl and native",
        "coverage": "has 5 operators: 5 judged",
        "": "Can we",
    }
    for view, words in views.items():
        page.goto("about:blank")
        page.goto(f"{first}#{view}")
        expect(page.locator("main")).to_contain_text(words)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.screenshot(path=f"phone-{view[:7]}.png", full_page=True)


def test_an_empty_bucket_gets_a_site_that_says_how_to_fill_it(bucket, page):
    Path("opwatch.toml").write_text(section("store", bucket) + branch("v1", LATEST, LATEST))
    assert f"{bucket['url']}/site/index.html" in opwatch("report").stdout
    backend = Workspace().store.backend
    for key in backend.files("site"):
        Path(key).parent.mkdir(parents=True, exist_ok=True)
        Path(key).write_bytes(backend.get(key))
    page.goto(Path("site/index.html").absolute().as_uri() + "#verdicts")
    expect(page.locator("main")).to_contain_text("Run opwatch nightly")


@pytest.mark.acceptance
def test_a_page_never_mixes_two_nights(page, monkeypatch):
    Path("opwatch.toml").write_text(branch("v1.9.x", LATEST, LATEST))
    workspace, replace = Workspace(), Folder.replace

    def publish(night):
        stored.write_night(workspace.store, random.Random(night), "v1.9.x", "mkl", night)
        return Path(write_dashboard(workspace)[0]).as_uri()

    def fail_at_the_summary(folder, key, data):
        if key.endswith("summary.js"):
            raise OpwatchError("The disk is full.")
        replace(folder, key, data)

    first = publish(0)
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "replace", fail_at_the_summary)
        with pytest.raises(OpwatchError, match="disk is full"):
            publish(stored.SLOW_FROM)
    page.goto(f"{first}#verdicts")
    expect(page.locator("main")).to_contain_text("commit-0 over")
    expect(page.get_by_role("table", name="Verdicts")).not_to_contain_text("regressed")

    # The page stays open while its own data files are replaced.
    publish(stored.SLOW_FROM + 1)
    publish(stored.SLOW_FROM + 2)
    follow(page.get_by_role("link", name="BatchNorm", exact=True))
    expect(page.locator("main")).to_contain_text("at another time than this page. Reload")
    page.reload()
    expect(page.locator(".interval")).to_have_count(4)
