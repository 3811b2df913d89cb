"""All that the driver needs to know of a framework. docs/development.md says how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement

from opwatch.errors import InputError
from opwatch.frameworks.compiling import Recipes
from opwatch.frameworks.scripts import Script
from opwatch.packages.installer import Indexes

FROM_INDEX = "pypi:"  # before a requirement, it asks for the wheel that pip would install
# Every framework's probe has these in its layers.py and routines.py. Each is given with its usual input.
LAYERS_AND_ROUTINES: dict[str, dict[str, list[int]]] = {
    **{name: {"data": [1, 1, 576]} for name in ("rms_norm_layer", "rotary_embedding", "cached_attention", "gated_mlp")},
    **{name: {} for name in ("save_checkpoint", "load_checkpoint", "data_loader")},
}


class Origin(StrEnum):
    """Where a build's framework came from."""

    CONDA_FORGE = "conda-forge"
    INDEX = "package index"
    WHEEL = "wheel"
    SOURCE = "source"
    INTERPRETER = "interpreter"
    CONDA_INTERPRETER = "conda environment"


class Reported(NamedTuple):
    """What a build says that it was made with."""

    features: Sequence[str] | None  # None if it is too old to say
    libraries: Sequence[str]


class Traits(NamedTuple):
    flavor: str
    has_cuda: bool
    cuda: str | None  # the version of the runtime


class Framework(ABC):
    name: str  # the module to import, and its folder here and in probe/
    title: str
    supported: str  # its versions, in words
    flavors: Sequence[str]  # no two frameworks share one
    usual_flavor: str  # whose settings apply until a build has said what it is
    gpu_flavor: str  # the same, for a GPU
    dtypes: Sequence[str]
    half_types_on_gpu: Sequence[str] = ()
    half_types_on_cpu: Sequence[str] = ()  # those that `tune` tries
    has_autocast = False  # whether a workload's operators can be run in another type
    eager_inputs: Mapping[str, Any] = {}  # with these, a model of the zoo that would run as one graph does not
    has_strides = False  # a tensor can be a view of another: transposed, sliced or expanded
    dependencies: Sequence[str]  # of every environment, which is made again if they change
    parts: Sequence[str] = ()  # packages that are a part of its releases, and are never asked for by themselves
    repository: str | None = None  # the address on the web that has the commits of its releases
    recipes: Recipes | None = None  # None if opwatch cannot compile it
    script_writer: type[Script] | None = None
    is_movable = False  # whether its site-packages work on another host, and so can be shared through the store
    has_compiler = False  # whether a case can have `compile`
    primitive_library = "oneDNN"
    # They lower the noise, but can move page faults, so no time is confirmed under them with the system's allocator.
    steadying_variables: Mapping[str, str] = {}
    tracing_variables: Mapping[str, str] = {}  # of a process whose operators are timed one by one
    models: Mapping[str, dict[str, list[int]]]  # those that its probe can make by name, each with its usual input
    trivial_calls: Mapping[str, dict[str, Any]]  # five unrelated operators, on inputs too small to take time

    @property
    def catalog(self) -> Path:
        """The folder with cases/, kinds.yaml, sizes.yaml, pairs.yaml and exclusions.yaml."""
        return Path(__file__).with_name(self.name)

    @property
    def has_recipes(self) -> bool:
        return self.recipes is not None

    def required_recipes(self) -> Recipes:
        if not self.recipes:
            raise InputError(f"opwatch does not compile {self.title}. Build a wheel first, and name that.")
        return self.recipes

    @abstractmethod
    def owns_package(self, name: str) -> bool:
        """By a canonical name. It must refuse others, or a typing slip would install a stranger's package."""

    @abstractmethod
    def is_checkout(self, folder: Path) -> bool: ...

    @abstractmethod
    def requirement(self, written: Requirement, flavor: str | None) -> str:
        """In the one spelling that `resolve` and `install` take."""

    def on_index(self, written: Requirement) -> str:
        """The same, for the package index's wheel."""
        return self.requirement(written, None)

    def origin_of(self, requirement: str) -> Origin:
        return Origin.INDEX

    @abstractmethod
    def resolve(self, requirement: str) -> str:
        """The one `name==version` that a requirement stands for today."""

    @abstractmethod
    def install(self, target: str, folder: Path, afresh: bool, indexes: Indexes = ()) -> None:
        """Make an environment from a resolved requirement or a wheel's path. `afresh` goes round any cache.

        `indexes` say where a wheel came from, which may be the only place that has its dependencies.
        """

    def limits(self, version: str | None) -> dict[str, str]:
        """By package, the versions that this one works with, where its own metadata doesn't say."""
        return {}

    def companion(self, release: str, name: str, version: str) -> Path | None:
        """A site-packages that has this package as compiled for that release. None if the index's wheel will do."""
        return None

    def version_for_packages(self, installed: str) -> str:
        """The version that other packages know an installed one by."""
        return installed

    def library_variables(self, source: str) -> dict[str, str]:
        """What that requirement or wheel needs in its environment to find its libraries."""
        return {}

    @abstractmethod
    def traits(self, reported: Reported, on_gpu: bool) -> Traits: ...

    @abstractmethod
    def objection(self, reported: Reported, flavor: str) -> str | None:
        """None if the build is of that flavor. Otherwise the next step, in a sentence."""

    def cuda_of(self, flavor: str) -> str | None:
        """The version that the driver must support, if the flavor fixes one."""
        return None

    def is_tensor(self, op: str, name: str, value: Any) -> bool:
        """Whether an argument is a tensor's shape or a list of shapes, as far as the text of a case can tell."""
        return self.script_writer is not None and self.script_writer.is_tensor(op, name, value)

    def script(self, case: Mapping[str, Any], phase: str, metric: str) -> str | None:
        """A short program that needs no opwatch, and prints that metric of a case, given as its `model_dump()`.

        None for a model, a workload or an operator of the user's own, which need their files; and for a compiled case.
        """
        if not self.script_writer or any(case[name] for name in ("model", "workload", "library", "compile")):
            return None
        return self.script_writer(case, phase).text(metric)

    @abstractmethod
    def operator(self, written: str) -> str | None:
        """The name as a case has it, if it is written as this framework's."""

    @abstractmethod
    def family(self, op: str) -> str:
        """What the spellings of one operator have in common."""
