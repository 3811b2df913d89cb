"""The builds between two environments: each changes one more package, so that a bisection can name the one to blame."""

from typing import NamedTuple

from packaging.version import Version

from opwatch.builds import inventory, pins
from opwatch.builds.additions.addition import Addition
from opwatch.builds.build import Build, Pin
from opwatch.errors import UnbuildableError
from opwatch.packages import installer


class PackageChange(NamedTuple):
    build: Pin  # which has this change, and all those before it
    words: str  # what is new in it, as --with or a BUILD would name it


def between_environments(good: Pin, bad: Pin) -> list[PackageChange]:
    """The last is `bad`. If only one requirement differs, they are its releases. Empty if no added package differs."""
    present, wanted = ({each.name: each for each in pin.additions} for pin in (good, bad))
    keys = [{name: each.key for name, each in side.items()} for side in (present, wanted)]
    differing = [name for name in {**wanted, **present} if keys[0].get(name) != keys[1].get(name)]
    if not differing:
        return []
    changes = []
    if (good.base or good).key != (bad.base or bad).key:
        changes.append(PackageChange(bad.with_additions(good.additions), (bad.base or bad).name))
    elif len(differing) == 1:
        for release in _releases(present.get(differing[0]), wanted.get(differing[0]), bad):
            changes.append(
                PackageChange(bad.with_additions([*{**present, release.name: release}.values()]), release.source)
            )
    for name in differing:
        if name in wanted:
            present[name] = wanted[name]
        else:
            del present[name]
        words = wanted[name].source if name in wanted else f"leaving out {name}"
        changes.append(PackageChange(bad.with_additions(list(present.values())), words))
    return [*changes[:-1], PackageChange(bad, changes[-1].words)]


def between_interpreters(good: Build, bad: Build) -> list[PackageChange]:
    """The index's releases of the bad one's packages are laid over the good one, which itself stays as it is.

    The last step is to the bad one, and has what no such package can carry: its framework, its Python, or an edit.
    """
    changes: list[PackageChange] = []
    for name, version in sorted(inventory.versions(inventory.site_folders(bad)).items()):
        differs = version != good.packages.get(name) and not bad.framework.owns_package(name)
        if differs and _is_released(f"{name}=={version}"):
            addition = Addition(kind="requirement", name=name, place=f"=={version}")
            earlier = changes[-1].build.additions if changes else ()
            changes.append(PackageChange(good.pin.with_additions([*earlier, addition]), addition.source))
    return [*changes, PackageChange(bad.pin, f"the rest of {bad.pin.name}")] if changes else []


def _releases(older: Addition | None, newer: Addition | None, within: Pin) -> list[Addition]:
    """Those between the two, oldest first."""
    if not (older and newer and older.version and newer.version) or Version(older.version) > Version(newer.version):
        return []
    found = pins.versions_between(
        newer.name, older.version, newer.version, lambda wanted: installer.resolve(wanted, within.indexes)
    )
    return [newer.model_copy(update={"place": each.removeprefix(newer.name), "hashes": ()}) for each in found]


def _is_released(requirement: str) -> bool:
    try:
        installer.resolve(requirement)
    except UnbuildableError:
        return False
    return True
