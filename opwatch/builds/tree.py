"""A lasting source and build folder for one repository and recipe, so that each commit compiles incrementally."""

import contextlib
import fcntl
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from opwatch import locations
from opwatch.builds import toolchain
from opwatch.builds.git import GitError, git
from opwatch.builds.recipes import Recipe
from opwatch.builds.repository import Repository
from opwatch.errors import InputError, OpwatchError, UnbuildableError
from opwatch.identity import short_hash
from opwatch.progress import say

_ERROR = re.compile(r"\berror( \w+)?:|undefined reference|^CMake Error|^(ninja|g?make.*): (error|\*\*\*)")
_HOST_TROUBLE = re.compile(r"No space left on device|Killed signal terminated|virtual memory exhausted")
# Runs a command, and ends its whole process group when the standard input closes: also if we were killed.
_TETHERED = 'exec 3<&0; (read -r _ <&3; kill 0) & "$@" </dev/null 3<&-; status=$?; kill $!; exit $status'


class Tree:
    def __init__(self, folder: Path, lock: int, tools: toolchain.Toolchain) -> None:
        self.folder, self._lock, self._tools = folder, lock, tools

    def check_out(self, repository: Repository, commit: str) -> Path:
        source, variables = self.folder / "source", repository.remote.variables()
        repository.require(commit)
        if not (source / ".git").exists():
            git(self.folder, "clone", "--quiet", "--shared", "--no-checkout", "--", str(repository.mirror), source.name)
        git(source, "config", "remote.origin.url", repository.remote.url)  # where relative submodules start
        git(source, "checkout", "--quiet", "--force", "--detach", commit)
        try:
            git(source, "submodule", "sync", "--quiet", "--recursive")
            git(source, "submodule", "update", "--quiet", "--init", "--recursive", "--force", variables=variables)
        except GitError as error:
            kind = (
                UnbuildableError if re.search(r"not our ref|did not contain|No url found", str(error)) else OpwatchError
            )
            raise kind(f"Cannot fetch the submodules of {commit[:12]} ({error}). Check its .gitmodules.") from None
        git(source, "clean", "--quiet", "-ffdx")
        return source

    def compile(self, source: Path, options: Mapping[str, str], own: Mapping[str, str], log: Path, name: str) -> Path:
        """Returns the library. `own` are the settings' options, which the sources must know."""
        output = self.folder / "build"
        library = output / "libmxnet.so"
        # Objects are kept. A kept cache would hide a commit that changes an option's default.
        for stale in (library, output / "CMakeCache.txt"):
            stale.unlink(missing_ok=True)
        languages = ("C", "CXX", "CUDA") if self._tools.has_ccache else ()
        defined = {**{f"CMAKE_{each}_COMPILER_LAUNCHER": "ccache" for each in languages}, **options}
        flags = [f"-D{option}={value}" for option, value in defined.items()]
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("")
        self._run(["cmake", "-S", str(source), "-B", str(output), "-G", self._tools.generator, *flags], log, name)
        unused = log.read_text(errors="replace").partition("variables were not used by the project")[2].split()
        if unknown := sorted(set(own) & set(unused)):
            raise UnbuildableError(
                f"{name} has no CMake option {unknown[0]}. Correct the flavor's options in the settings."
            )
        self._run(["cmake", "--build", str(output)], log, name)
        if not library.is_file():
            raise UnbuildableError(f"{name} compiles, but leaves no libmxnet.so in its build folder. See {log}.")
        return library

    def _run(self, command: list[str], log: Path, name: str) -> None:
        with log.open("a") as file:
            print("$", *command, file=file, flush=True)
            # It inherits the lock, so that it keeps the tree to itself until its last process has ended.
            process = subprocess.Popen(
                ["sh", "-c", _TETHERED, "sh", *command],
                env={"CCACHE_BASEDIR": str(self.folder), **toolchain.environment()},
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                pass_fds=(self._lock,),
                start_new_session=True,
            )
        with process:
            status = process.wait()
        if status:
            text = log.read_text(errors="replace")
            if trouble := _HOST_TROUBLE.search(text):
                raise OpwatchError(
                    f"This host could not compile {name}: {trouble[0]}. Free its disk, or lower "
                    f"CMAKE_BUILD_PARALLEL_LEVEL to save memory. The log is {log}."
                )
            cause = first_error(text).replace(f"{self.folder}/source/", "")
            raise UnbuildableError(f"{name} does not compile: {cause}. The log is {log}.")


@contextlib.contextmanager
def locked(origin: str, recipe: Recipe, tools: toolchain.Toolchain) -> Iterator[Tree]:
    folder = locations.cache() / "trees" / short_hash(origin, recipe.model_dump(), tools)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".use").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another compile to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        # A killed git or compiler can leave files that look whole. ccache makes starting over cheap.
        unfinished = folder / "unfinished"
        if unfinished.exists():
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
        unfinished.touch()
        try:
            yield Tree(folder, lock.fileno(), tools)
        except InputError:
            unfinished.unlink()
            raise
        unfinished.unlink()


def first_error(log: str) -> str:
    lines = [line for line in log.splitlines() if line.strip()]
    at = next((at for at, line in enumerate(lines) if _ERROR.search(line)), len(lines) - 1)
    # CMake puts its message below the line that announces it.
    return " ".join(" ".join(lines[at : at + 1 + lines[at].startswith("CMake Error")]).split())[:400].rstrip(".")
