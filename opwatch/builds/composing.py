"""From a BUILD and the packages that are to be added to it, to the exact environment that they mean.

A BUILD is a framework's own, which pins.py pins; or a requirements file; or a package of one's own.
"""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion

from opwatch.builds import arguments, inventory, nightlies, pins
from opwatch.builds.additions import layer, naming, projects, requirements_file
from opwatch.builds.additions.addition import Addition
from opwatch.builds.additions.naming import GitPlace, Named
from opwatch.builds.additions.projects import Project
from opwatch.builds.build import Pin
from opwatch.builds.cache import environments
from opwatch.builds.source.recipe import Recipe
from opwatch.builds.source.repository import Repository, is_pull_request
from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks import known
from opwatch.frameworks.framework import FROM_INDEX, Framework, Origin
from opwatch.packages import installer
from opwatch.progress import say


class Wanted(NamedTuple):
    """Packages to add, as one flag or one setting names them. Of two with one name, that of the later group counts."""

    texts: Sequence[str]
    folder: Path  # where a relative path starts
    is_default: bool = False  # it also serves other builds, so a framework in it is only for those that have none


class _Base(NamedTuple):
    """The framework that --with chooses for a package."""

    text: str
    wanted: Wanted


def pin(text: str, folder: Path, recipe: Recipe | None, tokens: Mapping[str, str], added: Sequence[Wanted] = ()) -> Pin:
    """Pin a BUILD with its added packages, and fail here if one doesn't exist. The arguments are as for `pins.pin`."""
    text = nightlies.expanded(text, folder)
    if package := _own_package(text, folder, recipe.flavor if recipe else None, tokens):
        return _with_package(package, recipe, tokens, added)
    chosen, additions = _read(added, tokens)
    if chosen and not chosen.wanted.is_default:
        raise InputError(
            f"{arguments.shown(chosen.text)} is a framework, and {arguments.shown(text)} has its own. Name it as the "
            "build. --with chooses the framework only for a package of yours."
        )
    if is_requirements_file(text):
        return _of_file(arguments.path_of(text, folder), recipe, tokens, additions)
    base = pins.pin(text, folder, recipe, tokens)
    return settled(base.with_additions(additions)) if additions else base


def pin_commit(place: GitPlace, recipe: Recipe, tokens: Mapping[str, str], added: Sequence[Wanted] = ()) -> Pin:
    """Of a framework's sources, or of a package. The place's ref is a commit."""
    repository, commit = place.repository, place.ref
    package = naming.of_commit(place, commit)
    if _is_own(package, recipe.flavor):
        return _with_package(package, recipe, tokens, added)
    pins.require_recipes(known.of_flavor(recipe.flavor), repository.remote.url)
    base, additions = pins.pin_commit(repository, commit, recipe), _read(added, tokens)[1]
    return settled(base.with_additions(additions)) if additions else base


def another_commit(like: Pin, repository: Repository, commit: str) -> Pin:
    """The same build, but for its commit. A package keeps its framework for as long as that fits it."""
    if not (like.package and like.base):
        assert like.recipe
        return pins.pin_commit(repository, commit, like.recipe).with_additions(like.additions)
    own, project = naming.of_commit(GitPlace(repository, commit, like.package.subdirectory), commit)
    base, framework = like.base, known.FRAMEWORKS[like.framework]
    need = project.need_of(framework) if project else None
    name, _, version = base.source.partition("==")
    if need and base.kind == "requirement" and not need.specifier.contains(version, prereleases=True):
        with contextlib.suppress(InputError):  # it then fails to install, and a bisection skips it
            base = pins.pin(f"{name}{need.specifier}", Path())
    own = own.model_copy(update={"named_by": "build", "extras": like.package.extras})
    return base.with_additions([own, *(each for each in like.additions if each != like.package)])


def framework_of(
    texts: Iterable[str], folder: Path, flavor: str | None, tokens: Mapping[str, str], added: Sequence[Wanted] = ()
) -> Framework:
    """The one that all these BUILDs and the flavor belong to. A package's is the one that it depends on."""
    texts, told = list(texts), {}
    for text in texts:
        if is_requirements_file(text):
            told[text] = _framework_among(requirements_file.read(arguments.path_of(text, folder), tokens).packages)
        elif (package := _own_package(nightlies.expanded(text, folder), folder, flavor, tokens)) and package.project:
            if chosen := _chosen_base(added):
                told[text] = arguments.framework_of([chosen.text], chosen.wanted.folder, flavor)
            else:
                told[text] = package.project.framework
    return arguments.framework_of(texts, folder, flavor, told)


