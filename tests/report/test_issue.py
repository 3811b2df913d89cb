"""What a developer reads in an issue before opening anything in it."""

import datetime
import json
import re
from pathlib import Path

import pytest

from opwatch.builds.build import Pin
from opwatch.builds.source.git import Remote
from opwatch.measure.why.explain import Explanation, Side
from opwatch.measure.why.profile import CodeChange
from opwatch.report import next_step, why
from opwatch.report.story import Background, tell
from opwatch.tracker import text
from opwatch.verdicts import finding_status
from opwatch.verdicts.findings import replay
from opwatch.verdicts.overall.causes import FIXED_COST, named
from tests.support.commands import ROOT
from tests.support.events import START, comparison

pytestmark = pytest.mark.quick

GOOD, BAD = "a" * 40, "b" * 40
MXNET, TWO_PACKAGES = "https://github.com/apache/mxnet", {"package_changes": ["numpy 1 to 2", "timm 1 to 2"]}
PROFILED = Explanation(
    baseline=Side(page_faults=0, only_libraries=["libmklml_intel.so"]),
    candidate=Side(page_faults=0, only_features=["BLAS_OPEN"]),
    grown=[CodeChange(library="libcore", symbol=None, baseline_ns=1e3, candidate_ns=25e4)],
    shrunk=[CodeChange(library="libmklml_intel", symbol=None, baseline_ns=9e4, candidate_ns=0)],
)


def found(op, ratio, **changes):
    values = {"baseline_value": 1e5, "candidate_value": 1e5 * ratio, "baseline_commit": GOOD, "candidate_commit": BAD}
    return comparison(op, ratio, night=9, **{"event": "found", **values, **changes})


def issue(*events, **background):
    findings = replay(events).values()
    stories = [tell(each, finding_status.OPEN, [], Background(each.opened, **background)) for each in findings]
    return text.body(stories, text.Surroundings(0.05, "s3://team/results"))


def unfolded(body):
    return re.sub(r"<details>.*?</details>", "", body, flags=re.DOTALL)


def from_git(url):
    pins = (Pin(kind="commit", source=f"git+{url}@{c}", key=c, remote=Remote(url=url), commit=c) for c in (GOOD, BAD))
    return dict(zip(("baseline_pin", "candidate_pin"), (pin.model_dump_json() for pin in pins), strict=True))


def interpreters():
    pins = (Pin(kind="interpreter", source=f"/{name}/python", key=name).model_dump_json() for name in ("old", "new"))
    return dict(zip(("baseline_pin", "candidate_pin"), pins, strict=True))


def test_it_opens_with_what_is_slower_whether_a_model_suffers_and_what_changed():
    events = [found("dot", 2.6, explanation=PROFILED.model_dump_json())]
    events[0]["cause_model_ns"] = 2e5
    events += [found(f"op{number}", 1.1, **named("v1", FIXED_COST)) for number in range(9)]
    events += [found(op, 1.2) for op in ("exp", "log", "sin", "cos", "tan")]
    models = [comparison(name, 1, baseline_value=5e7) for name in ("alexnet", "vgg11")]
    body = issue(*events, models=models, builds=PROFILED)
    assert body.partition("\n")[0] == (
        "With `mxnet==1.9.1` in place of `mxnet==1.9.0`, `dot` forward is 2.60x slower, from 100 us to 260 us "
        "(+160 us). In all there are 15 findings, with 7 causes. No model got slower, of the 2 that were judged: "
        "inside them, the slower operators add 200 us, which is 0.2% of their time. "
        "Between the builds, MKL gave way to OpenBLAS."
    )
    assert "Its time in `libcore` grew from 1 us to 250 us, and that in `libmklml_intel` fell" in unfolded(body)
    assert (body.count("**Next step.**"), "|" in unfolded(body), len(unfolded(body).split()) < 300) == (1, False, True)
    scripts = re.findall(r"```python\n(.*?)```", body, re.DOTALL)
    assert [re.search(r"result = mx\.nd\.([a-z]+)", each)[1] for each in scripts] == ["dot", "op", "exp"]
    assert "opwatch" not in "".join(scripts)


def test_a_frameworks_own_parts_are_not_named_as_other_packages():
    changes = ["torch 2.6.0 to 2.7.0", "libtorch 2.6.0 to 2.7.0", "mkl 2024.2 to 2025.1"]
    opening = issue(found("exp", 2, package_changes=changes)).partition("\n")[0]
    assert opening.endswith("these packages changed: `mkl 2024.2 to 2025.1`.")


@pytest.mark.parametrize(
    ("changes", "background", "command", "link"),
    [
        ({}, {}, "compare --finding exp BUILD", MXNET),
        ({}, {"moves": True}, "backfill --branch v1 --flavor mkl --from 2024-01-03 --to 2024-01-10", MXNET),
        ({}, {"moves": True, "nights": [datetime.date(2024, 1, day) for day in range(1, 11)]}, "compare", MXNET),
        (TWO_PACKAGES, {}, "compare --finding exp BUILD", MXNET),  # they came with the release
        (TWO_PACKAGES | interpreters(), {}, "bisect --finding exp", None),
        (from_git("https://git.example.org:3000/ml/core.git"), {}, "bisect", "https://git.example.org:3000/ml/core"),
        (from_git("git@git.example.org:ml/core.git"), {"moves": True}, "bisect", "https://git.example.org/ml/core"),
        (from_git("/srv/core"), {}, "bisect", None),
    ],
)
def test_its_one_next_step_is_one_that_can_work_on_its_branch(changes, background, command, link):
    shown = unfolded(issue(found("exp", 2, **changes), **background))
    (only,) = re.findall(r"^opwatch (.*)", shown, re.MULTILINE)
    assert only.startswith(command)
    assert re.findall(r"\]\((.*?)\)", shown) == ([f"{link}/compare/{GOOD[:12]}...{BAD[:12]}"] if link else [])
    assert "the store at `s3://team/results`" in shown


