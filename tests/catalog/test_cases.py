import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwatch import settings
from opwatch.catalog import files, shipped
from opwatch.catalog.case import Case
from opwatch.catalog.catalog import Catalog
from opwatch.catalog.selection import LARGE, Selection, select
from opwatch.errors import InputError
from opwatch.settings import FlavorSettings

pytestmark = pytest.mark.quick

CLEAN = '[\n {"op": "BatchNorm", "inputs": {"data": [2, 3], "eps": 1e-5, "fix_gamma": false}}\n]\n'
FLAVOR = FlavorSettings(threads=[1, 2], dtypes=["float32"], ctx="cpu")


def read(content, name="cases.json"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return files.read(name)


def chosen(flavor=FLAVOR, **flags):
    return select(
        Selection(**flags), settings.load(settings.DEFAULTS).model_copy(update={"flavors": {"mkl": flavor}}), "mkl"
    )


def test_an_id_follows_what_the_case_runs_and_nothing_else():
    case = Case(op="sum", inputs={"data": [2, 2], "axis": 0})
    same = [case.but(inputs={"axis": 0, "data": (2, 2)}), case.but(category="other", backward=False, check="shape")]
    changes = [{"op": "max"}, {"inputs": {"data": [2, 3], "axis": 0}}, {"threads": 2}, {"dtype": "int32"}]
    changes += [{"ctx": "gpu(2)"}, {"training": True}, {"values": {"data": "signed"}}]
    assert {other.id for other in same} == {case.id}
    assert len({case.id, *(case.but(**change).id for change in changes)}) == len(changes) + 1


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("cases.json", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("CASES.JSON", CLEAN.encode("utf-16")),
        ("cases.json", CLEAN.replace('"op"', '"Op"').replace("BatchNorm", "batchnorm").replace("data", "DATA")),
        ("cases.json", "\ufeffOur cases\r\n\r\n" + CLEAN),
        ("cases.json", CLEAN.replace("[2, 3]", '[2.0, "3"]').replace("1e-5", '"1e-5"').replace("false", '"False"')),
        ("cases.txt", CLEAN),
        ("cases.yaml", "- {op: BatchNorm, inputs: {data: (2, 3), eps: 1e-5, fix_gamma: false}}"),
        (
            "cases.yaml",
            "# Mine\n- op: nd.BatchNorm\n  inputs:\n    data: (2, 3)\n    eps: 1e-5\n    fix_gamma: False\n",
        ),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(name, saved):
    assert read(saved, name) == read(CLEAN)


def test_a_users_case_inherits_what_the_catalog_knows_of_its_operator():
    (case,) = read('[{"op": "linalg.potrf", "inputs": {"A": [8, 8]}}]')
    assert (case.category, case.values) == ("linear_algebra", {"A": "definite"})


def test_letter_case_tells_operators_apart_only_where_mxnet_has_both():
    written = [("Softmax", "data"), ("Softmax", "label"), ("crop", "begin"), ("CROP", "h_w")]
    found = read(json.dumps([{"op": op, "inputs": {argument: [2]}} for op, argument in written]))
    assert [case.op for case in found] == ["softmax", "Softmax", "crop", "Crop"]


BOMB = "a: &a [x,x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{b}: &{b} [{','.join(['*' + a] * 10)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", CLEAN[:40], "not valid JSON.*line 2"),
        ("c.json", "", "not valid JSON"),
        ("c.yaml", "", "holds no list"),
        ("c.json", '{"op": "relu"}', "holds no list"),
        ("c.json", '[{"op": "relu", "input": {}}]', "case 1: unknown key 'input'. Did you mean 'inputs'"),
        ("c.json", '[{"op": "relu; rm", "inputs": {}}]', "not an operator's name"),
        ("c.json", '[{"op": "relu", "inputs": {"data": NaN}}]', "finite number"),
        ("c.json", '[{"op": "relu", "inputs": {}, "values": {"data": "sined"}}]', "Did you mean 'signed'"),
        ("c.json", '[{"op": "relu", "inputs": {}, "values": {"data": "signed crs"}}]', "Did you mean 'csr'"),
        ("c.json", '[{"op": "mine", "inputs": {}, "library": "absent.so"}]', "no library at /.*/absent.so"),
        ("c.json", '[{"op": "mine", "inputs": {}, "library": "c.json"}]', "no known kind"),
        ("c.json", "[" * 100_000, "nests deeper"),
        ("c.yaml", "&a [*a]", "nests deeper"),
        ("c.yaml", BOMB, "more than the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_file_names_the_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
ANY_JSON = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["op", "inputs", "values", "x"]), inner)
    ),
)


@given(st.lists(ANY_JSON, max_size=3))
def test_any_json_gives_cases_or_a_clear_error(document):
    with contextlib.suppress(InputError):
        assert len(files.read(json.dumps(document))) == len(document)


