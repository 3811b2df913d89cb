"""The wheel of an added package. Sources are built against the build that they will run on, and see no secret."""

import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opwatch import locations
from opwatch.builds import downloads, inheritance
from opwatch.builds.additions import layer, projects
from opwatch.builds.additions.addition import Addition
from opwatch.builds.build import Build
from opwatch.builds.cache import eviction
from opwatch.builds.contents import file_hash
from opwatch.builds.source import host_tools
from opwatch.builds.source.repository import Repository
from opwatch.errors import InputError, UnbuildableError
from opwatch.identity import short_hash
from opwatch.packages import installer
from opwatch.progress import printable, say

# A compiler's or a linker's error comes before setuptools' own, which only says that the command failed.
_ERROR = re.compile(r"(?i:\berror\b( \w+)?:)|undefined reference|^[\w.]+(Error|Exception)\b")
_TOOLS = "tools.txt"  # beside a wheel that was built here


class FrameworkPackages(NamedTuple):
    """The framework that a requirements file brings, and that its base therefore lacks."""

    requirements: list[str]
    hashes: dict[str, Sequence[str]]
    keys: list[str]
    limits: list[str]  # on the packages that it imports


def wheel_of(addition: Addition, base: Build, beside: FrameworkPackages, indexes: installer.Indexes) -> Path:
    if not addition.needs_building:
        wheel = Path(addition.place)
        if addition.kind == "url":
            wheel = downloads.kept(addition.content) or downloads.fetch(addition.place)
        _require_unchanged(addition, file_hash(wheel)[:16] if wheel.is_file() else None)
        return wheel
    key = short_hash(addition.content, base.id, beside.keys, host_tools.identity(), length=16)
    kept = locations.cache() / "wheels" / key
    eviction.hold(kept)
    if built := downloads.kept(key):
        if layer.are_remembered(tools_of(built)):
            return built
        built.unlink()  # another commit would get newer tools
    say(f"Building {addition.label}")
    kept.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="building-", dir=kept) as work:
        wheel, tools = _Building(addition, base, Path(work), key).wheel(beside, indexes)
        (kept / _TOOLS).write_text("\n".join(tools))
        return wheel.rename(kept / wheel.name)


def tools_of(built: Path) -> list[str]:
    """The packages that were installed to build that wheel, as `name==version`."""
    return built.with_name(_TOOLS).read_text().splitlines()


def _require_unchanged(addition: Addition, content: str | None) -> None:
    if content != addition.content:
        raise InputError(f"{addition.place} is no longer what was planned. Restore it, or start a new run.")


class _Building:
    def __init__(self, addition: Addition, base: Build, work: Path, key: str) -> None:
        self._addition, self._base, self._work = addition, base, work
        self._tools, self._log = work / "tools", locations.cache() / "logs" / f"{key}.log"

    def wheel(self, beside: FrameworkPackages, indexes: installer.Indexes) -> tuple[Path, list[str]]:
        """The wheel, and the packages that were installed to build it."""
        import build as frontend  # every command imports this module, and few build anything

        source = self._sources()
        self._log.parent.mkdir(exist_ok=True)
        self._log.write_text("")
        layer.make(self._tools, self._base)
        try:
            with warnings.catch_warnings(action="ignore"):
                builder = frontend.ProjectBuilder(source, str(self._tools / "bin" / "python"), self._run)
                tools = self._install(builder.build_system_requires, beside, indexes)
                if more := builder.get_requires_for_build("wheel"):
                    tools = self._install(builder.build_system_requires | more, beside, indexes)
                layer.remember(tools)
                return Path(builder.build("wheel", self._work / "wheel")), tools
        except (frontend.BuildException, frontend.BuildBackendException, UnbuildableError) as error:
            printed = self._log.read_text(errors="replace").splitlines()
            first = next((line for line in printed if _ERROR.search(line)), str(error))
            cause = printable(first.replace(f"{source}/", "").strip())[:500].rstrip(".")
            advice = f"The log is {self._log}." if printed else "Check its pyproject.toml."
            raise UnbuildableError(f"{self._addition.label} does not build ({cause}). {advice}") from None

    def _install(self, needed: set[str], beside: FrameworkPackages, indexes: installer.Indexes) -> list[str]:
        requirements = [*sorted(needed), *beside.requirements]
        return layer.install(self._tools, self._base, requirements, beside.limits, indexes, beside.hashes)

    def _sources(self) -> Path:
        addition, target = self._addition, self._work / "source"
        if addition.remote and addition.commit:
            projects.check_out(Repository(addition.remote), addition.commit, target)
        else:
            _require_unchanged(addition, projects.content_of_folder(Path(addition.place)))
            projects.copy(Path(addition.place), target)
        return target / addition.subdirectory

    def _run(self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
        """Runs one of the package's build steps."""
        variables = {**inheritance.for_compile(host_tools=True), **self._base.variables, **(extra_environ or {})}
        variables["PATH"] = os.pathsep.join([str(self._tools / "bin"), variables.get("PATH", os.defpath)])
        variables["PYTHONPYCACHEPREFIX"] = str(self._work / "bytecode")  # the base may be a user's own interpreter
        variables["LC_ALL"] = "C.UTF-8"
        with self._log.open("ab") as log:
            subprocess.run(cmd, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)
