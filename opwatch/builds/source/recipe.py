"""How a user has asked for sources to be compiled. The flavor's framework says what that comes to."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from opwatch.frameworks import known
from opwatch.frameworks.compiling import Choices, Recipes, Requirements


class Recipe(BaseModel, frozen=True):
    flavor: str
    options: dict[str, str] = Field(default_factory=dict)  # the settings' own
    toolchain: str = "pinned"

    def asked(self) -> dict[str, Any]:
        """What a pin's key is made of. Stored keys have `realigned`, and lack the usual toolchain."""
        return {**self.model_dump(exclude={"toolchain"} if self.toolchain == "pinned" else None), "realigned": False}

    @property
    def book(self) -> Recipes:
        """The recipes of the flavor's framework."""
        return known.of_flavor(self.flavor).required_recipes()

    @property
    def requirements(self) -> Requirements:
        return self.book.requirements(self.flavor, self.options)

    @property
    def uses_host_tools(self) -> bool:
        return self.toolchain == "host" or self.requirements.needs_host_tools

    def choices(self, source: Path) -> Choices:
        return self.book.choices(self.flavor, self.options, source, self.uses_host_tools)
