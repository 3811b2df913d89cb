"""A git repository's history, read from a mirror in the cache."""

import contextlib
import datetime
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from opwatch import locations
from opwatch.builds.source.git import GitError, Remote, git, version
from opwatch.errors import InputError, OpwatchError, hint
from opwatch.identity import short_hash

_PULL_REQUEST = re.compile(r"(?:refs/)?((?:pull|merge-requests)/\d+)(?:/head)?")
_NO_SUCH_REF = re.compile(r"(?i)couldn't find remote ref|no such remote ref|not our ref|unadvertised object")
_REFUSED = re.compile(r"Authentication|Username|not found|denied|Host key verification|returned error: 40[134]")


class Commit(NamedTuple):
    id: str
    parents: list[str]
    at: datetime.datetime
    subject: str


class Repository:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.mirror = locations.cache() / "repositories" / f"{short_hash(remote.url)}.git"
        self._is_fresh = False
        self._inputs: dict[tuple[str, Callable[[str], bool] | None], str] = {}

    def resolve(self, ref: str) -> str:
        """The commit that a branch, tag, commit or pull request stands for now."""
        if not re.fullmatch(r"\w[\w./+~^-]{0,200}", ref) or ".." in ref:
            raise InputError(f"{ref!r} is not a ref. Give a branch, a tag, a commit, or pull/NUMBER.")
        self.refresh()
        name = f"refs/{pull[1]}/head" if (pull := _PULL_REQUEST.fullmatch(ref)) else ref
        try:
            if pull or (re.fullmatch(r"[0-9a-f]{40}", ref) and not self._find(ref)):  # no branch has these
                self._fetch(f"+{name}:{name}" if pull else name)
            commit = self._find(name)
        except GitError as error:
            if not _NO_SUCH_REF.search(str(error)):
                raise self._unreadable(error) from None
            commit = None
        if commit:
            return commit
        names = git(self.mirror, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/tags").split()
        raise InputError(f"{self.remote.url} has no branch, tag, commit or pull request {ref!r}. {hint(ref, names)}")

    def require(self, commit: str) -> None:
        """Fetches only if the mirror lacks it."""
        if not (self.mirror.exists() and self._find(commit)):
            self.resolve(commit)

    def refresh(self) -> None:
        if self._is_fresh:
            return
        try:
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        except GitError as error:
            raise self._unreadable(error) from None
        if git(self.mirror, "rev-parse", "--is-shallow-repository").strip() == "true":
            shutil.rmtree(self.mirror)
            raise InputError(
                f"{self.remote.url} is a shallow clone, whose history is cut off. Run `git fetch --unshallow` in it."
            )
        self._is_fresh = True

    def history(self, tip: str, since: str | None = None) -> list[Commit]:
        """The first-parent commits up to `tip` that `since` lacks, oldest first."""
        return self._log("--first-parent", "--reverse", tip, *([f"^{since}"] if since else []))

    def commit(self, commit: str) -> Commit:
        return self._log("--max-count=1", commit)[0]

    def merge_base(self, first: str, second: str) -> str:
        try:
            return git(self.mirror, "merge-base", first, second).strip()
        except GitError:
            raise InputError(f"{first[:12]} and {second[:12]} share no history. Check both refs.") from None

    def merged(self, head: str, other: str) -> str:
        """What `head` would become if `other` were merged into it."""
        if self.merge_base(head, other) == head:
            return other
        try:
            tree = self._merged_tree(head, other)
        except GitError:
            raise InputError(
                f"{other[:12]} does not merge cleanly into {head[:12]}. Rebase it, or name its commit to judge it "
                "as it is."
            ) from None
        dated = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), self.commit(other).at.isoformat())
        merge = ["commit-tree", "--no-gpg-sign", "-p", head, "-p", other, "-m", f"Merge {other[:12]}", tree]
        return git(self.mirror, *merge, variables=dated).strip()

    def inputs(self, commit: str, is_input: Callable[[str], bool] | None = None) -> str:
        """A hash of the commit's files and submodules, or of those whose paths `is_input` accepts."""
        if (commit, is_input) not in self._inputs:
            entries = git(self.mirror, "ls-tree", "-r", "-z", commit).split("\0")
            if is_input:
                entries = [each for each in entries if is_input(each.partition("\t")[2])]
            self._inputs[commit, is_input] = short_hash(entries)
        return self._inputs[commit, is_input]

    def _merged_tree(self, head: str, other: str) -> str:
        if version() >= (2, 38):
            return git(self.mirror, "merge-tree", "--write-tree", head, other).split()[0]
        # An older git merges only in a checkout. This one reads and writes the mirror's objects.
        with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
            checkout, shared = Path(folder), {"GIT_OBJECT_DIRECTORY": str(self.mirror.absolute() / "objects")}
            git(checkout, "init", "--quiet", "--template=")
            git(checkout, "checkout", "--quiet", "--detach", head, variables=shared)
            git(checkout, "merge", "--no-commit", "--no-ff", "--no-verify-signatures", other, variables=shared)
            return git(checkout, "write-tree", variables=shared).strip()

    def _unreadable(self, error: GitError) -> OpwatchError:
        """Bad input if the server refused us, and otherwise a fault that may pass."""
        return (InputError if self.remote.is_local or _REFUSED.search(str(error)) else OpwatchError)(
            f"Cannot read the repository {self.remote.url} ({error}). Check its address, the network, and for a "
            "private one the branch's token_env, or your ssh key and known_hosts."
        )

    def _log(self, *revisions: str) -> list[Commit]:
        lines = git(self.mirror, "log", "-z", "--no-show-signature", "--format=%H%n%P%n%ct%n%s", *revisions, "--")
        return [
            Commit(commit, parents.split(), datetime.datetime.fromtimestamp(int(at), datetime.UTC), subject)
            for commit, parents, at, subject in (entry.split("\n", 3) for entry in lines.split("\0") if entry)
        ]

    def _find(self, ref: str) -> str | None:
        if ref.startswith("-"):  # git would take it for an option
            return None
        # A branch goes before a tag of the same name, which git would prefer.
        for name in (f"refs/heads/{ref}", ref):
            with contextlib.suppress(GitError):
                return git(self.mirror, "rev-parse", "--verify", f"{name}^{{commit}}").strip()
        return None

    def _fetch(self, *refspecs: str) -> None:
        self.mirror.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.mirror.with_suffix(".lock")):
            git(self.mirror.parent, "init", "--quiet", "--bare", self.mirror.name)
            fetch = ["fetch", "--quiet", "--prune", "--update-shallow", "--", self.remote.url, *refspecs]
            git(self.mirror, *fetch, variables=self.remote.variables())


def is_pull_request(ref: str) -> bool:
    return bool(_PULL_REQUEST.fullmatch(ref))
