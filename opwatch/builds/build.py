"""A build: as pinned before it exists, and as found by asking it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from opwatch.errors import InputError
from opwatch.identity import short_hash


class Pin(BaseModel, frozen=True):
    """Exactly which build is meant. `source` is a BUILD argument that names it, and holds no credentials."""

    kind: Literal["requirement", "wheel", "url", "interpreter"]
    source: str
    key: str  # equal keys mean the same build


class Build(BaseModel, frozen=True):
    pin: Pin
    id: str
    python: str
    version: str
    commit: str | None
    features: list[str] | None  # None before 1.5, which cannot say
    libraries: list[str]
    python_version: str
    numpy_version: str
    operators: list[str]  # as cases name them
    registry: dict[str, list[str]]  # each distinct operator, with all its registered names
    variables: dict[str, str] = Field(default_factory=dict)  # the environment that its processes get besides

    @property
    def flavor(self) -> str:
        if self.features is None:
            mkl = any(name.startswith("libmkldnn") for name in self.libraries)
        else:
            mkl = bool({"MKLDNN", "ONEDNN"} & set(self.features))
        if self.has_cuda:
            return "cuda"
        return "mkl" if mkl else "native"

    @property
    def has_cuda(self) -> bool:
        return "CUDA" in (self.features or ())

    @property
    def revision(self) -> str:
        """What the flavors of one commit have in common. Wheels after 1.7 don't record their commit."""
        return self.commit or self.version

    def knows(self, op: str) -> bool:
        name = op.removeprefix("_internal.")
        return name in self.operators or any(name in names for names in self.registry.values())

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return self.model_copy(update={"variables": {**self.variables, **variables}})

    def prove_flavor(self, flavor: str) -> None:
        if self.flavor != flavor:
            raise InputError(
                f"{self.pin.source} is a {self.flavor} build, not {flavor}. Name a {flavor} build: up to 1.6, mkl is "
                "mxnet-mkl and native is mxnet; from 1.7, mkl is mxnet and native is mxnet-native."
            )


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_id(description: dict[str, Any]) -> str:
    """A hash of the code that a build runs, wherever it is installed."""
    package = Path(description["package"])
    files = {str(path.relative_to(package)): path for pattern in ("*.py", "*.so*") for path in package.rglob(pattern)}
    files["libmxnet.so"] = Path(description["library"])  # a checkout keeps it outside the package
    files.update((Path(path).name, Path(path)) for path in description["customizations"] if path)
    return short_hash({name: file_hash(path) for name, path in files.items() if path.is_file()})
