"""Which of our environment variables reach a build's own code.

That code comes from a repository or a wheel, and what it prints ends up in logs and issues. A secret can have any name,
so no family of names is passed on as a whole: a variable passes by its exact name, or because its value is a number.
"""

import os
import re
from collections.abc import Collection, Mapping

from opwatch import locations
from opwatch.credentials import holds_credentials

_BASIC = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH", "CXX")
# Where models are kept, whether they may be downloaded, and the certificates for that.
_ABOUT_MODELS = re.compile(
    r"HF_(HOME|HUB_CACHE|DATASETS_CACHE|MODULES_CACHE|HUB_OFFLINE|DATASETS_OFFLINE|HUB_DISABLE_XET|HUB_\w+_TIMEOUT|ENDPOINT)"
    r"|HUGGINGFACE_HUB_CACHE|TRANSFORMERS_(CACHE|OFFLINE)|SENTENCE_TRANSFORMERS_HOME|TORCH_HOME|XDG_CACHE_HOME"
    r"|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE"
)
# These choose which framework is loaded: right for the user's own interpreter, wrong for an isolated wheel.
_SELECTING = ("PYTHONPATH", "PYTHONHOME", "MXNET_LIBRARY_PATH", "PYENV_ROOT", "PYENV_VERSION")
_OF_FRAMEWORKS = ("MXNET_", "TORCH_", "PYTORCH_", "ATEN_")
_OF_NVIDIA = ("CUDA_", "CUDNN_", "CUBLAS", "NVIDIA_TF32_")
_TUNING = (*_OF_FRAMEWORKS, "OPENBLAS_", "MKLDNN_", "DNNL_", "ONEDNN_", *_OF_NVIDIA)
_BEARING_ON_SPEED = (
    *("OMP_", "KMP_", "GOMP_", "MKL_", "OPENBLAS_", *_OF_FRAMEWORKS, "MKLDNN_", "DNNL_", "ONEDNN_"),
    *("MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD", "CUDNN_", "CUBLAS", "NVIDIA_TF32_", "CUDA_MPS_"),
)
_NUMBER = re.compile(r"-?\d{0,12}(\.\d{1,6})?|true|false|on|off", re.IGNORECASE)
_TUNING_IN_WORDS = re.compile(
    r"OPENBLAS_CORETYPE"
    r"|MXNET_(ENGINE_TYPE|(CPU|GPU|CPU_PINNED)_MEM_POOL_TYPE|SUBGRAPH_BACKEND|HOME)"
    r"|ATEN_CPU_CAPABILITY|PYTORCH_(CUDA_)?ALLOC_CONF"
    r"|(MKLDNN|DNNL|ONEDNN)_(MAX_CPU_ISA|CPU_ISA_HINTS|DEFAULT_FPMATH_MODE|VERBOSE)"
    r"|CUDA_(VISIBLE_DEVICES|CACHE_PATH|MODULE_LOADING|HOME|PATH|MPS_(PIPE|LOG)_DIRECTORY|MPS_PINNED_DEVICE_MEM_LIMIT)"
    r"|CUBLAS_WORKSPACE_CONFIG|CUDNN_(ERRATA_JSON_FILE|LIB_CONFIG)"
)
# These describe the host, or opwatch overrides them.
_NOT_STEERING = re.compile(r"OPENBLAS_(CORETYPE|NUM_THREADS)|CUDA_VISIBLE_DEVICES|.*_(HOME|PATH|VERSION|DIRECTORY)")
# NVIDIA's images set these, and no library reads them.
_OF_INSTALL = re.compile(r"CU(DNN|BLAS)_(VERSION|ROOT(_DIR)?|HOME|PATH)")
_FOR_ANY_COMPILE = ("TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "CCACHE_DIR", "CCACHE_MAXSIZE", "CCACHE_DISABLE")
_PROXIES = ("http_proxy", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")  # MXNet 1.5 downloads MKLML
_FOR_HOST_TOOLS = (
    *("PATH", "HOME", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CC", "CXX", "FC", "MKLROOT", "PKG_CONFIG_PATH"),
    *("CMAKE_PREFIX_PATH", "CMAKE_LIBRARY_PATH", "CMAKE_INCLUDE_PATH", "CMAKE_TOOLCHAIN_FILE"),
    *("CUDACXX", "CUDA_HOME", "CUDA_PATH", "CUDA_BIN_PATH", "CUDNN_ROOT", "CUDNN_ROOT_DIR"),
)


def for_probe(isolated: bool) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if (not isolated if name in _SELECTING else name in _BASIC or _is_tuning(name, value))
    }
    for name, value in os.environ.items():
        if _ABOUT_MODELS.fullmatch(name) and not holds_credentials(value):
            inherited[name] = value
    if "PYTHONPATH" in inherited:
        inherited["PYTHONPATH"] = _without_our_bundle(inherited["PYTHONPATH"])
    if isolated:
        inherited["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"  # MXNet imports distutils, and setuptools' copy loads slowly
        inherited["PYTHONNOUSERSITE"] = "1"  # a conda environment would see what the user installed with pip
    # Bytecode goes to the cache, so a user's interpreter is never written to.
    return {
        **inherited,
        "PYTHONPYCACHEPREFIX": str(locations.cache() / "bytecode"),
        "OPWATCH_LIBRARIES": str(locations.cache() / "libraries"),
        "OPWATCH_TOOLS": str(locations.cache() / "tools"),
        "PYTHONWARNINGS": "ignore",
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # as nvidia-smi counts, so that the GPU recorded is the one used
    }


def steering() -> dict[str, str]:
    """Those of our variables that reach a measured process, and choose how its framework works."""
    tuning = {name: value for name, value in os.environ.items() if _is_tuning(name, value)}
    return {name: value for name, value in tuning.items() if not _NOT_STEERING.fullmatch(name)}


def for_script(isolated: bool, secrets: Collection[str]) -> dict[str, str]:
    """A user's script gets all their variables, but for opwatch's own secrets and what would load another MXNet."""
    hidden = {*secrets, *(("PYTHONHOME", "MXNET_LIBRARY_PATH") if isolated else ())}
    secret_values = {os.environ.get(name) for name in secrets} - {""}
    merged = {**for_probe(isolated), **os.environ}
    return {name: value for name, value in merged.items() if name not in hidden and value not in secret_values}


def for_compile(host_tools: bool) -> dict[str, str]:
    names = (*_FOR_ANY_COMPILE, *(_FOR_HOST_TOOLS if host_tools else ()))
    return {
        name: value for name, value in os.environ.items() if name in names or (name in _PROXIES and "@" not in value)
    }


def ignored(given: Mapping[str, str], chosen: Collection[str]) -> tuple[list[str], list[str]]:
    """Of our variables that bear on speed, those that a process with `given` has another value of, and those it lacks.

    Those that the user has `chosen` a value of are left out.
    """
    bearing = (name for name in os.environ if name.startswith(_BEARING_ON_SPEED) and not _OF_INSTALL.fullmatch(name))
    ours = sorted(name for name in bearing if name not in chosen)
    overridden = [name for name in ours if name in given and given[name] != os.environ[name]]
    return overridden, [name for name in ours if name not in given]


def _without_our_bundle(import_path: str) -> str:
    """Airflow's tasks have it, and the commands don't. An interpreter must be the same build for both."""
    bundle = os.path.realpath(locations.BUNDLE)
    return os.pathsep.join(entry for entry in import_path.split(os.pathsep) if os.path.realpath(entry) != bundle)


def _is_tuning(name: str, value: str) -> bool:
    return name.startswith(_TUNING) and bool(_NUMBER.fullmatch(value) or _TUNING_IN_WORDS.fullmatch(name))
