"""The flavors, and the CMake options that make each: recipes.yaml, with the settings' options laid over it."""

import functools
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from packaging.specifiers import SpecifierSet
from pydantic import BaseModel, Field

from opwatch import documents
from opwatch.errors import InputError

_ON = ("ON", "TRUE", "YES", "Y", "1")


class Traits(BaseModel):
    mkl: bool | None = None
    cuda: str | None = None
    max_gcc: int | None = None


class _Rule(BaseModel):
    options: dict[str, str | None]
    flavors: list[str] | None = None
    versions: str = ""
    mentions: str = ""


class Book(BaseModel):
    flavors: dict[str, Traits]
    runtimes: dict[str, list[str]]
    rules: list[_Rule]
    features: dict[str, str]
    not_inputs: list[str]


class Recipe(BaseModel, frozen=True):
    flavor: str
    options: dict[str, str] = Field(default_factory=dict)  # the settings' own
    realigned: bool = False  # the same code at other addresses, to tell a commit's doing from a compile's luck

    def cmake_options(self, source: Path) -> dict[str, str]:
        try:
            declared = (source / "CMakeLists.txt").read_text(errors="replace")
            (version,) = re.findall(
                r"""^__version__ = ["'](\d+(?:\.\d+)*)""", (source / "python/mxnet/libinfo.py").read_text(), re.M
            )
        except (OSError, ValueError):
            raise InputError(
                "These are not MXNet's sources: they lack CMakeLists.txt, or a version in python/mxnet/libinfo.py. "
                "Check the repository and the ref."
            ) from None
        options: dict[str, str | None] = {}
        for rule in book().rules:
            is_ours = rule.flavors is None or self.flavor in rule.flavors
            if is_ours and version in SpecifierSet(rule.versions) and rule.mentions in declared:
                options |= rule.options
        options |= self.options
        if self.realigned:
            options["CMAKE_CXX_FLAGS"] = f"{options.get('CMAKE_CXX_FLAGS') or ''} -falign-functions=128".strip()
        return {name: value for name, value in options.items() if value is not None}


@functools.cache
def book() -> Book:
    return Book(**documents.read(Path(__file__).with_name("recipes.yaml"), "YAML"))


def is_input(path: str) -> bool:
    return not _not_inputs().fullmatch(path)


@functools.cache
def _not_inputs() -> re.Pattern[str]:
    return re.compile("|".join(book().not_inputs), re.DOTALL)


def unmet(options: Mapping[str, str], features: Collection[str]) -> list[str]:
    """The options that a library's features contradict."""
    wanted = {
        name: (feature, options[name].upper() in _ON) for name, feature in book().features.items() if name in options
    }
    wanted["USE_BLAS"] = f"BLAS_{options['USE_BLAS'].upper()}", True
    return [f"{name}={options[name]}" for name, (feature, on) in wanted.items() if (feature in features) != on]
