"""A virtual environment that lies over a build's: it has its own packages first, and then all of the build's."""

import contextlib
import functools
import importlib.metadata
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from opwatch import locations
from opwatch.builds import inventory
from opwatch.builds.additions.addition import Addition
from opwatch.builds.build import Build
from opwatch.frameworks.framework import Framework
from opwatch.packages import installer


def make(folder: Path, base: Build) -> None:
    installer.make_environment_like(folder, base.python)
    lines = [f"import site; site.addsitedir({str(each)!r})\n" for each in inventory.site_folders(base)]
    (installer.packages(folder) / "_opwatch_base.pth").write_text("".join(lines))


def install(
    folder: Path,
    base: Build,
    requirements: Sequence[str],
    constraints: Sequence[str],
    indexes: installer.Indexes,
    hashes: Mapping[str, Sequence[str]] | None = None,
) -> list[str]:
    """Installs what the base lacks, and returns those that came from an index, as `name==version`.

    The base's framework stays as it is, and its other packages wherever they fit.
    """
    present = inventory.distributions(inventory.site_folders(base))
    with tempfile.TemporaryDirectory(prefix="opwatch-") as stand_ins:
        held, preferred = _stand_ins(base, present, Path(stand_ins))
        lock = functools.partial(
            installer.lock,
            [*requirements, *held],
            constraints,
            [*indexes, ("find-links", stand_ins)],
            python=str(folder / "bin" / "python"),
            beside=f"{base.framework.title} {base.version}",
        )
        locked = _with_known_versions(lock, [*preferred, *_remembered()])
        lacking = {name: line for name, line in locked.items() if line not in preferred and stand_ins not in line}
    lines = []
    for name, line in lacking.items():
        if not _link_companion(folder, base, name, line):
            lines.append(" --hash=".join([line, *(hashes or {}).get(name, ())]))
    installer.install_exactly(lines, folder, indexes)
    named = {canonicalize_name(Requirement(each).name) for each in requirements}
    remember(line for name, line in lacking.items() if name not in named)
    return [line for line in lacking.values() if " @ " not in line]


def _link_companion(folder: Path, base: Build, name: str, line: str) -> bool:
    """True if the framework's release has its own build of that package, which the layer then links to."""
    if base.pin.kind != "requirement" or not line.startswith(f"{name}=="):
        return False
    if not (source := base.framework.companion(base.pin.source, name, line.partition("==")[2])):
        return False
    for part in (source / name, *source.glob(f"{name}-*-info")):
        link = installer.packages(folder) / part.name
        link.unlink(missing_ok=True)
        link.symlink_to(part)
    return True


def _with_known_versions(lock: Callable[[list[str]], dict[str, str]], known: list[str]) -> dict[str, str]:
    """Each package gets the first of its `known` versions that fits, or else the newest."""
    by_name: dict[str, list[str]] = {}
    for line in known:
        by_name.setdefault(line.partition("==")[0], []).append(line)
    while True:
        locked = lock([lines[0] for lines in by_name.values()])
        unfit = [lines for name, lines in by_name.items() if lines[1:] and locked.get(name, lines[0]) != lines[0]]
        if not unfit:
            return locked
        for lines in unfit:
            del lines[0]


def limits(framework: Framework, version: str | None, additions: Iterable[Addition]) -> list[str]:
    """The constraints that a framework needs, except on the packages for which the user has chosen."""
    chosen = {each.name for each in additions if each.version or each.content}
    return [name + versions for name, versions in framework.limits(version).items() if name not in chosen]


def stand_in(folder: Path, name: str, version: str, requirements: Iterable[str] = ()) -> str:
    """Writes a wheel that has only a package's description, for the resolver. Returns the requirement of it."""
    stem = f"{name.replace('-', '_')}-{Version(version)}"
    path = folder / f"{stem}-py3-none-any.whl"
    described = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    described += [f"Requires-Dist: {each}" for each in requirements]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(described))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return f"{name} @ {path.as_uri()}"


def _stand_ins(
    base: Build, present: Mapping[str, importlib.metadata.Distribution], folder: Path
) -> tuple[list[str], list[str]]:
    """The requirements that hold the framework in place, and the versions of the base's other packages.

    Without them, a package that needs torch would get the index's, on top of the build that is to be measured.
    """
    framework, held, preferred = base.framework, [], []
    for name, distribution in present.items():
        with contextlib.suppress(InvalidVersion):
            version = str(Version(distribution.version))
            if framework.owns_package(name):
                version = framework.version_for_packages(version)
                held.append(stand_in(folder, name, version, _met(distribution, present)))
            else:
                stand_in(folder, name, version, _met(distribution, present))
                preferred.append(f"{name}=={version}")
    if framework.owns_package(framework.name) and framework.name not in present:  # as for mxnet-mkl
        held.append(stand_in(folder, framework.name, base.version))
    return held, preferred


def _met(
    distribution: importlib.metadata.Distribution, present: Mapping[str, importlib.metadata.Distribution]
) -> list[str]:
    """Those of its requirements that are met, or belong to an extra. The base works without the others."""
    met = []
    for text in distribution.requires or ():
        with contextlib.suppress(InvalidRequirement, InvalidVersion):
            requirement = Requirement(text)
            other = present.get(canonicalize_name(requirement.name))
            is_met = other is not None and requirement.specifier.contains(other.version, prereleases=True)
            if not requirement.url and (is_met or "extra" in str(requirement.marker)):
                met.append(text)
    return met


def _remembered() -> list[str]:
    """The versions that dependencies and build tools have got on this host, oldest first.

    They keep them where they fit. Otherwise a candidate would have a month's newer dependencies than its baseline.
    """
    try:
        lines = (locations.cache() / "dependencies.txt").read_text(errors="replace").splitlines()
    except OSError:
        return []
    whole = []
    for line in lines:
        with contextlib.suppress(InvalidRequirement):
            whole.append(str(Requirement(line)))
    return whole


def are_remembered(lines: Iterable[str]) -> bool:
    """Whether later installations will still prefer all these versions."""
    return set(lines) <= set(_remembered())


def remember(lines: Iterable[str]) -> None:
    """Later installations on this host keep these versions where they fit."""
    known = set(_remembered())
    with (locations.cache() / "dependencies.txt").open("a") as file:
        file.write("".join(f"{line}\n" for line in lines if line not in known and " @ " not in line))
