"""From a BUILD argument to the exact build that it means."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from opwatch.builds import arguments, downloads
from opwatch.builds.build import Pin
from opwatch.builds.cache import environments
from opwatch.builds.contents import file_hash
from opwatch.builds.source import checkouts, git
from opwatch.builds.source.recipe import Recipe
from opwatch.builds.source.repository import Repository
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.frameworks.compiling import Recipes
from opwatch.frameworks.framework import FROM_INDEX, Framework
from opwatch.identity import short_hash

MAX_RELEASES = 200
_FORMS = (
    "Give a requirement such as mxnet-mkl==1.6.0, torch==2.7.0 or pypi:torch==2.7.0, a wheel's path or URL, "
    "git+URL@REF, a checkout, a requirements file, or the path of a Python. Other packages are added with --with."
)


def pin(text: str, folder: Path, recipe: Recipe | None = None, tokens: Mapping[str, str] | None = None) -> Pin:
    """Pin a BUILD, and fail here if it doesn't exist.

    A relative path starts at `folder`. `recipe` has the flavor, and `tokens` has private repositories' token_env.
    """
    flavor, path = recipe.flavor if recipe else None, arguments.path_of(text, folder)
    framework = arguments.framework_of([text], folder, flavor)
    if text.startswith("git+") or framework.is_checkout(path):
        require_recipes(framework, text)
    if text.startswith("git+"):
        address, _, ref = text.removeprefix("git+").rpartition("@")
        if not address or ":" in ref or re.fullmatch(r"\w+://[^/]*", address):  # the @ is a login's
            raise InputError("A build from git needs a ref. Write it as git+URL@REF.")
        repository = Repository(git.remote(address, folder, (tokens or {}).get(address, "")))
        if recipe is None:
            raise InputError(f"{text} has to be compiled. Say in which flavor, with --flavor.")
        return pin_commit(repository, repository.resolve(ref), recipe)
    if re.match(r"https?://", text, re.IGNORECASE):
        key = downloads.fetch(text).parent.name
        return Pin(kind="url", source=downloads.public(text), key=key, framework=framework.name)
    if "://" in text and not text.startswith("file://"):
        raise InputError(f"Cannot build from {downloads.public(text)}. {_FORMS}")
    if keyed := re.fullmatch(r"(.*\.whl)#([0-9a-f]{16})", text, re.IGNORECASE):
        return _pin_wheel_by_content(folder / keyed[1], keyed[2].lower(), framework)
    if text.lower().endswith(".whl"):
        if not path.is_file():
            raise InputError(f"There is no wheel at {path}. Check the path.")
        return Pin(kind="wheel", source=str(path), key=file_hash(path)[:16], framework=framework.name)
    if framework.is_checkout(path):
        return _pin_checkout(path, recipe, framework.required_recipes())
    if "/" in text:
        if not (python := arguments.interpreter_in(path)).is_file():
            raise InputError(f"There is no Python interpreter at {path}. {_FORMS}")
        return environments.adopt(str(python), framework).pin
    return _pin_requirement(text, framework, flavor)


def require_recipes(framework: Framework, sources: str) -> None:
    if not framework.has_recipes:
        raise InputError(
            f"{arguments.shown(sources)} has sources of {framework.title}, which opwatch does not compile. Build a "
            "wheel first, and name that."
        )


def portable(build: Pin) -> str:
    """A BUILD argument for other hosts, where a wheel's path would mean nothing."""
    return f"{Path(build.source).name}#{build.key}" if build.kind == "wheel" else build.source


def _pin_wheel_by_content(path: Path, key: str, framework: Framework) -> Pin:
    wanted = Pin(kind="wheel", source=str(path.absolute()), key=key, framework=framework.name)
    if environments.holds(wanted) or (path.is_file() and file_hash(path).startswith(key)):
        return wanted
    lacking = "is another wheel of that name" if path.is_file() else "does not exist"
    raise InputError(f"{path} {lacking}. Put the wheel whose SHA-256 starts with {key} there.")


def pin_commit(repository: Repository, commit: str, recipe: Recipe) -> Pin:
    remote = repository.remote
    address = f"file://{remote.url}" if remote.is_local else remote.url
    source = f"git+{address}@{commit[:12]}"
    inputs = repository.inputs(commit, recipe.book.is_input)
    unmade = Pin(kind="commit", source=source, key="", remote=remote, commit=commit, inputs=inputs)
    return unmade.made_by(recipe)


def releases_between(oldest: Pin, newest: Pin) -> list[Pin]:
    """The index's releases of one package that lie between two of them, oldest first."""
    (name, _, first), (other, _, last) = (each.source.partition("==") for each in (oldest, newest))
    if {oldest.kind, newest.kind} != {"requirement"} or name != other:
        return []
    if Version(first) >= Version(last):
        raise InputError(f"{oldest.source} is not older than {newest.source}. Give the older release as --good.")
    framework = known.FRAMEWORKS[oldest.framework]
    return [of_requirement(exact, framework) for exact in versions_between(name, first, last, framework.resolve)]


def versions_between(name: str, first: str, last: str, resolve: Callable[[str], str]) -> list[str]:
    """Each as `name==version`, oldest first. `resolve` gives the newest that fits a requirement."""
    found: list[str] = []
    first, last = Version(first).public, Version(last).public  # a range cannot end in +cpu
    while len(found) < MAX_RELEASES and first != last:
        exact = resolve(f"{name}>={first},<{last}")
        last = Version(exact.partition("==")[2]).public
        if Version(last) == Version(first):
            break
        found.insert(0, exact)
    return found


class NotCompiledError(InputError):
    pass


def _pin_checkout(checkout: Path, recipe: Recipe | None, book: Recipes) -> Pin:
    if recipe is None:
        advice = "Compile it, or pass --flavor to have it compiled in the cache."
        if not (library := checkouts.own_library(checkout, book)):
            raise NotCompiledError(f"{checkout} has no {book.library} in {' or '.join(book.outputs)}. {advice}")
        if edited := checkouts.edited_since(checkout, book, library):
            raise NotCompiledError(f"{edited} is newer than {library}, which would not show that edit. {advice}")
    inputs = checkouts.inputs(checkout, book, compiled=recipe is None)
    return Pin(kind="checkout", source=str(checkout), key="", inputs=inputs).made_by(recipe)


def _pin_requirement(text: str, framework: Framework, flavor: str | None) -> Pin:
    try:
        requirement = Requirement(text.strip().removeprefix(FROM_INDEX))
    except InvalidRequirement:
        raise InputError(f"{text!r} is not a build. {_FORMS}") from None
    if not framework.owns_package(canonicalize_name(requirement.name)):
        others = " or ".join(each.title for each in known.WITH_OPERATORS if each != known.DEFAULT)
        raise InputError(f"{text!r} does not name an {known.DEFAULT.title} package, nor {others}. {_FORMS}")
    if text.strip().startswith(FROM_INDEX):
        wanted = framework.on_index(requirement)
    else:
        wanted = framework.requirement(requirement, flavor)
    exact = wanted if environments.holds(of_requirement(wanted, framework)) else framework.resolve(wanted)
    return of_requirement(exact, framework)


def of_requirement(requirement: str, framework: Framework) -> Pin:
    return Pin(kind="requirement", source=requirement, key=short_hash(requirement, length=16), framework=framework.name)
