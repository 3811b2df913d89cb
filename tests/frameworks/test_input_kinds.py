"""Types, strides and special values: what a case says of them, what its tensors hold, and how answers compare."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from opwatch.builds.process import ProbeError
from opwatch.catalog import files
from opwatch.errors import InputError
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.probe import ties, values
from opwatch.verdicts.answers import Allowance, distance, values_of
from tests.support.builds import LATEST, OLD_NATIVE, customised
from tests.support.sampling import answer, started

# The two sorts and the two poolings are both right, and pick other elements among equal ones.
OWN_OPERATORS = """
import torch
from torch.nn.functional import max_pool2d
torch.strides = lambda input, other: torch.tensor([input.stride(), other.stride()])
torch.first_sort = lambda input, dim: torch.sort(input, dim=dim, stable=True)
def last_sort(input, dim):
    ranked, indices = torch.sort(input.flip(dim), dim=dim, stable=True)
    return ranked, input.shape[dim] - 1 - indices
def wrong_sort(input, dim):
    ranked, indices = torch.sort(input, dim=dim, stable=True)
    return input.gather(dim, indices.flip(dim)) + (ranked - ranked.flip(dim)).detach(), indices.flip(dim)
torch.last_sort, torch.wrong_sort = last_sort, wrong_sort
torch.first_pool2d = lambda input: max_pool2d(input, 2, return_indices=True)
def last_pool2d(input):
    largest, indices = max_pool2d(input.flip(2, 3), 2, return_indices=True)
    return largest.flip(2, 3), input[0, 0].numel() - 1 - indices.flip(2, 3)
