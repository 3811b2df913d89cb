"""Causes and sizes, on real builds."""

import json
from pathlib import Path

import pytest

from opwatch.builds import pins
from opwatch.errors import InputError
from tests.support.builds import LATEST, NEW, OLD, cases, faulty, obtain, repacked
from tests.support.commands import by_series, opwatch, rows

COMPARE = ("--forward-only", "--threshold", "0.2", "--cases")


def causes(compared):
    found = {}
    for row in (row for row in compared if row["verdict"] == "regressed"):
        found.setdefault(row["cause"], []).append(row)
    assert all(row["cause"] is None for row in compared if row["verdict"] != "regressed")
    return {own[0]["cause_name"]: sorted({row["op"] for row in own}) for own in found.values()}


@pytest.mark.acceptance
def test_unrelated_slowdowns_are_a_cause_each_and_a_block_goes_with_its_operator():
    window = {"kernel": [2, 2], "pool_type": "max"}
    selection = cases(
        *((op, {"data": shape}) for op in ("exp", "softmax") for shape in ([4, 4], [256, 256])),
        ("Pooling", {"data": [1, 8, 64, 64], **window}),
        ("gluon.nn.MaxPool2D", {"data": [1, 4, 96, 96]}),
    )
    slowed = faulty("slowed", {"exp": 3, "softmax": 3, "Pooling": 4})
    assert causes(rows("compare", OLD, slowed, *COMPARE, selection, status=1)) == {
        "the operator exp": ["exp"],
        "the operator softmax": ["softmax"],
        "the operator Pooling": ["Pooling", "gluon.nn.MaxPool2D"],
    }


@pytest.mark.acceptance
def test_a_cost_on_every_call_is_not_blamed_on_the_operators_that_were_asked_about():
    selection = cases(*((op, {"data": [4, 4]}) for op in ("exp", "sum")))
    compared = rows("compare", OLD, faulty("slowed", {"*": "adds_20_us"}), *COMPARE, selection, status=1)
    assert causes(compared) == {"a fixed cost on every call": ["exp", "sum"]}


@pytest.mark.acceptance
def test_a_sparse_case_whose_answers_differ_by_rounding_is_judged():
    compared = by_series(rows("compare", OLD, NEW, "--op", "sparse.dot", "--suite", "quick", "--threshold", "0.9"))
    assert compared["sparse.dot", "backward", "output"]["verdict"] == "unchanged"
    assert compared["sparse.dot", "backward", "time"]["bytes_moved"] is None


def test_shapes_bytes_and_flops_are_stored():
    image, layer = [2, 3, 8, 8], {"kernel": [3, 3], "num_filter": 4, "no_bias": True}
    state = {"state": [1, 2, 3], "state_size": 3, "num_layers": 1, "mode": "rnn_tanh"}
    expected = {  # the inputs; then the forward pass's shapes, elements in and out, and multiplications
        "FullyConnected": ({"weight": [5, 7], "data": [2, 7], "num_hidden": 5, "no_bias": True}, [2, 7], 49, 10, 70),
        "gluon.nn.Dense": ({"data": [2, 7], "units": 5, "use_bias": False}, [2, 7], 49, 10, 70),
        "Convolution": ({"data": image, "weight": [4, 3, 3, 3], **layer}, image, 492, 288, 288 * 27),
        "Deconvolution": ({"data": image, "weight": [3, 4, 3, 3], **layer}, image, 492, 800, 384 * 36),
        "dot": ({"lhs": [7, 2], "rhs": [7, 5], "transpose_a": True}, [7, 2], 49, 10, 70),
        "batch_dot": ({"lhs": [3, 2, 7], "rhs": [3, 7, 5]}, [3, 2, 7], 147, 30, 210),
        "RNN": ({"data": [5, 2, 4], "parameters": [27], **state}, [5, 2, 4], 73, 30, 270),
        "broadcast_add": ({"lhs": [4, 6], "rhs": [1, 6]}, [4, 6], 30, 24, 12),
        "concat": ({"data": [[2, 3], [2, 5]], "dim": 1}, [2, 3], 16, 16, None),
    }
    entries = [{"op": op, "inputs": own[0], "name": f"our {op}"} for op, own in expected.items()]
    opwatch("bench", LATEST, "--cases", json.dumps(entries), "--runs", "3", "--warmup", "1")
    stored = {(row["op"], row["phase"]): row for row in rows("query", "FROM measurements")}
    for op, (_, shape, read, written, products) in expected.items():
        row = stored[op, "forward"]
        found = [
            row[name] for name in ("case_name", "shape", "input_elements", "output_elements", "bytes_moved", "flops")
        ]
        assert found == [f"our {op}", shape, read, written, 4 * (read + written), products and 2 * products], op
    backward = stored["FullyConnected", "backward"]
    assert (backward["bytes_moved"], backward["flops"]) == (4 * (49 + 10 + 49), 4 * 70)
    assert (backward["input_shapes"], stored["concat", "forward"]["output_shapes"]) == ([[5, 7], [2, 7]], [[2, 8]])


@pytest.mark.acceptance
def test_a_wheel_is_named_so_that_any_host_can_use_it(monkeypatch):
    wheel = repacked(".").absolute()
    made = obtain(str(wheel))
    text = pins.portable(made.pin)
    assert "/" not in text
    Path("elsewhere").mkdir()
    assert pins.pin(text, Path("elsewhere")).key == made.pin.key  # from this host's cache
    monkeypatch.setenv("OPWATCH_CACHE", "another-host")
    assert pins.pin(text, wheel.parent).key == made.pin.key
    with pytest.raises(InputError, match="does not exist"):
        pins.pin(text, Path("elsewhere"))
    wheel.write_text("another")
    with pytest.raises(InputError, match="another wheel of that name"):
        pins.pin(text, wheel.parent)
