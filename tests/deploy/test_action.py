"""The action for pull requests, and the manual's job that uses it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deploy import pull_request, servers
from opwatch import locations
from opwatch.builds.additions import naming
from opwatch.packages import conda
from tests.support.commands import ROOT
from tests.support.package import Package

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
JOB = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/packages.md").read_text(), re.DOTALL)[1]


def test_actionlint_accepts_the_job_and_the_actions_steps():
    tools = conda.install(["actionlint"], locations.cache() / "conda") / "bin"
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path("action.yml").write_text((ROOT / "action.yml").read_text())
    Path(".github/workflows").mkdir(parents=True)

    def complaints(workflow):
        Path(".github/workflows/speed.yml").write_text(workflow)
        done = subprocess.run([tools / "actionlint"], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    local = JOB.replace("our-team/opwatch@main", "./")
    assert complaints(local) == (0, "")
    assert "arguments" in complaints(local.replace("arguments:", "argument:"))[1]  # so it has read the action
    # It checks steps only in a workflow, so they are given to it as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    jobs = {"steps": {"runs-on": "self-hosted", "steps": ACTION["runs"]["steps"]}}
    assert complaints(yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs})) == (0, "")


@pytest.mark.quick
def test_a_job_that_runs_late_judges_the_commit_of_its_event(monkeypatch):
    package = Package()
    package.commit("First")
    package.git("checkout", "--quiet", "-b", "topic")
    slow = package.commit("Be slow", package.passes(4))
    package.git("update-ref", "refs/pull/1/head", package.commit("Be fast again", package.passes(1)))
    package.git("checkout", "--quiet", "main")
    package.git("branch", "--quiet", "-D", "topic")
    repository = {"clone_url": package.folder.as_uri(), "full_name": "team/tally"}
    base = {"sha": package.commit("A gain", {"gain.py": ""}), "repo": repository}
    run, candidates = subprocess.run, []

    def without_measuring(command, **options):
        if "compare" not in command:
            return run(command, **options)
        candidates.append(command[command.index("compare") + 2])
        return subprocess.CompletedProcess(command, 0, "Nothing regressed.", "")

    def judge(head):
        pull = {"number": 1, "base": base, "head": {"sha": head}}
        Path("event.json").write_text(json.dumps({"pull_request": pull}))
        return pull_request.main()

    monkeypatch.setattr(subprocess, "run", without_measuring)
    variables = {"GITHUB_EVENT_PATH": "event.json", "GITHUB_STEP_SUMMARY": "summary.md", "OPWATCH_ARGUMENTS": ""}
    for name, value in {**variables, pull_request.TOKEN: "unused"}.items():
        monkeypatch.setenv(name, value)
    assert judge(slow) == 0
    place = naming.git_place(candidates.pop(), Path.cwd(), {})
    assert place.repository.commit(place.repository.resolve(place.ref)).parents == [base["sha"], slow]
    monkeypatch.setenv("OPWATCH_SUBDIRECTORY", "python/a&b")
    assert (judge(slow), naming.git_place(candidates.pop(), Path.cwd(), {}).subdirectory) == (0, "python/a&b")
    assert (judge("1234567890" * 4), candidates) == (2, [])  # as after a forced push


@pytest.mark.acceptance
def test_its_steps_judge_a_pull_request_as_merged_and_keep_one_comment(gitea):
    package = Package().with_extension()
    package.commit("Be slow", package.passes(4))
    package.git("checkout", "--quiet", "-b", "topic")
    package.commit("Add a name", {"tally/about.py": "NAME = 'tally'\n"})
    package.git("checkout", "--quiet", "main")
    package.commit("Be fast again, after the topic has parted", package.passes(1))
    scopes = ["write:repository", "write:issue", "read:user"]
    token = gitea.post("/users/team/tokens", json={"name": "job", "scopes": scopes}).json()["sha1"]
    address = gitea.post("/user/repos", json={"name": "tally", "private": True}).json()["clone_url"]
    package.git("remote", "add", "origin", address.replace("//", f"//team:{token}@"))
    package.git("push", "--quiet", "origin", "main", "topic")
    asked = {"title": "$(touch injected)", "base": "main", "head": "topic"}
    servers.wait_until(lambda: gitea.post("/repos/team/tally/pulls", json=asked).is_success, 60, "the push")
    arguments = yaml.safe_load(JOB)["jobs"]["speed"]["steps"][-1]["with"]["arguments"] + " --threshold 0.5"
    inputs = {"arguments": arguments, "token": token, "python": sys.executable, "subdirectory": ""}
    runner = {
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_API_URL": gitea.base_url,
        "GITHUB_EVENT_PATH": Path("event.json").absolute(),
        "GITHUB_STEP_SUMMARY": Path("summary.md").absolute(),
        "RUNNER_TEMP": Path("temporary").absolute(),
    }

    def run(step):
        variables = {
            name: inputs[re.fullmatch(r"\${{ inputs\.(\w+) }}", text)[1]] for name, text in step["env"].items()
        }
        variables |= {name: str(value) for name, value in runner.items()}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=package.folder, env=os.environ | variables, capture_output=True, text=True)
        assert token not in done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode

    def judge():
        """Pushes the topic. Returns the exit status, and the one comment."""
        package.git("push", "--quiet", "origin", "topic")
        head = package.git("rev-parse", "topic")
        servers.wait_until(lambda: head in package.git("ls-remote", "origin", "refs/pull/1/head"), 60, "the push")
        pull = gitea.get("/repos/team/tally/pulls/1").json()
        runner["GITHUB_EVENT_PATH"].write_text(json.dumps({"pull_request": pull}))
        status = run(compare)
        (comment,) = gitea.get("/repos/team/tally/issues/1/comments").json()
        assert head[:12] in comment["body"]
        return status, comment["body"]

    install, compare = ACTION["runs"]["steps"]
    assert run(install) == 0
    status, comment = judge()
    assert (status, "1 unchanged" in comment) == (0, True), comment
    package.git("checkout", "--quiet", "topic")
    package.git("merge", "--quiet", "--no-edit", "main")
    package.commit("Be slow", package.passes(4))
    status, comment = judge()
    assert status == 1
    assert re.search(r"\| `test_squares` \|.*regressed", comment)
    assert "regressed" in Path("summary.md").read_text()
    package.commit("Break it", {"tally/sums.cc": "int broken = undeclared;"})
    status, comment = judge()
    assert (status, "regressed" in comment) == (2, False)
    assert re.search(r"does not build \(tally/sums.cc:1:\d+: error: .undeclared", comment), comment
