import json
import random
import re

import pytest

from tests.support.commands import opwatch, rows
from tests.support.repository import BRANCH, CASES, RELEASE

BISECT = ["bisect", "--cases", json.dumps(CASES), "--good", RELEASE, "--bad", BRANCH]


@pytest.mark.acceptance
def test_the_culprit_is_found_inside_a_merge_and_past_a_commit_that_does_not_compile(sources):
    sources.git("checkout", "-b", "maintenance")
    sources.commit("Only in the release")
    sources.git("tag", "--force", RELEASE)  # which is now no ancestor of the branch
    sources.git("checkout", "-b", "side", BRANCH)
    sources.update_submodule("Harmless", 1)
    culprit = sources.update_submodule("Update the submodule", 60)
    sources.git("checkout", BRANCH)
    sources.git("submodule", "update")
    sources.commit("Break", fault="slip;")
    sources.commit("Mend")
    sources.merge("side")
    assert [step["culprit"] for step in rows(*BISECT)] == [culprit]


@pytest.mark.acceptance
def test_a_culprit_is_verified_without_compiling_anything_twice(sources):
    parent = sources.commit("Harmless")
    culprit = sources.commit("Slow", rounds=200)
    done = opwatch(*BISECT)
    assert done.stdout.startswith(f"The culprit is {culprit[:12]}")
    compiled = re.findall(r"^Compiling (\w+) \(mkl\)$", done.stderr, re.MULTILINE)
    assert (compiled.count(parent[:12]), compiled.count(culprit[:12])) == (1, 1)
    assert len(compiled) == len(set(compiled))  # the release may be in the cache, from another test


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(10))
def test_a_slowdown_of_a_fifth_among_32_commits(sources, seed):
    sources.configure(threshold=0.05)
    # The broken commit is the first that a bisection tries.
    broken = 16
    planted = random.Random(seed).choice([at for at in range(1, 33) if at - broken not in (0, 1)])
    commits = [
        sources.commit(f"Change {at}", rounds=120 if at >= planted else 100, fault="slip;" * (at == broken))
        for at in range(1, 33)
    ]
    done = opwatch(*BISECT, "--format", "json")
    assert [step["culprit"] for step in json.loads(done.stdout)] == [commits[planted - 1]]
    assert f"Skipped: {commits[broken - 1][:12]} (mkl) does not compile" in done.stderr


@pytest.mark.acceptance
def test_a_history_without_a_slowdown_has_no_culprit(sources):
    sources.configure(threshold=0.05)
    for at in range(32):
        sources.commit(f"Change {at}")
    done = opwatch(*BISECT, status=2)
    assert (done.stdout, "no commit is to blame" in done.stderr) == ("", True)


@pytest.mark.acceptance
def test_the_release_in_which_batch_norm_slowed():
    ends = ["--good", "mxnet-mkl==1.4.1", "--bad", "mxnet-mkl==1.6.0"]
    steps = rows("bisect", *ends, "--op", "BatchNorm", "--suite", "quick", "--forward-only")
    assert max(steps, key=lambda step: step["ratio"])["culprit"] == "mxnet-mkl==1.6.0"
