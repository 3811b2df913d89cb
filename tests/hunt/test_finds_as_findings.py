"""What becomes of a hunt's finds, in the command and in a night. The lab is simulated, and so is its search."""

import json
import re
from pathlib import Path

import pytest

from opwatch.catalog import files
from opwatch.hunt.finds import Find, Haul, Reach, Sweep, Tried
from opwatch.pipeline.night.issues import findings_to_bisect
from opwatch.progress import RELAY_VARIABLE
from opwatch.verdicts.overall.grouping import Clue, Clues
from opwatch.verdicts.samples import TimingId
from tests.support import stages
from tests.support.commands import section
from tests.support.site import Site

pytestmark = pytest.mark.quick


def find(op, shape=(3, 5), dtype="float16"):
    (case,) = files.read(json.dumps([{"op": op, "inputs": {"data": shape}, "dtype": dtype, "backward": False}]))
    return Find(case=case, phase="forward", metric="time", reach=Reach(types=Sweep(showing=[dtype], quiet=["int8"])))


def turn_on_hunts():
    Path("opwatch.toml").write_text(Path("opwatch.toml").read_text() + section("hunt", {"seconds": 600}))


@pytest.fixture
def site(monkeypatch):
    site = Site(monkeypatch)
    turn_on_hunts()
    site.finds, site.grounds = [], []

    def hunt(builds, ground, settings, seconds):
        site.grounds.append(ground)
        tried = Tried(inputs=1200, compared=1000, refused=200, operators={"exp": 1000}, types={"float16": 1000})
        return Haul(seed=ground.seed, finds=[each.model_copy() for each in site.finds], tried=tried)

    site.lab.hunt = hunt
    return site


def test_the_command_confirms_its_finds_and_gives_one_result_for_one_cause(site):
    site.commit(cbrt=3, erf=2)
    site.finds = [find("cbrt"), find("erf"), find("log2")]  # the last was only noise
    shared = {TimingId(each.case.id, each.phase).key: Clue(shared={"f": "the function f"}) for each in site.finds[:2]}
    site.lab.found_clues = Clues(timings=shared)
    status, printed = site.run("hunt", site.baseline, site.head, "--seed", "7", "-o", "found.yaml")
    assert (status, printed.count("import mxnet"), site.grounds[0].seed) == (1, 1, 7)
    for words in ("Reach: every shape, only in float16", "Also in erf. They share the function f.", "1 cause in 2"):
        assert words in printed
    assert sorted(case.id for case in files.read("found.yaml")) == sorted(each.case.id for each in site.finds[:2])
    rows = json.loads(site.run("hunt", site.baseline, site.head, "--format", "json")[1])
    assert [(row["op"], row["verdict"], row["stage"], row["family_size"]) for row in rows] == [
        ("cbrt", "regressed", "confirm", 3),
        ("erf", "regressed", "confirm", 3),
        ("log2", "unchanged", "confirm", 3),
    ]
    assert (rows[0]["inputs"], rows[0]["dtype"]) == ({"data": [3, 5]}, "float16")
    assert "mx.nd.cbrt(data)" in rows[0]["script"]
    assert "```python" in site.run("hunt", site.baseline, site.head, "--format", "md")[1]


def test_the_cases_file_keeps_a_gradient_whose_forward_pass_is_slower_too(site):
    site.commit(cbrt=3)
    forward = find("cbrt")
    site.finds = [forward.model_copy(update={"case": forward.case.but(backward=True), "phase": "backward"}), forward]
    assert site.run("hunt", site.baseline, site.head, "-o", "found.yaml")[0] == 1
    assert [case.backward for case in files.read("found.yaml")] == [True]


def test_a_cases_file_that_appeared_during_the_hunt_is_kept_and_the_cases_are_printed(site, monkeypatch):
    monkeypatch.setenv(RELAY_VARIABLE, "said.txt")
    site.commit(cbrt=3)
    site.finds, search = [find("cbrt")], site.lab.hunt
    site.lab.hunt = lambda *asked: Path("found.yaml").write_text("theirs") and search(*asked)
    assert site.run("hunt", site.baseline, site.head, "-o", "found.yaml")[0] == 1
    printed = re.search("Save its cases from here: (.*)", Path("said.txt").read_text())[1]
    assert (Path("found.yaml").read_text(), [case.op for case in files.read(printed)]) == ("theirs", ["cbrt"])


def test_a_type_from_the_flag_makes_no_undefined_answer_count(site):
    for dtype in ("int32", "float64"):
        site.run("hunt", site.baseline, site.baseline, "--op", "exp", "--dtype", dtype)
    assert [{case.check for case in ground.starts} for ground in site.grounds] == [{"shape"}, {"values"}]


def test_a_confirmation_that_takes_all_its_time_leaves_that_for_the_causes(site, monkeypatch):
    site.commit(cbrt=3)
    tried, given, measure = Tried(compared=1, seconds=50), [], site.lab.measure
    site.lab.hunt = lambda *_: Haul(seed=1, finds=[find("cbrt")], tried=tried, seconds_for_causes=20)
    monkeypatch.setattr(site.lab, "measure", lambda *asked: given.append(asked[-1]) or measure(*asked))
    assert (site.run("hunt", site.baseline, site.head, "--budget", "100")[0], given) == (1, [30])


