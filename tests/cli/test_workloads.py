"""Workloads, models and variables, on real builds."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.builds import LATEST, NEW, OLD, cases, faulty, obtain
from tests.support.commands import OPWATCH, branch, opwatch, rows

HIDING = """
import itertools, os, time
from mxnet import nd

def bench_step():
    data, numbers, kept = nd.ones((256, 256)), itertools.count(1), []
    planted = os.environ.get("PLANTED")

    def step():
        number = next(numbers)
        if planted:
            kept.append(bytes(100_000))
            time.sleep(0.2 if number == 1 else 0.03 if number % 20 == 0 else 0)
        return {"result": nd.exp(data), "level": nd.array([87 if planted else 86], dtype="int8")}

    return step

bench_step.quantised = True
"""
BAD = """import os, sys, time
def bench_raises():
    return lambda: 1 / 0
def bench_returns_no_step():
    pass
def bench_exits():
    sys.exit(0)
def bench_fine():
    return lambda: time.sleep(0.001)
"""
FATAL = """import os, time
def bench_hangs():
    return lambda: time.sleep(600)
def bench_aborts():
    return lambda: os.abort()
def bench_takes_all_memory():
    return lambda: [bytes(1 << 30) for _ in range(64)]
"""
BLOCK = """
from mxnet import autograd, gluon, nd

def bench_block():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv2D(4, 3), gluon.nn.Conv2D(8, 3), gluon.nn.Dense(5))
    net.initialize()
    net.hybridize()
    data = nd.ones((2, 3, 16, 16))

    def step():
        with autograd.record():
            result = nd.tanh(nd.tanh(net(data)))
        result.backward()
        nd.sin(data)

    return step
"""
EXPORT = """
import mxnet as mx
net = mx.gluon.nn.HybridSequential()
net.add(mx.gluon.nn.Conv2D(4, 3), mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dense(5))
net.initialize()
net.hybridize()
net(mx.nd.ones((2, 1, 28, 28)))
net.export("digits")
"""
PUBLIC_REPORTS = """
import itertools
from mxnet import autograd, gluon, nd, random

def normalised(source):
    statistics = [nd.ones(256) for _ in range(4)]
    return lambda: nd.BatchNorm(source(), *statistics)

def bench_plain_layout():
    features = nd.ones((1, 256, 56, 56))
    return normalised(lambda: features)

def bench_inherited_layout():
    features, filters = nd.ones((1, 64, 56, 56)), nd.ones((256, 64, 1, 1))
    return normalised(lambda: nd.Convolution(features, filters, kernel=(1, 1), num_filter=256, no_bias=True))

def bench_growing_input():
    filters, widths = nd.ones((16, 16, 3, 3)), itertools.count(8)
    options = {"kernel": (3, 3), "num_filter": 16, "no_bias": True}
    return lambda: nd.Convolution(nd.ones((1, 16, 8, next(widths))), filters, **options).max()

def bench_learning():
    random.seed(0)
    layer, batch = gluon.nn.Dense(10), nd.ones((4, 100))
    layer.initialize()
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"learning_rate": 0.01})

    def step():
        with autograd.record():
            loss = layer(batch).square().mean()
        loss.backward()
        trainer.step(4)
        return loss

    return step
"""
PLAIN_GROWTH = """
def private_bytes():
    return next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmData"))

step, marks = bench_growing_input(), []
for stretch in range(3):
    for call in range(100):
        step().wait_to_read()
    marks.append(private_bytes())
