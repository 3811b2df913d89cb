"""How long the nightly DAG takes to parse for 6 branches by 6 flavors, and how many tasks that night has."""

import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

from opwatch import locations
from opwatch.frameworks.known import DEFAULT

BRANCHES = 6


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        tables = ["bisect = true"]
        for number in range(BRANCHES):
            tables += [f'[branches.v{number}]\nrepository = "."\nbaseline = "1"']
            tables += [f"[branches.v{number}.flavors.{flavor}]" for flavor in DEFAULT.flavors]
        Path(folder, "opwatch.toml").write_text("\n".join(tables))
        os.environ.update(AIRFLOW_HOME=folder, OPWATCH_CONFIG=f"{folder}/opwatch.toml")
        sys.path.insert(0, str(locations.BUNDLE))
        start = time.perf_counter()
        import airflow.dag_processing.processor  # noqa: F401  # what a DAG processor has loaded before any file

        loaded = time.perf_counter()
        names = runpy.run_path(str(locations.BUNDLE / "dags/nightly.py"))
        parsed = time.perf_counter()
        tasks = [task.task_id for task in names["nightly"]().tasks]
    each, once = sum(task.startswith("run.") for task in tasks), sum("." not in task for task in tasks)
    runs = BRANCHES * len(DEFAULT.flavors)
    print(f"Parsing takes {parsed - loaded:.2f} s, beside {loaded - start:.2f} s to load Airflow.")
    print(f"{runs} runs of {each} tasks, and {once} tasks a night: {runs * each + once:,} in all.")


if __name__ == "__main__":
    main()
