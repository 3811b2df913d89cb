"""Plain Python behind the driver's interface: an environment with NumPy, which compares the answers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from opwatch.frameworks.framework import Framework, Reported, Traits
from opwatch.packages import installer

RELEASE = f"python=={installer.PYTHON_VERSION}"  # its only one


class Python(Framework):
    name, title, supported = "python", "plain Python", "3.7 or later"
    usual_flavor = gpu_flavor = "python"
    flavors = (usual_flavor,)
    dtypes = ("float32",)
    dependencies = ("numpy",)
    models: Mapping[str, dict[str, list[int]]] = {}
    trivial_calls: Mapping[str, dict[str, Any]] = {}

    def owns_package(self, name: str) -> bool:
        return False

    def is_checkout(self, folder: Path) -> bool:
        return False

    def requirement(self, written: Requirement, flavor: str | None) -> str:
        return RELEASE

    def resolve(self, requirement: str) -> str:
        return RELEASE

    def install(self, target: str, folder: Path, afresh: bool, indexes: installer.Indexes = ()) -> None:
        installer.make_environment(folder)
        installer.install(self.dependencies, folder, afresh)

    def traits(self, reported: Reported, on_gpu: bool) -> Traits:
        return Traits(self.usual_flavor, has_cuda=False, cuda=None)

    def objection(self, reported: Reported, flavor: str) -> str | None:
        return None

    def operator(self, written: str) -> str | None:
        return None

    def family(self, op: str) -> str:
        return op
