"""All that opwatch needs to know of a framework to compile it with CMake. builds/source/ does the compiling."""

import fnmatch
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel


class Toolkit(BaseModel):
    """NVIDIA's installer of one version of CUDA."""

    url: str
    sha256: str


class Requirements(NamedTuple):
    """What compiling a flavor takes, whatever the version of the sources."""

    cuda: str | None
    toolkit: Toolkit | None  # None if only a host can supply that CUDA
    max_gcc: int | None
    needs_host_tools: bool  # whether the pinned toolchain lacks something that the flavor or its options ask for
    gb_a_job: int  # the memory that its largest files take
    rules_id: str  # a hash of all that the framework's choices depend on, besides the sources and the settings
    packages_id: str  # a hash of every package that the pinned toolchain may have for it


class Choices(NamedTuple):
    """What a flavor and its options come to for one version of the sources."""

    options: dict[str, str]  # for CMake
    prelude: str  # CMake code that runs at the end of the sources' project()
    packages: list[str]  # conda-forge's, for the pinned toolchain
    unneeded_submodules: list[str]  # patterns of their paths
    functions: dict[str, str]  # by option, a function that some library on the link's command line must have
    least_cudnn: int  # the CUDNN_VERSION that the sources insist on, or 0

    def leaves_out(self, submodule: str) -> bool:
        return any(fnmatch.fnmatch(submodule, pattern) for pattern in self.unneeded_submodules)


class Recipes(ABC):
    """Paths start at the top of the sources."""

    target: str  # the name of the CMake project, and of its target that makes only the library
    library: str  # that library's file name
    own_code: str  # the folder of that library's sources
    package: str  # the folder of the Python package
    package_extras: Sequence[str]  # files that a wheel has in its package too, under the same paths
    outputs: Sequence[str]  # the folders, each with a final slash, in which a developer's own build leaves the library
    opened_later: Mapping[str, str]  # by pattern of a library's name, those that it opens from its folder as it runs

    @abstractmethod
    def is_input(self, path: str) -> bool:
        """Whether a change to that file makes a new build."""

    @abstractmethod
    def requirements(self, flavor: str, options: Mapping[str, str]) -> Requirements:
        """`options` are the settings' own."""

    @abstractmethod
    def choices(self, flavor: str, options: Mapping[str, str], source: Path, host_tools: bool) -> Choices:
        """Fails if these sources cannot be compiled in that flavor."""

    @abstractmethod
    def unmet(self, choices: Choices, features: Collection[str]) -> list[str]:
        """The options that a compiled library's features contradict, each as NAME=VALUE."""

    @abstractmethod
    def variables(self, library: Path, has_cuda: bool) -> dict[str, str]:
        """The environment in which the package loads that library, on this host as it is now."""


def dotted(cudnn: int) -> str:
    """A CUDNN_VERSION as people write it. From version 9 on, the number has one more digit."""
    major, rest = divmod(cudnn, 10_000 if cudnn >= 90_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"
