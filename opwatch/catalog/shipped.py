"""The catalog that opwatch ships for each framework: its cases/, one file a category."""

import functools
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from opwatch import documents
from opwatch.catalog.case import CUSTOM, Case
from opwatch.catalog.fields import Check, Inputs, Operator, Picks, Tolerance, ValueRules
from opwatch.frameworks.framework import Framework
from opwatch.frameworks.known import DEFAULT, FRAMEWORKS
from opwatch.names import Dtype, has_gradient

Sizes = dict[str, tuple[int, int, int] | tuple[int, int, int, int]]
GPU_SIZE = 3  # its place among a letter's sizes
ALLOWANCES = {"tolerance", "quantised", "cancels", "uninitialised", "picks", "tf32"}  # how an answer may differ
_NEEDS_DIGITS = re.compile(r"distinct|definite|triangular|spectrum|near_one|rising|counting|(below|lengths):\S+")


class Group(documents.Section):
    """Operators that take the same inputs. The keys that have no comment here are those of a user's cases file."""

    ops: list[Operator]
    cases: list[Inputs]  # one that uses a letter of sizes.yaml is three cases: large, small and skewed
    gpu: list[Inputs] | None = None  # at a GPU's size; without it, the first case that uses letters
    quick: list[Operator] = Field(default_factory=list)  # their first case is in the quick suite
    sizes: Sizes = Field(default_factory=dict)  # other sizes for those letters
    hybridize: bool = False  # each case comes a second time, hybridised
    layouts: list[str] = Field(default_factory=list)  # the first case comes again in each of these
    dtypes: list[Dtype] = Field(default_factory=list)  # and in each of these
    elementwise: bool = False  # so `tune` may give it tensors of any one size
    library: str | None = None
    values: ValueRules = Field(default_factory=dict)
    training: bool = False
    compile: bool = False
    backward: bool = True
    check: Check = "values"
    updates_inputs: bool = False
    tolerance: Tolerance | None = None
    quantised: bool = False
    cancels: bool = False
    uninitialised: bool = False
    tf32: bool = False
    picks: Picks | None = None

    def traits(self, inputs: Inputs) -> dict[str, Any]:
        rules = {name: rule for name, rule in self.values.items() if isinstance(inputs.get(name), list)}
        shared = self.model_dump(include={"training", "backward", "check", "updates_inputs", *ALLOWANCES})
        return {**shared, "values": rules}

    def all_cases(self, op: str, framework: Framework, category: str) -> Iterator[Case]:
        case = functools.partial(self._case, op, framework, category)
        listed = list(self.all_inputs(framework))
        yield from map(case, listed)
        yield from (case({**listed[0], "layout": layout}) for layout in self.layouts)
        for dtype in self.dtypes:
            yield case(listed[0], dtype=dtype, backward=self.backward and has_gradient(dtype))

    def gpu_cases(self, op: str, framework: Framework, category: str) -> Iterator[Case]:
        """Those that are large enough for a GPU. The first comes again in each half type that suits its values."""
        case = functools.partial(self._case, op, framework, category)
        listed = list(self.gpu_inputs(framework))
        yield from map(case, listed)
        if listed and self._suits_half_types(listed[0]):
            yield from (case(listed[0], dtype=dtype) for dtype in framework.half_types_on_gpu)

    def _case(self, op: str, framework: Framework, category: str, inputs: Inputs, **own: Any) -> Case:
        shared = {"framework": framework.name, "category": category, "library": self.library, "compile": self.compile}
        return Case(op=op, inputs=inputs, **{**shared, **self.traits(inputs), **own}).with_files()

    def _suits_half_types(self, inputs: Inputs) -> bool:
        """Not if that changes no tensor, or if its values need more digits than those types have."""
        rules = self.traits(inputs)["values"]
        tensors = [name for name, value in inputs.items() if isinstance(value, list)]
        is_typed = bool(tensors) and all(" " in rules.get(name, "") for name in tensors)
        return not (is_typed or "dtype" in inputs or any(map(_NEEDS_DIGITS.fullmatch, rules.values())))

    def gpu_inputs(self, framework: Framework = DEFAULT) -> Iterator[Inputs]:
        letters = {**_sizes(framework), **self.sizes}
        on_cpu = {letter: sizes[0] for letter, sizes in letters.items()}
        on_gpu = {letter: sizes[-1] for letter, sizes in letters.items() if len(sizes) > GPU_SIZE}
        listed = self.gpu
        if listed is None:
            lettered = [written for written in self.cases if _sized_inputs(written, on_cpu) != written]
            listed = [
                each for each in lettered[:1] if _sized_inputs(each, on_cpu | on_gpu) == _sized_inputs(each, on_gpu)
            ]
        for written in listed:
            yield _sized_inputs(written, on_gpu)
            if self.hybridize:
                yield {**_sized_inputs(written, on_gpu), "hybridize": True}

    def all_inputs(self, framework: Framework = DEFAULT) -> Iterator[Inputs]:
        letters = {**_sizes(framework), **self.sizes}
        for written in self.cases:
            sized = [
                _sized_inputs(written, {letter: sizes[at] for letter, sizes in letters.items()})
                for at in range(GPU_SIZE)
            ]
            for inputs in sized[: 1 if sized[0] == written else None]:
                yield inputs
                if self.hybridize:
                    yield {**inputs, "hybridize": True}


