"""MXNet behind the driver's interface."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from opwatch.frameworks.framework import Framework, Reported, Traits
from opwatch.frameworks.mxnet import cuda, zoo
from opwatch.frameworks.mxnet.book import book
from opwatch.frameworks.mxnet.recipes import MXNetRecipes
from opwatch.frameworks.mxnet.script import MXNetScript
from opwatch.packages import installer

_WHICH_WHEEL = "up to 1.6, mkl is mxnet-mkl and native is mxnet; from 1.7, mkl is mxnet and native is mxnet-native"
_TRIVIAL_CALLS: dict[str, dict[str, Any]] = {
    **{op: {"data": [2, 2]} for op in ("negative", "floor", "nansum")},
    **{op: {"data": [2, 2], "axis": 0} for op in ("expand_dims", "reverse")},
}
# It needs a NumPy that still has np.bool, and 3.11 is the last Python for which that NumPy has wheels.
DEPENDENCIES = ("numpy==1.23.5", "requests==2.34.2", "graphviz==0.8.4", "setuptools==84.2.1")


class MXNet(Framework):
    name, title, supported = "mxnet", "MXNet", "1.4.1 to 2.0"
    flavors, usual_flavor, gpu_flavor = ("mkl", "native", "cu101", "cu101mkl", "cu92", "cu90"), "native", "cu101"
    dtypes = ("float16", "bfloat16", "float32", "float64", "bool", "int8", "uint8", "int32", "int64")
    half_types_on_gpu = half_types_on_cpu = ("float16",)
    eager_inputs = MappingProxyType({"hybridize": False})
    dependencies = DEPENDENCIES
    repository = "https://github.com/apache/mxnet"
    recipes = MXNetRecipes()
    script_writer = MXNetScript
    is_movable = True
    primitive_library = "MKL-DNN"
    steadying_variables: Mapping[str, str] = {
        "MXNET_CPU_TEMP_COPY": "1",  # one scratch buffer to warm up, not four in turn
        "MALLOC_ARENA_MAX": "1",  # a heap of the engine's own could not be emptied, and would hide a call's memory
    }
    # Operators then run one by one, in the order of their calls, and the profiler names each.
    tracing_variables: Mapping[str, str] = {
        # The heap keeps all that is freed, so the pages for what old profilers leak can be faulted in beforehand.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
        "MXNET_ENGINE_TYPE": "NaiveEngine",
        "MXNET_EXEC_BULK_EXEC_INFERENCE": "0",
        "MXNET_EXEC_BULK_EXEC_TRAIN": "0",
    }
    models = zoo.INPUTS
    trivial_calls = _TRIVIAL_CALLS

    def owns_package(self, name: str) -> bool:
        return "mxnet" in name

    def is_checkout(self, folder: Path) -> bool:
        return (folder / "python/mxnet").is_dir()

    def requirement(self, written: Requirement, flavor: str | None) -> str:
        return f"{canonicalize_name(written.name)}{written.specifier}"

    def resolve(self, requirement: str) -> str:
        return installer.resolve(requirement)

    def install(self, target: str, folder: Path, afresh: bool, indexes: installer.Indexes = ()) -> None:
        installer.make_environment(folder)
        installer.install_build(target, folder, afresh, alone=True)
        installer.install(DEPENDENCIES, folder, afresh)

    def limits(self, version: str | None) -> dict[str, str]:
        return {"numpy": "<1.24"}

    def library_variables(self, source: str) -> dict[str, str]:
        return cuda.wheel_variables(source)

    def traits(self, reported: Reported, on_gpu: bool) -> Traits:
        runtimes = (re.match(r"libcudart\.so\.(\d+\.\d+)", name) for name in reported.libraries)
        version = next((found[1] for found in runtimes if found), None)
        if version is not None if reported.features is None else "CUDA" in reported.features:
            return Traits(f"cu{version.replace('.', '')}" if version else "cuda", True, version)
        return Traits("mkl" if _has_mkl(reported) else "native", False, version)

    def objection(self, reported: Reported, flavor: str) -> str | None:
        wanted, found = book().flavors[flavor], self.traits(reported, on_gpu=False)
        right_cuda = found.has_cuda == bool(wanted.cuda) and found.cuda in (wanted.cuda, None)
        is_right = right_cuda and wanted.mkl in (_has_mkl(reported), None)
        return None if is_right else f"Name a {flavor} build: {_WHICH_WHEEL}."

    def cuda_of(self, flavor: str) -> str | None:
        return book().flavors[flavor].cuda

    def operator(self, written: str) -> str | None:
        return re.sub(r"^(mx\.|mxnet\.)?((nd|ndarray)\.)?", "", written)

    def family(self, op: str) -> str:
        return op.replace(".", "_")  # linalg.potrf is linalg_potrf


def _has_mkl(reported: Reported) -> bool:
    if reported.features is None:
        return any(name.startswith("libmkldnn") for name in reported.libraries)
    return bool({"MKLDNN", "ONEDNN"} & set(reported.features))
