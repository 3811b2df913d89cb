"""Which packages a build has, where it came from, and how two builds differ in both."""

import contextlib
import importlib.metadata
import json
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from opwatch.builds.build import Build, Pin
from opwatch.frameworks import known
from opwatch.frameworks.framework import Origin
from opwatch.packages import installer

_FROM_CONDA = (Origin.CONDA_FORGE, Origin.CONDA_INTERPRETER)


def site_folders(build: Build) -> list[Path]:
    """Where its packages are installed, in the order in which Python looks. It has no packages added."""
    if build.installation:
        return [Path(each) for each in build.installation.import_path if each.endswith("-packages")]
    return [installer.packages(Path(build.python).parents[1]).resolve()]


def distributions(folders: Iterable[Path]) -> dict[str, importlib.metadata.Distribution]:
    """By name. Of two with one name, Python imports the first."""
    found: dict[str, importlib.metadata.Distribution] = {}
    for distribution in importlib.metadata.distributions(path=list(map(str, folders))):
        if name := distribution.metadata["Name"]:
            found.setdefault(canonicalize_name(name), distribution)
    return found


def completed(build: Build) -> Build:
    """The build with its packages and its origin. It has no packages added."""
    folders = site_folders(build)
    from_conda: dict[str, str] = {}
    for folder in reversed(folders):
        for record in folder.glob("../../../conda-meta/*-*-*.json"):  # these have the native libraries too
            name, version, _ = record.stem.rsplit("-", 2)
            from_conda[canonicalize_name(name)] = version
    origin = origin_of(build.pin)
    if origin == Origin.INTERPRETER and any(map(build.framework.owns_package, from_conda)):
        origin = Origin.CONDA_INTERPRETER
    packages = {name: version for name, version in from_conda.items() if not build.framework.owns_package(name)}
    packages |= {**versions(folders), "python": build.python_version}
    return build.model_copy(update={"packages": packages, "origin": origin})


def versions(folders: Iterable[Path]) -> dict[str, str]:
    """By name. A package that was installed from git has its commit too."""
    found = {}
    for name, distribution in distributions(folders).items():
        found[name] = distribution.version
        with contextlib.suppress(ValueError, KeyError, TypeError):
            commit = json.loads(distribution.read_text("direct_url.json") or "")["vcs_info"]["commit_id"]
            found[name] += f" ({commit[:12]})"
    return found


def origin_of(pin: Pin) -> Origin:
    """Of its framework, or else of its package, as far as that can be told before it is installed."""
    framework = known.FRAMEWORKS[pin.framework]
    if framework == known.PLAIN and pin.package:
        return Origin.SOURCE if pin.package.needs_building else Origin.WHEEL
    for addition in pin.additions:
        if framework.owns_package(addition.name):
            return Origin.INDEX if addition.kind == "requirement" else Origin.WHEEL
    if pin.base:
        return origin_of(pin.base)
    if pin.kind == "requirement":
        return framework.origin_of(pin.source)
    if pin.kind == "interpreter":
        return Origin.INTERPRETER
    return Origin.SOURCE if pin.inputs else Origin.WHEEL


def are_unlike(first: Origin, second: Origin) -> bool:
    """Whether builds of these origins differ in their compiler and libraries, whatever their code."""
    is_one_from_conda = (first in _FROM_CONDA) != (second in _FROM_CONDA)
    return is_one_from_conda or (first == Origin.SOURCE) != (second == Origin.SOURCE)


def changes(baseline: Build, candidate: Build) -> list[str]:
    """Each package that differs, with both versions. Those that were asked for by name come first."""
    asked_for = [each.name for each in (*candidate.pin.additions, *baseline.pin.additions)]
    names = sorted({*baseline.packages, *candidate.packages})
    names.sort(key=lambda name: (not candidate.framework.owns_package(name), name not in asked_for))
    found = []
    for name in names:
        before, after = baseline.packages.get(name, "absent"), candidate.packages.get(name, "absent")
        if before != after:
            found.append(f"{name} {before} to {after}")
    return found
