"""opperf's interface, and each of opperf's faults."""

import csv
import json
from pathlib import Path

import pytest

from opwatch.catalog.catalog import Catalog
from opwatch.opperf.inside.suites import ALL_OPERATORS, SUITES
from opwatch.opperf.service import ScriptService
from opwatch.pipeline.workspace import Workspace
from tests.support.builds import LATEST, OLD, cases, faulty, obtain
from tests.support.commands import opwatch, rows

HEAD = """
import json, sys
import mxnet as mx
import numpy as np
from mxnet import nd
from benchmark.opperf.utils.benchmark_utils import run_benchmark_operator, run_performance_test
def timed(op, *inputs, **options):
    (result,) = run_performance_test(op, list(inputs), **{"warmup": 2, "runs": 5, **options})
    return result[op.__name__]
def show(value):
    print(json.dumps(value))
"""
FEW = ("-w", 1, "-r", 3)
MEMORY = "max_storage_mem_alloc_cpu/0"


def script(body, *arguments, build=OLD, status=0):
    Path("script.py").write_text(HEAD + body)
    return opwatch("exec", build, "script.py", *arguments, status=status)


def shown(body, **options):
    return [json.loads(line) for line in script(body, **options).stdout.splitlines()]


def benched(*arguments, build=OLD):
    opwatch("bench", build, *FEW, "-o", "out.json", *arguments)
    return json.loads(Path("out.json").read_text())


# The last carries the real opperf.
@pytest.mark.parametrize("build", [OLD, LATEST, pytest.param("mxnet==1.7.0.post2", marks=pytest.mark.acceptance)])
def test_results_have_opperfs_shape(build):
    native, python = shown(
        'inputs = [{"lhs": (8, 8), "rhs": (8, 8)}]\n'
        "show(run_performance_test([nd.add, nd.subtract], inputs, True, 'float32', mx.cpu(), 'native', 1, 3))\n"
        "show(run_performance_test(nd.add, inputs, profiler='python'))",
        build=build,
    )
    assert [list(each) for each in native] == [["add"], ["subtract"]]
    assert list(native[0]["add"][0]) == ["inputs", MEMORY, "avg_time_forward_add", "avg_time_backward_add"]
    (result,) = python[0]["add"]
    assert result.pop("inputs") == {"lhs": [8, 8], "rhs": [8, 8]}
    assert list(result) == ["avg_time_add", "p50_time_add", "p90_time_add", "p99_time_add"]
    assert 0 < result["p50_time_add"] <= result["p90_time_add"] <= result["p99_time_add"]


def test_one_operators_error_or_crash_costs_only_its_own_result():
    build = faulty("aborting", {"tanh": "aborts"})
    invalid, crashing = shown(
        'show(timed(nd.dot, *({"lhs": (4, 4), "rhs": (rows, 4)} for rows in (4, 5, 4))))\n'
        'show(run_performance_test(["exp", "tanh", "sin"], [{"data": (4, 4)}], runs=2))',
        build=build,
    )
    assert [each.get("status", "avg_time_forward_dot" in each) for each in invalid] == [True, "error", True]
    assert [result.get("status") for each in crashing for (result,) in each.values()] == [None, "crashed", None]
    results = benched("--cases", cases("exp", "tanh", "sin"), build=build)
    assert {op: each.get("status") for op, (each,) in results.items()} == {"exp": None, "sin": None, "tanh": "crashed"}


@pytest.mark.acceptance
def test_what_a_version_lacks_breaks_nothing():
    lacking = [
        ("GroupNorm", {"data": [2, 4, 2], "gamma": [1], "beta": [1]}),
        ("softmax", {"data": [2], "use_length": False}),
    ]
    results = benched("--cases", cases(*lacking, "exp"))
    assert [each.get("status") for (each,) in results.values()] == ["missing", None, "missing"]
    (basic,) = shown(
        "from benchmark.opperf.nd_operations.sorting_searching_operators import *\n"
        "from benchmark.opperf.nd_operations.linalg_operators import run_linalg_operators_benchmarks\n"
        "show(run_linalg_operators_benchmarks(warmup=0, runs=1))"
    )
    assert "linalg_det" not in basic
    assert all("avg_time_forward_linalg_potrf" in each for each in basic["linalg_potrf"])


@pytest.mark.acceptance
def test_integers_run_and_an_unsupported_type_is_no_failure():
    (whole,), (half,) = shown(
        'show(timed(nd.relu, {"data": (4, 4)}, dtype="int32"))\n'
        'show(timed(nd.dot, {"lhs": (4, 4), "rhs": (4, 4)}, dtype=np.float16))'
    )
    assert whole["avg_time_forward_relu"] > 0
    assert (whole["backward_status"], half["status"]) == ("unsupported", "unsupported")


@pytest.mark.acceptance
def test_an_array_keeps_its_own_type_and_storage():
    (typed,), (stored,) = shown(
        'show(timed(nd.batch_take, {"a": (2, 2), "indices": nd.zeros(2, dtype="int32")}, run_backward=False))\n'
        'show(timed(nd.contrib.getnnz, {"data": nd.ones((2, 2)).tostype("csr")}, run_backward=False))'
    )
    assert typed["avg_time_forward_batch_take"] > 0
    assert stored["avg_time_forward_getnnz"] > 0


@pytest.mark.acceptance
def test_variadic_operators_get_a_backward_time():
    (results,) = shown('show(timed(nd.add_n, {"args": [(2, 2), (2, 2)]}, {"args0": nd.ones((2, 2)), "args1": (2, 2)}))')
    assert [each["avg_time_backward_add_n"] > 0 for each in results] == [True, True]


