"""What every DAG must keep to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from opwatch.catalog import shipped
from opwatch.frameworks.known import DEFAULT
from opwatch.pipeline.night.plan import NightRequest
from opwatch.pipeline.release.backfill_plan import BackfillRequest
from opwatch.pipeline.release.bisect_plan import BisectRequest
from tests.support.builds import cases
from tests.support.commands import ROOT, section

DESCRIBE = """
import json, runpy, sys
dag = runpy.run_path(sys.argv[1])[sys.argv[2]]()
print(json.dumps({
    "id": dag.dag_id,
    "tasks": {task.task_id: bool(task.execution_timeout and task.retries) for task in dag.tasks},
    "on_gpu": [task.task_id for task in dag.tasks if task.queue == "gpu"],
    "queues": {task.task_id: task.queue for task in dag.tasks},
    "pools": sorted({(task.queue, task.pool) for task in dag.tasks}),
    "at_once": dag.max_active_tasks,
    "leaves": sorted(task.task_id for task in dag.leaves),
    "params": {name: dag.params.get_param(name).description for name in dag.params},
    "runbook": dag.doc_md,
    "slow_imports": sorted({"pyarrow", "scipy", "duckdb", "boto3", "opwatch.pipeline.workspace"} & set(sys.modules)),
}))
"""
MEASURING = ["build", "confirm", "gains", "hunt", *(f"benchmark_{name}" for name in (*shipped.categories(), "ours"))]
POOLS = "planners=default  cpus=build,cpu gpus=gpu"
QUEUES = section("cluster", {"build_queue": "build", "cpu_queue": "cpu"})


def describe(file, name, pools=""):
    environment = {**os.environ, "AIRFLOW_HOME": str(Path("airflow").absolute()), "PYTHONPATH": str(ROOT)}
    environment["OPWATCH_POOLS"] = pools
    command = [sys.executable, "-c", DESCRIBE, ROOT / f"dags/{file}.py", name]
    return json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])


@pytest.mark.parametrize(
    ("file", "name", "request_type", "leaves", "on_gpu"),
    [
        ("nightly", "nightly", NightRequest, ["status"], {f"gpu_run.{task}" for task in MEASURING}),
        ("backfill", "backfill", BackfillRequest, ["conclude"], {"measure_gpu", "gains_gpu"}),
        ("bisection", "bisect", BisectRequest, ["bisect", "bisect_gpu"], {"bisect_gpu"}),
    ],
)
def test_the_dags_policy(file, name, request_type, leaves, on_gpu):
    Path("opwatch.toml").write_text('catalog = "."\nbisect = true\n' + QUEUES)
    Path("ours.json").write_text(cases("exp"))
    dag = describe(file, name, POOLS)
    assert (dag["id"], dag["leaves"], set(dag["on_gpu"])) == (f"opwatch_{name}", leaves, on_gpu)
    assert all(dag["tasks"].values())
    expected = {"default": "planners", "build": "cpus", "cpu": "cpus", "gpu": "gpus"}
    assert dag["pools"] == sorted([queue, expected[queue]] for queue in set(dag["queues"].values()))
    assert dag["at_once"] > 100  # so that only the pools limit it
    assert set(dag["params"]) == {field.alias or name for name, field in request_type.model_fields.items()}
    assert all(dag["params"].values())
    assert "When it is red" in dag["runbook"]
    assert dag["slow_imports"] == []


@pytest.mark.acceptance
def test_six_branches_by_six_flavors_add_no_task_and_keep_to_their_queues():
    def tasks(branches):
        lanes = (f"[branches.v{number}.flavors.{flavor}]\n" for number in range(branches) for flavor in DEFAULT.flavors)
        sources = (section(f"branches.v{number}", {"repository": ".", "baseline": "1"}) for number in range(branches))
        Path("opwatch.toml").write_text("".join([QUEUES, *sources, *lanes]))
        dag = describe("nightly", "nightly")
        # Where no pools are named, none may be needed, and no task may wait in the queue behind another.
        assert ({pool for _, pool in dag["pools"]}, dag["at_once"]) == ({"default_pool"}, 1)
        return dag["queues"]

    queues = tasks(6)
    assert queues == tasks(1)
    placed = [queues[task] for task in ("plan", "run.build", "run.benchmark_unary", "run.confirm", "gpu_run.build")]
    assert placed == ["default", "build", "cpu", "cpu", "gpu"]


@pytest.mark.parametrize(
    ("pools", "complaint"),
    [("ours", "is not POOL=QUEUE"), ("a=cpu b=cpu", "the queue cpu two pools"), ("a=gpu", "the queue cpu no pool")],
)
def test_pools_that_would_leave_a_queue_unguarded_are_refused(pools, complaint):
    command = [sys.executable, "-c", "from opwatch.bundle.tasks import placement; placement.on('cpu')"]
    done = subprocess.run(command, env={**os.environ, "OPWATCH_POOLS": pools}, cwd=ROOT, capture_output=True, text=True)
    assert complaint in done.stderr
