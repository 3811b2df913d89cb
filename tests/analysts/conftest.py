import shutil

import pytest
from playwright.sync_api import sync_playwright

from opwatch.store.backend import Folder
from opwatch.store.tables import Store
from tests.support import stored


@pytest.fixture(scope="session")
def _generated(tmp_path_factory):
    home = tmp_path_factory.mktemp("analysts")
    stored.fill(Store(Folder(home / "store")))
    return home


@pytest.fixture
def generated(_generated, tmp_path):
    """The generated store, as this folder's own. Tests don't write to it."""
    (tmp_path / ".opwatch").mkdir()
    (tmp_path / ".opwatch/store").symlink_to(_generated / "store")
    return _generated / "store"


@pytest.fixture(scope="session")
def _varied(tmp_path_factory):
    store = Store(Folder(root := tmp_path_factory.mktemp("varied") / "store"))
    stored.fill(store)
    stored.add_other_runs(store)
    stored.add_two_lives(store)
    return root


@pytest.fixture
def varied(_varied, tmp_path):
    """The generated store, with every other kind of run and a second branch. Tests don't write to it."""
    (tmp_path / ".opwatch").mkdir()
    (tmp_path / ".opwatch/store").symlink_to(_varied)
    return _varied


# Playwright runs an event loop in this thread, which must not outlive the modules that use it.
@pytest.fixture(scope="module")
def _browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def problems():
    """What went wrong in the browser. A test takes out those that it expects."""
    seen = []
    yield seen
    assert seen == []


def _new_page(browser, problems, **options):
    def note_failure(request):
        if request.failure != "net::ERR_ABORTED":  # a reload or a new address cancels whatever was still loading
            problems.append(f"{request.url}: {request.failure}")

    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("requestfailed", note_failure)
        yield page


@pytest.fixture
def page(_browser, problems):
    yield from _new_page(_browser, problems)


@pytest.fixture
def phone(_browser, problems):
    yield from _new_page(_browser, problems, has_touch=True, is_mobile=True, viewport={"width": 375, "height": 667})
