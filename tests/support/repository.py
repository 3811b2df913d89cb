"""A generated git repository in MXNet's place. Its CMake build compiles one C++ operator over a released wheel.

sources/CMakeLists.txt has the traits of the real tree that a build has to cope with.
"""

import datetime
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from opwatch import locations
from opwatch.pipeline.workspace import Workspace
from tests.support.commands import section

BRANCH, RELEASE = "v1.9.x", "1.9.1"
FIRST_DAY = datetime.date(2025, 2, 27)  # of the release, which is day 0
BUNDLED = ("intgemm", "mkldnn", "openmp", "nvidia_cub", "onnx-tensorrt", "ps-lite")
CASES = [{"op": "work", "inputs": {"args": [8, 8]}, "backward": False}]
COST = """#include "extra.h"
// {subject}
void Spin() {{
  const long rounds = {rounds};
  unsigned long state = 1;
  for (long i = 0; i < (rounds + EXTRA) * 5000; ++i) {{
    state = state * state + 1;
    asm volatile("" : "+r"(state));
  }}
  {fault}
}}
"""


def night(day):
    """The first night that has the commits of `day`."""
    return str(FIRST_DAY + datetime.timedelta(day + 1))


def head(sources, flavor="mkl"):
    return Workspace().pin(f"git+{sources.path}@{BRANCH}", flavor)


def log_of(pin):
    path = locations.cache() / "logs" / f"{pin.key}.log"
    return path.read_text() if path.exists() else ""


def steps(log):
    return re.findall(r"^\[\d+/\d+\] (.*)", log, re.MULTILINE)


class Sources:
    """`work` takes about 5 us a round, and the release has 100."""

    def __init__(self, folder, wheel, version=RELEASE):
        self.path, self._extra = Path(folder).absolute() / "mxnet", Path(folder).absolute() / "extra"
        self.day, self._rounds, self._minute = 0, 100, 0
        shutil.copytree(Path(__file__).with_name("sources"), self.path)
        (self.path / "python/mxnet/wheel.txt").write_text(f"{wheel}\n")
        (self.path / "gitignore").rename(self.path / ".gitignore")
        (self.path / "include/mkldnn").mkdir(parents=True)
        (self.path / "include/mkldnn/dnnl.h").symlink_to("../../3rdparty/mkldnn/include/bundled.h")
        self._set_version(version)
        bundled, tvm = shutil.move(self.path / "bundled", self.path.parent), self.path.with_name("tvm")
        self.repositories = [self.path, self._extra, Path(bundled), tvm]
        for repository in self.repositories:
            repository.mkdir(exist_ok=True)
            self.git("init", "--initial-branch", BRANCH, folder=repository)
        self._set_extra(0)
        self._commit_all(bundled, "A bundled project")
        self.git("submodule", "add", "../bundled", "3rdparty/nested", folder=tvm)
        self._commit_all(tvm, "A project with a submodule of its own")
        for name, origin in {"extra": "extra", "tvm": "tvm", **dict.fromkeys(BUNDLED, "bundled")}.items():
            self.git("submodule", "add", f"../{origin}", f"3rdparty/{name}")
        self.commit("The release")
        self.git("tag", RELEASE)

    def git(self, *arguments, folder=None):
        at = f"{FIRST_DAY + datetime.timedelta(self.day)}T12:{self._minute // 60:02}:{self._minute % 60:02}Z"
        who = {"NAME": "fixture", "EMAIL": "fixture@example.invalid", "DATE": at}
        signed = {f"GIT_{role}_{part}": text for role in ("AUTHOR", "COMMITTER") for part, text in who.items()}
        command = ["git", "-c", "protocol.file.allow=always", "-C", folder or self.path, *arguments]
        environment = {**os.environ, **signed, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()

    def edit(self, subject, rounds=None, fault=""):
        """`rounds` stays for later commits."""
        self._rounds = rounds or self._rounds
        text = COST.format(subject=subject, rounds=self._rounds, fault=fault)
        (self.path / "src/cost.cc").write_text(text)

    def rewrite(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))

    def commit(self, subject, day=None, **edits):
        self.edit(subject, **edits)
        return self._commit(subject, day)

    def document(self, subject, day=None):
        (self.path / "docs").mkdir(exist_ok=True)
        (self.path / f"docs/{subject}.txt").write_text(subject)
        return self._commit(subject, day)

    def update_submodule(self, subject, extra, day=None):
        self._set_extra(extra)
        self.git("submodule", "update", "--remote", "3rdparty/extra")
        return self._commit(subject, day)

    def merge(self, other, day=None):
        self.day = self.day if day is None else day
        self.git("merge", "--no-ff", "-m", f"Merge {other}", other)
        return self.git("rev-parse", "HEAD")

    def pull_request(self, number, change, base="HEAD"):
        """`change` commits to it."""
        rounds = self._rounds
        self.git("checkout", "--detach", base)
        self.git("update-ref", f"refs/pull/{number}/head", change())
        self.git("checkout", BRANCH)
        self._rounds = rounds

    def configure(self, flavors=("mkl",), threshold=0.15, top="", tables=""):
        """Settings in the current folder, whose nights measure only `work`."""
        Path("cases").mkdir(exist_ok=True)
        Path("cases/fixture.json").write_text(json.dumps(CASES))
        name = f"branches.{json.dumps(BRANCH)}"
        Path("opwatch.toml").write_text(
            f'catalog = "cases"\ncategories = ["fixture"]\n{top}\n[verdicts]\nthreshold = {threshold}\n{tables}\n'
            + section(name, {"repository": str(self.path), "baseline": RELEASE})
            + "".join(f"[{name}.flavors.{flavor}]\n" for flavor in flavors)
        )

    def _set_extra(self, rounds):
        (self._extra / "extra.h").write_text(f"#define EXTRA {rounds}\n")
        self._commit_all(self._extra, f"Take {rounds} rounds")

    def _set_version(self, version):
        self.rewrite("python/mxnet/libinfo.py", RELEASE, version)
        if version < "1.6":  # the recipes look for these words, which the real 1.5 does not have
            self.rewrite("CMakeLists.txt", "enable_language(CUDA)", "")
            self.rewrite("CMakeLists.txt", "MXNET_CUDA_ARCH", "UNUSED")
        if version >= "2":
            self.rewrite("src/libraries.cc", "GE(7000)", "GE(8002)")
            self.rewrite("CMakeLists.txt", "USE_MKLDNN", "USE_ONEDNN")
            self.rewrite("CMakeLists.txt", "LAPACK MKLDNN", "LAPACK ONEDNN")

    def _commit_all(self, repository, subject):
        self.git("add", "--all", folder=repository)
        self.git("commit", "-m", subject, folder=repository)

    def _commit(self, subject, day):
        self.day, self._minute = self.day if day is None else day, self._minute + 1
        self._commit_all(self.path, subject)
        return self.git("rev-parse", "HEAD")
