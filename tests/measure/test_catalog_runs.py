"""Every case in the catalog, once, in a real build."""

import json
from pathlib import Path

import pytest

from opwatch.catalog.catalog import Catalog
from opwatch.catalog.sizes import data_shape
from tests.support.builds import LATEST, OLD, OLD_NATIVE
from tests.support.commands import ROOT, opwatch

WHEELS = [
    *(
        f"mxnet=={version}"
        for version in ("1.4.1", "1.5.0", "1.5.1.post0", "1.6.0", "1.7.0.post2", "1.8.0.post0", "1.9.0")
    ),
    *(f"mxnet-mkl=={version}" for version in ("1.4.1", "1.5.0", "1.5.1.post0", "1.6.0")),
    *(f"mxnet-native=={version}" for version in ("1.7.0", "1.8.0.post0")),
    "mxnet==2.0.0b1",
]


def problems(build, suite):
    listed = [{**case.model_dump(), "shape": data_shape(case.inputs)} for case in Catalog().suite(suite)]
    Path("cases.json").write_text(json.dumps(listed))
    opwatch("exec", build, ROOT / "tests/support/audit.py", "cases.json", "problems.json")
    return json.loads(Path("problems.json").read_text())


def our_failures(build, suite):
    return [found for found in problems(build, suite) if found["status"] not in ("missing", "unsupported")]


def test_the_quick_suite_runs():
    assert problems(LATEST, "quick") == []


@pytest.mark.acceptance
def test_every_case_runs_the_shapes_that_it_records_and_gives_a_finite_answer():
    found = {(each["op"], each["inputs"].get("layout"), each["status"]) for each in problems(LATEST, "full")}
    only_on_some_cpus = {("contrib.quantized_rnn", None, "unsupported")}
    assert found - only_on_some_cpus == {("Convolution", "NHWC", "unsupported")}


@pytest.mark.acceptance
@pytest.mark.parametrize("build", [OLD_NATIVE, OLD])
def test_what_an_old_version_lacks_is_no_failure(build):
    assert our_failures(build, "full") == []


@pytest.mark.acceptance
@pytest.mark.parametrize("wheel", WHEELS)
def test_every_released_wheel_runs_the_quick_suite(wheel):
    assert our_failures(wheel, "quick") == []
