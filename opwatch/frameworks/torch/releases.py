"""Finding and installing PyTorch: conda-forge's releases, the package index's, and wheels."""

import functools
import re
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from opwatch import locations
from opwatch.errors import InputError, UnbuildableError, hint
from opwatch.frameworks.framework import FROM_INDEX
from opwatch.packages import conda, installer

OLDEST = "2.1"
USUAL_VARIANT, _ = VARIANTS = ("cpu_mkl", "cpu_generic")
PYTHON, NUMPY = f"python {installer.PYTHON_VERSION}.*", "numpy"
SETUPTOOLS = "setuptools <81"  # the older releases import its pkg_resources, and set no such limit
NUMPY_2_FROM = Version("2.3")  # earlier wheels cannot use it, and don't say so
_COMPANIONS = ("torchvision", "torchaudio")
_TAG = "py" + installer.PYTHON_VERSION.replace(".", "")


def spelt(written: Requirement, flavor: str | None) -> str:
    """Any variant but the usual one is in the name, so that the text alone says which build is meant."""
    variant = ",".join(sorted(written.extras)).lower().replace("-", "_") or flavor or USUAL_VARIANT
    if variant not in VARIANTS:
        raise InputError(
            f"opwatch installs no {variant} build of {written.name}. {hint(variant, VARIANTS)} For a GPU, name a wheel "
            f"or an interpreter that has CUDA, such as {FROM_INDEX}torch{written.specifier}."
        )
    return f"{_name(variant)}{written.specifier}"


def resolve(requirement: str) -> str:
    if requirement.startswith(FROM_INDEX):
        exact = installer.resolve(requirement.removeprefix(FROM_INDEX))
        _require_recent(FROM_INDEX + exact, Version(exact.partition("==")[2]))
        return FROM_INDEX + exact
    wanted, variant = Requirement(requirement), _variant(requirement)
    if not (fitting := list(wanted.specifier.filter(_releases(variant)))):
        raise InputError(
            f"conda-forge has no {variant} build of {requirement} that opwatch can use. Choose from "
            f"{', '.join(_releases(variant)) or 'none'}, or write {FROM_INDEX}torch{wanted.specifier} for the package "
            "index's wheel."
        )
    return f"{_name(variant)}=={fitting[-1]}"


def install(requirement: str, folder: Path, afresh: bool) -> None:
    if requirement.startswith(FROM_INDEX):
        installer.make_environment(folder)
        _install_with_numpy(requirement.removeprefix(FROM_INDEX), requirement.partition("==")[2], folder, afresh, ())
        return
    conda.install_into(folder, [_on_conda_forge(requirement), PYTHON, NUMPY, SETUPTOOLS], afresh=afresh)


def companion(requirement: str, name: str, version: str) -> Path | None:
    """The index's wheels of these packages load only into the index's PyTorch, so conda-forge's gets conda-forge's."""
    if requirement.startswith(FROM_INDEX) or name not in _COMPANIONS:
        return None
    specs = [f"{name} =={Version(version).public} cpu_*", _on_conda_forge(requirement), PYTHON]
    try:
        return installer.packages(conda.install(specs, locations.cache() / "conda"))
    except InputError as error:
        raise UnbuildableError(
            f"{error} {FROM_INDEX}torch=={requirement.partition('==')[2]} takes the index's."
        ) from None


def _on_conda_forge(requirement: str) -> str:
    return f"pytorch =={requirement.partition('==')[2]} {_variant(requirement)}_*"


def install_wheel(path: str, folder: Path, afresh: bool, indexes: installer.Indexes) -> None:
    """On the Python that it was built for, with the dependencies that it names."""
    try:
        version = parse_wheel_filename(Path(path).name)[1]
    except InvalidWheelFilename as error:
        raise UnbuildableError(f"{error}. Give the wheel the name that it was built with.") from None
    _require_recent(path, version)
    installer.make_environment(folder, installer.python_for(path))
    _install_with_numpy(path, str(version), folder, afresh, indexes if _needs_own_index(path) else ())


def limits(version: str | None) -> dict[str, str]:
    try:
        return {NUMPY: "<2"} if Version(version or "").release < NUMPY_2_FROM.release else {}
    except InvalidVersion:
        return {}


def _install_with_numpy(target: str, version: str, folder: Path, afresh: bool, indexes: installer.Indexes) -> None:
    installer.install_build(target, folder, afresh, alone=False, indexes=indexes)
    installer.install([NUMPY + limits(version).get(NUMPY, "")], folder, afresh)


def _needs_own_index(path: str) -> bool:
    """Whether it pins a package that no public index takes, as a nightly does with triton==3.6.0+git9844da95."""
    try:
        with zipfile.ZipFile(path) as wheel:
            described = b"".join(wheel.read(name) for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
    except zipfile.BadZipFile:  # the installer will say what is wrong with it
        return False
    return bool(re.search(rb"^Requires-Dist:[^;\n]*== *[\w.]+(\+|\.dev)", described, re.MULTILINE))


def _require_recent(name: str, version: Version) -> None:
    if version.release < Version(OLDEST).release:
        raise UnbuildableError(
            f"{name} is older than {OLDEST}, the first PyTorch that opwatch can drive. Name a later one."
        )


def _name(variant: str) -> str:
    return "torch" if variant == USUAL_VARIANT else f"torch[{variant}]"


def _variant(requirement: str) -> str:
    return next(iter(Requirement(requirement).extras), USUAL_VARIANT)


@functools.cache
def _releases(variant: str) -> list[str]:
    """Oldest first."""
    return sorted(conda.versions(f"pytorch >={OLDEST} {variant}_{_TAG}*"), key=Version)
