"""The shipped cases' real answers, each made wrong in several ways, and judged as a candidate's would be."""

import contextlib

import numpy as np
import pytest

from opwatch.builds.process import ProbeError
from opwatch.catalog.catalog import Catalog
from opwatch.measure import host
from opwatch.measure.answer_check import allowance
from opwatch.measure.workers import Worker
from opwatch.verdicts.answers import InputSize, distance, values_of
from tests.support.builds import LATEST, TORCH, obtain
from tests.support.sampling import SETTINGS, answer

# A changed answer is the same answer if no value moves by more than this share, which is rounding's own.
LAST_DIGITS = {"bfloat16": 2.0**-6, "float16": 2.0**-9, "float32": 1e-5, "float64": 1e-9}
LAST_DIGITS |= {"complex64": 1e-5, "complex128": 1e-9}


def type_of(array):
    return array.dtype.names[0] if array.dtype.names else array.dtype.name


def holds_indices(case, array):
    """MXNet gives indices as floats."""
    is_search = any(word in case.op for word in ("argmax", "argmin", "argsort", "topk"))
    return array.dtype.kind in "iu" or (is_search and (array == np.rint(array)).all())


def faults(case, array):
    """The wrong values that could stand in the array's place, by name."""
    values = values_of(array)
    wrong = {"zeroed": np.zeros_like(values), "shifted": np.roll(values, 1)}
    wrong["negated"] = ~values if values.dtype.kind == "b" else -values
    if values.dtype.kind in "fc":
        wrong["NaN"] = np.full_like(values, np.nan)
    if holds_indices(case, values) and not (case.quantised or type_of(array).startswith("q")):
        wrong["one more"] = values + values.dtype.type(1)
    return wrong


def is_same(case, array, changed, has_arbitrary_signs):
    values = values_of(array)
    if has_arbitrary_signs:
        values, changed = np.abs(values), np.abs(changed)
    if holds_indices(case, values) or values.dtype.kind == "b":
        return np.array_equal(values, changed)
    with np.errstate(over="ignore"):  # between the largest numbers of both signs
        return np.allclose(changed, values, rtol=LAST_DIGITS[type_of(array)], atol=0, equal_nan=True)


def are_truly_zero(worker, case, phase, arrays):
    """For each array, whether it all but vanishes in float64, which shows it to be what rounding left."""
    if not case.cancels:
        return [False] * len(arrays)
    precise = answer(worker, case.but(dtype="float64"), phase)
    return [np.abs(each).max() < 1e-9 for each in precise]


def passing_faults(worker, case, phase):
    """Each array is spoilt by itself, so that the others cannot give it away."""
    arrays = answer(worker, case, phase)
    allowed = allowance(case, phase, InputSize(*worker.ask("input_size")))
    most_axes = max((array.ndim for array in arrays), default=0)
    passing = []
    for at, is_zero in enumerate(are_truly_zero(worker, case, phase, arrays)):
        array = arrays[at]
        for name, changed in faults(case, array).items():
            has_arbitrary_signs = case.check == "magnitudes" and array.ndim == most_axes
            if (is_zero and name != "NaN") or is_same(case, array, changed, has_arbitrary_signs):
                continue
            spoilt = [*arrays[:at], np.asarray(changed).view(array.dtype), *arrays[at + 1 :]]
            if not distance(arrays, spoilt, allowed).is_wrong:
                passing.append((case.op, case.inputs, case.dtype, phase, at, name))
    return passing


@pytest.mark.parametrize("suite", ["quick", pytest.param("full", marks=pytest.mark.acceptance)])
@pytest.mark.parametrize("release", [LATEST, TORCH])
def test_an_answer_that_is_zeroed_negated_shifted_or_nan_is_wrong_unless_it_is_the_same(release, suite):
    build = obtain(release)
    timings = []
    for case in Catalog("", build.framework).suite(suite):
        timings += [(case, phase) for phase in case.phases if case.check_for(phase) != "shape"]
    passing, failed = [], set()
    with contextlib.closing(Worker(build, 1, SETTINGS)) as worker:
        worker.settle(host.idlest_cores(1))
        for case, phase in timings:
            try:
                passing += passing_faults(worker, case, phase)
            except ProbeError as error:
                failed.add((case.op, error.status))
    assert passing == []
    # The first in one layout, and the second on some CPUs.
    assert failed <= {("Convolution", "unsupported"), ("contrib.quantized_rnn", "unsupported")}
