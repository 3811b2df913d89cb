"""The builds between two environments: each changes one more package, so that a bisection can name the one to blame."""

from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from opwatch.builds import inventory, pins
from opwatch.builds.additions.addition import Addition
from opwatch.builds.build import Build, Pin
from opwatch.errors import UnbuildableError
from opwatch.packages import installer


class PackageChange(NamedTuple):
    build: Pin  # which has this change, and all those before it
    words: str  # what is new in it, as --with or a BUILD would name it


class _Choice(NamedTuple):
    """What an environment says about one package."""

    addition: Addition | None
    constraints: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str | None, tuple[str, ...]]:
        """A package's constraints have had their effect once it has a version of its own."""
        return (self.addition.key, ()) if self.addition else (None, self.constraints)

    @property
    def words(self) -> str:
        return self.addition.source if self.addition else " and ".join(self.constraints)


def between_environments(good: Pin, bad: Pin) -> list[PackageChange]:
    """The last is `bad`. If only one requirement differs, they are its releases. Empty if no added package differs."""
    present, wanted, nothing = _choices(good), _choices(bad), _Choice(None)
    differing = [name for name in wanted | present if present.get(name, nothing).key != wanted.get(name, nothing).key]
    have_one_base = (good.base or good).key == (bad.base or bad).key
    if not differing:
        return [PackageChange(bad, f"the indexes and constraints of {bad.name}")] if have_one_base and bad.file else []

    def mixed(choices: dict[str, _Choice]) -> Pin:
        constraints = tuple(line for each in choices.values() for line in each.constraints)
        described = bad.model_copy(update={"constraints": constraints, "indexes": _indexes_of_both(good, bad)})
        return described.with_additions([each.addition for each in choices.values() if each.addition])

    changes = []
    if not have_one_base:
        changes.append(PackageChange(mixed(present), (bad.base or bad).name))
    elif len(differing) == 1:
        older, newer = (side.get(differing[0], nothing).addition for side in (present, wanted))
        for release in _releases(older, newer, bad):
            changes.append(PackageChange(mixed(present | {release.name: _Choice(release)}), release.source))
    for name in differing:
        present[name] = wanted.get(name, nothing)
        changes.append(PackageChange(mixed(present), present[name].words or f"leaving out {name}"))
    return [*changes[:-1], PackageChange(bad, changes[-1].words)]


def _indexes_of_both(good: Pin, bad: Pin) -> tuple[tuple[str, str], ...]:
    """The good one's only add to the bad one's, and shut none of them out."""
    more = [each for each in good.indexes if each not in bad.indexes and each[0] != "no-index"]
    return (*bad.indexes, *(("extra-index-url" if kind == "index-url" else kind, place) for kind, place in more))


def _choices(environment: Pin) -> dict[str, _Choice]:
    """By the package's name."""
    choices = {each.name: _Choice(each) for each in environment.additions}
    for line in environment.constraints:
        name: str = canonicalize_name(Requirement(line).name)
        known = choices.get(name, _Choice(None))
        choices[name] = known._replace(constraints=(*known.constraints, line))
    return choices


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
