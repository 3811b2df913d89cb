import json
import math
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from opwatch import documents, settings
from opwatch.catalog import kinds, like_calls, shipped
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.selection import Selection, select
from opwatch.errors import InputError
from opwatch.frameworks import known
from tests.support.commands import ROOT

FULL = Catalog().suite("full")


def numbers(value):
    if isinstance(value, list):
        return [number for each in value for number in numbers(each)]
    return [value] if type(value) is int else []


def test_quick_touches_every_category_and_is_part_of_full():
    quick = Catalog().suite("quick")
    assert {case.category for case in quick} == set(shipped.categories()) - {"custom"}
    assert {case.id for case in quick} < {case.id for case in FULL}


@pytest.mark.parametrize("framework", known.WITH_OPERATORS, ids=lambda each: each.name)
def test_rows_tell_any_two_cases_apart(framework):
    shown = Counter(
        (case.op, repr(sorted(json.loads(case.inputs_json).items())), case.dtype, case.training)
        for case in (*shipped.suite("full", framework), *kinds.cases(framework))
    )
    assert [key for key, count in shown.items() if count > 1] == []


def test_every_operator_has_a_small_a_large_and_a_skewed_shape():
    by_op = defaultdict(list)
    for case in (case for case in FULL if not case.is_program):
        by_op[case.op].append(case)
    lacking = []
    for op, cases in by_op.items():
        sizes = [
            max([case.elements, *numbers(list(case.inputs.values()))[-3:] * (not case.elements)]) for case in cases
        ]
        is_skewed = any(n > 7 and n % 2 for case in cases for n in numbers(list(case.inputs.values())))
        if len(cases) < 3 or min(sizes) > 1024 or max(sizes) < 32 * min(sizes) or not is_skewed:
            lacking.append((op, sorted(sizes), is_skewed))
    assert lacking == []


def test_each_gluon_case_runs_both_ways():
    blocks = [case for case in FULL if case.op.startswith("gluon.") and "backend" not in case.inputs]
    imperative = [case for case in blocks if "hybridize" not in case.inputs]
    hybridised = {case.but(inputs={**case.inputs, "hybridize": True}).id for case in imperative}
    assert hybridised == {case.id for case in blocks if "hybridize" in case.inputs} != set()


def test_letters_become_three_sizes_and_words_stay_words():
    group = shipped.Group(ops=["x"], sizes={"M": (8, 2, 3)}, cases=[{"data": [2, "2*M"], "layout": "NCW"}, {"k": 1}])
    assert list(group.all_inputs()) == [*({"data": [2, 2 * m], "layout": "NCW"} for m in (8, 2, 3)), {"k": 1}]


def test_the_nightly_watches_the_pairs():
    timings = {(case.id, phase) for case in FULL for phase in case.phases}
    assert {(half.case.id, half.phase) for pair in like_calls.ours() for half in pair.halves} <= timings
    strided, transposed = like_calls.ours()[0].halves
    assert (math.prod(strided.case.inputs["data"]), transposed.case.inputs["data"]) == (16 * 25600, [16, 129, 400])


def test_a_folder_in_the_settings_adds_categories_cases_and_pairs():
    Path("team/cases").mkdir(parents=True)
    Path("team/opwatch.toml").write_text('catalog = "cases"')
    Path("team/cases/Our Model.YML").write_text(
        "- {op: relu, inputs: {data: [3, 5]}}\n- {op: relu, inputs: {data: [5, 7]}, quick: false}\n"
    )
    Path("team/cases/notes.txt").write_text("not cases")
    Path("team/cases/pairs.yaml").write_text(
        "- {name: ours, first: {op: exp, inputs: {data: [9]}}, second: {op: np.exp, inputs: {x: [9]}, phase: Backward}}"
    )
    loaded = settings.load(Path("team/opwatch.toml"))

    def shapes(**flags):
        return [case.inputs.get("data") for case in select(Selection(threads=1, **flags), loaded, "mkl")]

    assert Catalog(loaded.catalog).categories() == [*shipped.categories(), "our_model"]
    assert shapes(categories=["our model"]) == [[3, 5]]
    assert shapes(categories=["our_model"], suite="full") == [[3, 5], [5, 7]]
    assert [9] in shapes(ops=["exp"])
    assert Catalog(loaded.catalog).pairs()[-1].second.phase == "backward"


def test_a_missing_folder_or_a_bad_file_in_it_is_named():
    with pytest.raises(InputError, match="Cannot read the catalog folder absent"):
        Catalog("absent").suite("quick")
    Path("mine.json").write_text('[{"op": "relu"}]')
    with pytest.raises(InputError, match=r"mine\.json, case 1, at inputs: this key is missing"):
        Catalog(".").suite("quick")


def test_the_fast_reader_of_the_shipped_cases_agrees_with_that_of_users_files():
    folder = ROOT / "opwatch/frameworks"
    for path in (*folder.glob("*/cases/*.yaml"), *folder.glob("*/kinds.yaml")):
        assert documents.read_packaged(path) == documents.read(path, "YAML"), path
