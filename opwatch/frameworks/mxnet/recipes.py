"""What compiles each flavor of MXNet: recipes.yaml, with the settings' options laid over it."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet

from opwatch.errors import InputError, UnbuildableError
from opwatch.frameworks.compiling import Choices, Recipes, Requirements, dotted
from opwatch.frameworks.mxnet import cuda
from opwatch.frameworks.mxnet.book import book
from opwatch.identity import short_hash

_ON = ("ON", "TRUE", "YES", "Y", "1")
_VERSION = re.compile(r"""^__version__ = ["'](\d+(?:\.\d+)*)""", re.MULTILINE)
_CUDNN_ASSERTION = re.compile(rb"^\s*STATIC_ASSERT_CUDNN_VERSION_GE\((\d+)\)", re.MULTILINE)
_NOT_INPUT = re.compile(
    r"(docs?|examples?|benchmark|tests|ci|cd|docker|\.github|R-package|scala-package|perl-package|julia|matlab)/.*"
    r"|.*\.(md|rst|ipynb)"
    r"|(LICENSE|NOTICE|KEYS|DISCLAIMER|CODEOWNERS)[\w.-]*",
    re.DOTALL,
)


class MXNetRecipes(Recipes):
    target, library = "mxnet", "libmxnet.so"  # the default target adds examples, tools and unit tests
    own_code, package = "src", "python/mxnet"
    package_extras = ("include/mxnet/lib_api.h", "src/lib_api.cc")  # for C++ operators
    outputs = ("build/", "lib/")  # of CMake, and of Make
    opened_later: Mapping[str, str] = {
        "libmkl_*": "libmkl_*.so*",
        "libcudnn.so.8*": "libcudnn_*.so.8",
        "libnvrtc.so*": "libnvrtc-builtins.so*",
    }

    def is_input(self, path: str) -> bool:
        return not _NOT_INPUT.fullmatch(path)

    def requirements(self, flavor: str, options: Mapping[str, str]) -> Requirements:
        needs, rules = book().flavors[flavor], book().rules_of(flavor)
        toolkit = book().toolkits.get(needs.cuda or "")
        sets = [name for rule in rules for name in rule.packages]
        sets += book().cudnn.get(needs.cuda or "", {}).values()
        return Requirements(
            cuda=needs.cuda,
            toolkit=toolkit,
            max_gcc=needs.max_gcc,
            needs_host_tools=bool(needs.cuda and not toolkit) or not _has_openblas(options),
            gb_a_job=10 if needs.cuda else 3,
            rules_id=short_hash([rule.model_dump() for rule in rules], book().optional_submodules),
            packages_id=short_hash([book().sets[name] for name in sets], toolkit and toolkit.sha256),
        )

    def choices(self, flavor: str, options: Mapping[str, str], source: Path, host_tools: bool) -> Choices:
        version, declared = _read(source)
        rules = [
            rule
            for rule in book().rules_of(flavor)
            if version in SpecifierSet(rule.versions) and rule.mentions in declared
        ]
        laid = {name: value for rule in rules for name, value in rule.options.items()} | dict(options)
        chosen = {name: value for name, value in laid.items() if value is not None}
        sets, least_cudnn = [name for rule in rules for name in rule.packages], 0
        if book().flavors[flavor].cuda and _is_on(chosen, "USE_CUDNN"):
            least_cudnn = _least_cudnn(source / self.own_code)
            if not host_tools:
                sets.append(_cudnn_set(flavor, least_cudnn))
        return Choices(
            options=chosen,
            prelude="\n".join(rule.prelude for rule in rules if rule.prelude),
            packages=[package for name in sets for package in book().sets[name]],
            unneeded_submodules=[
                pattern for pattern, option in book().optional_submodules.items() if not _is_on(chosen, option or "")
            ],
            functions=_functions(chosen),
            least_cudnn=least_cudnn,
        )

    def unmet(self, choices: Choices, features: Collection[str]) -> list[str]:
        options, wrong = choices.options, []
        for option, feature in book().features.items():
            if option in options and (feature in features) != _is_on(options, option):
                wrong.append(option)
        # Built by CMake, 1.5 and 1.6 name no BLAS at all.
        if {each for each in features if each.startswith("BLAS_")} - {f"BLAS_{options['USE_BLAS'].upper()}"}:
            wrong.append("USE_BLAS")
        return [f"{option}={options[option]}" for option in wrong]

    def variables(self, library: Path, has_cuda: bool) -> dict[str, str]:
        driver = cuda.driver_stand_in() if has_cuda else []
        # On the search path too, or NumPy, which is imported first, would bring in the host's libstdc++.
        return {"MXNET_LIBRARY_PATH": str(library), **cuda.search_path(library.parent, *driver)}


def _read(source: Path) -> tuple[str, str]:
    """The sources' version, and the text of their CMakeLists.txt."""
    try:
        (version,) = _VERSION.findall((source / "python/mxnet/libinfo.py").read_text())
        return version, (source / "CMakeLists.txt").read_text(errors="replace")
    except (OSError, ValueError):
        raise InputError(
            "These are not MXNet's sources: they lack CMakeLists.txt, or a version in python/mxnet/libinfo.py. "
            "Check the repository and the ref."
        ) from None


def _is_on(options: Mapping[str, str], option: str) -> bool:
    return options.get(option, "OFF").upper() in _ON


def _has_openblas(options: Mapping[str, str]) -> bool:
    return options.get("USE_BLAS", "open").lower() == "open"


def _functions(options: Mapping[str, str]) -> dict[str, str]:
    functions = {}
    for option, name in book().functions.items():
        is_wanted = _has_openblas(options) if option == "USE_BLAS" else _is_on(options, option)
        if is_wanted:
            functions[option] = name
    return functions


def _least_cudnn(folder: Path) -> int:
    asserted = [0]
    for path in folder.rglob("*"):
        if path.suffix in (".h", ".cc", ".cu", ".cuh") and path.is_file():
            asserted += map(int, _CUDNN_ASSERTION.findall(path.read_bytes()))
    return max(asserted)


def _cudnn_set(flavor: str, least: int) -> str:
    offered = book().cudnn[book().flavors[flavor].cuda or ""]
    if fitting := [version for version in offered if version >= least]:
        return offered[min(fitting)]
    raise UnbuildableError(
        f"These sources need cuDNN {dotted(least)}, and the newest for {flavor} is {dotted(max(offered))}. "
        'Set USE_CUDNN = false in the flavor\'s options, or install that cuDNN and set its toolchain = "host".'
    )
