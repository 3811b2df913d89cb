"""What a CUDA wheel takes from outside itself: cuDNN, cuBLAS, and the driver or its stand-in."""

import zipfile
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.frameworks.mxnet import cuda
from opwatch.measure.why import explain
from opwatch.packages import conda
from opwatch.report.explanation import about_builds
from tests.support import nvidia
from tests.support.builds import LATEST, customised, obtain

PACKAGE = """
import ctypes
ctypes.CDLL("libcudnn.so.7"), ctypes.CDLL("libcublas.so.10")
__path__.append({released!r})
exec(open({released!r} + "/__init__.py").read())
base._LIB._name = __file__
"""


@pytest.fixture
def wheel_named(monkeypatch):
    """Makes a wheel that loads cuDNN and cuBLAS, and is otherwise the CPU's."""
    released, cache = str(Path(obtain(LATEST).library).parent), Path("cache").absolute()
    cache.mkdir()
    (cache / "bytecode").symlink_to(locations.cache() / "bytecode")
    monkeypatch.setenv("OPWATCH_CACHE", str(cache))

    def make(name):
        path = Path(f"{name}-1.9.1-py3-none-any.whl").absolute()
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("mxnet/__init__.py", PACKAGE.format(released=released))
            wheel.writestr(f"{name}-1.9.1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.9.1\n")
            wheel.writestr(f"{name}-1.9.1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.9.1.dist-info/RECORD", "")
        return str(path)

    return make


def test_a_host_that_changes_its_cudnn_or_cublas_has_another_build_and_the_explanation_says_so(
    wheel_named, monkeypatch
):
    wheel = wheel_named("mxnet_cu92")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(nvidia.libraries("host", cudnn="7.5.0")))
    first = obtain(wheel)
    nvidia.libraries("host", cudnn="7.6.5")
    second = obtain(wheel)
    nvidia.libraries("host", cudnn="7.6.5", cublas="10.1.0")
    third = obtain(wheel)
    assert len({first.id, second.id, third.id}) == 3
    assert about_builds(explain.of_builds(first, third)) == [
        "Features only in the baseline: CUBLAS_10.2.1, CUDNN_7.5.0.",
        "Features only in the candidate: CUBLAS_10.1.0, CUDNN_7.6.5.",
    ]


@pytest.mark.acceptance
def test_pytorchs_interpreter_is_another_build_with_another_cudnn_and_keeps_its_frameworks_id():
    folder = nvidia.libraries("host", cudnn="7.5.0").absolute()
    python = customised("loading", f"import ctypes; ctypes.CDLL('{folder}/libcudnn.so.7')")
    first = obtain(python)
    nvidia.libraries("host", cudnn="7.6.5")
    second = obtain(python)
    assert (first.id != second.id, first.pin.framework_key == second.pin.framework_key) == (True, True)
    assert "Features only in the candidate: CUDNN_7.6.5." in about_builds(explain.of_builds(first, second))


def test_a_build_that_was_made_without_a_driver_uses_the_driver_once_there_is_one(wheel_named, monkeypatch):
    def install(packages, folder):
        prefix = folder / packages[0].split()[0]
        (nvidia.libraries(prefix) / "libcuda.so.1").touch()
        return prefix

    def search_path(has_driver):
        monkeypatch.setattr(cuda, "has_driver", lambda: has_driver)
        return [Path(folder).parent.name for folder in obtain(wheel).variables["LD_LIBRARY_PATH"].split(":")]

    wheel = wheel_named("mxnet_cu101")
    monkeypatch.setattr(conda, "install", install)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/login-node/lib")
    assert search_path(has_driver=False) == ["cudatoolkit", "cuda-compat", "login-node"]
    monkeypatch.setenv("LD_LIBRARY_PATH", "/gpu-node/lib")
    assert search_path(has_driver=True) == ["cudatoolkit", "gpu-node"]