@given(st.integers(1, 4), st.sampled_from(["float32", "int8"]), st.booleans(), st.integers(0, 59))
def test_inline_text_reads_back_as_the_same_case(threads, dtype, backward, start):
    cases = [case.but(threads=threads, dtype=dtype, backward=backward) for case in shipped.suite("full")[start::60]]
    assert files.read(files.inline(cases)) == cases


def test_a_librarys_content_is_in_the_id_and_its_place_is_not():
    def case_id(folder, source):
        Path(folder).mkdir()
        Path(folder, "mine.cc").write_text(source)
        return read('[{"op": "mine", "inputs": {}, "library": "mine.cc"}]', f"{folder}/cases.json")[0].id

    assert case_id("here", "one") == case_id("there", "one") != case_id("edited", "two")


def test_full_repeats_only_the_large_shapes_and_the_models_with_more_threads():
    threaded = [case for case in chosen(suite="full") if case.threads == 2]
    full = Catalog().suite("full")
    models = [case for case in full if case.model and case.inputs]
    assert len(threaded) == sum(case.elements >= LARGE or case in models for case in full) > 50
    assert {case.threads for case in chosen() + chosen(suite="full", threads=1) + chosen(ops=["relu"])} == {1}


def test_each_of_a_flavors_types_runs_and_whole_numbers_have_no_gradient():
    cases = chosen(
        FlavorSettings(threads=[1], dtypes=["float64", "int32"], ctx="cpu"), suite="quick", ops=["exp"], ctx="cpu"
    )
    assert [(case.dtype, case.phases) for case in cases] == [
        ("float64", ("forward", "backward")),
        ("int32", ("forward",)),
    ]


def test_operators_and_categories_add_up():
    assert {case.op for case in chosen(ops=["RELU"], categories=["Pooling"])} == {
        *("relu", "Pooling", "Pooling_v1", "UpSampling", "contrib.AdaptiveAvgPooling2D", "contrib.BilinearResize2D")
    }


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        (
            "a.yaml",
            "- op: exp\n  inputs: {data: [2]}\n  op: relu\n  inputs: {data: [2]}",
            "line 3: the key 'op' comes twice",
        ),
        ("a.yaml", "- op: exp\n  inputs:\n    data: [2]\n    Data: [3]", "line 4: the key 'Data' comes twice"),
        ("a.json", 'Ours\n[{"op": "exp", "inputs": {"a": "{"},\n"op": "relu"}]', '"exp": the key .op. comes twice'),
        ("a.json", '[{"op": "exp", "inputs": {"data": [4, null]}}]', "data has null inside a shape"),
        ("a.json", '[{"op": "exp", "inputs": {"data": ["n/a", 4]}}]', 'data has "n/a" inside a shape'),
        ("a.json", '[{"op": "concat", "inputs": {"args": [[4], [null]]}}]', "args has null inside a shape"),
        ("a.json", '[{"op": "exp", "inputs": {"data": [4], "name": "\\ud800"}}]', "is not UTF-8 text"),
    ],
)
def test_what_would_be_dropped_or_misread_is_refused(name, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved, name)


def test_a_slice_may_be_open_ended_and_values_may_be_denormal():
    entry = {"op": "slice", "inputs": {"data": [4, 4], "begin": [None, 1]}, "values": {"data": "cycle:1e-40,-2.5E+3"}}
    (case,) = read(json.dumps([entry]))
    assert (case.inputs["begin"], case.values) == ([None, 1], {"data": "cycle:1e-40,-2.5e+3"})


def test_how_an_answer_may_differ_is_no_part_of_the_id_and_reads_back():
    plain = {"op": "torch.multinomial", "inputs": {"input": [5], "num_samples": 3}}
    allowances = [{"tolerance": 0}, {"quantised": True}, {"cancels": True}, {"uninitialised": True}]
    allowances += [{"check": "values"}, {"check": "values", "seeded": False}]
    usual, *others = files.read(json.dumps([plain] + [plain | each for each in allowances]))
    assert {case.id for case in others} == {usual.id}
    assert [case.seeded for case in others] == [False] * 4 + [True, False]
    assert files.read(files.inline(others)) == others


@pytest.mark.parametrize("tolerance", [-0.1, 0.5, "loose"])
def test_a_tolerance_that_would_pass_anything_is_refused(tolerance):
    with pytest.raises(InputError, match="tolerance"):
        files.read(json.dumps([{"op": "exp", "inputs": {"data": [4]}, "tolerance": tolerance}]))


@pytest.mark.parametrize(
    ("op", "field", "value"), [("contrib.quantize_v2", "quantised", True), ("argmax", "tolerance", 0)]
)
def test_a_case_that_was_stored_without_allowances_keeps_its_id_and_takes_the_catalogs(op, field, value):
    (case,) = files.read(json.dumps([{"op": op, "inputs": {"data": [4, 4]}}]))
    older = files.stored(case.model_dump_json(exclude={"seeded", *shipped.ALLOWANCES}))
    assert (older.id, getattr(older, field)) == (case.id, value)
    own = case.but(quantised=False, tolerance=0.1)
    assert files.stored(own.model_dump_json()).model_dump() == own.model_dump()