def test_a_hunt_that_runs_out_of_time_names_its_own_setting(site):
    site.commit(cbrt=3)
    site.lab.hunt = lambda *_: Haul(seed=1, finds=[find("cbrt")], tried=Tried(compared=1, seconds=100))
    assert site.run("hunt", site.baseline, site.head, "--budget", "100")[0] == 3
    assert "Raise hunt.seconds (--budget)" in site.run("query", "SELECT warnings FROM runs", "--format", "json")[1]


def test_finds_that_lie_in_their_type_are_one_result(site):
    site.commit(cbrt=3, erf=2)
    site.finds = [find(op).model_copy(update={"is_of_its_type": True}) for op in ("cbrt", "erf")]
    assert "Also in erf. They share all arithmetic in float16." in site.run("hunt", site.baseline, site.head)[1]


def test_a_quiet_hunt_says_what_it_tried_and_flags_fix_what_it_would_vary(site):
    status, printed = site.run("hunt", site.baseline, site.baseline, "--op", "exp", "--dtype", "int8", "--threads", "2")
    (ground,) = site.grounds
    assert (status, ground.dtypes, ground.threads, [case.op for case in ground.starts]) == (0, ["int8"], [2], ["exp"])
    assert "tried 1,200 inputs" in " ".join(printed.split())
    assert site.run("hunt", site.baseline, site.baseline, "--format", "json") == (0, "[]\n")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--budget", "0"], "greater than 0"),
        (["--threads", "64"], "Use fewer"),
        (["--compile"], "Leave out --compile"),
        (["-o", "opwatch.toml"], "Name a new file"),
    ],
)
def test_bad_flags_are_refused_before_any_search(site, flags, words):
    status, printed = site.run("hunt", site.baseline, site.baseline, *flags)
    assert (status, site.grounds) == (2, [])
    assert words in printed


def test_a_hunt_that_compared_nothing_or_left_leads_over_is_no_good_news(site):
    for tried, left_over in ((Tried(inputs=9, refused=9), 0), (Tried(inputs=9, compared=9), 1)):
        site.lab.hunt = lambda *_: Haul(seed=1, finds=[], tried=tried, left_over=left_over)  # noqa: B023
        assert site.run("hunt", site.baseline, site.baseline)[0] == 3


def test_a_nights_find_is_filed_bisected_gated_and_followed(site):
    site.finds = [find("cbrt")]
    site.commit(cbrt=3)
    workspace, night, plans = stages.plan(None)
    summary = stages.finish(workspace, night, plans, leave_out=("prune", "report", "status"))
    assert (summary.missing, [row["op"] for row in summary.runs[0].alarms]) == ([], ["cbrt"])
    assert "only in float16" in site.issue_files()[0].read_text()
    assert (len(findings_to_bisect(workspace, night)), site.gate()[0]) == (1, 1)

    site.finds = []
    site.night(cbrt=3)
    assert (site.gate()[0], [each.case.op for each in site.grounds[1].known]) == (1, ["cbrt"])
    site.night()
    site.night()
    assert (site.events(), site.gate()[0]) == ([("cbrt", "found"), ("cbrt", "recovered")], 0)
    assert len({ground.seed for ground in site.grounds}) == 4


def test_a_finding_against_an_earlier_baseline_stands_for_nothing_in_a_hunt(site):
    site.finds = [find("cbrt")]
    site.night(cbrt=3)
    site.finds = []
    site.release()
    turn_on_hunts()
    site.night(cbrt=3)
    assert (site.gate()[0], site.grounds[1].known) == (1, [])


def test_the_gate_does_not_depend_on_what_a_hunt_left_undecided(site, monkeypatch):
    site.finds = [find("exp", (256, 256), "float32")]  # the catalog has this case too
    search = site.lab.hunt

    def hunt_on_a_noisy_host(*arguments):
        site.lab.noise["exp"], site.lab.builds[site.head]["exp"] = 1.5, 1.5
        return search(*arguments)

    site.lab.hunt = hunt_on_a_noisy_host
    summary = site.night()
    assert summary.missing == []
    assert "what looked worse in exp is neither confirmed nor ruled out" in summary.markdown()
    assert site.gate() == (0, [])


def test_a_hunts_failure_is_named_and_fails_neither_the_night_nor_the_gate(site):
    with site.failing("hunt"):
        summary = site.night()
    assert (summary.missing, summary.runs[0].warnings) == ([], ["The hunt did not finish: hunt: planted"])
    assert site.gate() == (0, [])
    assert "tried 1,200 inputs" in site.night().markdown()


def test_only_a_night_of_the_whole_suite_hunts(site):
    site.commit()
    site.nightly(ops=["exp"])
    assert site.gate("--measure")[0] == 0
    assert site.grounds == []
