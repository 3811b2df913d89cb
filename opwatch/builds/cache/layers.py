"""The builds that have packages added. Each is a small environment over that of its base, made once and kept."""

import contextlib
import importlib.metadata
import json
import shutil
from pathlib import Path

from filelock import FileLock

from opwatch import hostlock
from opwatch.builds import inspection, inventory
from opwatch.builds.additions import layer, projects, wheels
from opwatch.builds.additions.addition import Addition
from opwatch.builds.build import Build, Pin
from opwatch.builds.cache import eviction, integrity
from opwatch.builds.source import host_tools
from opwatch.errors import UnbuildableError
from opwatch.frameworks.framework import FROM_INDEX, Origin
from opwatch.frameworks.known import FRAMEWORKS
from opwatch.identity import short_hash
from opwatch.packages import installer
from opwatch.probe.imports import ADDED_MODULES, TEST_FOLDERS
from opwatch.progress import say

FINISHED = "layer.json"  # written last: a folder without it is an interrupted build


def obtain(pin: Pin, base: Build, folder: Path) -> Build:
    eviction.hold(folder)
    if build := _finished(pin, base, folder):
        return build
    # The host's lock comes first, since its holder may be about to ask for this build.
    with contextlib.ExitStack() as locks:
        if any(each.needs_building for each in pin.additions):
            locks.enter_context(hostlock.exclusive(f"building {pin.name}"))
        locks.enter_context(FileLock(folder.with_suffix(".lock")))
        return _finished(pin, base, folder) or _make(pin, base, folder)


def _finished(pin: Pin, base: Build, folder: Path) -> Build | None:
    try:
        stored = json.loads((folder / FINISHED).read_bytes())
        build = Build(pin=pin, installation=base.installation, **{**stored, "commit": pin.commit or stored["commit"]})
    except (OSError, ValueError):
        return None
    is_in_place = stored["lies_on"] == [base.id, base.python] and Path(build.python).is_relative_to(folder)
    has_present_tools = layer.are_remembered(stored.get("tools", ()))
    if is_in_place and has_present_tools and integrity.is_intact(folder / "lib", stored["fingerprint"]):
        return build.with_variables(_variables(pin, base))
    return None


def _variables(pin: Pin, base: Build) -> dict[str, str]:
    """What its processes need to find their libraries. A requirements file brings its own framework."""
    framework, variables = FRAMEWORKS[pin.framework], dict(base.variables)
    for each in pin.additions:
        if framework.owns_package(each.name):
            variables |= framework.library_variables(each.name)
    return variables


def _make(pin: Pin, base: Build, folder: Path) -> Build:
    shutil.rmtree(folder, ignore_errors=True)
    framework = FRAMEWORKS[pin.framework]
    own_framework = [each for each in pin.additions if framework.owns_package(each.name)]
    requirements: list[str] = []
    by_name, tools, beside = {}, [], wheels.FrameworkPackages([], {}, [], [])
    for addition in sorted(pin.additions, key=lambda each: each not in own_framework):
        name, requirement = addition.name, addition.source
        if addition.kind != "requirement":
            wheel = wheels.wheel_of(addition, base, beside, pin.indexes)
            if addition.needs_building:
                tools += wheels.tools_of(wheel)
            name = str(projects.in_wheel(wheel).name)
            requirement = f"{name}[{','.join(addition.extras)}] @ {wheel.as_uri()}"
        requirements.append(requirement)
        by_name[name] = addition
        if addition in own_framework:
            beside.requirements.append(requirement)
            beside.hashes[name] = addition.hashes
            beside.keys.append(addition.key)
            beside.limits.extend(layer.limits(framework, addition.version, ()))
    say(f"Installing {pin.package.label if pin.package else pin.name}")
    version = own_framework[0].version if own_framework else base.version
    constraints = [*pin.constraints, *layer.limits(framework, version, pin.additions)]
    layer.make(folder, base)
    hashes = {name: each.hashes for name, each in by_name.items()}
    try:
        layer.install(folder, base, [*requirements, "numpy"], constraints, pin.indexes, hashes)
    except UnbuildableError as error:
        raise UnbuildableError(f"{pin.name}: {error}") from None
    build = _described(pin, base, folder, by_name)
    if any(each.needs_building for each in pin.additions):
        build = build.model_copy(update={"id": short_hash(build.id, host_tools.identity(), sorted(tools))})
    stored = {
        **build.model_dump(exclude={"pin", "installation", "variables"}),
        "lies_on": [base.id, base.python],
        "tools": tools,
        "fingerprint": integrity.fingerprint(folder / "lib"),
    }
    (folder / FINISHED).write_text(json.dumps(stored))
    return build


def _described(pin: Pin, base: Build, folder: Path, added: dict[str, Addition]) -> Build:
    """Fails unless its framework, and each package that was named by itself, can be imported."""
    python, site, variables = str(folder / "bin" / "python"), installer.packages(folder), _variables(pin, base)
    description = inspection.inspect(python, FRAMEWORKS[pin.framework], pin.name, pin.is_isolated, variables)
    installed, own_versions, modules = inventory.distributions([site]), inventory.versions([site]), []
    for name, addition in added.items():
        if name not in installed:  # the base has that version
            continue
        if addition.content:
            own_versions[name] += f" ({(addition.commit or addition.content)[:12]})"
        own = _top_level(installed[name])
        modules += own
        if addition.named_by != "file" or addition.content:
            main = [each for each in own if each.lower() == name.replace("-", "_")] or own[:1]
            if failure := inspection.failed_import(python, main, pin.is_isolated, variables):
                raise UnbuildableError(f"{addition.label} is installed, but {failure}. {_advice(base)}")
    (folder / ADDED_MODULES).write_text("\n".join(modules))
    description["id"] = short_hash(base.id, pin.key, inventory.versions([site]))
    description["commit"] = pin.commit or description["commit"]
    origin = inventory.origin_of(pin) if pin.is_isolated else base.origin
    packages = base.packages | own_versions
    return Build(pin=pin, installation=base.installation, packages=packages, origin=origin, **description)


def _advice(base: Build) -> str:
    advice = "Add what it lacks with --with, or choose a version that fits the build."
    if base.origin == Origin.CONDA_FORGE:
        advice += f" A package that is compiled against the index's wheel needs {FROM_INDEX}{base.pin.source}."
    return advice


def _top_level(distribution: importlib.metadata.Distribution) -> list[str]:
    """The names that it gives to `import`, the public ones first. Its tests and docs are none of them."""
    names = set()
    for path in distribution.files or ():
        if path.suffix in (".py", ".so"):
            names.add(path.parts[0].partition(".")[0])
    names -= {*TEST_FOLDERS, "docs", "examples", "setup", "conftest"}
    return sorted(filter(str.isidentifier, names), key=lambda name: (name.startswith("_"), name))
