"""Compiling CUDA 10.1 without a GPU.

No registry has nvcc 10.1. A stand-in for NVIDIA's installer, served on loopback, unpacks the oldest nvcc that
conda-forge has beside CUDA 10.1's real libraries, or beside tiny ones. GCC and CMake are the pinned ones.
"""

import contextlib
import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from opwatch import locations
from opwatch.builds.cache import environments
from opwatch.builds.contents import file_hash
from opwatch.builds.source import cuda_toolkit, toolchain
from opwatch.builds.source.compiling import Compile
from opwatch.builds.source.recipe import Recipe
from opwatch.errors import OpwatchError, UnbuildableError
from opwatch.frameworks.compiling import Toolkit
from opwatch.frameworks.mxnet import cuda
from opwatch.frameworks.mxnet.book import book
from opwatch.identity import short_hash
from opwatch.packages import conda
from tests.support import nvidia
from tests.support.repository import Sources, head, log_of, steps

INSTALLER = """#!/bin/sh
[ "$1 $2" = "--noexec --target" ] || exit 1
toolkit="$3/builds/cuda-toolkit"
mkdir -p "$toolkit/bin"
printf '#!/bin/sh\\nexec {nvcc} "$@"\\n' > "$toolkit/bin/nvcc"
chmod +x "$toolkit/bin/nvcc"
ln -s {libraries} "$toolkit/lib64"
ln -s lib64 "$toolkit/lib"
ln -s {headers} "$toolkit/include"
"""
OTHER_NVCC = """set(CMAKE_CUDA_COMPILER ${CMAKE_CXX_COMPILER})
    set(CMAKE_CUDA_ARCHITECTURES"""


@contextlib.contextmanager
def served_installer(monkeypatch, nvcc, libraries, headers):
    Path("cuda.run").write_text(INSTALLER.format(nvcc=nvcc, libraries=libraries, headers=headers))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/cuda.run"
        monkeypatch.setitem(book().toolkits, "10.1", Toolkit(url=url, sha256=file_hash(Path("cuda.run"))))
        try:
            yield
        finally:
            server.shutdown()


def test_an_installer_that_is_not_the_pinned_one_is_never_run(monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    with served_installer(monkeypatch, "echo", "/absent", "/absent"):
        pinned = Path("cuda.run").read_text()
        Path("cuda.run").write_text(f"touch {Path('ran').absolute()}")
        with pytest.raises(OpwatchError, match="is not the file that opwatch pins"):
            cuda_toolkit.install(book().toolkits["10.1"])
        assert not Path("ran").exists()
        Path("cuda.run").write_text(pinned)
        assert (cuda_toolkit.install(book().toolkits["10.1"]) / "bin/nvcc").is_file()


def nvcc():
    return conda.install(["cuda-nvcc-impl 12.0.*"], locations.cache() / "conda") / "bin/nvcc"


def with_a_toolkit_on_the_host(wheel, version):
    sources = Sources("upstream", wheel, version)
    theirs = sources.path / "usr/local/cuda/bin/nvcc"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("#!/bin/sh\necho 'nvcc fatal : Unsupported gpu architecture' >&2\nexit 1\n")
    theirs.chmod(0o755)
    sources.commit("Stand in for the host's own toolkit")
    return sources


@pytest.fixture
def small_toolkit(wheel, monkeypatch):
    """nvcc with its own runtime, tiny libraries in the place of the large ones, and the pretence of a driver."""
    libraries = nvidia.libraries("toolkit")
    for library in (nvcc().parents[1] / "lib").glob("libcudart.so*"):
        (libraries / library.name).symlink_to(library)
    monkeypatch.setitem(book().sets, "cudnn7", [])
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    with served_installer(monkeypatch, nvcc(), libraries, libraries.with_name("include")):
        yield


def test_the_pinned_nvcc_takes_the_flags_of_a_line_that_prefers_the_hosts(wheel, small_toolkit, monkeypatch):
    """It ends where the steps would begin, after the trials."""
    monkeypatch.setattr(Compile, "build", lambda *_: sys.exit())
    pin = head(with_a_toolkit_on_the_host(wheel, "1.7.0"), "cu101")
    with pytest.raises(SystemExit):
        environments.obtain(pin)
    pinned = cuda_toolkit.install(book().toolkits["10.1"]) / "bin/nvcc"
    assert re.search(rf"^\$ ccache {pinned} .* -gencode arch=compute_60.* -c \S+trial.cu", log_of(pin), re.MULTILINE)


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("name", "old", "new", "refusal"),
    [
        ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES OFF)", "set(CMAKE_CUDA_FLAGS -w-gencode)", "first CUDA file"),
        ("CMakeLists.txt", "    set(CMAKE_CUDA_ARCHITECTURES", OTHER_NVCC, "not by the toolchain's"),
        ("src/libraries.cc", "GE(7000)", "GE(7605)", "needs cuDNN 7.6.5 or later"),
    ],
)
def test_what_would_stop_a_cuda_compile_late_is_refused_before_any_step(
    sources, small_toolkit, name, old, new, refusal
):
    nvidia.libraries("toolkit", cudnn="7.5.0")
    sources.rewrite(name, old, new)
    sources.commit("Break the CUDA build")
    pin = head(sources, "cu101")
    with pytest.raises(UnbuildableError, match=refusal):
        environments.obtain(pin)
    assert steps(log_of(pin)) == []