def all_as_merged(
    text: str, added: Sequence[Wanted], others: Sequence[str], tokens: Mapping[str, str]
) -> tuple[str, list[Wanted]]:
    """A BUILD and its added packages, with each pull request among them merged."""
    merged = [
        wanted._replace(texts=[_as_merged(each, others, wanted.folder, tokens) for each in wanted.texts])
        for wanted in added
    ]
    return _as_merged(text, others, Path.cwd(), tokens), merged


def _as_merged(text: str, others: Iterable[str], folder: Path, tokens: Mapping[str, str]) -> str:
    """A pull request as merged into whichever of `others` is a commit of its repository. Any other text stays.

    By itself it would lack what its base has gained since they parted, and be blamed for that.
    """
    if not text.startswith("git+") or not is_pull_request((place := naming.git_place(text, folder, tokens)).ref):
        return text
    for other in (naming.git_place(each, folder, tokens) for each in others if each.startswith("git+")):
        if other.repository.remote == place.repository.remote and not is_pull_request(other.ref):
            base, head = place.repository.resolve(other.ref), place.repository.resolve(place.ref)
            say(f"Judging {place.ref} ({head[:12]}) as merged into {base[:12]}")
            return place.at(place.repository.merged(base, head))
    return text


def is_requirements_file(text: str) -> bool:
    return text.lower().endswith(".txt") and "://" not in text


def require_like_origins(*builds: Pin) -> None:
    """For runs whose alarms are blamed on the code. What is in an interpreter is its owner's choice."""
    origins = {inventory.origin_of(each): each for each in builds}
    origins.pop(Origin.INTERPRETER, None)
    if (conda := origins.pop(Origin.CONDA_FORGE, None)) and origins:
        other = next(iter(origins.values()))
        release = (conda.base or conda).source
        raise InputError(
            f"{conda.name} is conda-forge's build, and {other.name} is not. Their compilers and libraries differ, so "
            f"a slowdown could not be blamed on the code. Write {FROM_INDEX}{release} for the package index's wheel, "
            "or name another wheel. `opwatch compare` takes any two."
        )


def settled(unsettled: Pin) -> Pin:
    """With one version for each requirement: the newest that fits the framework and the others."""
    requirements = [each for each in unsettled.additions if each.kind == "requirement"]
    if not requirements or (all(each.version for each in requirements) and environments.holds(unsettled)):
        return unsettled
    framework = known.FRAMEWORKS[unsettled.framework]
    texts, version = [each.source for each in requirements], _framework_version(unsettled)
    base = unsettled.base or unsettled
    python = installer.python_for(base.source)
    if base.kind == "interpreter":
        own = environments.obtain(base)
        python, version = own.python, version or framework.version_for_packages(own.version)
    limits = layer.limits(framework, version, requirements)
    is_among_them = any(framework.owns_package(each.name) for each in requirements)
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        left_out, beside = [], ""
        if framework != known.PLAIN and not is_among_them:
            beside = f"{framework.title} {version or ''}".strip()
            try:
                texts.append(layer.stand_in(Path(folder), framework.name, version or ""))
            except InvalidVersion:  # only the build can tell it
                left_out.append(framework.name)
        constraints = [*unsettled.constraints, *limits]
        locked = installer.lock(texts, constraints, unsettled.indexes, python=python, left_out=left_out, beside=beside)
    exact = []
    for each in unsettled.additions:
        if each.kind == "requirement" and not each.version:
            each = each.model_copy(update={"place": locked[each.name].removeprefix(each.name)})
        exact.append(each)
    return unsettled.with_additions(exact)


def _framework_version(environment: Pin) -> str | None:
    """As far as its name tells it."""
    framework = known.FRAMEWORKS[environment.framework]
    for each in environment.additions:
        if framework.owns_package(each.name):
            return each.version
    base = environment.base or environment
    found = re.search(r"==(.+)|-(\d[^-/]*)-[^/]*\.whl$", base.source) if base.kind != "interpreter" else None
    return (found[1] or found[2]).replace("%2B", "+") if found else None


