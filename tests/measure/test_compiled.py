"""Cases under torch.compile: selecting them, their caches, and what is counted and named."""

import contextlib
import json
import math
import os
from collections import defaultdict
from pathlib import Path

import pytest

from opwatch import settings
from opwatch.builds.process import ProbeError
from opwatch.catalog import files
from opwatch.catalog.selection import Selection, select
from opwatch.errors import InputError
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.measure import compiling, host
from opwatch.measure.agenda import Agenda, Job
from opwatch.measure.compiling import Compiled, Incident
from opwatch.measure.workers import Worker
from opwatch.probe import compile_cache
from opwatch.verdicts.rules import Rules
from opwatch.verdicts.samples import Evidence
from opwatch.verdicts.sampling import Screen, Survey
from tests.support.builds import OLD_TORCH, TORCH, obtain
from tests.support.commands import by_series, opwatch, rows
from tests.support.sampling import SETTINGS, sampled

WORKLOAD = """import os
import torch

BRANCH = os.environ.get("BRANCH")
def halve(numbers):
    if BRANCH and numbers.sum() > 0:
        return numbers / 2
    return numbers / 2

def bench_whole():
    torch.manual_seed(0)
    layer, data = torch.nn.Linear(64, 64), torch.ones(32, 64)
    return torch.inference_mode()(lambda: halve(layer(data)))

def bench_own():
    compiled, batches = torch.compile(halve, backend="eager"), [torch.ones(2), torch.ones(3)]
    return lambda: [compiled(each) for each in batches]

def bench_nothing():
    return lambda: None
"""


def chosen(flavor="cpu_mkl", **flags):
    return select(Selection(**flags), settings.load(settings.DEFAULTS), flavor)


def workload(name, **fields):
    Path("steps.py").write_text(WORKLOAD)
    return files.read(json.dumps([{"op": name, "workload": "steps.py", **fields}]), FRAMEWORKS["torch"])[0]


@contextlib.contextmanager
def started(build, **variables):
    with contextlib.closing(Worker(obtain(build), 1, SETTINGS, variables)) as worker:
        worker.settle(host.idlest_cores(1))
        yield worker


@pytest.mark.quick
def test_the_flag_and_the_key_give_one_case_with_an_id_of_its_own():
    Path("steps.py").write_text(WORKLOAD)
    flags = {"ops": ["exp"], "models": ["conv_block"], "workloads": ["steps.py:bench_whole"]}
    eager, compiled = chosen(**flags), chosen(**flags, compile=True)
    assert len(eager) == len(compiled) > 2
    assert not {case.id for case in eager} & {case.id for case in compiled}
    assert [case.id for case in chosen(cases=files.inline(compiled))] == [case.id for case in compiled]
    assert {json.loads(case.inputs_json)["compiled"] for case in compiled} == {True}


@pytest.mark.quick
def test_only_the_full_suite_has_compiled_models_and_on_one_thread():
    assert not [case for case in chosen(suite="quick") if case.compile]
    compiled = [(case.category, case.threads) for case in chosen(suite="full") if case.compile]
    assert compiled == [("models", 1), ("models", 1)]
    assert [case.op for case in chosen(categories=["models"], suite="full", compile=True) if not case.compile] == [
        *("import_torch", "save_checkpoint", "load_checkpoint", "data_loader")
    ]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"flavor": "mkl", "ops": ["exp"], "compile": True}, "exp cannot be compiled"),
        ({"flavor": "mkl", "cases": '[{"op": "exp", "inputs": {"data": [4]}, "compile": true}]'}, "cannot be compiled"),
        ({"models": ["import_torch"], "compile": True}, "import_torch cannot be compiled"),
        ({"ops": ["exp"], "compile": True, "env": ["TORCHINDUCTOR_CACHE_DIR=mine"]}, "Remove TORCHINDUCTOR_CACHE_DIR"),
    ],
)
def test_what_cannot_be_compiled_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        chosen(**flags)


@pytest.mark.quick
def test_pairs_that_start_together_do_not_all_compile_anew():
    (case,) = chosen(models=["conv_block"], compile=True)
    stage = Screen(Rules(0.05, 0.002, metrics={case.id: case.metrics}))
    agenda = Agenda([[Job.of(case, "forward")]], stage, defaultdict(Evidence), math.inf)
    claims = [agenda.claim(agenda.open_queue()) for _ in range(4)]
    assert ["compile" in claim.metrics for claim in claims] == [True, True, False, False]


@pytest.mark.quick
def test_a_compile_that_stays_in_doubt_is_given_up_after_ten_pairs_unless_it_looks_plainly_longer():
    doubtful, rules = [0.06, 0.2] * 5, Rules(0.1, 0.002)
    assert rules.of("compile").confirm_is_done(doubtful)
    assert not rules.of("compile").confirm_is_done(doubtful[:8])
    assert not rules.of("time").confirm_is_done(doubtful)
    assert not rules.of("compile").confirm_is_done([0.1, 0.4] * 5)


@pytest.mark.quick
def test_a_process_gets_the_filled_cache_unless_it_is_to_compile_anew(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {compile_cache.ROOT_VARIABLE: str(tmp_path / "build")})
    (case,) = chosen(models=["conv_block"], compile=True)

    def process(case, anew=False, finishes=True):
        os.environ.pop(compile_cache.CACHE_VARIABLE, None)
        cache = compile_cache.CompileCache()
        cache.must_be_empty = anew
        cache.enter(case.model_dump(), "forward", str(tmp_path))
        folder = Path(os.environ[compile_cache.CACHE_VARIABLE])
        found = (cache.was_empty, cache.was_filled, (folder / "kernel").exists())
        folder.mkdir(exist_ok=True)
        (folder / "kernel").touch()
        if finishes:
            cache.offer()
        return found

    cold, cached = (True, False, False), (False, True, True)
    assert [process(case, finishes=False), process(case), process(case)] == [cold, cold, cached]
    assert [process(case, anew=True), process(case), process(case.but(dtype="float64"))] == [cold, cached, cold]


