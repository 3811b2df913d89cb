"""The catalog that opwatch ships: cases/, one file a category."""

import functools
from pathlib import Path
from typing import Any

from pydantic import Field

from opwatch import documents
from opwatch.catalog.case import CUSTOM, Case, Check, Inputs, Operator, ValueRules

FOLDER = Path(__file__).parent / "cases"


class Group(documents.Section):
    """Operators that take the same inputs."""

    ops: list[Operator]
    cases: list[Inputs]
    quick: list[Operator] = Field(default_factory=list)  # their first case is in the quick suite
    values: ValueRules = Field(default_factory=dict)
    training: bool = False
    backward: bool = True
    check: Check = "values"
    updates_inputs: bool = False

    def traits(self, inputs: Inputs) -> dict[str, Any]:
        rules = {name: rule for name, rule in self.values.items() if name in inputs}
        return {**self.model_dump(include={"training", "backward", "check", "updates_inputs"}), "values": rules}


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


def operators() -> set[str]:
    return {op for _, group in _groups() for op in group.ops}


@functools.cache
def suite(name: str) -> tuple[Case, ...]:
    quick = name == "quick"
    return tuple(
        Case(op=op, inputs=inputs, category=category, **group.traits(inputs))
        for category, group in _groups()
        for op in (group.quick if quick else group.ops)
        for inputs in (group.cases[:1] if quick else group.cases)
    )


def traits(op: str, inputs: Inputs) -> dict[str, Any]:
    """What the catalog knows about an operator, for a user's own case of it."""
    for category, group in _groups():
        if any(op.replace(".", "_") == known.replace(".", "_") for known in group.ops):  # linalg.potrf is linalg_potrf
            return {**group.traits(inputs), "category": category}
    return {}
