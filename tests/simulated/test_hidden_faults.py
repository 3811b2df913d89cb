"""Slow calls, growing memory and a slow first call, from the night that finds them to the one that clears them."""

import pytest

from opwatch.catalog import files
from opwatch.catalog.catalog import Catalog
from tests.support.builds import cases

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("fault", "metric", "title"),
    [
        ("stalls", "tail", "x slower on average, from some slow calls"),
        ("leaks", "growth", "exp keeps 97.7 KiB more after each call"),
        ("starts_slowly", "first_call", " ms longer in its first call"),
    ],
)
def test_each_is_a_finding_that_blocks_the_gate_until_it_recovers(site, fault, metric, title):
    assert [(row["op"], row["metric"]) for row in site.night(exp=fault).runs[0].alarms] == [("exp", metric)]
    assert title in site.issue_files()[0].read_text()
    assert site.gate() == (1, ["open"])
    assert site.nightly().runs[0].reused
    site.night()
    site.night()
    assert (site.issues(), site.gate()[0]) == ([("closed", ["exp"])], 0)


def test_a_plain_slowdown_is_one_alarm(site):
    assert [row["metric"] for row in site.night(exp=300).runs[0].alarms] == ["time"]


@pytest.mark.parametrize(
    ("models", "planted", "words"),
    [
        ([], {}, "No model was measured"),
        (["alexnet", "vgg11"], {}, "No model got slower, of the 2 that were judged."),
        (["alexnet", "vgg11"], {"vgg11": 2}, "Of the 2 models judged, 1 got slower: `vgg11 data=(1,3,224,224)` is "),
        (["alexnet", "vgg11"], {"vgg11": "crashes"}, "of the 1 that was judged; `vgg11 data=(1,3,224,224)` broke."),
    ],
)
def test_an_operators_issue_says_which_models_got_slower(site, monkeypatch, models, planted, words):
    suite = [case.but(backward=False) for case in files.read(cases("exp", *((name, {}) for name in models)))]
    monkeypatch.setattr(Catalog, "suite", lambda *_: suite)
    site.night(exp=3, **planted)
    assert words in site.issue_files()[0].read_text().partition("**Next step.**")[0]
