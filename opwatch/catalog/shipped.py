"""The catalog that opwatch ships: cases/, one file a category."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from opwatch import documents
from opwatch.catalog.case import CUSTOM, Case, Check, Inputs, Operator, ValueRules

HERE = Path(__file__).parent
FOLDER = HERE / "cases"
Sizes = dict[str, tuple[int, int, int]]


class Group(documents.Section):
    """Operators that take the same inputs."""

    ops: list[Operator]
    cases: list[Inputs]
    quick: list[Operator] = Field(default_factory=list)  # their first case is in the quick suite
    sizes: Sizes = Field(default_factory=dict)
    hybridize: bool = False  # each case comes a second time, hybridised
    elementwise: bool = False  # so `tune` may give it tensors of any one size
    library: str | None = None
    values: ValueRules = Field(default_factory=dict)
    training: bool = False
    backward: bool = True
    check: Check = "values"
    updates_inputs: bool = False

    def traits(self, inputs: Inputs) -> dict[str, Any]:
        rules = {name: rule for name, rule in self.values.items() if isinstance(inputs.get(name), list)}
        return {**self.model_dump(include={"training", "backward", "check", "updates_inputs"}), "values": rules}

    def all_inputs(self) -> Iterator[Inputs]:
        letters = {**_sizes(), **self.sizes}
        for written in self.cases:
            sized = [
                {
                    name: _sized(value, {letter: sizes[at] for letter, sizes in letters.items()})
                    for name, value in written.items()
                }
                for at in range(3)
            ]
            for inputs in sized[: 1 if sized[0] == written else None]:
                yield inputs
                if self.hybridize:
                    yield {**inputs, "hybridize": True}


def _sized(value: Any, sizes: dict[str, int]) -> Any:
    if isinstance(value, list):
        return [_sized(element, sizes) for element in value]
    if isinstance(value, str) and all(factor in sizes or factor.isdigit() for factor in value.split("*")):
        return math.prod(sizes.get(factor) or int(factor) for factor in value.split("*"))
    return value


@functools.cache
def _sizes() -> Sizes:
    return dict(documents.read(HERE / "sizes.yaml", "YAML"))


def categories() -> list[str]:
    """Without reading the files, since a DAG asks each time it is parsed."""
    return [*sorted(path.stem for path in FOLDER.glob("*.yaml")), CUSTOM]


@functools.cache
def _groups() -> list[tuple[str, Group]]:
    return [
        (path.stem, documents.validate(Group, entry, str(path)))
        for path in sorted(FOLDER.glob("*.yaml"))
        for entry in documents.read(path, "YAML")
    ]


@functools.cache
def operators() -> frozenset[str]:
    return frozenset(op for _, group in _groups() for op in group.ops)


@functools.cache
def elementwise() -> set[str]:
    return {op for _, group in _groups() for op in group.ops if group.elementwise}


@functools.cache
def suite(name: str) -> tuple[Case, ...]:
    quick = name == "quick"
    return tuple(
        Case(op=op, inputs=inputs, category=category, library=group.library, **group.traits(inputs))
        for category, group in _groups()
        for op in (group.quick if quick else group.ops)
        for inputs in list(group.all_inputs())[: 1 if quick else None]
    )


@functools.cache
def _first_groups() -> dict[str, tuple[str, Group]]:
    # linalg.potrf is linalg_potrf
    return {op.replace(".", "_"): (category, group) for category, group in reversed(_groups()) for op in group.ops}


def traits(op: str, inputs: Inputs) -> dict[str, Any]:
    """What the catalog knows about an operator, for a user's own case of it."""
    category, group = _first_groups().get(op.replace(".", "_"), (CUSTOM, None))
    return {**group.traits(inputs), "category": category} if group else {}


def exclusions() -> dict[str, str]:
    return dict(documents.read(HERE / "exclusions.yaml", "YAML"))
