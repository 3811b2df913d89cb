"""The image and the compose file, without a Docker engine."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from deploy import servers
from opwatch import settings
from opwatch.catalog.catalog import Catalog
from tests.support.commands import ROOT

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


@pytest.mark.parametrize("name", ["production", "compose"])
def test_the_example_settings_load(name):
    loaded = settings.load(ROOT / f"deploy/{name}.toml")
    assert loaded.cluster.share_builds
    assert set(loaded.tracker.categories) <= {*Catalog("").categories(), "pipeline"}


def test_the_compose_file_validates_and_has_no_secret_of_its_own():
    for name in ("compose.yaml", "Makefile"):
        shutil.copy(ROOT / name, name)
    compose = [next(servers.programs(["docker-compose"]).parent.rglob("docker-compose")), "--profile", "gpu", "config"]
    bare = {"env": {"PATH": os.defpath}}
    assert "run make .env" in subprocess.run(compose, capture_output=True, text=True, **bare).stderr
    output("make", ".env")
    services = json.loads(output(*compose, "--format", "json", **bare))["services"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["migrate"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    served = {queue for name in ("cpu", "gpu") for queue in services[f"{name}-worker"]["command"][-1].split(",")}
    loaded = settings.load(ROOT / "deploy/compose.toml")
    assert served == {"default", loaded.cluster.build_queue, loaded.cluster.cpu_queue, loaded.gpu.queue}


@pytest.mark.acceptance
def test_the_nightly_runs_in_the_image_as_another_user_than_root(tmp_path):
    buildah = ["buildah", "--storage-driver", "vfs", "--root", tmp_path / "images", "--runroot", tmp_path / "run"]
    output("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", "base")
    base = output(*buildah, "from", "scratch")
    output(*buildah, "add", base, "base", "/")
    # This host's certificates, for a package index behind a proxy.
    output(*buildah, "add", "--chmod", "644", base, os.environ.get("SSL_CERT_FILE", CERTIFICATES), "/host.crt")
    output(*buildah, "config", "--env", "SSL_CERT_FILE=/host.crt", "--env", "PIP_CERT=/host.crt", base)
    output(*buildah, "commit", base, "base")

    planted = secrets.token_hex(16)
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".venv", ".git", ".opwatch", ".*_cache"))
    Path("source/.env").write_text(f"AWS_SECRET_ACCESS_KEY={planted}")
    building = ["--pull-never", "--target", "cpu", "--build-arg", "BASE=localhost/base", "--tag", "opwatch", "source"]
    output(*buildah, "build", "--isolation=chroot", *building, env={**os.environ, "OPWATCH_TRACKER_TOKEN": planted})

    container = output(*buildah, "from", "--pull-never", "opwatch")
    assert planted not in output(*buildah, "inspect", container)
    assert subprocess.run(["grep", "-rqF", planted, output(*buildah, "mount", container)]).returncode == 1
    inside = [*buildah, "run", "--isolation=chroot", container]
    assert output(*inside, "id", "-u") == "50000"
    selection = ["--branch", "v1.6.x", "--flavor", "mkl", "--op", "BatchNorm", "--suite", "quick"]
    assert "v1.6.x: filed" in output(*inside, "opwatch", "nightly", *selection)
    output(*inside, "python", "-c", "import celery; from opwatch.builds import toolchain; toolchain.check('mkl')")
