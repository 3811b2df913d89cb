"""A framework's kinds.yaml: small cases that take each family of operators through other types and special values."""

import functools
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from opwatch import documents
from opwatch.catalog import shipped, sizes
from opwatch.catalog.case import Case
from opwatch.catalog.fields import DEFAULT_RULE, Inputs, Operator, ValueRules
from opwatch.frameworks.framework import Framework
from opwatch.names import Dtype, has_gradient


class Kind(documents.Section):
    """Operators of cases/, on one small input. All else about them is as their entry there has it."""

    ops: list[Operator]
    inputs: Inputs
    values: ValueRules = Field(default_factory=dict)
    types: list[Dtype] = Field(default_factory=list)  # a case in each, unless cases/ has the operator in that type
    special: list[str] = Field(default_factory=list)  # a case with each of these added to the main tensor's rule
    seeded: bool = False  # its random values are compared
    backward: bool = False  # for the types that have a gradient; special values are for the forward pass

    def cases(self, op: str, framework: Framework) -> Iterator[Case]:
        """With neither types nor special values, it is the one case as it is written."""
        fields = self._fields(op, framework)
        for dtype in self.types:
            if (op, dtype) not in _typed(framework):
                yield Case(**fields, dtype=dtype, backward=self.backward and has_gradient(dtype))
        main, rules = sizes.data_name(self.inputs) or "", fields["values"]
        for words in self.special:
            with_words = {**rules, main: f"{rules.get(main, DEFAULT_RULE)} {words}"}
            yield Case(**{**fields, "values": with_words}, backward=False)
        if not (self.types or self.special):
            yield Case(**fields, backward=self.backward)

    def _fields(self, op: str, framework: Framework) -> dict[str, Any]:
        traits = shipped.traits(op, self.inputs, framework)
        del traits["backward"]
        traits["values"] |= self.values
        if self.seeded:
            traits |= {"check": "values", "seeded": True}
        return {**traits, "op": op, "inputs": self.inputs, "framework": framework.name}


@functools.cache
def _typed(framework: Framework) -> set[tuple[str, str]]:
    return {(case.op, case.dtype) for case in shipped.suite("full", framework)}


@functools.cache
def cases(framework: Framework) -> tuple[Case, ...]:
    """They are part of the full suite."""
    found: list[Case] = []
    for path in framework.catalog.glob("kinds.yaml"):  # a build without a framework has none
        for entry in documents.read_packaged(path):
            kind = documents.validate(Kind, entry, str(path))
            for op in kind.ops:
                found += kind.cases(op, framework)
    return tuple(found)
