import datetime
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.builds import OLD
from tests.support.commands import branch, rows
from tests.support.scheduler import finished_run, password, up

pytestmark = pytest.mark.acceptance


def test_a_scheduled_night_runs_and_its_graph_shows_in_a_browser(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium"
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=90)
    top = f'schedule = "{soon.minute} {soon.hour} * * *"\nsuite = "quick"\n'
    Path("opwatch.toml").write_text(top + branch("v1", OLD, OLD))
    with up() as api, sync_playwright() as playwright:
        run = finished_run(api, "scheduled", 900)
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1800, "height": 1100})
        page.goto(str(api.base_url.copy_with(path="/dags/opwatch_nightly")))
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(password())
        page.keyboard.press("Enter")
        page.wait_for_url("**/dags/opwatch_nightly**")
        page.get_by_label("Show Graph").click()
        for task in ("plan", "issues", "status"):
            expect(page.locator(".react-flow__node", has_text=task).first).to_be_visible(timeout=60_000)
        page.screenshot(path=tmp_path / "graph.png")
    assert run["state"] == "success"
    assert run["run_after"].startswith(f"{soon:%Y-%m-%dT%H:%M}")
    assert rows("query", "SELECT origin, covers_suite FROM runs") == [{"origin": "nightly", "covers_suite": True}]
    assert not list(Path(".opwatch/issues").glob("*.md"))
