"""PyTorch behind the driver's interface."""

import re
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from opwatch.frameworks.framework import FROM_INDEX, LAYERS_AND_ROUTINES, Framework, Origin, Reported, Traits
from opwatch.frameworks.torch import releases
from opwatch.frameworks.torch.script import TorchScript
from opwatch.packages.installer import Indexes

# They are in probe/torch/networks.py.
_MODELS: dict[str, dict[str, list[int]]] = {
    **{name: {"data": [1, 3, 224, 224]} for name in ("resnet18", "resnet34", "resnet50", "resnet101", "mobilenet_v2")},
    **{name: {"data": [35, 4]} for name in ("lstm_language_model", "gru_language_model")},
    **{name: {"data": [1, 64]} for name in ("transformer_encoder", "transformer_decoder")},
    "conv_block": {"data": [1, 3, 64, 64]},
    "transformer_block": {"data": [1, 16]},
    "import_torch": {},
    **LAYERS_AND_ROUTINES,
}
_TRIVIAL_CALLS: dict[str, dict[str, Any]] = {
    **{f"torch.{op}": {"input": [2, 2]} for op in ("neg", "floor", "sum", "clone")},
    "torch.unsqueeze": {"input": [2, 2], "dim": 0},
}
_NEEDS = {"cpu_mkl": "that has MKL", "cpu_generic": "that has another BLAS than MKL", "gpu_cuda": "that has CUDA"}


class PyTorch(Framework):
    name, title, supported = "torch", "PyTorch", f"{releases.OLDEST} or later"
    flavors, usual_flavor, gpu_flavor = tuple(_NEEDS), releases.USUAL_VARIANT, "gpu_cuda"
    dtypes = (
        *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
        *("bool", "int8", "uint8", "int16", "int32", "int64"),
    )
    half_types_on_gpu, has_strides = ("float16", "bfloat16"), True
    dependencies = (releases.PYTHON, releases.NUMPY, releases.SETUPTOOLS)
    parts = ("libtorch",)
    script_writer = TorchScript
    repository = "https://github.com/pytorch/pytorch"
    has_compiler, has_autocast, half_types_on_cpu = True, True, ("bfloat16",)
    models, trivial_calls = _MODELS, _TRIVIAL_CALLS

    def owns_package(self, name: str) -> bool:
        return name in ("torch", "pytorch")

    def is_checkout(self, folder: Path) -> bool:
        return (folder / "aten").is_dir() and (folder / "torch").is_dir()

    def requirement(self, written: Requirement, flavor: str | None) -> str:
        return releases.spelt(written, flavor)

    def on_index(self, written: Requirement) -> str:
        return f"{FROM_INDEX}torch{written.specifier}"

    def origin_of(self, requirement: str) -> Origin:
        return Origin.INDEX if requirement.startswith(FROM_INDEX) else Origin.CONDA_FORGE

    def resolve(self, requirement: str) -> str:
        return releases.resolve(requirement)

    def install(self, target: str, folder: Path, afresh: bool, indexes: Indexes = ()) -> None:
        if target.lower().endswith(".whl"):
            releases.install_wheel(target, folder, afresh, indexes)
        else:
            releases.install(target, folder, afresh)

    def limits(self, version: str | None) -> dict[str, str]:
        return releases.limits(version)

    def companion(self, release: str, name: str, version: str) -> Path | None:
        return releases.companion(release, name, version)

    def version_for_packages(self, installed: str) -> str:
        return re.sub(r"\.post\d{3}$", "", installed)  # conda-forge once added its build's number

    def traits(self, reported: Reported, on_gpu: bool) -> Traits:
        """PyPI's usual wheel has CUDA, and serves on the CPU too. So its flavor depends on where it runs."""
        features = reported.features or ()
        cuda = next((each.removeprefix("CUDA_") for each in features if re.fullmatch(r"CUDA_[\d.]+", each)), None)
        on_cpu = "cpu_mkl" if "MKL" in features else "cpu_generic"
        return Traits(self.gpu_flavor if on_gpu and cuda else on_cpu, cuda is not None, cuda)

    def objection(self, reported: Reported, flavor: str) -> str | None:
        is_right = self.traits(reported, on_gpu=flavor == self.gpu_flavor).flavor == flavor
        return None if is_right else f"Name a build {_NEEDS[flavor]}, or another flavor."

    def operator(self, written: str) -> str | None:
        found = re.fullmatch(r"(?:(torch\.)|aten::)(.*)", written, re.IGNORECASE | re.DOTALL)
        return f"torch.{'' if found[1] else 'ops.aten.'}{found[2]}" if found else None

    def family(self, op: str) -> str:
        """ATen's name, for most: a function, its method and its twin in nn.functional are one operator."""
        return re.sub(r"^torch\.(Tensor\.|nn\.(functional\.)?|ops\.aten\.)?", "", op).replace(".", "_")
