"""What every DAG must keep to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from opwatch.catalog import shipped
from opwatch.names import FLAVORS
from opwatch.pipeline.backfill_plan import BackfillRequest
from opwatch.pipeline.bisect_plan import BisectRequest
from opwatch.pipeline.plan import NightRequest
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
    "leaves": sorted(task.task_id for task in dag.leaves),
    "params": {name: dag.params.get_param(name).description for name in dag.params},
    "runbook": dag.doc_md,
    "slow_imports": sorted({"pyarrow", "scipy", "duckdb", "boto3", "opwatch.pipeline"} & set(sys.modules)),
}))
"""
MEASURING = ["build", "confirm", "gains", *(f"benchmark_{name}" for name in (*shipped.categories(), "ours"))]


def describe(file, name):
    environment = {**os.environ, "AIRFLOW_HOME": str(Path("airflow").absolute()), "PYTHONPATH": str(ROOT)}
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
    Path("opwatch.toml").write_text('catalog = "."\nbisect = true')
    Path("ours.json").write_text(cases("exp"))
    dag = describe(file, name)
    assert (dag["id"], dag["leaves"], set(dag["on_gpu"])) == (f"opwatch_{name}", leaves, on_gpu)
    assert all(dag["tasks"].values())
    assert set(dag["params"]) == set(request_type.model_fields)
    assert all(dag["params"].values())
    assert "When it is red" in dag["runbook"]
    assert dag["slow_imports"] == []


def test_six_branches_by_six_flavors_add_no_task_and_keep_to_their_queues():
    def tasks(branches):
        lanes = (f"[branches.v{number}.flavors.{flavor}]\n" for number in range(branches) for flavor in FLAVORS)
        sources = (section(f"branches.v{number}", {"repository": ".", "baseline": "1"}) for number in range(branches))
        queues = section("cluster", {"build_queue": "build", "cpu_queue": "cpu"})
        Path("opwatch.toml").write_text("".join([queues, *sources, *lanes]))
        return describe("nightly", "nightly")["queues"]

    queues = tasks(6)
    assert queues == tasks(1)
    placed = [queues[task] for task in ("plan", "run.build", "run.benchmark_unary", "run.confirm", "gpu_run.build")]
    assert placed == ["default", "build", "cpu", "cpu", "gpu"]
