"""What is drawn is an ordinary case, with its indices in range, and no answer that is undefined."""

import json
import subprocess
from random import Random

import pytest

from opwatch.catalog import files, shipped
from opwatch.frameworks import known
from opwatch.hunt.changed_code import changed_families
from opwatch.hunt.drawing import Drawer, layouts_for
from opwatch.hunt.forms import form_of, forms_of


def form(op, **inputs):
    return form_of(files.read(json.dumps([{"op": op, "inputs": inputs}]))[0])


@pytest.mark.quick
@pytest.mark.parametrize("framework", known.WITH_OPERATORS, ids=lambda each: each.name)
def test_a_point_reads_back_from_a_cases_file(framework):
    starts = (case for case in shipped.suite("full", framework)[::7] if not (case.is_program or case.library))
    drawer, random = Drawer(framework.dtypes, [1, 2]), Random(0)
    drawn = [drawer.draw(random.choice(forms), random).case for forms in forms_of(starts, keeps_all=False).values()]
    read = files.read(files.inline(drawn), framework)
    assert [(case.id, case.answer_check) for case in read] == [(case.id, case.answer_check) for case in drawn]


@pytest.mark.quick
def test_a_kernel_that_trusts_its_caller_gets_no_tensor_with_less_memory_than_elements():
    starts = {case.op: form_of(case).start for case in shipped.suite("full", known.FRAMEWORKS["torch"])}
    fused, plain = (" ".join(layouts_for(starts[op], "input")) for op in ("torch._fused_sgd_", "torch.tanh"))
    assert ("expanded" in fused, "expanded" in plain) == (False, True)


@pytest.mark.quick
def test_no_index_leaves_its_range():
    drawer, random = Drawer(["float32"], [1]), Random(0)
    indexed = form("torch.ops.aten.index", input=[256, 768], indices=[[128]])  # its indices are below 256
    scattered = form("torch.scatter", input=[16384, 16], dim=0, index=[1024, 16], src=[1024, 16])  # and these count
    for _ in range(100):
        assert drawer.draw(indexed, random).inputs["input"][0] >= 256
        inputs = drawer.draw(scattered, random).inputs
        assert (inputs["dim"], len(inputs["index"])) == (0, 2)
        assert inputs["index"][0] * inputs["index"][1] <= inputs["input"][0]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "change", "is_compared"),
    [
        ("torch.exp", {"words": (("input", "nan"),), "dtype": "float16"}, True),
        ("torch.exp", {"words": (("input", "inf"),), "dtype": "complex64"}, False),
        ("torch.Tensor.int", {"words": (("input", "nan"),)}, False),
        ("torch.sort", {"words": (("input", "ties"),)}, True),  # any of the equal elements is right
        ("torch.topk", {"arguments": (("sorted", False),)}, False),
        ("torch.linalg.eig", {}, False),  # its eigenvalues come in any order
        ("torch.ops.aten.resize_", {}, False),  # a larger size adds memory that nothing has written to
        ("log", {"dtype": "int32"}, False),
        ("flip", {"dtype": "int8"}, True),
    ],
)
def test_only_the_shapes_of_an_undefined_answer_are_compared(op, change, is_compared):
    case = form(op, **{"input" if op.startswith("torch") else "data": [8, 16]}).start.but(**change).case
    assert (case.check == "values", case.uninitialised) == (is_compared, not is_compared)


def test_the_operators_whose_functions_differ_are_known_by_their_names(tmp_path):
    def library(name, body, *flags):
        code = f"namespace op {{ int log_softmax_kernel(int x) {{ {body} }} int BatchNorm(int x) {{ return x; }} }}"
        subprocess.run(["g++", "-shared", "-xc++", "-", "-o", name, *flags], input=code, text=True, check=True)
        return name

    old, families = library("old.so", "return x;"), ["npx_log_softmax", "BatchNorm", "exp"]
    assert changed_families(old, library("new.so", "return x * x + 1;"), families) == {"npx_log_softmax"}
    assert changed_families(old, library("stripped.so", "return x;", "-s"), families) == set()
    assert changed_families(old, library("all.so", "return x * x + 1;"), ["npx_log_softmax"]) == set()
