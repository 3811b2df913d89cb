"""Backfill, bisect, gate and accept on the generated repository. Every slowdown is planted."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from opwatch.pipeline.release import precedence
from opwatch.verdicts.metrics import METRICS
from tests.support.commands import OPWATCH, ROOT, opwatch, rows
from tests.support.repository import BRANCH, RELEASE, night
from tests.support.stages import run_night

GATE = ["gate", "--branch", BRANCH]


def statuses(*arguments, status):
    return [row["status"] for row in rows(*GATE, *arguments, status=status)]


def issues():
    return [path.read_text() for path in sorted(Path(".opwatch/issues").glob("*.md"))]


@pytest.mark.acceptance
def test_the_freeze_page(sources):
    """Its commands in order, with the fixture's repository, finding and checkout in place of the page's."""
    sources.commit("Tidy", day=3)
    culprit = sources.commit("Simplify <b>work</b> for @octocat, #1", day=7, rounds=160)
    sources.commit("Tidy again", day=7)
    sources.document("A guide", day=9)
    sources.pull_request(20481, lambda: sources.document("A late note"), base=RELEASE)
    page = (ROOT / "docs/freeze.md").read_text()
    settings = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    ours = Path("opwatch.toml").read_text().partition("[branches")[0]
    settings = re.sub(r'repository = ".*"', f'repository = "{sources.path}"', settings)
    Path("opwatch.toml").write_text(ours + re.sub(r"token_env = .*", "", settings))

    printed, finding = [], None
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        for line in block.splitlines():
            if "~/mxnet" in line:
                sources.edit("Not committed", rounds=100)
            line = line.replace("3fa1c2d9", finding or "").replace("~/mxnet", str(sources.path))
            status = int(re.search(r"# exits (\d)|$", line)[1] or 0)
            done = opwatch(*shlex.split(line, comments=True)[1:], status=status)
            finding = finding or next(iter(re.findall(r"finding ([0-9a-f]{8})", done.stdout)), None)
            printed.append(done)

    dry_run, backfill, no_go, bisect, fix, _, go, backport = (done.stdout for done in printed)
    assert (len(re.findall(r"^2025-03-\d\d", dry_run, re.MULTILINE)), dry_run.count("to measure\x20")) == (14, 3)
    assert re.search(rf"First bad night: {night(7)} .*last good: {night(6)}", backfill)
    assert no_go.startswith("NO-GO")
    assert f"The culprit is {culprit[:12]} Simplify" in bisect
    assert re.search(r": fixed\.\n.*Your build: /\S+/libmxnet.so, from /", fix, re.DOTALL)
    assert go.startswith("## GO")
    assert re.search(r"It was accepted at 1\.\d\dx.*Bisected: `\w+ Simplify <b>work</b> for @octocat, #1`", go)
    assert backport.startswith("GO")
    assert not re.search("Compiling|measuring", printed[-1].stderr)
    assert issues() == []
    assert sources.git("status", "--porcelain") == "M src/cost.cc"


@pytest.mark.acceptance
def test_the_gate_follows_a_worsening_a_fix_and_a_slow_backport(sources):
    assert statuses(status=3) == ["unmeasured"]
    sources.commit("Slow", day=1, rounds=160)
    run_night(night(1))
    (finding,) = {row["finding"] for row in rows(*GATE, status=1)} - {None}
    docs = sources.document("A guide", day=2)
    assert f"{docs[:12]} changes no build input since" in run_night(night(2)).runs[0].reused
    assert "Posted to" in opwatch("bisect", "--finding", finding).stdout
    assert "was bisected to" in issues()[0]

    assert "Closed /" in opwatch("accept", finding, "--reason", "Known").stdout
    assert statuses(status=0) == ["accepted", "measured"]
    sources.commit("Slower", day=3, rounds=260)
    assert statuses(status=3) == ["unsettled", "unmeasured"]
    run_night(night(3))
    assert statuses(status=1) == ["worsened", "measured"]

    sources.commit("Fix, and gain", day=4, rounds=50)
    run_night(night(4))
    assert statuses(status=0) == ["fixed", "measured"]
    assert not run_night(night(5)).runs[0].reused  # the second clear run, which closes the issue
    assert ["State: closed" in text for text in issues()] == [True]

    # Still faster than the baseline, and so seen only against the head, or as a lost gain.
    sources.pull_request(7, lambda: sources.commit("A backport", rounds=85))
    assert statuses("--ref", "pull/7", "--measure", status=1) == ["measured", "compared", "regressed"]
    assert (statuses(status=0), len(issues())) == (["measured"], 1)
    sources.merge("refs/pull/7/head", day=6)
    assert [row["verdict"] for row in run_night(night(6)).runs[0].alarms] == ["regressed"]
    assert "work is 1." in issues()[1]
    assert statuses(status=1) == ["open", "measured"]


def backfill_killed_after(compiles, command):
    with subprocess.Popen([*OPWATCH, *command], stderr=subprocess.PIPE, text=True) as first:
        measuring = (line for line in first.stderr if re.search(r"measuring \d+ case", line))
        for _ in range(compiles):
            next(measuring)
        first.kill()


@pytest.mark.acceptance
def test_a_killed_backfill_resumes_and_doubles_no_row(sources):
    nights = 14
    first_bad, broken = nights // 2 + 1, nights // 2
    for day in range(1, nights + 1):
        sources.commit(f"Day {day}", day, rounds=160 if day >= first_bad else 100, fault="slip;" * (day == broken))
    command = ["backfill", "--branch", BRANCH, "--from", night(1), "--to", night(nights)]
    backfill_killed_after(nights // 2, command)
    planned = [row["status"] for row in rows(*command, "--dry-run")]
    assert planned == ["stored"] * (nights // 2 - 1) + ["to measure"] * (nights // 2 + 1)

    (found,) = rows(*command, status=3)
    assert (found["first_bad"], found["last_good"]) == (night(first_bad), night(broken - 1))
    again = opwatch(*command, status=3)
    assert "measuring" not in again.stderr
    assert re.search(rf"Without an answer:\n- mkl, {night(broken)} .* does not compile", again.stdout)
    counted = "SELECT count(*) AS n, count(DISTINCT date) AS dates FROM {}"
    assert rows("query", counted.format("runs")) == [{"n": nights, "dates": nights}]
    assert rows("query", counted.format("comparisons")) == [{"n": len(METRICS) * (nights - 1), "dates": nights - 1}]
    assert (rows("query", "SELECT event FROM findings"), issues()) == ([{"event": "found"}], [])


def test_a_backfill_waits_for_the_nightly(sources):
    command = [*OPWATCH, "backfill", "--branch", BRANCH, "--from", night(0), "--to", night(0)]
    with (
        precedence.night_in_progress("that of another store"),
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as backfill,
    ):
        first = next(line for line in backfill.stderr if re.search("Waiting|measuring", line))
        assert first == "Waiting for the nightly to finish: that of another store\n"
        backfill.kill()


@pytest.mark.acceptance
def test_a_checkout_that_its_owner_compiled_is_used_only_while_it_is_current(sources):
    sources.commit("Slow", day=1, rounds=160)
    run_night(night(1))
    finding = rows("query", "SELECT finding FROM findings")[0]["finding"]
    own = ["-DCMAKE_C_FLAGS=-w", "-DUSE_BLAS=atlas", *(f"-DUSE_{each}=OFF" for each in ("CUDA", "OPENCV", "LAPACK"))]
    sources.git("submodule", "update", "--init", "--recursive")
    subprocess.run(["cmake", "-B", "build", *own], cwd=sources.path, check=True)
    subprocess.run(["cmake", "--build", "build", "-j2"], cwd=sources.path, check=True)
    done = opwatch("compare", "--finding", finding, sources.path, status=1)
    assert re.search(r": not fixed\.\n.*as you compiled it", done.stdout, re.DOTALL)
    sources.edit("Not compiled", rounds=100)
    assert "src/cost.cc is newer than" in opwatch("bench", sources.path, status=2).stderr
