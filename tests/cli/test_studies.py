import contextlib
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import psutil
import pytest

from opwatch import locations, settings
from opwatch.catalog import files, shipped
from opwatch.catalog.case import library_path
from opwatch.measure import host
from opwatch.measure.coverage import coverage, newly_uncovered
from opwatch.measure.workers import Worker
from tests.support.builds import LATEST, NEW, OLD, cases, faulty, obtain
from tests.support.commands import opwatch, rows

API_7, NO_API_SOURCE = "mxnet==1.7.0.post2", "mxnet==1.8.0.post0"


def test_every_operator_is_covered_or_excluded_for_a_reason():
    found = {row["op"]: row for row in rows("coverage", LATEST)}
    counts = Counter(row["status"] for row in found.values())
    assert (len(found), counts["missing"]) == (611, 0)
    excluded = {op: row["reason"] for op, row in found.items() if row["status"] == "excluded"}
    excluded.pop("_contrib_quantized_rnn", None)  # oneDNN refuses it on some CPUs
    assert excluded == shipped.exclusions()
    assert f"{611 - len(excluded)} of the 611" in (locations.BUNDLE / "README.md").read_text()
    assert "np.subtract" in found["_npi_rsubtract_scalar"]["run_by"]
    assert "flip" in found["reverse"]["aliases"]


def test_tracing_a_case_starts_no_thread_that_could_write_to_its_folder_later():
    (case,) = files.read(cases("exp"))
    with contextlib.closing(Worker(obtain(LATEST), 1, settings.load(settings.DEFAULTS).measure)) as worker:
        worker.settle(host.idlest_cores(1))
        worker.prepare(case, "forward")
        threads = psutil.Process(worker.pid).num_threads()
        assert worker.ask("trace", case=case.model_dump()) == ["exp"]
        assert psutil.Process(worker.pid).num_threads() == threads


def test_a_kernel_that_onednn_lacks_on_this_cpu_is_excluded_and_another_failure_is_missing():
    build = obtain(faulty("lacking", {"sin": "lacks_a_kernel", "cos": "raises"}))
    sin, *others = files.read(cases("sin", "cos", "exp"))
    given = [sin.but(values={"data": "positive int8"}), *others]
    found = {each.op: each for each in coverage(build, given, settings.load(settings.DEFAULTS).measure)}
    assert [found[op].status for op in ("sin", "cos", "exp")] == ["excluded", "missing", "covered"]
    assert "no kernel for it on this CPU" in found["sin"].reason


def test_an_added_operator_is_uncovered_until_a_case_runs_it():
    def uncovered(baseline, text):
        return newly_uncovered(
            obtain(baseline), obtain(NEW), files.read(text), settings.load(settings.DEFAULTS).measure
        )

    without = uncovered(OLD, cases("exp"))
    assert {"GroupNorm", "_linalg_det"} < set(without)
    assert "relu" not in without
    assert set(without) - set(uncovered(OLD, cases(("linalg_det", {"A": [4, 4]}), ("GroupNorm", {"data": [1]})))) == {
        "_linalg_det"
    }
    assert uncovered(NEW, cases("exp")) == []


def test_parity_measures_a_users_pairs_and_skips_a_layout_that_the_cpu_lacks():
    data = {"data": [512, 512]}
    layer = {"kernel": [1, 1], "num_filter": 2, "no_bias": True}
    Path("mine.json").write_text(
        json.dumps(
            [
                {"name": "planted", "first": {"op": "sin", "inputs": data}, "second": {"op": "cos", "inputs": data}},
                {
                    "name": "layout",
                    "first": {"op": "Convolution", "inputs": {"data": [1, 3, 8, 8], "weight": [2, 3, 1, 1], **layer}},
                    "second": {
                        "op": "Convolution",
                        "inputs": {"data": [1, 8, 8, 3], "weight": [2, 1, 1, 3], **layer, "layout": "NHWC"},
                    },
                },
            ]
        )
    )
    planted, layout = rows("parity", faulty("slow", {"cos": 8}, LATEST), "--pairs", "mine.json")
    assert (planted["name"], planted["status"], planted["second_op"]) == ("planted", "ok", "cos")
    assert 3 < planted["ratio_low"] < planted["ratio"] < planted["ratio_high"]
    assert (layout["status"], layout["ratio"]) == ("skipped", None)


