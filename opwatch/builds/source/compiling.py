"""Running CMake and ninja in a tree, and explaining their failures."""

import contextlib
import re
import signal
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from opwatch.builds.source import pace
from opwatch.builds.source.toolchain import Toolchain
from opwatch.builds.source.tree import Tree
from opwatch.errors import OpwatchError, UnbuildableError
from opwatch.frameworks.compiling import Choices
from opwatch.progress import say
from opwatch.tether import tethered

_ERROR = re.compile(
    r"\berror( \w+)?:|^nvcc fatal|undefined reference|cannot find -l|^CMake Error|^(ninja|g?make.*): (error|\*\*\*)"
)
_OUT_OF_MEMORY = re.compile(r"Killed signal terminated|virtual memory exhausted|out of memory allocating|signal 9\b")
_HOST_TROUBLE = re.compile(r"No space left on device|file DOWNLOAD (HASH mismatch|cannot compute hash)")


class OutOfMemoryError(OpwatchError):
    pass


class Compile:
    def __init__(self, tree: Tree, tools: Toolchain, log: Path, name: str) -> None:
        self.tree, self.tools, self.log, self.name = tree, tools, log, name

    def configure(self, choices: Choices, own: Mapping[str, str]) -> None:
        """`own` are the settings' options, which the sources must know."""
        # Objects are kept. A kept cache would hide a commit that changes an option's default.
        for stale in (self.tree.library, self.tree.output / "CMakeCache.txt", self.log):
            stale.unlink(missing_ok=True)
        prelude = self.tree.folder / "prelude.cmake"
        prelude.write_text(f"{choices.prelude}\n")
        options = {
            **self.tools.options,
            f"CMAKE_PROJECT_{self.tree.book.target}_INCLUDE": str(prelude),
            **choices.options,
        }
        flags = [f"-D{option}={value}" for option, value in options.items()]
        said = self.run(["cmake", "-S", str(self.tree.source), "-B", str(self.tree.output), "-G", "Ninja", *flags])
        unused = said.partition("variables were not used by the project")[2].split()
        if unknown := sorted(set(own) & set(unused)):
            raise UnbuildableError(
                f"{self.name} has no CMake option {unknown[0]}. Correct the flavor's options in the settings."
            )

    def build(self, jobs: int) -> None:
        try:
            self.run(["ninja", "-j", str(jobs), self.tree.book.target], watch=pace.Progress(self.name).update)
        except OutOfMemoryError:
            if jobs == 1:
                raise
            say(f"Compiling {self.name} ran out of memory, and goes on with {jobs // 2} of its {jobs} jobs")
            self.build(jobs // 2)
        if not self.tree.library.is_file():
            raise UnbuildableError(
                f"{self.name} compiles, but leaves no {self.tree.library.name} in its build folder. See {self.log}."
            )

    def ask(self, *command: str) -> str:
        """The output of one of the toolchain's programs, which is not logged."""
        done = subprocess.run(command, env=self.tools.variables, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise self._failure(done.stderr + done.stdout, "does not compile")
        return done.stdout

    def run(
        self, command: list[str], watch: Callable[[str], None] | None = None, fails: str = "does not compile"
    ) -> str:
        """Returns what it printed. `watch` gets that as it comes."""
        for folder in (self.log.parent, self.tree.output):
            folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as writer, self.log.open(errors="replace") as reader:
            print("$", *command, file=writer, flush=True)
            reader.read()
            # It inherits the lock, so that it keeps the tree to itself until its last process has ended.
            process = subprocess.Popen(
                command,
                cwd=self.tree.output,
                env=self.tools.variables,
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                pass_fds=(self.tree.lock,),
                start_new_session=True,
            )
            said = ""
            with process, tethered(process, signal.SIGTERM):
                while process.returncode is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(1)
                    said += reader.read()
                    if watch:
                        watch(said[-20000:])
        if process.returncode:
            raise self._failure(said, fails)
        return said

    def _failure(self, said: str, fails: str) -> OpwatchError:
        # The host's troubles say nothing about the commit, which a bisection must not skip for them.
        if trouble := _OUT_OF_MEMORY.search(said):
            return OutOfMemoryError(
                f"This host has too little memory to compile {self.name} ({trouble[0]}). Free some, and start again: "
                f"the compile goes on where it stopped. The log is {self.log}."
            )
        if trouble := _HOST_TROUBLE.search(said):
            return OpwatchError(
                f"This host could not compile {self.name}: {trouble[0]}. Check its disk and network, and start again. "
                f"The log is {self.log}."
            )
        cause = re.sub(r"^\S*/(?=[\w.-]*ld: )", "", first_error(said).replace(f"{self.tree.source}/", ""))
        return UnbuildableError(f"{self.name} {fails}: {cause}. The log is {self.log}.")


def first_error(log: str) -> str:
    lines = [line for line in log.splitlines() if line.strip()] or ["it printed nothing"]
    at = next((at for at, line in enumerate(lines) if _ERROR.search(line)), len(lines) - 1)
    # CMake puts its message below the line that announces it.
    return " ".join(" ".join(lines[at : at + 1 + lines[at].startswith("CMake Error")]).split())[:400].rstrip(".")
