"""recipes.yaml and toolchain.yaml, as read. Their comments say what each entry means."""

import functools
from pathlib import Path

from pydantic import BaseModel, Field

from opwatch import documents
from opwatch.frameworks.compiling import Toolkit


class FlavorNeeds(BaseModel):
    """What a build must have to be of a flavor, and the newest compiler that can make one."""

    mkl: bool | None = None
    cuda: str | None = None
    max_gcc: int | None = None


class Rule(BaseModel):
    options: dict[str, str | None] = Field(default_factory=dict)
    packages: list[str] = Field(default_factory=list)
    flavors: list[str] | None = None
    versions: str = ""
    mentions: str = ""
    prelude: str = ""


class Book(BaseModel):
    flavors: dict[str, FlavorNeeds]
    runtimes: dict[str, list[str]]
    toolkits: dict[str, Toolkit]
    cudnn: dict[str, dict[int, str]]
    rules: list[Rule]
    optional_submodules: dict[str, str | None]
    functions: dict[str, str]
    features: dict[str, str]
    sets: dict[str, list[str]]  # of the pinned toolchain's packages

    def rules_of(self, flavor: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.flavors is None or flavor in rule.flavors]


@functools.cache
def book() -> Book:
    recipes, sets = (
        documents.read(Path(__file__).with_name(name), "YAML") for name in ("recipes.yaml", "toolchain.yaml")
    )
    return Book(**recipes, sets=sets)
