"""The embedded Airflow's home, settings and database."""

import contextlib
import importlib.metadata
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil
from filelock import FileLock

from opwatch import locations
from opwatch.embedded import queueing, run_airflow
from opwatch.errors import OpwatchError
from opwatch.locations import CONFIG_VARIABLE
from opwatch.pipeline.workspace import Workspace
from opwatch.probe import atomic
from opwatch.progress import say
from opwatch.tether import tethered

DAG_ID = "opwatch_nightly"
STOP_SECONDS = 15


class Instance:
    def __init__(self, workspace: Workspace, name: str, variables: Mapping[str, str]) -> None:
        # A home for each Airflow version, so that a database never needs migrating. Results are in the store.
        self._version = importlib.metadata.version("apache-airflow")
        self.home = workspace.home / "airflow" / f"{name}-{self._version}"
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lock = FileLock(self.home / "lock")
        self._environment = {
            # None of the user's own Airflow settings: they could point at a team's database.
            **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            queueing.POOLS_VARIABLE: "",  # nor that Airflow's pools, which this one lacks
            **queueing.SETTINGS,
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(locations.BUNDLE / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(locations.BUNDLE), os.environ.get("PYTHONPATH")])),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "OPWATCH_HOME": str(workspace.home),
            "OPWATCH_CACHE": str(locations.cache()),
            CONFIG_VARIABLE: str(workspace.config),
            **variables,
        }

    def create_database(self) -> None:
        """Copied from an empty one in the cache, since making one takes ten seconds."""
        database = self.home / "airflow.db"
        if database.exists():
            return
        empty = locations.cache() / "airflow" / f"empty-{self._version}.db"
        empty.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(empty.with_suffix(".lock")):
            if not empty.exists():
                say("Setting up the embedded Airflow")
                self._migrate(empty)
        _copy_database(empty, database)

    def _migrate(self, target: Path) -> None:
        log = self.home / "migrate.log"
        with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
            variables = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder}/airflow.db"}
            with self.running(["db", "migrate"], log, variables) as process:
                if process.wait():
                    raise OpwatchError(f"The embedded Airflow could not make its database. See {log}.")
            _copy_database(Path(folder) / "airflow.db", target)

    @contextlib.contextmanager
    def running(
        self, arguments: Sequence[str], log: Path, variables: Mapping[str, str] | None = None, *, kill: bool = False
    ) -> Iterator[subprocess.Popen[bytes]]:
        """An `airflow` command that ends, with all that it started, when the block or this process does.

        With `kill`, only the processes that it has started get time to end by themselves.
        """
        with log.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", run_airflow.__name__, *arguments],
                env={**self._environment, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C comes to us, and we stop it in order
            )
        with tethered(process, signal.SIGKILL):
            try:
                yield process
            finally:
                _stop(process, kill)


def _copy_database(source: Path, target: Path) -> None:
    with (
        atomic.writing(target) as partial,
        contextlib.closing(sqlite3.connect(source)) as original,
        contextlib.closing(sqlite3.connect(partial)) as copy,
    ):
        original.backup(copy)


def _stop(process: subprocess.Popen[bytes], kill: bool) -> None:
    if process.poll() is not None:
        return
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    if kill:
        process.kill()
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(signal_number)
        _, family = psutil.wait_procs(family, timeout=STOP_SECONDS)
    process.wait()
