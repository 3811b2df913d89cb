"""Real servers on loopback, installed from conda-forge on first use. Their data goes when they stop."""

import contextlib
import os
import pwd
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import boto3
import httpx

from opwatch import locations
from opwatch.errors import OpwatchError
from opwatch.packages import conda

PACKAGES = ["minio-server 2025.01.20.*", "gitea 1.25.*", "git", "ccache"]
CLUSTER_PACKAGES = ["postgresql 17.*", "redis-server"]
GITEA_USER = "team"
_GITEA_SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
Found = TypeVar("Found")


def programs(packages: list[str] = PACKAGES) -> Path:
    # Gitea and PostgreSQL refuse to run as root, and another user cannot read root's home.
    root = Path(tempfile.gettempdir()) if os.geteuid() == 0 else locations.cache()
    return conda.install(packages, root / "opwatch-servers") / "bin"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], Found | None], seconds: float, what: object, pause: float = 0.2) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(pause)
    raise OpwatchError(f"Waited {seconds} s in vain for {what}.")


@contextlib.contextmanager
def _serving(
    command: Sequence[Any], is_ready: Callable[[], bool], stop: int = signal.SIGKILL, **options: Any
) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            wait_until(is_ready, 60, command[0])
            yield
        finally:
            process.send_signal(stop)


@contextlib.contextmanager
def _unprivileged(binaries: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A folder, and the options that start a process in it as somebody other than root."""
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        variables = {"HOME": folder, "USER": account.pw_name, "PATH": f"{binaries}:{os.defpath}"}
        options: dict[str, Any] = {"env": variables, "cwd": folder}
        if os.geteuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            os.chown(folder, account.pw_uid, account.pw_gid)
        yield Path(folder), options


def _write_for(options: dict[str, Any], path: Path, text: str) -> Path:
    path.write_text(text)
    os.chown(path, options.get("user", -1), options.get("group", -1))
    return path


@contextlib.contextmanager
def minio() -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the endpoint, and the variables that give access to it."""
    address, user, password = f"127.0.0.1:{free_port()}", "opwatch-admin", secrets.token_hex(16)
    variables = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        command = [programs() / "minio", "server", f"{folder}/data", "--address", address, "--quiet"]
        health = f"http://{address}/minio/health/cluster"
        with _serving(command, lambda: httpx.get(health).is_success, env={"HOME": folder, **variables}):
            yield f"http://{address}", {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": password}


def make_bucket(endpoint: str, access: dict[str, str], name: str) -> dict[str, str]:
    """Returns its [store] settings."""
    keys = {variable.lower(): value for variable, value in access.items()}
    boto3.session.Session(region_name="us-east-1", **keys).client("s3", endpoint_url=endpoint).create_bucket(
        Bucket=name
    )
    return {"url": f"s3://{name}/team/opwatch", "endpoint": endpoint}


@contextlib.contextmanager
def gitea(password: str) -> Iterator[httpx.Client]:
    """Yields a client of its API, logged in as GITEA_USER."""
    port = free_port()
    with _unprivileged(programs()) as (folder, options):
        settings = _write_for(options, folder / "app.ini", _GITEA_SETTINGS.format(folder=folder, port=port))
        command: list[str | Path] = [programs() / "gitea", "--config", settings]
        url = f"http://127.0.0.1:{port}"
        user = ["--username", GITEA_USER, "--password", password, "--email", "team@example.invalid"]
        for arguments in (["migrate"], ["admin", "user", "create", *user, "--must-change-password=false"]):
            subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL, **options)
        with (
            _serving([*command, "web"], lambda: httpx.get(f"{url}/api/healthz").is_success, **options),
            httpx.Client(base_url=f"{url}/api/v1", auth=(GITEA_USER, password), timeout=30) as api,
        ):
            yield api


def make_repository(api: httpx.Client, name: str) -> tuple[dict[str, str], str]:
    """Returns its [tracker] settings, and a token with the least that opwatch needs."""
    api.post("/user/repos", json={"name": name, "private": True}).raise_for_status()
    token = api.post(f"/users/{GITEA_USER}/tokens", json={"name": name, "scopes": ["write:issue", "read:repository"]})
    url = str(api.base_url).removesuffix("/api/v1/")
    return {"kind": "gitea", "url": url, "repository": f"{GITEA_USER}/{name}"}, token.json()["sha1"]


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Yields a database's address, without its scheme."""
    binaries, port, password = programs(CLUSTER_PACKAGES), str(free_port()), secrets.token_hex(16)
    with _unprivileged(binaries) as (folder, options):
        secret = _write_for(options, folder / "password", password)
        setup: list[str | Path] = [
            binaries / "initdb",
            "-D",
            "data",
            "-U",
            "airflow",
            "-E",
            "UTF8",
            "-A",
            "scram-sha-256",
        ]
        subprocess.run([*setup, "--pwfile", secret], check=True, stdout=subprocess.DEVNULL, **options)
        command = [binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        asking: list[str | Path] = [
            binaries / "pg_isready",
            "-q",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-U",
            "airflow",
            "-d",
            "postgres",
        ]
        with _serving(
            command, lambda: not subprocess.call(asking), signal.SIGQUIT, stderr=subprocess.DEVNULL, **options
        ):
            yield f"airflow:{password}@127.0.0.1:{port}/postgres"


@contextlib.contextmanager
def redis() -> Iterator[str]:
    binaries, port, password = programs(CLUSTER_PACKAGES), str(free_port()), secrets.token_hex(16)
    with _unprivileged(binaries) as (folder, options):
        text = f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n'
        command = [binaries / "redis-server", _write_for(options, folder / "redis.conf", text)]
        asking: list[str | Path] = [binaries / "redis-cli", "-p", port, "ping"]
        with _serving(command, lambda: bool(subprocess.run(asking, capture_output=True).stdout.strip()), **options):
            yield f"redis://:{password}@127.0.0.1:{port}/0"
