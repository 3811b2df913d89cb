"""Running git so that it never prompts, never shows a token, and takes no ref or address for an option."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel

from opwatch.errors import InputError, OpwatchError

_IDENTITY = {"NAME": "opwatch", "EMAIL": "opwatch@localhost"}  # of trial merges, which never leave the cache


class GitError(OpwatchError):
    pass


class Remote(BaseModel, frozen=True):
    url: str  # or an absolute path
    token_env: str = ""

    @property
    def is_local(self) -> bool:
        return self.url.startswith("/")

    def variables(self) -> dict[str, str]:
        # A repository from elsewhere must not name this host's folders as its submodules.
        variables = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git" + ":file" * self.is_local}
        if self.token_env and not os.environ.get(self.token_env):
            raise InputError(f"{self.url} needs a token, and {self.token_env} is not set. Set it.")
        if self.token_env:
            parts, login = urlsplit(self.url), f"x-access-token:{os.environ[self.token_env].strip()}"
            at = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
            variables |= {
                "GIT_CONFIG_COUNT": str(at + 1),
                f"GIT_CONFIG_KEY_{at}": f"http.{parts.scheme}://{parts.netloc}/.extraHeader",  # for that server alone
                f"GIT_CONFIG_VALUE_{at}": f"Authorization: Basic {base64.b64encode(login.encode()).decode()}",
            }
        return variables


def remote(address: str, folder: Path, token_env: str = "") -> Remote:
    """A relative path starts at `folder`."""
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", address, re.IGNORECASE):
        raise InputError(
            "A repository's address must not hold credentials. Name the token's variable as the branch's token_env, "
            "or use ssh or git's credential helper."
        )
    if re.fullmatch(r"((https?|ssh|git)://\w|\w[\w.-]*@\w[\w.-]*:)\S*", address):
        return Remote(url=address, token_env=token_env)
    path = folder / Path(address.removeprefix("file://")).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no git repository at {address!r}. Give a folder, or an https or ssh address.")
    return Remote(url=str(path.resolve()))


def git(folder: Path, *arguments: str, variables: dict[str, str] | None = None) -> str:
    if not shutil.which("git"):
        raise InputError("Source builds need git, and this host has none. Install it.")
    own = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    identity = {f"GIT_{role}_{part}": text for role in ("AUTHOR", "COMMITTER") for part, text in _IDENTITY.items()}
    done = subprocess.run(
        [
            "git",
            "-C",
            str(folder),
            "-c",
            "gc.auto=0",
            "-c",
            "http.lowSpeedLimit=1",
            "-c",
            "http.lowSpeedTime=120",
            *arguments,
        ],
        env={**own, **identity, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="backslashreplace",
    )
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if line.startswith(("fatal:", "error:", "ssh:"))]
        cause = re.sub(r"//[^/\s]*@", "//", " ".join(lines[:2]) or done.stderr.strip())
        raise GitError(f"git {arguments[0]} failed: {cause[:400].rstrip('.')}")
    return done.stdout
