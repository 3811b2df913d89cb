"""A build: as pinned before it exists, and as found by asking it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from opwatch.builds import contents
from opwatch.builds.additions.addition import Addition
from opwatch.builds.installation import Installation
from opwatch.builds.source.git import Remote
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import InputError
from opwatch.frameworks import known
from opwatch.frameworks.framework import Framework, Origin, Reported
from opwatch.identity import short_hash
from opwatch.probe import imports


class Pin(BaseModel, frozen=True):
    """Exactly which build is meant. `source` is a BUILD argument that names it, and holds no credentials."""

    kind: Literal["requirement", "wheel", "url", "interpreter", "commit", "checkout", "environment"]
    source: str
    key: str  # equal keys mean the same build
    framework: str = known.DEFAULT.name
    # For builds from source. A checkout that its owner compiled has no recipe.
    remote: Remote | None = None
    commit: str | None = None
    inputs: str | None = None  # a hash of the files that the build depends on
    recipe: Recipe | None = None
    # For an interpreter: a hash of its framework alone. Stored pins that lack it have that hash as their key.
    framework_key: str | None = None
    # For an environment: a build with packages on top. Its source is that of its package, its file or else its base.
    base: "Pin | None" = None
    additions: tuple[Addition, ...] = ()
    # For one from a requirements file, whose base is plain Python.
    file: str | None = None
    constraints: tuple[str, ...] = ()
    indexes: tuple[tuple[str, str], ...] = ()

    def with_additions(self, additions: Sequence[Addition]) -> "Pin":
        """The same base, with these packages in place of any that it had."""
        base = self.base or self
        if not additions:
            return base
        keys = sorted(each.key for each in additions)
        own = self if self.file else base
        fields = {
            "kind": "environment",
            "base": base,
            "additions": tuple(additions),
            "key": short_hash(base.key, keys, own.framework, own.constraints, own.indexes, length=16),
        }
        if package := next((each for each in additions if each.named_by == "build"), None):
            fields |= {"source": package.source, "remote": package.remote, "commit": package.commit}
        return own.model_copy(update=fields)

    @property
    def package(self) -> Addition | None:
        """The package that was named as the BUILD."""
        return next((each for each in self.additions if each.named_by == "build"), None)

    @property
    def added_arguments(self) -> list[str]:
        """What --with must name beside `source`, to mean this build."""
        arguments = [each.source for each in self.additions if each.named_by == "flag"]
        if self.package and self.base and self.framework != known.PLAIN.name:
            arguments.insert(0, self.base.source)
        return arguments

    @property
    def is_isolated(self) -> bool:
        """False for a user's own interpreter, also with packages on top."""
        return (self.base or self).kind != "interpreter"

    def made_by(self, recipe: Recipe | None) -> "Pin":
        """The same sources, compiled another way."""
        if self.base:
            return self.base.made_by(recipe).with_additions(self.additions)
        key = short_hash(self.inputs, recipe and recipe.asked(), length=16)
        return self.model_copy(update={"recipe": recipe, "key": key})

    def like(self, other: "Pin") -> "Pin":
        """By the other's recipe, if both are compiled: only builds of one recipe are comparable."""
        return self.made_by(other.recipe) if self.recipe and other.recipe else self

    def require_key(self, present: str | None) -> None:
        """Fails unless what `source` names now has this pin's key."""
        if present != self.key:
            advice = "Restore its packages" if self.kind == "interpreter" else "Restore it"
            raise InputError(f"{self.source} is no longer the build that was planned. {advice}, or start a new run.")

    @property
    def name(self) -> str:
        own = self.commit[:12] if self.commit else self.source
        added = [each.label for each in self.additions if each.named_by == "flag"]
        return f"{own} with {' and '.join(added)}" if added else own


class Build(BaseModel, frozen=True):
    pin: Pin
    id: str
    python: str
    library: str  # the one with its operators, as it loads it
    version: str
    commit: str | None
    features: list[str] | None  # None if it is too old to say
    libraries: list[str]
    python_version: str
    numpy_version: str
    operators: list[str]  # as cases name them
    registry: dict[str, list[str]]  # each distinct operator, with all its registered names
    variables: dict[str, str] = Field(default_factory=dict)  # the environment that its processes get besides
    installation: Installation | None = None  # for an interpreter, whose owner can change it at any time
    packages: dict[str, str] = Field(default_factory=dict)  # the version of each, by its name
    origin: Origin | None = None

    @property
    def framework(self) -> Framework:
        return known.FRAMEWORKS[self.pin.framework]

    @property
    def flavor(self) -> str:
        return self.flavor_on("cpu")

    def flavor_on(self, ctx: str) -> str:
        return self.pin.recipe.flavor if self.pin.recipe else self.framework.traits(self._reported, ctx != "cpu").flavor

    @property
    def has_cuda(self) -> bool:
        return self.framework.traits(self._reported, on_gpu=True).has_cuda

    @property
    def cuda(self) -> str | None:
        """The version of the CUDA runtime that it loads."""
        return self.framework.traits(self._reported, on_gpu=True).cuda

    @property
    def _reported(self) -> Reported:
        return Reported(self.features, self.libraries)

    @property
    def revision(self) -> str:
        """What the flavors of one commit have in common. Many releases don't record their commit."""
        return self.commit or (self.pin.package.label if self.pin.package else self.version)

    @property
    def added_modules(self) -> set[str]:
        """The top-level modules that a workload gets from this build, whatever lies beside it."""
        return set(imports.added_modules(str(Path(self.python).parents[1]))) if self.pin.additions else set()

    def knows(self, op: str) -> bool:
        name = op.removeprefix("_internal.")
        return name in self.operators or any(name in names for names in self.registry.values())

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return self.model_copy(update={"variables": {**self.variables, **variables}})

    def is_unchanged(self) -> bool:
        """False if anything was installed, removed or edited in an interpreter since it was pinned."""
        own = self.pin.base or self.pin
        return not self.installation or interpreter_id(own.framework_key, self.installation) == own.key

    def prove_flavor(self, flavor: str) -> None:
        if advice := self.framework.objection(self._reported, flavor):
            observed = self.framework.traits(self._reported, on_gpu=False).flavor
            raise InputError(
                f"{self.pin.source} is a {observed} build, not {flavor}. "
                + ("Check --flavor, and the flavor's options in the settings." if self.pin.inputs else advice)
            )


def interpreter_id(framework_key: str | None, installation: Installation) -> str:
    return short_hash(framework_key, installation.digest())


def content_id(description: dict[str, Any]) -> str:
    """A hash of the framework's own code, wherever it is installed."""
    package = Path(description["package"])
    files = {str(path.relative_to(package)): path for pattern in ("*.py", "*.so*") for path in package.rglob(pattern)}
    outside = (description["library"], *description["other_code"])  # as a checkout's library is, or conda's MKL
    files.update((Path(path).name, Path(path)) for path in outside if path)
    present = {name: str(path) for name, path in files.items() if path.is_file()}
    found = contents.hashes(present.values(), f"framework {package}")
    return short_hash({name: found[path] for name, path in present.items()})
