"""The kinds of case that both catalogs have beyond their operators' usual calls."""

import json

import numpy as np
import pytest

from opwatch.builds.process import ProbeError
from opwatch.catalog import files, kinds, shipped
from opwatch.catalog.catalog import Catalog
from opwatch.frameworks import known
from opwatch.frameworks.framework import LAYERS_AND_ROUTINES
from opwatch.probe import values
from opwatch.report import formatting
from tests.support.builds import LATEST, TORCH
from tests.support.sampling import answer, started

BUILDS = {"mxnet": LATEST, "torch": TORCH}
pytestmark = pytest.mark.parametrize("framework", known.WITH_OPERATORS, ids=lambda each: each.name)


@pytest.mark.quick
def test_the_full_suite_has_every_type_and_special_value_and_the_quick_one_has_no_kinds(framework):
    full, added = Catalog("", framework).suite("full"), kinds.cases(framework)
    for dtype in framework.dtypes:
        assert {case.category for case in full if case.dtype == dtype} >= {"unary", "reduction", "indexing"}, dtype
    in_float64 = {case.category for case in full if case.dtype == "float64"}
    assert {case.category for case in full} - in_float64 <= {"models", "extension", "quantisation"}
    rules = " ".join(rule for case in added for rule in case.values.values())
    assert [word for word in values.SPECIALS if word not in rules] == []
    assert {case.check for case in added if case.seeded} == {"values"}
    assert {case.op for case in added} <= shipped.operators(framework)
    assert {case.id for case in added}.isdisjoint(case.id for case in Catalog("", framework).suite("quick"))


@pytest.mark.quick
def test_such_a_case_reads_back_from_an_issues_command_and_its_row_shows_its_special_values(framework):
    added = kinds.cases(framework)
    assert files.read(files.inline(added), framework) == list(added)
    shown = {formatting.arguments(json.loads(case.inputs_json)) for case in added}
    assert any(each.endswith(".values=zeros+denormal+inf+nan") for each in shown)


def program(framework, op, **inputs):
    (case,) = files.read(json.dumps([{"op": op, "inputs": inputs}]), framework)
    return case


def test_the_layers_compute_what_their_names_say_and_a_checkpoint_keeps_its_values(framework):
    with started(BUILDS[framework.name]) as worker:
        found = {op: answer(worker, program(framework, op)) for op in LAYERS_AND_ROUTINES}
        with pytest.raises(ProbeError, match="tokens that are 576 wide"):
            answer(worker, program(framework, "gated_mlp", data=[1, 64]))
        with pytest.raises(ProbeError, match="has sizes of its own"):
            answer(worker, program(framework, "data_loader", data=[1, 64]))

    states = values.draw(values.contents("signed", (1, 1, 576), "float32", 0, {}), None)
    assert np.allclose(found["rms_norm_layer"][0], states / np.sqrt((states**2).mean()), rtol=0.005)
    first, second = np.split(states.reshape(1, 9, 1, 64), 2, -1)
    rotated = (first + 1j * second) * np.exp(127j * 100_000 ** (-np.arange(32) / 32))
    assert np.allclose(found["rotary_embedding"][0], np.concatenate([rotated.real, rotated.imag], -1), atol=1e-3)
    for op in ("cached_attention", "gated_mlp"):
        assert found[op][0].shape == states.shape
        assert 0.001 < np.abs(found[op][0]).mean() < 10
    weights = [each for each in found["save_checkpoint"] if not each.dtype.names]  # the others are their names
    assert sum(each.size for each in weights) == 65_920
    assert all(map(np.array_equal, found["save_checkpoint"], found["load_checkpoint"]))
    assert [each.shape for each in found["data_loader"] if not each.dtype.names] == [(64, 32), (64,)] * 4
