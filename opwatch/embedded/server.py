"""The scheduler and web UI on one host."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path

import httpx
from filelock import Timeout

from opwatch.embedded.instance import DAG_ID, Instance
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.store.backend import write_once

ADDRESS = "127.0.0.1"
USER = "admin"
START_SECONDS = 180
# Not `airflow standalone`, which opens log servers on every interface.
_COMPONENTS = (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"])


def serve(workspace: Workspace, port: int) -> None:
    """Until interrupted."""
    url = f"http://{ADDRESS}:{port}"
    airflow = Instance(workspace, "up", _variables(url, port))
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(airflow.lock.acquire(blocking=False))
        except Timeout:
            raise InputError(f"`opwatch up` is already running for {workspace.home}. Stop that one first.") from None
        _require_free(port)
        airflow.create_database()
        passwords = airflow.home / "simple_auth_manager_passwords.json.generated"
        # Made here, since Airflow would print one that it made into its log.
        write_once(passwords, json.dumps({USER: secrets.token_urlsafe(16)}).encode())
        say(f"Starting Airflow; its logs are in {airflow.home}")
        logs = {airflow.home / f"{arguments[0]}.log": arguments for arguments in _COMPONENTS}
        processes = {log: stack.enter_context(airflow.running(arguments, log)) for log, arguments in logs.items()}
        deadline = time.monotonic() + START_SECONDS
        while not _is_healthy(url):
            _require_running(processes)
            if time.monotonic() > deadline:
                raise OpwatchError(f"Airflow was not ready within {START_SECONDS} s. See the logs in {airflow.home}.")
        say(f"Ready: {url}/dags/{DAG_ID} (schedule: {workspace.settings.schedule}, UTC)")
        say(f"Log in as {USER}, with the password in {passwords}. Ctrl-C stops everything.")
        while True:
            _require_running(processes)


def _variables(url: str, port: int) -> dict[str, str]:
    return {
        "AIRFLOW__API__HOST": ADDRESS,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        # The components start together, and would each invent a key of their own.
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
        "AIRFLOW__API__SECRET_KEY": secrets.token_urlsafe(32),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        # One host: a second task would only wait for the lock, or disturb the first.
        "AIRFLOW__CORE__PARALLELISM": "1",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "300",
    }


def _require_free(port: int) -> None:
    try:
        socket.create_server((ADDRESS, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {ADDRESS}:{port} ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from error


def _is_healthy(url: str) -> bool:
    try:
        health = httpx.get(f"{url}/api/v2/monitor/health", trust_env=False).json()
    except (httpx.HTTPError, ValueError):
        return False
    return all(health.get(part, {}).get("status") == "healthy" for part in ("scheduler", "dag_processor"))


def _require_running(processes: dict[Path, subprocess.Popen[bytes]]) -> None:
    time.sleep(1)
    for log, process in processes.items():
        if process.poll() is not None:
            raise OpwatchError(f"Airflow's {log.stem} stopped with status {process.returncode}. See {log}.")
