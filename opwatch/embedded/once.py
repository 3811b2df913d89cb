"""One run of the nightly DAG, with its progress relayed in place of Airflow's log."""

import json
import time
from pathlib import Path

from opwatch.embedded.instance import DAG_ID, Instance
from opwatch.pipeline.night.plan import NightRequest
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import RELAY_VARIABLE, say, waiting_for


def run_dag(workspace: Workspace, night: str, request: NightRequest) -> tuple[bool, Path]:
    """Whether the DAG run succeeded, and Airflow's log of it."""
    airflow = Instance(workspace, "nightly", {})
    log, relay = airflow.home / f"{night}.log", airflow.home / "progress"
    with waiting_for(airflow.lock, lambda: "another `opwatch nightly` in this folder to finish"):
        airflow.create_database()
        relay.write_text("")
        say(f"Running the DAG {DAG_ID}; Airflow's log is {log}")
        conf = json.dumps({**request.model_dump(exclude_defaults=True), "night": night})
        command = ["dags", "test", DAG_ID, "--conf", conf]
        with (
            relay.open(encoding="utf-8") as lines,
            # It runs the tasks itself, and Airflow makes those ignore SIGTERM. After Ctrl-C it would go on to publish.
            airflow.running(command, log, {RELAY_VARIABLE: str(relay)}, kill=True) as process,
        ):
            while True:
                status = process.poll()
                for line in lines:
                    say(line.rstrip("\n"))
                if status is not None:
                    return status == 0, log
                time.sleep(0.2)