@pytest.mark.acceptance
def test_parity_shows_the_convolution_gap_closing():
    (before,), (after,) = (rows("parity", build, "--op", "Deconvolution") for build in (NO_API_SOURCE, LATEST))
    assert before["gap"] > 2 * after["gap"]


@pytest.mark.acceptance
@pytest.mark.parametrize("build", [LATEST, API_7])
def test_the_three_kinds_of_operator_agree(build):
    found = {(row["kind"], row["phase"]): row for row in rows("custom-ops", build)}
    assert [row["outputs_equal"] for row in found.values()] == [True] * 4
    assert found["python", "forward"]["overhead_call_ns"] > found["python", "forward"]["built_in_call_ns"]


@pytest.mark.acceptance
def test_a_custom_operator_with_other_outputs_fails_the_study():
    done = opwatch("custom-ops", faulty("wrong", {"square": "wrong"}), status=3)
    assert "values differ" in done.stdout
    assert "skipped: MXNet 1.5.1 has no API for C++ operators" in done.stdout


def bench_library(build, library, op="cpp_square", status=0):
    entries = [{"op": op, "inputs": {"data": [[8, 8]]}, "library": library}, {"op": "exp", "inputs": {"data": [2]}}]
    Path("cases.json").write_text(json.dumps(entries))
    return opwatch("bench", build, "--cases", "cases.json", "-r", 1, "--format", "json", status=status)


@pytest.mark.acceptance
def test_a_users_library_loads_or_gets_a_clear_error():
    shutil.copy(library_path("square.cc"), "mine.cc")
    assert {row["status"] for row in json.loads(bench_library(API_7, "mine.cc").stdout)} == {"ok"}
    compiled = [
        path for path in (locations.cache() / "libraries").glob("*.so") if b"mxnet3ext" not in path.read_bytes()
    ]
    shutil.copy(max(compiled, key=os.path.getmtime), "seven.so")
    assert "built for API version 7, and MXNet 1.9.1 has 11" in bench_library(LATEST, "seven.so", status=2).stderr
    assert "defines no operator other" in bench_library(API_7, "seven.so", "other", status=2).stderr
    assert json.loads(bench_library(OLD, "seven.so").stdout)[0]["status"] == "missing"
    Path("text.so").write_text("not a library")
    assert "does not load as an MXNet library" in bench_library(LATEST, "text.so", status=2).stderr
    Path("slip.cc").write_text("int main( {")
    assert "does not compile" in bench_library(API_7, "slip.cc", status=2).stderr


@pytest.mark.acceptance
def test_tune_sees_which_way_mxnet_chooses():
    def tuned(**variables):
        flags = ("--op", "_plus_scalar", "--forward-only", "--threads", 2, "--chart", "curves.svg")
        (row,) = rows("tune", LATEST, *flags, env={**os.environ, **variables})
        return row

    always, deciding = tuned(MXNET_USE_OPERATOR_TUNING="0"), tuned()
    assert all(point["mxnet_threads"] for point in always["curve"])
    assert not deciding["curve"][0]["mxnet_threads"]
    assert always["element_ns"] > 0
    assert "_plus_scalar, forward" in Path("curves.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threads", 1], "--threads 2 or more"),
        (["--threads", 4096], "need as many cores"),
        (["--op", "dot"], "element-wise"),
        (["--chart", "curves.txt"], "ends in .png"),
    ],
)
def test_tune_refuses_what_it_cannot_study(flags, message):
    assert message in opwatch("tune", LATEST, *flags, status=2).stderr
