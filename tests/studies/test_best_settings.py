"""Ranking the settings of a model or a workload."""

from pathlib import Path

import numpy as np
import pytest

from opwatch.catalog import workloads
from opwatch.catalog.case import Case
from opwatch.errors import InputError
from opwatch.studies import best_settings_report
from opwatch.studies.best_settings import SettingsToTry, move_of, settings_of
from tests.support.builds import LATEST, TORCH
from tests.support.commands import opwatch, rows

BOTH = ("eager", "compiled")
WORKLOAD = """import os
import {framework}

def bench_block():
    layer, data = torch.nn.Linear(256, 256), torch.randn(64, 256)
    repeats = int(os.environ["REPEATS"])
    return torch.no_grad()(lambda: [layer(data).relu() for _ in range(repeats)][0])
"""


def workload(framework):
    Path("block.py").write_text(WORKLOAD.format(framework=framework))
    return workloads.read("block.py")[0]


def tried(case, most_threads=1, dtype=None, modes=BOTH, **variables):
    found = settings_of(case, SettingsToTry(most_threads, dtype, modes, variables))
    assert len({each.case.id for each in found}) == len(found)
    return [(each.case.threads, each.dtype, each.mode, *each.variables.values()) for each in found]


@pytest.mark.quick
def test_each_kind_of_program_gets_the_settings_that_it_can_have():
    model = Case(op="conv_block", inputs={}, framework="torch")
    assert {each[0] for each in tried(model, 6)} == {1, 2, 4, 6}
    halves = [(1, "bfloat16", "eager"), (1, "bfloat16", "compiled")]
    assert tried(model) == tried(workload("torch")) == [(1, "float32", "eager"), (1, "float32", "compiled"), *halves]
    assert tried(model, dtype="float64", modes=["compiled"]) == [(1, "float32", "eager"), (1, "float64", "compiled")]
    assert {each[1:] for each in tried(Case(op="alexnet", inputs={}))} >= {
        ("float16", "eager"),
        ("float32", "compiled"),
    }
    assert tried(workload("mxnet"), A=["x", "y"]) == [(1, "float32", "eager", "x"), (1, "float32", "eager", "y")]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"dtype": "float16"}, "--vary DTYPE="),
        ({"modes": ["compiled"]}, "cannot be run compiled"),
        ({}, "one setting"),
        ({"A": list(map(str, range(200)))}, "more than 100 settings"),
    ],
)
def test_what_cannot_be_tried_is_refused(choices, message):
    with pytest.raises(InputError, match=message):
        tried(workload("mxnet"), **choices)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("before", "after", "share", "words"),
    [
        ([1, np.nan, 4.0], np.float16([1, np.nan, 4]), 0, "identical"),
        ([1, -np.inf, 4.0], [1.5, -np.inf, 4], 0.125, "by up to 0.5"),
        ([1, 4.0], [np.nan, 4], 1, "NaN"),
        ([0, 0.0], [0, 1e-9], 1, "by up to 1e-09"),
        ([7, 8, 9, 9], [7, 8, 9, 3], 0.25, "1 of 4 integers"),
        ([1.0], [1.0, 2.0], 1, "other shapes"),
        ([], [], None, "none to compare"),
    ],
)
def test_how_far_an_answer_has_moved(before, after, share, words):
    found = move_of([np.array(before)], [np.array(after)])
    assert found.share == share
    assert words in found.words


@pytest.mark.acceptance
def test_a_pytorch_workload_is_ranked_over_types_modes_and_its_own_variable():
    workload("torch")
    tune = ("tune", TORCH, "--workload", "block.py", "--threads", 1)
    usual, slow = rows(*tune, "--eager", "--dtype", "float32", "--vary", "REPEATS=1,8")
    assert (usual["is_reference"], slow["variables"], slow["answer"]) == (True, {"REPEATS": "8"}, "identical")
    assert slow["ratio_high"] > slow["ratio"] > 4
    found = rows(*tune, "--env", "REPEATS=1")
    assert [row["ratio"] for row in found] == sorted(row["ratio"] for row in found)
    by_name = {(row["dtype"], row["mode"]): row for row in found}
    assert len(by_name) == 4
    assert 1e-4 < by_name["bfloat16", "eager"]["answer_move"] < 0.05
    assert by_name["float32", "compiled"]["compile_ns"] > 1e9
    assert best_settings_report.conclusions(found)[0].startswith("The fastest for bench_block is 1 thread, ")


@pytest.mark.acceptance
def test_an_mxnet_model_is_ranked_imperative_against_hybridised():
    printed = opwatch("tune", LATEST, "--model", "squeezenet1.1", "--threads", 2, "--format", "md").stdout
    assert "| 1 | float32 | eager |" in printed
    assert "| 2 | float32 | compiled |" in printed
    assert "The fastest for squeezenet1.1 is" in printed