print((marks[-1] - marks[0]) / 200)
"""


def verdicts(found):
    return {(row["op"], row["metric"]): row for row in found}


@pytest.mark.acceptance
def test_what_a_warm_call_hides_is_found_under_one_sides_variable():
    Path("hiding.py").write_text(HIDING)
    flags = ["--workload", "hiding.py", "--candidate-env", "PLANTED=1", "--threshold", "0.5", "--format", "json"]
    ours = {**os.environ, "OMP_NUM_THREADS": "7", "KMP_BLOCKTIME": "hidden-value", "PLANTED": "1"}
    done = opwatch("compare", OLD, OLD, *flags, status=1, env=ours)
    found = {row["metric"]: row for row in json.loads(done.stdout)}
    assert {found[metric]["verdict"] for metric in ("tail", "growth", "first_call")} == {"regressed"}
    assert found["growth"]["candidate_value"] == pytest.approx(100_000, rel=0.1)
    assert found["output"]["verdict"] == "unchanged"
    assert found["output"]["reason"].startswith("rounding: 1 of 1 values differ in array 1, by up to 1: 87 for 86")
    assert re.search("overrides .*OMP_NUM_THREADS.* and drops .*KMP_BLOCKTIME", done.stderr)
    assert "hidden-value" not in done.stderr


def test_a_bad_workload_costs_only_itself_and_gives_its_line():
    Path("bad.py").write_text(BAD)
    Path("slip.py").write_text("def bench_slip():\n    return (\n")
    Path("lacking.py").write_text("\nimport not_installed\ndef bench_lacking(): ...\n")
    flags = [word for name in ("bad", "slip", "lacking") for word in ("--workload", f"{name}.py")]
    found = verdicts(rows("compare", OLD, OLD, *flags, "--threshold", "0.5", status=3))
    assert found["bench_fine", "time"]["verdict"] == "unchanged"
    for op, reason in {
        "bench_raises": "bad.py, line 3: ZeroDivisionError",
        "bench_returns_no_step": "bad.py, line 4: bench_returns_no_step returned None",
        "bench_exits": "bad.py, line 7: SystemExit",
        "bench_slip": "slip.py, line 2: SyntaxError",
        "bench_lacking": "lacking.py, line 2: ModuleNotFoundError",
    }.items():
        assert reason in found[op, "time"]["reason"]


@pytest.mark.acceptance
def test_a_workload_that_ends_its_process_gives_its_line():
    Path("fatal.py").write_text(FATAL)
    Path("opwatch.toml").write_text("measure.timeout_seconds = 3\n")
    found = {row["op"]: row for row in rows("bench", OLD, "--workload", "fatal.py", status=3)}
    assert {
        op: (row["status"], re.search(r"fatal.py, line (\d+): ", row["reason"])[1]) for op, row in found.items()
    } == {
        "bench_hangs": ("timeout", "3"),
        "bench_aborts": ("crashed", "5"),
        "bench_takes_all_memory": ("out_of_memory", "7"),
    }


def test_explain_puts_the_slowed_operator_first_and_trace_writes_cases_that_run(tmp_path):
    Path("block.py").write_text(BLOCK)
    (row,) = rows("explain", OLD, faulty(tmp_path / "slow", {"sin": "adds_20_ms"}), "--workload", "block.py")
    first = row["attribution"]["shares"][0]
    assert (first["op"], first["inputs"], first["calls"]) == ("sin", {"data": [2, 3, 16, 16]}, 1)
    assert first["change_ns"] > 19e6

    opwatch("trace", OLD, "--workload", "block.py", "-o", "calls.yaml")
    traced = {
        (each["op"], *each["inputs"]["data"]): each["calls"] for each in yaml.safe_load(Path("calls.yaml").read_text())
    }
    assert traced == {
        ("Convolution", 2, 3, 16, 16): 1,
        ("Convolution", 2, 4, 14, 14): 1,
        ("FullyConnected", 2, 8, 12, 12): 1,
        ("tanh", 2, 5): 2,
        ("sin", 2, 3, 16, 16): 1,
    }
    measured = rows("bench", OLD, "--cases", "calls.yaml", "-r", "1", "-w", "0")
    assert ({each["status"] for each in measured}, len(measured)) == ({"ok"}, 9)  # `sin` had no backward pass


@pytest.mark.acceptance
def test_an_exported_model_is_given_the_input_that_its_weights_fit():
    Path("export.py").write_text(EXPORT)
    opwatch("exec", OLD, "export.py")
    (row,) = rows("bench", LATEST, "--model", "digits-symbol.json", "-r", "1")
    assert (row["op"], row["inputs"], row["status"]) == ("digits", {"data": [1, 1, 28, 28]}, "ok")
    done = opwatch("bench", LATEST, "--model", "digits-symbol.json", "--shape", "1,1,99,99", status=2)
    assert "--shape must suit it" in done.stderr


@pytest.mark.acceptance
def test_a_workloads_finding_outlives_its_file_and_its_issue_names_the_operator(tmp_path):
    Path("own").mkdir()
    Path("own/ours.py").write_text(BLOCK)
    slow = faulty(tmp_path / "slow", {"sin": "adds_20_ms"})
    top = 'catalog = "own"\ncategories = ["ours"]\nverdicts.threshold = 0.5\n'
    Path("opwatch.toml").write_text(top + branch("v1", obtain(OLD).python, slow))
    opwatch("nightly")
    (issue,) = (path.read_text() for path in Path(".opwatch/issues").glob("*.md"))
    assert re.search(r"- \+2\d\.\d+ ms in `sin data=\(2,3,16,16\)`, forward: 1 call", issue), issue
    assert re.search(r"- -\d+\.\d+ ms is left: Python code that runs inside an operator's call is counted", issue)
    opwatch("gate", "--branch", "v1", status=1)
    finding, _on_two_threads = rows("query", "SELECT finding FROM open_findings WHERE metric = 'time'")
    Path("own/ours.py").unlink()
    opwatch("compare", "--finding", finding["finding"], slow, status=1)


@pytest.mark.acceptance
def test_a_wrong_answer_keeps_its_time_verdict(tmp_path):
    wrong = faulty(tmp_path / "wrong", {"exp": "slower_and_wrong_once"})
    flags = ["--cases", cases(("exp", {"data": [1000, 1000]})), "--forward-only", "--threshold", "0.3"]
    found = verdicts(rows("compare", OLD, wrong, *flags, status=1))
    assert (found["exp", "time"]["verdict"], found["exp", "output"]["verdict"]) == ("regressed", "broke")
    assert found["exp", "output"]["reason"].startswith("1 of 1,000,000 values differ, by up to 0.5:")


@pytest.mark.acceptance
def test_a_layout_and_a_training_step_as_users_reported_them():
    Path("reports.py").write_text(PUBLIC_REPORTS)
    names = ("bench_plain_layout", "bench_inherited_layout", "bench_learning")
    flags = [word for name in names for word in ("--workload", f"reports.py:{name}")]
    found = verdicts(rows("compare", OLD, NEW, *flags, "--threshold", "0.3", status=1))
    assert (found[names[0], "time"]["verdict"], found[names[0], "time"]["ratio"] > 2) == ("regressed", True)
    assert found[names[1], "time"]["verdict"] != "regressed"
    assert found[names[2], "output"]["verdict"] == "unchanged"


def plain_growth(build):
    """The bytes that a step of bench_growing_input keeps, by a loop that has nothing of opwatch's in it."""
    variables = {**os.environ, "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([obtain(build).python, "-c", PUBLIC_REPORTS + PLAIN_GROWTH], env=variables)
    return max(float(printed.split()[-1]), 4096)  # opwatch counts less as that much


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("builds", "grows_on_every_cpu"),
    [(("mxnet-native==1.8.0.post0", "mxnet==1.8.0.post0"), True), (("mxnet==1.8.0.post0", LATEST), False)],
)
def test_memory_that_grows_with_each_new_shape(builds, grows_on_every_cpu):
    """oneDNN keeps code for each shape. Whether 1.9.1 keeps more depends on the CPU, so a plain loop decides."""
    Path("reports.py").write_text(PUBLIC_REPORTS)
    has_grown = plain_growth(builds[1]) > 1.5 * plain_growth(builds[0])
    assert has_grown or not grows_on_every_cpu
    flags = ["--workload", "reports.py:bench_growing_input", "--threshold", "0.5", "--format", "json"]
    # Its time may differ too, so the exit status tells nothing about the growth.
    done = subprocess.run([*OPWATCH, "compare", *builds, *flags], capture_output=True, text=True)
    found = verdicts(json.loads(done.stdout))
    assert found["bench_growing_input", "growth"]["verdict"] == ("regressed" if has_grown else "unchanged")
    assert done.returncode == 1 or not has_grown


SYMBOL = """
import os
import {module} as arrays

SIZE = int(os.environ.get("SIZE", 64))

def labels():
    return sum(len(str(number)) for number in range(SIZE * 20))

def bench_symbol():
    data = arrays.ones((SIZE * 4, 2000))
    return lambda: (data / data, labels())
"""


@pytest.mark.acceptance
@pytest.mark.parametrize(("build", "module"), [(LATEST, "mxnet.ndarray"), ("torch==2.7.0", "torch")])
def test_an_operators_time_is_not_blamed_on_the_python_function_that_calls_it(build, module):
    Path("symbol.py").write_text(SYMBOL.format(module=module))
    (row,) = rows("explain", build, build, "--workload", "symbol.py", "--candidate-env", "SIZE=512")
    assert "div" in row["attribution"]["shares"][0]["op"]
    assert [each["name"] for each in row["attribution"]["functions"]] == ["labels"]