@pytest.mark.quick
def test_what_has_changed_is_named_and_other_lines_or_wording_are_no_change():
    def breaks(function, words, count=1):
        return Incident(function=function, count=count, words=words)

    before = [breaks("a.py f", "f at a.py:3 (item)"), breaks("b.py g", "g at b.py:9 (print)")]
    after = [breaks("a.py f", "f at a.py:4 (Tensor.item)"), breaks("c.py h", "h (https://me:hunter2@host/x)", 2)]
    named = compiling.changes(before, after)
    assert named.startswith("new: h (")
    assert named.endswith(", 2 times; gone: g at b.py:9 (print)")
    assert "hunter2" not in named
    assert compiling.changes(before[:1], after[:1]) == "in both builds: f at a.py:4 (Tensor.item)"


def test_a_workloads_own_compile_is_kept_and_its_breaks_and_recompiles_are_named():
    with started(TORCH, BRANCH="1") as worker:
        worker.prepare(workload("bench_own", compile=True), "forward")
        seen = Compiled(**worker.ask("compilation"))
    assert [each.words for each in seen.graph_breaks] == ["halve at steps.py:6 (generic_jump TensorVariable())"]
    assert compiling.total(seen.recompiles) == 2  # the function, and its rest after the break
    assert "size mismatch" in seen.recompiles[0].words


@pytest.mark.acceptance
def test_a_planted_graph_break_is_named_and_only_some_pairs_compile_anew():
    workload("bench_whole")
    flags = ["--workload", "steps.py:bench_whole", "--compile", "--candidate-env", "BRANCH=1", "--threshold", "0.9"]
    found = by_series(rows("compare", TORCH, TORCH, *flags, status=1))
    breaks, compile_ = (found["bench_whole", "forward", metric] for metric in ("graph_breaks", "compile"))
    assert (breaks["verdict"], breaks["baseline_value"], breaks["candidate_value"]) == ("regressed", 0, 1)
    assert breaks["reason"].startswith("new: halve at steps.py:6 (")
    assert compile_["baseline_value"] > 1e9 > found["bench_whole", "forward", "time"]["baseline_value"]
    sql = "SELECT count(DISTINCT pair) AS pairs FROM samples WHERE stage = 'screen' GROUP BY metric = 'compile'"
    cold, every = sorted(row["pairs"] for row in rows("query", sql))
    assert cold < every


@pytest.mark.acceptance
def test_only_a_builds_first_process_tests_the_cpu():
    Path("scratch").mkdir()
    for scratch in (None, str(Path("scratch").absolute())):
        with started(TORCH) as worker:
            worker.settle(host.idlest_cores(1), scratch)
            worker.ask("compile_anew")
            worker.prepare(workload("bench_own", compile=True), "forward")
    assert not [path for path in Path("scratch").rglob("*.cpp") if "avx_chk" in path.read_text()]
    assert list(Path("scratch").glob("compiled-*"))


@pytest.mark.acceptance
def test_a_first_call_counts_only_with_a_filled_cache():
    Path("own.py").write_text(
        f"import torch\n# {Path.cwd()} {os.getpid()}\n"
        "def bench_own():\n    exp = torch.compile(torch.exp)\n    return lambda: exp(torch.ones(64))\n"
    )
    cases = chosen(workloads=["own.py"])
    samples = sampled([obtain(OLD_TORCH), obtain(TORCH)], cases, Survey(2, metrics=["time", "first_call"]))
    pairs = {metric: {each.pair for each in samples if each.metric == metric} for metric in ("time", "first_call")}
    assert pairs["first_call"] == {max(pairs["time"])} != pairs["time"]


@pytest.mark.acceptance
@pytest.mark.parametrize("build", ["torch==2.1.0", "torch==2.4.1", TORCH, "torch==2.13.0"])
def test_each_release_compiles_both_phases_and_names_a_break(build):
    (case,) = chosen(ops=["exp"], suite="quick", compile=True)
    with started(build) as worker:
        worker.ask("compile_anew")
        for phase in case.phases:
            worker.prepare(case, phase)
            seen = Compiled(**worker.ask("compilation"))
            assert (seen.was_cold, seen.nanoseconds > 2e8, seen.graph_breaks, seen.recompiles) == (True, True, [], [])
    with started(build, BRANCH="1") as worker:
        worker.prepare(workload("bench_own", compile=True), "forward")
        seen = Compiled(**worker.ask("compilation"))
    assert [each.words.partition(" (")[0] for each in seen.graph_breaks] == ["halve at steps.py:6"]
    assert compiling.total(seen.recompiles) == 2


@pytest.mark.acceptance
def test_what_is_not_compiled_never_passes_for_compiled():
    with started(TORCH) as worker, pytest.raises(ProbeError, match="makes no graph") as failure:
        worker.prepare(workload("bench_nothing", compile=True), "forward")
    assert failure.value.status == "unsupported"
    done = opwatch("compare", TORCH, TORCH, "--model", "conv_block", "--compile", "--env", "CXX=absent", status=3)
    assert "no C++ compiler" in " ".join(done.stdout.split()) + done.stderr