def test_a_model_that_joined_the_issue_on_a_later_night_suffers_on_the_operators_page_too():
    unsure = comparison("alexnet", 1.1, verdict="inconclusive")
    events = [found("dot", 2), found("alexnet", 1.3, run="a later run")]
    of_dot, of_model = (
        tell(each, finding_status.OPEN, [], Background(each.opened, models=[unsure]))
        for each in replay(events).values()
    )
    assert why.about_models([of_dot], []).say().startswith("No model could be judged")
    assert why.about_models([of_dot], [], [of_model]).say().startswith("Of the 1 model judged, 1 got slower")


def test_a_culprit_is_what_changed_and_leaves_only_the_fix_to_do():
    event = found("exp", 2, **from_git("/srv/core"))
    culprit = event | {"event": "culprit", "note": "abc Simplify", "at": START + datetime.timedelta(10)}
    body = unfolded(issue(event, culprit))
    assert "It was bisected to `abc Simplify`.\n\n**Next step.** Mend or revert `abc Simplify`" in body
    assert "opwatch bisect" not in body


def test_a_fixed_cost_has_a_lead_though_it_is_not_among_the_costliest():
    events = [*(found(op, 2) for op in ("exp", "log", "sin")), found("abs", 1.1, **named("v1", FIXED_COST))]
    assert "every call takes 10 us longer. Trivial calls of unrelated operators" in unfolded(issue(*events))


def test_a_feature_that_is_only_named_anew_is_no_change_of_library():
    builds = Explanation(baseline=Side(), candidate=Side(only_features=["BLAS_OPEN"]))
    assert "Between the builds, no library was added or replaced" in issue(found("exp", 2), builds=builds)


def test_a_dropped_library_is_not_blamed_on_the_code():
    builds = Explanation(baseline=Side(only_libraries=["libmkldnn.so.1"]), candidate=Side())
    assert "these libraries or features are gone: `libmkldnn.so.1`." in issue(found("exp", 2), builds=builds)


def test_the_slowdown_that_it_opens_with_has_the_first_script_and_is_what_it_offers_to_accept():
    broke = {"verdict": "broke", "metric": "output", "reason": "wrong", "baseline_value": None, "candidate_value": None}
    breaks = [found(op, 1, **broke) | {"ratio": None} for op in ("log", "sin", "cos")]
    slow = found("exp", 2)
    body = issue(*breaks, slow)
    assert re.search(r"result = mx\.nd\.(\w+)", body)[1] == "exp"
    assert re.findall(r"Let `(.*?)` ship: `opwatch accept (\w+)", body) == [(slow["cause_name"], slow["cause"])]


def test_a_table_of_causes_gives_their_states_if_it_is_ordered_by_them():
    cheap, dear = replay([found("exp", 1.2), found("log", 9)]).values()
    states = ((cheap, finding_status.OPEN), (dear, finding_status.FIXED))
    stories = [tell(finding, state, [], Background(finding.opened)) for finding, state in states]
    body = text.body(stories, text.Surroundings(0.05, "store"))
    assert re.findall(r"`the operator (\w+)` \|.* (\w+) \|\n", body) == [("exp", "blocks"), ("log", "fixed")]


def test_a_finding_that_was_last_clear_needs_only_a_measurement_of_the_new_head():
    (finding,) = replay([found("exp", 2)]).values()
    story = tell(finding, finding_status.UNSETTLED, [], Background(finding.opened), [comparison("exp", 1, night=10)])
    assert next_step.of_finding(story).command == "opwatch gate --branch v1 --measure"
    assert story.way_out().say().startswith("It was fixed in mxnet==1.9.1, and was not measured on this build.")
    assert "unchanged" in story.news().say()


def test_the_readme_shows_how_the_issue_of_a_real_first_night_begins():
    """first_night.json has that night's findings, and its verdicts on the models."""
    night = json.loads(Path(__file__).with_name("first_night.json").read_text())
    events, models = (
        [comparison(**night["shared"] | dict(zip(night["columns"], row, strict=True))) for row in night[part]]
        for part in ("findings", "models")
    )
    findings = replay(event | {"event": "found"} for event in events).values()
    background = {"models": models, "builds": Explanation(**night["builds"])}
    stories = [tell(each, finding_status.OPEN, [], Background(each.opened, **background)) for each in findings]
    beginning = text.body(stories, text.Surroundings(0.05, "store")).partition("\n\nThat reads the store")[0]
    quoted = " ".join(re.findall(r"^>(.*)", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert quoted.split() == f"**{text.title(stories)}** {beginning}".split()