torch.last_pool2d = last_pool2d
"""


def case_of(op, inputs, **own):
    (case,) = files.read(json.dumps([{"op": op, "inputs": inputs, **own}]))
    return case


def drawn(rule, dtype="float32", shape=(64, 64)):
    return values.draw(values.contents(rule, shape, dtype, 0, {}), None)


@pytest.mark.quick
def test_the_words_of_a_rule_have_one_id_in_any_order_and_letter_case():
    spellings = ("positive float16 nan sorted sliced:3", "Sliced:3 SORTED NaN float16", "nan+sorted+sliced:3, float16")
    assert len({case_of("torch.exp", {"input": [4]}, values={"input": each}).id for each in spellings}) == 1


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "rule", "message"),
    [
        ("torch.exp", "signed nans", "Did you mean"),
        ("torch.exp", "nan:0", "nan cannot take ':0'"),
        ("torch.exp", "sorted:2", "sorted cannot take"),
        ("torch.exp", "sliced transposed", "both sliced and transposed"),
        ("torch.exp", "nan nan:2", "both nan and nan:2"),
        ("exp", "transposed", "MXNet's tensors have no strides"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(op, rule, message):
    with pytest.raises(InputError, match=message):
        case_of(op, {"data": [4, 4]}, values={"data": rule})


@pytest.mark.quick
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_special_values_take_the_place_of_some_of_the_usual_ones(dtype):
    usual, with_nan = drawn("signed", dtype), drawn("signed nan", dtype)
    assert np.isnan(with_nan).sum() == 16
    assert (usual == with_nan).sum() == usual.size - 16
    assert {-np.inf, np.inf} <= set(drawn("positive inf", dtype).real.flat)
    assert np.signbit(drawn("positive zeros:2", dtype).real).sum() == usual.size // 4
    sizes = np.abs(drawn("signed denormal:1", dtype))
    assert 0 < sizes.min() < sizes.max() < np.finfo(dtype).tiny
    assert len(np.unique(drawn("signed ties:3", dtype))) == 3
    assert (drawn("signed sorted", dtype) == np.sort(usual)).all()
    assert (drawn("signed descending", dtype) == np.sort(usual)[:, ::-1]).all()


@pytest.mark.quick
def test_complex_values_have_two_parts_and_keep_what_their_rule_promises():
    assert drawn("signed", "complex64").imag.all()
    matrix = drawn("definite", "complex128")
    assert matrix.imag.any()
    assert np.allclose(matrix, matrix.conj().T)
    assert np.linalg.eigvalsh(matrix).min() > 0.5


@pytest.mark.quick
def test_what_is_no_number_must_be_the_same_and_in_the_same_place():
    def is_wrong(before, after):
        arrays = [np.array([1j, 2, each], "complex64") for each in (before, after)]
        return distance(arrays[:1], arrays[1:], Allowance()).is_wrong

    assert not is_wrong(complex(np.nan, 1), complex(np.nan, np.nan))
    assert not is_wrong(complex(np.inf, 1), complex(np.inf, np.nan))
    assert is_wrong(complex(np.inf, 1), complex(-np.inf, 1))
    assert is_wrong(complex(np.nan, 1), 1)
    assert is_wrong(complex(np.inf, 1), complex(1, np.inf))
    assert is_wrong(1 + 1j, 1 - 1j)
    assert distance([np.array([np.nan, 1.0])], [np.array([1.0, np.nan])], Allowance()).is_wrong


@pytest.mark.quick
def test_any_of_equal_elements_may_be_picked_but_none_twice():
    def settled(op, data, answer, phase="forward", **inputs):
        case = {"op": op, "picks": "indices", "inputs": inputs}
        call = SimpleNamespace(case=case, phase=phase, inputs=lambda: [np.array(data)])
        return ties.settled(SimpleNamespace(as_array=np.asarray), call, [np.array(answer)])[0].tolist()

    right = settled("topk", [1, 1, 1, 0], [0, 1, 2])
    assert settled("topk", [1, 1, 1, 0], [2, 0, 1]) == right
    assert settled("topk", [1, 1, 1, 0], [1, 1, 2]) != right
    assert settled("topk", [1, 1, 1, 0], [0, 0, 0]) != right
    assert settled("torch.argmax", [[0, 1], [1, 0]], 2) == 1
    assert settled("torch.amax", [[1.0, 1]], [[1.0, 0]], "backward", dim=[0, 1]) == [[1, 0]]


def test_pytorch_gets_each_type_and_stride_and_may_pick_any_of_equal_elements():
    with started(customised("own", OWN_OPERATORS)) as worker:
        for dtype in FRAMEWORKS["torch"].dtypes:
            (copy,) = answer(worker, case_of("torch.clone", {"input": [64]}, dtype=dtype, values={"input": "nan"}))
            assert (copy.dtype.names or [copy.dtype.name])[0] == dtype
            assert np.isnan(values_of(copy)).any() == dtype.startswith(("float", "bfloat", "complex"))

        rules = {"input": "sliced:3", "other": "expanded:-1"}
        (strides,) = answer(worker, case_of("torch.strides", {"input": [4, 5], "other": [4, 5]}, values=rules))
        assert strides.tolist() == [[15, 3], [1, 0]]

        def differs(first, second, inputs, phase, **own):
            both = [case_of(op, inputs, values={"input": "signed ties"}, **own) for op in (first, second)]
            return distance(*(answer(worker, each, phase) for each in both), Allowance()).is_wrong

        rows, maps = {"input": [32, 3], "dim": 0}, {"input": [2, 3, 8, 8]}
        for phase in ("forward", "backward"):
            assert differs("torch.first_sort", "torch.last_sort", rows, phase)
            assert not differs("torch.first_sort", "torch.last_sort", rows, phase, picks="values", dtype="bfloat16")
            assert differs("torch.first_sort", "torch.wrong_sort", rows, phase, picks="values")
            assert differs("torch.first_pool2d", "torch.last_pool2d", maps, phase)
            assert not differs("torch.first_pool2d", "torch.last_pool2d", maps, phase, picks="windows")


def test_mxnet_gets_each_type_that_its_version_has():
    with started(LATEST) as worker:
        for dtype in FRAMEWORKS["mxnet"].dtypes:
            (copy,) = answer(worker, case_of("_copy", {"data": [64]}, dtype=dtype, values={"data": "signed"}))
            assert (copy.dtype.names or [copy.dtype.name])[0] == dtype
            assert np.allclose(values_of(copy), drawn("signed", dtype, (64,)), rtol=0.01)
    with started(OLD_NATIVE) as worker:
        for dtype in ("bool", "bfloat16"):
            with pytest.raises(ProbeError, match=f"has no type {dtype}") as raised:
                answer(worker, case_of("_copy", {"data": [64]}, dtype=dtype))
            assert raised.value.status == "missing"


@pytest.mark.quick
def test_a_hunts_other_values_keep_to_the_rule_and_leave_the_cases_own_alone():
    case = {"dtype": "float32", "inputs": {}}
    own, other = (values.draw(values.of_argument({**case, "draw": draw}, "binary", [40], 0), None) for draw in (0, 1))
    assert list(own) == list(values.draw(values.contents("binary", (40,), "float32", 0, {}), None))
    assert list(other) != list(own)
    assert sorted(other) == sorted(own)