@pytest.mark.acceptance
def test_the_shape_recorded_is_the_shape_run():
    ((large, small, by_value, several),) = shown(
        'show(timed(nd.exp, *({"data": data} for data in ((1024, 1024), (2, 2), [1024, 1024], [(9, 9), (2, 2)]))))'
    )
    assert large["avg_time_forward_exp"] > 5 * small["avg_time_forward_exp"]
    assert large[MEMORY] == pytest.approx(1024 * 1024 * 4 / 1000, rel=0.05)
    assert by_value["inputs"] == {"data": "<NDArray 2 @cpu(0)>"}
    assert several["status"] == "error"


@pytest.mark.acceptance
def test_cases_of_one_operator_keep_their_own_results():
    layers = [
        {"data": [1, 2, 8, 8], "weight": [n, 2, 3, 3], "kernel": [3, 3], "num_filter": n, "no_bias": True}
        for n in (1, 2, 3, 4)
    ]
    results = benched("--cases", cases(*(("Convolution", inputs) for inputs in layers)), "-p", "python")
    assert [each["inputs"] for each in results["Convolution"] if each["p99_time_Convolution"]] == layers
    (merged,) = shown(
        "from benchmark.opperf.utils.common_utils import merge_map_list\n"
        'show(merge_map_list([{"Convolution": [n]} for n in range(4)]))'
    )
    assert merged == {"Convolution": [0, 1, 2, 3]}


@pytest.mark.acceptance
def test_a_gpus_number_parses():
    assert "cannot use a GPU such as gpu(2)" in opwatch("bench", OLD, "--op", "exp", "--ctx", "gpu(2)", status=2).stderr
    assert "line 12: " in (told := script('timed(nd.exp, {"data": (2,)}, ctx=mx.gpu(2))', status=2).stderr)
    assert "gpu(2)" in told


@pytest.mark.acceptance
def test_markdown_and_csv_put_each_figure_under_its_own_title():
    selection = ("--cases", cases(("exp", {"data": [1024, 1024]})), "--forward-only", *FEW)
    opwatch("bench", OLD, *selection, "-f", "md")
    opwatch("bench", OLD, *selection, "-o", "out.CSV")
    lines = [line for line in Path("mxnet_operator_benchmarks.md").read_text().splitlines() if line.startswith("|")]
    header, _, cells = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    for row in (dict(zip(header, cells, strict=True)), *csv.DictReader(Path("out.CSV").read_text().splitlines())):
        assert (row["Operator"], row["Inputs"], row["Avg. Backward Time (ms)"]) == ("exp", "{'data': (1024, 1024)}", "")
        assert float(row["Max Mem Usage (Storage) (kB)"]) == pytest.approx(4194, rel=0.05)
        assert 0 < float(row["Avg Forward Time (ms)"]) < 1000
    before = Path("out.CSV").read_text()
    assert "File exists" in opwatch("bench", OLD, *selection, "-o", "out.CSV", status=2).stderr
    assert Path("out.CSV").read_text() == before


def test_bench_stores_as_many_samples_as_runs():
    measured = rows("bench", OLD, "--cases", cases("exp"), "-w", 0, "-r", 7)
    assert [(row["phase"], row["samples"], row["processes"]) for row in measured] == [
        ("forward", 7, 3),
        ("backward", 7, 3),
    ]
    stored = rows("query", "SELECT count(*) AS n, any_value(origin) AS origin FROM samples WHERE metric = 'time'")
    assert stored == [{"n": 14, "origin": "adhoc"}]
    assert "without INT64_TENSOR_SIZE" in opwatch("bench", OLD, "--int64-tensor", "on", status=2).stderr


@pytest.mark.acceptance
def test_a_script_keeps_its_arguments_its_status_and_its_own_operators():
    done = script(
        """
class AddOne(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        calls.append(1)
        self.assign(out_data[0], req[0], in_data[0] + 1)
@mx.operator.register("add_one")
class Properties(mx.operator.CustomOpProp):
    def create_operator(self, *_):
        return AddOne()
calls = []
(result,) = timed(nd.Custom, {"args": [(4, 4)], "op_type": "add_one"}, run_backward=False, runs=20)
show([sys.argv[1:], result["avg_time_forward_Custom"] > 0, len(calls) >= 22, len(run_benchmark_operator("sqrt"))])
sys.exit(7)
""",
        *("--config", "x", "--help"),
        build=LATEST,
        status=7,
    )
    assert json.loads(done.stdout) == [["--config", "x", "--help"], True, True, 2]
    assert "no script at absent.py" in opwatch("exec", OLD, "absent.py", status=2).stderr


def test_the_catalog_has_cases_for_every_name_that_opperf_reports():
    offered = ScriptService(obtain(LATEST), Workspace().settings).catalog(ALL_OPERATORS, "off", "float32", "cpu")
    assert {case["op"] for case in offered} == set(ALL_OPERATORS)
    assert len(offered) < len(Catalog().suite("full"))


@pytest.mark.acceptance
@pytest.mark.parametrize("build", [OLD, LATEST])
def test_every_function_of_opperf_runs(build):
    *parts, whole = shown(
        "import importlib\n"
        "from benchmark.opperf.opperf import run_all_mxnet_operator_benchmarks\n"
        f"for module, names in { {module: list(names) for module, names in SUITES.items()} }.items():\n"
        "    functions = vars(importlib.import_module('benchmark.opperf.nd_operations.' + module))\n"
        "    for name in names:\n"
        "        show(functions[name](warmup=0, runs=1))\n"
        "show(run_all_mxnet_operator_benchmarks(warmup=0, runs=1))",
        build=build,
    )
    assert all(parts)
    assert set(whole) == {op for part in parts for op in part}
    assert {each.get("status") for listed in whole.values() for each in listed} <= {None, "missing", "unsupported"}
