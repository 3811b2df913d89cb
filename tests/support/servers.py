"""Real MinIO and Gitea servers on loopback, and ccache, installed from conda-forge on first use."""

import contextlib
import os
import pwd
import secrets
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

from opwatch import locations
from opwatch.builds import conda

PACKAGES = ["minio-server 2025.01.20.*", "gitea 1.25.*", "git", "ccache"]


def programs():
    # Gitea refuses to run as root, and another user cannot read root's home.
    root = Path(tempfile.gettempdir()) if os.geteuid() == 0 else locations.cache()
    return conda.install(PACKAGES, root / "opwatch-test-servers") / "bin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds, what, pause=0.2):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(pause)
    raise AssertionError(f"waited {seconds} s for {what}")


@contextlib.contextmanager
def serving(command, health_url, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            wait_until(lambda: httpx.get(health_url).is_success, 60, command[0])
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def minio():
    """Yields the endpoint, and the variables that give access to it."""
    address, user, password = f"127.0.0.1:{free_port()}", "opwatch-tests", secrets.token_hex(16)
    variables = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [programs() / "minio", "server", f"{folder}/data", "--address", address, "--quiet"]
        with serving(command, f"http://{address}/minio/health/cluster", env={"HOME": folder, **variables}):
            yield f"http://{address}", {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": password}


GITEA_SETTINGS = """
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


@contextlib.contextmanager
def gitea():
    """Yields a client of its API, logged in as the user `team`."""
    port, password, binaries = free_port(), secrets.token_hex(16), programs()
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "app.ini"
        settings.write_text(GITEA_SETTINGS.format(folder=folder, port=port))
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        options = {"env": {"HOME": folder, "USER": account.pw_name, "PATH": f"{binaries}:{os.defpath}"}, "cwd": folder}
        if os.geteuid() == 0:
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (folder, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
        command = [binaries / "gitea", "--config", settings]
        user = [
            "--username",
            "team",
            "--password",
            password,
            "--email",
            "team@example.invalid",
            "--must-change-password=false",
        ]
        for arguments in (["migrate"], ["admin", "user", "create", *user]):
            subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL, **options)
        url = f"http://127.0.0.1:{port}"
        with (
            serving([*command, "web"], f"{url}/api/healthz", **options),
            httpx.Client(base_url=f"{url}/api/v1", auth=("team", password), timeout=30) as api,
        ):
            yield api
