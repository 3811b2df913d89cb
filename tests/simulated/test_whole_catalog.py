"""A night and the gate cover the full suite unless the settings say otherwise, and a go says what it covers."""

import json
from pathlib import Path

import pytest

from opwatch.api import query
from opwatch.catalog import files, shipped
from opwatch.catalog.catalog import Catalog
from tests.support.builds import cases

pytestmark = pytest.mark.quick

LARGE_LOG = ("log", {"data": [1024, 1024]})


@pytest.fixture
def site(site, monkeypatch):
    """Its full suite adds tanh, and a shape that is large enough for two threads."""
    quick = [case.model_copy(update={"backward": False}) for case in files.read(cases("exp", "relu"))]
    full = quick + [case.model_copy(update={"backward": False}) for case in files.read(cases("tanh", LARGE_LOG))]
    monkeypatch.setattr(Catalog, "suite", lambda _, name, *rest: {"quick": quick, "full": full}[name])
    return site


def set_suite(site, name):
    site.configure()
    Path("opwatch.toml").write_text(f'suite = "{name}"\n' + Path("opwatch.toml").read_text())


def coverage(site):
    return next(row["coverage"] for row in site.gate_rows()[1] if row["status"] == "measured")


def test_the_gate_finds_by_default_what_the_quick_suite_lacks(site):
    site.commit(tanh=3)
    assert site.gate("--measure") == (1, ["open"])


def test_a_go_says_what_it_covers_and_what_it_excuses(site):
    site.lab.builds[site.baseline] = {"relu": "removed"}
    site.night()
    text, left_out = site.gate_text(), len(shipped.operators()) - 4
    assert text.startswith("GO")
    assert "That covers the full suite: 4 timings of 3 operators, in float32 on 1 and 2 threads." in text
    assert "Excused are timings that the baseline lacks (1): relu." in text
    assert coverage(site) == {
        "suite": "full",
        "categories": [],
        "operators": 3,
        "timings": 4,
        "dtypes": ["float32"],
        "threads": [1, 2],
        "operators_left_out": left_out,
        "timings_excused": 1,
        "timings_on_a_busy_host": 0,
    }

    set_suite(site, "quick")
    said = "the quick suite: 1 timing of 1 operator, in float32 on 1 thread only. It leaves out"
    assert f"{said} {left_out + 2} of the catalog's operators." in site.gate_text()


@pytest.mark.parametrize(("suite", "count"), [("", 2), ("quick", 2), ("full", 5)])
def test_the_other_commands_take_the_quick_suite_unless_the_settings_name_one(site, suite, count):
    set_suite(site, suite)
    assert len(json.loads(site.run("cases", "--format", "json")[1])) == count


def test_a_store_of_quick_nights_carries_on(site):
    set_suite(site, "quick")
    site.night(id="slow", exp=2, tanh=2)
    site.night(id="slow", exp=2, tanh=2)
    site.accept("exp")
    assert (site.gate(), site.issues()) == ((0, ["accepted"]), [("closed", ["exp"])])

    site.configure()
    assert site.gate() == (3, ["accepted", "unmeasured"])
    assert 'it is of the quick suite, and without suite = "quick"' in site.gate_text()
    summary = site.night(id="slow", exp=2, tanh=2)
    assert (summary.missing, summary.runs[0].reused) == ([], None)
    assert site.gate() == (1, ["accepted", "open"])
    assert site.events() == [("exp", "found"), ("exp", "accepted"), ("tanh", "found")]

    site.night(exp=2)
    site.night(exp=2)
    assert (site.gate(), site.events()[-1]) == ((0, ["accepted"]), ("tanh", "recovered"))
    assert list(query("SELECT suite FROM nights ORDER BY date")["suite"]) == ["quick", "full", "full", "full"]