def _own_package(text: str, folder: Path, flavor: str | None, tokens: Mapping[str, str]) -> Named | None:
    """None unless the BUILD is a commit, a folder or a wheel of a package that is no framework."""
    named_like = arguments.named_like(text)
    is_wheel = re.search(r"^https?://|\.whl$", text, re.IGNORECASE)
    if text.startswith("git+"):
        may_be_own = not named_like or named_like.has_recipes  # mxnet-tools may be a package; pytorch is not
    elif is_wheel:
        may_be_own = not named_like and ("://" in text or arguments.path_of(text, folder).is_file())
    else:
        path = arguments.path_of(re.sub(r"\[[^/]*\]$", "", text), folder)
        project = projects.in_folder(path) if path.is_dir() and not arguments.interpreter_in(path).is_file() else None
        may_be_own = bool(project and project.is_package and not project.sources_of)
        text = text if naming.is_place(text) else f"./{text}"
    package = naming.named(text, folder, tokens) if may_be_own else None
    return package if package and _is_own(package, flavor) else None


def _is_own(package: Named, flavor: str | None) -> bool:
    """Sources that tell nothing are taken for the framework's, if the flavor is one that is compiled."""
    project = package.project
    if not project or project.sources_of:
        return False
    if not project.is_package and not (flavor and known.of_flavor(flavor).has_recipes):
        raise UnbuildableError(
            f"{package.addition.place} has neither a pyproject.toml nor a setup.py, and is no framework's sources. "
            "Check the ref. For a package inside a folder, add #subdirectory=FOLDER."
        )
    return project.is_package


def _with_package(package: Named, recipe: Recipe | None, tokens: Mapping[str, str], added: Sequence[Wanted]) -> Pin:
    chosen, additions = _read(added, tokens)
    own, project = package.addition.model_copy(update={"named_by": "build"}), package.project or Project(None, [])
    if any(each.name == own.name for each in additions):
        raise InputError(f"{own.name} is the build itself, and --with names it too. Leave it out there.")
    framework = known.of_flavor(recipe.flavor) if recipe else project.framework
    if chosen:
        base = pins.pin(chosen.text, chosen.wanted.folder, recipe, tokens)
    elif framework == known.PLAIN:
        base = _plain_python()
    else:
        base = pins.pin(FROM_INDEX + str(project.need_of(framework) or framework.name).partition(";")[0], Path())
    return settled(base.with_additions([own, *additions]))


def _of_file(path: Path, recipe: Recipe | None, tokens: Mapping[str, str], more: list[Addition]) -> Pin:
    listed = requirements_file.read(path, tokens)
    packages = listed.packages | {each.name: each for each in more}
    framework = _framework_among(packages)
    if framework == known.PLAIN and recipe:
        framework = known.of_flavor(recipe.flavor)  # it may come as a dependency
    described = {
        "source": str(path),
        "file": str(path),
        "framework": framework.name,
        "constraints": tuple(listed.constraints),
        "indexes": tuple(listed.indexes),
    }
    empty = _plain_python().model_copy(update={"base": _plain_python(), **described})
    return settled(empty.with_additions(list(packages.values())))


def _plain_python() -> Pin:
    return pins.of_requirement(known.PLAIN.resolve(known.PLAIN.name), known.PLAIN)


def _framework_among(names: Iterable[str]) -> Framework:
    return next(filter(None, map(known.of_package, names)), known.PLAIN)


def _read(added: Sequence[Wanted], tokens: Mapping[str, str]) -> tuple[_Base | None, list[Addition]]:
    by_name: dict[str, Addition] = {}
    for wanted in added:
        group: dict[str, Addition] = {}
        for text in wanted.texts:
            if _is_framework(text, wanted.folder) or not (found := naming.named(text, wanted.folder, tokens)):
                continue
            if group.setdefault(found.addition.name, found.addition).key != found.addition.key:
                raise InputError(f"{found.addition.name} is added twice, and only one can count. Remove one.")
        by_name |= group
    return _chosen_base(added), list(by_name.values())


def _chosen_base(added: Sequence[Wanted]) -> _Base | None:
    chosen = None
    for wanted in added:
        texts = list(dict.fromkeys(text for text in wanted.texts if _is_framework(text, wanted.folder)))
        if len(texts) > 1:
            raise InputError(f"{' and '.join(map(arguments.shown, texts))} are each a framework. Add only one.")
        if texts:
            chosen = _Base(texts[0], wanted)
    return chosen


def _is_framework(text: str, folder: Path) -> bool:
    """Whether a text that was given as a package is a framework's BUILD: a release, a wheel, sources or a Python."""
    if arguments.is_wheel_or_commit(text) or not naming.is_place(text):
        return arguments.named_like(text) is not None
    path = arguments.path_of(text, folder)
    is_python = arguments.interpreter_in(path).is_file() and os.access(arguments.interpreter_in(path), os.X_OK)
    return is_python or any(each.is_checkout(path) for each in known.WITH_OPERATORS)