@pytest.mark.quick
def test_sources_get_a_cudnn_that_they_accept_or_a_refusal_before_any_download():
    def packages(least, **options):
        Path("src/rnn.h").write_text(f"  STATIC_ASSERT_CUDNN_VERSION_GE({least});\n")
        chosen = Recipe(flavor="cu101", options=options).choices(Path()).packages
        return [package.split()[1] for package in chosen if package.startswith("cudnn ")]

    shutil.copytree(Path(nvidia.__file__).with_name("sources"), ".", dirs_exist_ok=True)
    assert packages(7401) == ["==7.6.5.32"]
    with pytest.raises(UnbuildableError, match=r"need cuDNN 8\.0\.2, and the newest for cu101 is 7\.6\.5"):
        packages(8002)
    assert packages(8002, USE_CUDNN="OFF") == []


@pytest.mark.acceptance
@pytest.mark.parametrize("version", ["1.5.1", "1.6.0", "1.7.0", "1.9.1"])
def test_each_line_gets_the_real_cudnn_and_kernels_for_the_stated_architectures(wheel, monkeypatch, version):
    installed, sources = locations.cache() / "conda", with_a_toolkit_on_the_host(wheel, version)
    lister = conda.install(["cuda-cuobjdump 12.1.*"], installed) / "bin/cuobjdump"
    libraries = conda.install(["cudatoolkit 10.1.*"], installed) / "lib"
    with served_installer(monkeypatch, nvcc(), libraries, nvcc().parents[1] / "targets/x86_64-linux/include"):
        made = environments.obtain(head(sources, "cu101"))
    made.prove_flavor("cu101")
    assert (made.cuda, {"CUDA", "CUDNN_7.6.5", "CUBLAS_10.2.1"} <= set(made.features)) == ("10.1", True)
    assert made.id != short_hash(made.pin.key, toolchain.identity(made.pin.recipe)), "cuDNN and cuBLAS count too"
    bundled = {path.name for path in Path(made.library).parent.iterdir()}
    assert {"libcudart.so.10.1", "libcudnn.so.7"} <= bundled
    listed = subprocess.check_output([lister, "--list-elf", "--list-ptx", made.library], text=True)
    assert sorted(re.findall(r"sm_(\d+\.\w+)", listed)) == ["60.cubin", "70.cubin", "75.cubin", "75.ptx"]
