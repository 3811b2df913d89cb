"""Repositories over http and ssh, with this host's git and with those of Ubuntu 18.04 and 20.04."""

import base64
import http.server
import os
import shlex
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds.source import git
from opwatch.builds.source.repository import Repository
from opwatch.errors import InputError, OpwatchError
from opwatch.packages import conda

TOKEN = "s3cret-token"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
SERVER_PATH = os.environ["PATH"]
OLD_GITS = [pytest.param(version, marks=pytest.mark.acceptance) for version in ("2.17", "2.25")]


class Private(http.server.BaseHTTPRequestHandler):
    """git's own http server, behind a token."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down or self.headers.get("Authorization") != f"Basic {LOGIN}":
            self.send_error(503 if self.server.is_down else 401)
            return
        path, _, query = self.path.partition("?")
        request = {
            "PATH": SERVER_PATH,
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        reply = subprocess.run(["git", "http-backend"], input=body, env=request, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_POST = do_GET


def commit(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text)
    git.git(folder, "add", *files)
    git.git(folder, "commit", "--message", "Edit")
    return git.git(folder, "rev-parse", "HEAD").strip()


@pytest.fixture(scope="module", params=["host", *OLD_GITS])
def any_git(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "host":
            prefix = conda.install([f"git={request.param}"], locations.cache() / "opwatch-servers")
            patch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
            assert git.git(Path(), "--version").startswith(f"git version {request.param}.")
        yield


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OPWATCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("REPOSITORY_TOKEN", TOKEN)


@pytest.fixture
def origin(tmp_path):
    for name in ("mxnet", "extra"):
        git.git(tmp_path, "init", name)
        git.git(tmp_path / name, "checkout", "-b", "v1.x")
        commit(tmp_path / name, first=f"{name}\n" * 20)
    return tmp_path / "mxnet"


@pytest.fixture
def server(origin):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Private) as server:
        server.root, server.is_down = origin.parent, False
        server.remote = git.remote(f"http://127.0.0.1:{server.server_port}/mxnet", Path(), "REPOSITORY_TOKEN")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_token_reaches_a_repository_and_its_submodules_and_no_file(any_git, origin, server, monkeypatch):
    extra = git.git(origin.with_name("extra"), "rev-parse", "HEAD").strip()
    git.git(origin, "update-index", "--add", "--cacheinfo", f"160000,{extra},extra")
    head = commit(origin, **{".gitmodules": '[submodule "extra"]\npath = extra\nurl = ../extra\n'})
    monkeypatch.setenv("GIT_TRACE", str(Path("commands").absolute()))  # every command line, those of children too
    repository = Repository(server.remote)
    assert repository.resolve("v1.x") == head
    assert [each.id for each in repository.history(head)][1:] == [head]
    variables = server.remote.variables()
    git.git(Path(), "clone", "--", server.remote.url, "clone", variables=variables)
    git.git(Path("clone"), "submodule", "update", "--init", variables=variables)
    assert Path("clone/extra/first").exists()
    assert subprocess.run(["grep", "-rF", "-e", TOKEN, "-e", LOGIN, "cache", "clone"]).returncode == 1
    assert LOGIN not in Path("commands").read_text()

    monkeypatch.setenv("REPOSITORY_TOKEN", "wrong")
    with pytest.raises(InputError, match="Cannot read the repository"):
        Repository(server.remote).resolve("v1.x")


def test_the_token_is_for_one_server_and_keeps_the_users_own_settings(any_git, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'user.name=Mine'")
    variables = git.remote("https://git.example.invalid/mxnet", Path(), "REPOSITORY_TOKEN").variables()
    header = ["config", "--get-urlmatch", "http.extraHeader"]
    assert LOGIN in git.git(Path(), *header, "https://git.example.invalid/extra", variables=variables)
    with pytest.raises(git.GitError):
        git.git(Path(), *header, "https://other.example.invalid/extra", variables=variables)
    assert git.git(Path(), "config", "user.name", variables=variables) == "Mine\n"


def test_a_pull_request_is_merged_across_a_rename_and_a_conflict_is_refused(any_git, origin):
    for number, files in ((1, {"first": "mxnet\n" * 20 + "more\n"}), (2, {"second": "theirs"})):
        git.git(origin, "checkout", "--detach", "v1.x")
        git.git(origin, "update-ref", f"refs/pull/{number}/head", commit(origin, **files))
    git.git(origin, "checkout", "v1.x")
    git.git(origin, "mv", "first", "renamed")
    head = commit(origin, second="ours")
    repository = Repository(git.remote(str(origin), Path()))
    merged = repository.merged(head, clean := repository.resolve("pull/1"))
    assert repository.commit(merged).parents == [head, clean]
    assert git.git(repository.mirror, "show", f"{merged}:renamed").endswith("more\n")
    with pytest.raises(InputError, match="does not merge cleanly"):
        repository.merged(head, repository.resolve("pull/2"))


@pytest.mark.parametrize("ref", ["pull/7", "1234567890" * 4])
def test_a_server_that_is_down_is_told_apart_from_a_missing_ref(any_git, server, ref):
    repository = Repository(server.remote)
    with pytest.raises(InputError, match="has no branch, tag, commit or pull request"):
        repository.resolve(ref)
    server.is_down = True
    with pytest.raises(OpwatchError, match=r"Cannot read the repository.*503") as raised:
        repository.resolve(ref)
    assert not isinstance(raised.value, InputError)


def program(name, script):
    path = Path("bin", name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_git_that_is_too_old_is_refused_with_the_version_needed(monkeypatch):
    monkeypatch.setenv("PATH", str(program("git", "echo git version 2.7.4").parent), prepend=os.pathsep)
    with pytest.raises(InputError, match=r"need git 2\.17 or later, and this host has 2\.7"):
        git.git(Path(), "status")


@pytest.mark.parametrize("named_by", ["PATH", "GIT_SSH", "GIT_SSH_COMMAND", "core.sshCommand"])
def test_ssh_never_prompts_and_the_users_own_command_is_kept(any_git, named_by, monkeypatch):
    # `ssh -G` prints the options that it would use, and connects to nothing.
    record = f'PATH={shlex.quote(SERVER_PATH)} ssh -G "$@" > {Path("options").absolute()}'
    ssh = program("ssh", f"{record}; echo 'Host key verification failed.' >&2; exit 255")
    own = f"{ssh} -o ConnectTimeout=7"
    if named_by == "core.sshCommand":
        git.git(Path(), "config", "--global", named_by, own)
    else:
        values = {"PATH": f"{ssh.parent}:{os.environ['PATH']}", "GIT_SSH": str(ssh), "GIT_SSH_COMMAND": own}
        monkeypatch.setenv(named_by, values[named_by])
    with pytest.raises(InputError, match=r"Host key verification failed.*known_hosts"):
        Repository(git.remote("git@git.example.invalid:mxnet", Path())).refresh()
    timeout = 30 if named_by in ("PATH", "GIT_SSH") else 7
    expected = {"batchmode yes", f"connecttimeout {timeout}", "serveraliveinterval 40"}
    assert expected <= set(Path("options").read_text().splitlines())


def test_a_program_other_than_ssh_gets_none_of_its_options(any_git, origin, monkeypatch):
    tunnel = program("tunnel", '[ $# = 2 ] && exec sh -c "$2"')
    monkeypatch.setenv("GIT_SSH_COMMAND", str(tunnel))
    repository = Repository(git.remote(f"git@git.example.invalid:{origin}", Path()))
    assert repository.resolve("v1.x") == git.git(origin, "rev-parse", "HEAD").strip()


def test_an_ssh_server_that_stays_silent_is_a_passing_fault(monkeypatch):
    monkeypatch.setattr(git, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(OpwatchError, match="timed out") as raised:
        Repository(git.remote(f"ssh://git@127.0.0.1:{silent.getsockname()[1]}/mxnet", Path())).refresh()
    assert not isinstance(raised.value, InputError)