def _sized_inputs(written: Inputs, sizes: dict[str, int]) -> Inputs:
    return {name: _sized(value, sizes) for name, value in written.items()}


def _sized(value: Any, sizes: dict[str, int]) -> Any:
    if isinstance(value, list):
        return [_sized(element, sizes) for element in value]
    if isinstance(value, str) and all(factor in sizes or factor.isdigit() for factor in value.split("*")):
        return math.prod(sizes.get(factor) or int(factor) for factor in value.split("*"))
    return value


@functools.cache
def _sizes(framework: Framework) -> Sizes:
    return dict(documents.read(framework.catalog / "sizes.yaml", "YAML"))


def categories() -> list[str]:
    """Of all frameworks, and without reading the files, since a DAG asks each time it is parsed."""
    paths = (path for each in FRAMEWORKS.values() for path in each.catalog.glob("cases/*.yaml"))
    return [*sorted({path.stem for path in paths}), CUSTOM]


@functools.cache
def _groups(framework: Framework) -> list[tuple[str, Group]]:
    return [
        (path.stem, documents.validate(Group, entry, str(path)))
        for path in sorted(framework.catalog.glob("cases/*.yaml"))
        for entry in documents.read_packaged(path)
    ]


@functools.cache
def operators(framework: Framework = DEFAULT) -> frozenset[str]:
    return frozenset(op for _, group in _groups(framework) for op in group.ops)


def category_by_operator(framework: Framework = DEFAULT) -> dict[str, str]:
    return {op: category for category, group in _groups(framework) for op in group.ops}


@functools.cache
def elementwise() -> set[str]:
    return {op for _, group in _groups(DEFAULT) for op in group.ops if group.elementwise}


@functools.cache
def suite(name: str, framework: Framework = DEFAULT, on_gpu: bool = False) -> tuple[Case, ...]:
    """On a GPU, the cases of its size come first, so they are the ones that the quick suite takes."""
    cases: list[Case] = []
    for category, group in _groups(framework):
        for op in group.quick if name == "quick" else group.ops:
            own = group.all_cases(op, framework, category)
            if on_gpu:
                own = itertools.chain(group.gpu_cases(op, framework, category), own)
            cases += itertools.islice(own, 1 if name == "quick" else None)
    return tuple(cases)


@functools.cache
def _first_groups(framework: Framework) -> dict[str, tuple[str, Group]]:
    return {framework.family(op): each for each in reversed(_groups(framework)) for op in each[1].ops}


def traits(op: str, inputs: Inputs, framework: Framework = DEFAULT) -> dict[str, Any]:
    """What the catalog knows about an operator, for a user's own case of it. One that it lacks may use TF32."""
    category, group = _first_groups(framework).get(framework.family(op), (CUSTOM, None))
    return {**group.traits(inputs), "category": category} if group else {"tf32": True}


def exclusions(framework: Framework = DEFAULT) -> dict[str, str]:
    return dict(documents.read(framework.catalog / "exclusions.yaml", "YAML"))
