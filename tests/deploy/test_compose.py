"""compose.yaml and the example settings, without a Docker engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from deploy import servers
from opwatch import settings
from opwatch.catalog.catalog import Catalog
from opwatch.embedded import queueing
from opwatch.embedded.instance import Instance
from opwatch.pipeline.workspace import Workspace
from tests.support.commands import ROOT

WORKERS = ("cpu-worker", "gpu-worker")


def compose(*options, **variables):
    """The services, as compose reads them with the current folder's .env."""
    program = next(servers.programs(["docker-compose"]).parent.rglob("docker-compose"))
    Path(".env").touch()
    command = [program, "--file", ROOT / "compose.yaml", "--env-file", ".env", *options, "config", "--format", "json"]
    done = subprocess.run(command, env={"PATH": os.defpath, **variables}, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["services"]


def settings_file(service):
    return next(Path(each["source"]) for each in service["volumes"] if each["target"] == "/etc/opwatch.toml")


@pytest.fixture
def services():
    subprocess.run(["make", "--silent", "--file", ROOT / "Makefile", ".env"], check=True)
    with Path(".env").open("a") as variables:
        variables.write("COMPOSE_PROFILES=gpu\n")
    return compose()


@pytest.mark.parametrize("name", ["production", "compose", "compose-gpu"])
def test_the_example_settings_load(name):
    loaded = settings.load(ROOT / f"deploy/{name}.toml")
    assert loaded.cluster.share_builds
    assert set(loaded.tracker.categories) <= {*Catalog("").categories(), "pipeline"}


def test_it_has_no_secret_of_its_own():
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        compose()
    assert "run make .env" in refusal.value.stderr


def test_servers_are_checked_and_on_loopback(services):
    assert all("healthcheck" in service for service in services.values() if service["restart"] != "no")
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_each_worker_has_a_pool_of_one_slot_for_exactly_its_queues(services):
    pools = dict(entry.split("=") for entry in services["dag-processor"]["environment"]["OPWATCH_POOLS"].split())
    assert list(pools.values()) == [services[name]["command"][-1] for name in WORKERS]
    assert re.findall(r"airflow pools set (\w+) 1 ", services["migrate"]["command"][-1]) == list(pools)
    loaded = settings.load(settings_file(services["dag-processor"]))
    served = set(",".join(pools.values()).split(","))
    assert served == {"default", loaded.cluster.build_queue, loaded.cluster.cpu_queue, loaded.gpu.queue}


def test_compose_the_docs_and_the_embedded_airflow_agree_on_queueing(services, monkeypatch):
    for name in ("scheduler", *WORKERS):
        assert queueing.SETTINGS.items() <= services[name]["environment"].items()
    manual = (ROOT / "docs/deploy.md").read_text()
    assert dict(re.findall(r"^\| `(AIRFLOW__\w+)` \| (\d+) \|", manual, re.MULTILINE)) == queueing.SETTINGS
    monkeypatch.setenv("OPWATCH_POOLS", "of_another_airflow=default")
    given = Instance(Workspace(), "any", {})._environment  # deploy/cluster.py starts its Airflow so too
    assert {**queueing.SETTINGS, "OPWATCH_POOLS": ""}.items() <= given.items()


def test_gpu_runs_are_planned_exactly_when_the_gpu_worker_is_started(services):
    without = compose(COMPOSE_PROFILES="")
    assert "gpu-worker" not in without
    remote, local = (settings.load(settings_file(stack["cpu-worker"])) for stack in (services, without))
    assert (remote.gpu.remote, local.gpu.remote) == (True, False)
    assert remote.model_dump(exclude={"gpu"}) == local.model_dump(exclude={"gpu"})

    assert "gpu-settings" in services["gpu-worker"]["depends_on"]
    for stack, status in ((services, 0), (compose("--profile", "gpu", COMPOSE_PROFILES=""), 1)):
        check = stack["gpu-settings"]
        variables = {"OPWATCH_CONFIG": str(settings_file(check))}
        done = subprocess.run([sys.executable, *check["command"][1:]], env=variables, capture_output=True, text=True)
        assert (done.returncode, "gpu.remote = true" in done.stderr) == (status, bool(status))


def test_each_image_is_built_once_or_is_one_that_is_still_published(services):
    built = sorted((each["image"], each["build"]["target"]) for each in services.values() if "build" in each)
    dockerfile = (ROOT / "Dockerfile").read_text()
    stages = dict(reversed(found) for found in re.findall(r"^FROM (\S+) AS (\w+)", dockerfile, re.MULTILINE))
    assert built == [(f"opwatch:{target}", target) for target in sorted(stages)]
    assert set(stages.values()) - set(stages) == {"${BASE}"}
    pulled = {each["image"].partition(":")[0] for each in services.values() if each.get("pull_policy") != "never"}
    assert pulled == {"postgres", "redis", "gitea/gitea"}
    assert repr(servers.PACKAGES[0]) in dockerfile  # the MinIO that the other tests run on


@pytest.mark.parametrize(
    ("docker", "capability"),
    [
        ("echo 27.5.1 6.8.0-52-generic", "PERFMON"),
        ("echo 23.0.0+dfsg1 5.10.0", "PERFMON"),
        ("echo 27.5.1 5.4.0-205-generic", "CHOWN"),  # Ubuntu 20.04's own kernel
        ("echo 20.10.24+dfsg1 6.1.0-31-amd64", "CHOWN"),  # Debian 12's own Docker
        ("exit 1", "CHOWN"),
    ],
)
def test_workers_ask_to_profile_only_where_docker_would_start_them_so(monkeypatch, docker, capability):
    Path("docker").write_text(f"#!/bin/sh\n{docker}\n")
    Path("docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    subprocess.run(["make", "--silent", "--file", ROOT / "Makefile", ".env"], check=True)
    stack = compose(COMPOSE_PROFILES="gpu")
    assert [stack[name]["cap_add"] for name in WORKERS] == [[capability], [capability]]


def test_workers_keep_their_names_and_get_every_secret(services):
    names = ("AWS_SESSION_TOKEN", "MXNET_GIT_TOKEN", "OPWATCH_TRACKER_TOKEN", "OPWATCH_WEBHOOK_URL")
    given = {name: name.lower() for name in names} | {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    stack = compose(**given)
    for name in WORKERS:
        assert stack[name]["hostname"] == name
        assert given.items() <= stack[name]["environment"].items()
    assert not given.keys() & stack["api-server"]["environment"].keys()
    assert all(stack["minio"]["environment"].values())
