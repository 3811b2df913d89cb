"""What every DAG must keep to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from opwatch.catalog import shipped
from opwatch.pipeline.backfill_plan import BackfillRequest
from opwatch.pipeline.bisect_plan import BisectRequest
from opwatch.pipeline.plan import NightRequest
from tests.support.builds import cases
from tests.support.commands import ROOT

DESCRIBE = """
import json, runpy, sys
dag = runpy.run_path(sys.argv[1])[sys.argv[2]]()
print(json.dumps({
    "id": dag.dag_id,
    "tasks": {task.task_id: bool(task.execution_timeout and task.retries) for task in dag.tasks},
    "on_gpu": [task.task_id for task in dag.tasks if task.queue == "gpu"],
    "leaves": sorted(task.task_id for task in dag.leaves),
    "params": {name: dag.params.get_param(name).description for name in dag.params},
    "runbook": dag.doc_md,
    "slow_imports": sorted({"pyarrow", "scipy", "duckdb", "boto3", "opwatch.pipeline"} & set(sys.modules)),
}))
"""
MEASURING = ["build", "confirm", "gains", *(f"benchmark_{name}" for name in (*shipped.categories(), "ours"))]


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
    environment = {**os.environ, "AIRFLOW_HOME": str(Path("airflow").absolute()), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", DESCRIBE, ROOT / f"dags/{file}.py", name]
    dag = json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])
    assert (dag["id"], dag["leaves"], set(dag["on_gpu"])) == (f"opwatch_{name}", leaves, on_gpu)
    assert all(dag["tasks"].values())
    assert set(dag["params"]) == set(request_type.model_fields)
    assert all(dag["params"].values())
    assert "When it is red" in dag["runbook"]
    assert dag["slow_imports"] == []
