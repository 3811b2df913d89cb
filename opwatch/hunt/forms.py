"""A form is a case whose sizes are left open. A point fills them in, with all else that picks a kernel."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from opwatch.catalog.case import Case
from opwatch.catalog.fields import DEFAULT_RULE
from opwatch.frameworks import known
from opwatch.hunt.undefined import ONLY_SHAPES, has_defined_answer
from opwatch.names import DTYPES
from opwatch.probe.values import LAYOUTS, SPECIALS, STORAGES
from opwatch.verdicts.samples import BACKWARD, FORWARD

LONGEST_AXIS = 1 << 22
SMALL = 8  # a size under this is often a part of an operator's meaning, as a box's 4 corners are
AXES = ("dim", "axis")
# Rules whose values stay valid with any strides, and with special values among them.
_FREE_RULES = ("positive", "signed", "weights", "above_one", "near_one", "distinct")
_SHAPES = re.compile(r"(new_?|output_|target_|batch_)?(shape|size)")  # arguments that are a shape, and no tensor's
_NEVER_A_SIZE = re.compile(r"(.*\.)?(dims?\d?|ax[ei]s|strides?|pad(ding|_width)?|dilat\w+|shifts?|step|reps|repeats)")
_LENGTHS = ("n", "N", "num", "end", "stop", "steps")  # of what a constructor makes
# Their operators trust their callers, and would read beyond a tensor that has other axes than they expect.
_TRUSTING = ("detection", "optimiser", "quantisation", "sparse")


class Place(NamedTuple):
    """Of a number or a shape among a case's inputs. An axis counts from the end, so leading ones can come and go."""

    argument: str
    path: tuple[int, ...] = ()

    @property
    def holder(self) -> "Place":
        return Place(self.argument, self.path[:-1])

    def read(self, inputs: Mapping[str, Any]) -> Any:
        value = inputs[self.argument]
        for index in self.path:
            value = value[index]
        return value

    def write(self, inputs: dict[str, Any], value: int) -> None:
        if self.path:
            self.holder.read(inputs)[self.path[-1]] = value
        else:
            inputs[self.argument] = value


class OpenSize(NamedTuple):
    """A number that stands in all its places alike."""

    places: tuple[Place, ...]
    start: int  # in the case that the form comes from
    step: int = 1  # it is a multiple of this
    least: int = 1
    most: int = LONGEST_AXIS

    def nearest(self, wanted: float) -> int:
        """Of the values that it can have."""
        return min(max(max(1, round(wanted / self.step)) * self.step, self.least), self.most)


@dataclass(frozen=True, eq=False)
class Form:
    case: Case  # without its layouts and special values, which are a point's
    tensors: tuple[Place, ...]
    sizes: tuple[OpenSize, ...]
    keeps_axes: bool  # with other axes, its indices could be out of range
    own_words: tuple[tuple[str, str], ...]  # those that the case had, each with its tensor
    own_layout: str | None
    choices: Mapping[str, list[Any]] = field(default_factory=dict)  # by argument, as the build lists them

    @property
    def may_be_expanded(self) -> bool:
        """Such a tensor has less memory than elements, and a kernel that trusts its caller would go beyond it."""
        return not self.case.updates_inputs and self.case.category not in _TRUSTING

    @property
    def start(self) -> "Point":
        """The call that it comes from."""
        arguments = (("layout", self.own_layout),) if self.own_layout else ()
        sizes = tuple(size.start for size in self.sizes)
        return Point(self, sizes, self.case.dtype, FORWARD, self.case.threads, self.own_words, arguments)

    @cached_property
    def rank(self) -> int:
        """Of its first tensor."""
        return len(self.tensors[0].read(self.case.inputs)) if self.tensors else 0

    @cached_property
    def free_tensors(self) -> list[str]:
        """The arguments that can have special values and strides."""
        names = dict.fromkeys(place.argument for place in self.tensors)
        return [name for name in names if self.case.values.get(name, DEFAULT_RULE) in _FREE_RULES]

    @cached_property
    def heeds_dtype(self) -> bool:
        rules = [self.case.values.get(place.argument, "") for place in self.tensors]
        return not rules or not all(map(_type_in, rules))


@dataclass(frozen=True)
class Point:
    form: Form
    sizes: tuple[int, ...]  # one for each of the form's, and then those of the axes that it adds in front
    dtype: str
    phase: str
    threads: int
    words: tuple[tuple[str, str], ...] = ()  # a tensor's argument, and a layout or special value for its rule
    arguments: tuple[tuple[str, Any], ...] = ()  # in place of the form's, or besides them
    dropped_axes: int = 0  # from the front
    broadcast: Place | None = None  # an axis that has the size 1 in one tensor only

    def but(self, **changes: Any) -> "Point":
        return replace(self, **changes)

    def resized(self, number: int, wanted: float) -> "Point":
        sizes = list(self.sizes)
        sizes[number] = self.open_sizes[number].nearest(wanted)
        return self.but(sizes=tuple(sizes))

    @property
    def key(self) -> int:
        """Tells it from others without keeping it. Its own hash would not, since -1 and -2 have the same."""
        return hash((self, repr(self.arguments), repr(self.broadcast)))

    @property
    def added_axes(self) -> tuple[int, ...]:
        return self.sizes[len(self.form.sizes) :]

    @property
    def rank(self) -> int:
        return self.form.rank + len(self.added_axes) - self.dropped_axes

    @cached_property
    def open_sizes(self) -> dict[int, OpenSize]:
        """Those that are part of this call, by their number in `sizes`."""
        form, found = self.form, {}
        for number, size in enumerate(form.sizes):
            if places := tuple(place for place in size.places if self._has(place)):
                found[number] = size._replace(places=places)
        for number in range(len(self.added_axes)):
            place = Place(form.tensors[0].argument, (*form.tensors[0].path, number - self.rank))
            found[len(form.sizes) + number] = OpenSize((place,), start=1)
        return found

    def _has(self, place: Place) -> bool:
        if place == self.broadcast or place.argument in dict(self.arguments):
            return False
        if not self.dropped_axes or place.holder not in self.form.tensors:
            return True
        return len(place.holder.read(self.form.case.inputs)) != self.form.rank or -place.path[-1] <= self.rank

    @cached_property
    def inputs(self) -> dict[str, Any]:
        form = self.form
        inputs = {name: _copied(value) for name, value in form.case.inputs.items()}
        for size, value in zip(form.sizes, self.sizes, strict=False):
            for place in size.places:
                place.write(inputs, value)
        if self.broadcast:
            self.broadcast.write(inputs, 1)
        for place in form.tensors:
            shape = place.read(inputs)
            if len(shape) == form.rank:
                shape[: self.dropped_axes] = self.added_axes
        for name, value in self.arguments:
            inputs[name] = list(value) if isinstance(value, tuple) else value
        return inputs

    @cached_property
    def elements(self) -> int:
        """In its largest shape."""
        shapes = [place.read(self.inputs) for place in self.form.tensors]
        shapes += [value for name, value in self.inputs.items() if _SHAPES.fullmatch(name) and _is_shape(value)]
        return max(map(math.prod, shapes), default=self._product)

    def elements_in(self, argument: str | None) -> int:
        """In that argument's largest tensor. Without such an argument, in its largest shape."""
        shapes = [place.read(self.inputs) for place in self.form.tensors if place.argument == argument]
        return max(map(math.prod, shapes), default=self.elements)

    def length(self, argument: str, axis: int | None) -> int | None:
        """Of that axis, or the argument itself if it is a number. None if this call has neither."""
        value = self.inputs.get(argument)
        if isinstance(value, list) and axis and -len(value) <= axis < len(value):
            value = value[axis]
        return value if isinstance(value, int) else None

    @property
    def work(self) -> int:
        """About what its time grows with: the elements of a sum, or the multiplications of a matrix product.

        A size that is an argument and an axis counts twice, since a layer may have its square in weights.
        """
        work = self._product
        for number, size in self.open_sizes.items():
            if any(place.path for place in size.places) and not all(place.path for place in size.places):
                work *= self.sizes[number]
        return max(work, self.elements)

    @property
    def _product(self) -> int:
        return math.prod(self.sizes[number] for number in self.open_sizes)

    @cached_property
    def case(self) -> Case:
        start = self.form.case
        values = dict(start.values)
        for name, word in self.words:
            values[name] = f"{values.get(name, DEFAULT_RULE)} {word}"
        own: dict[str, Any] = {"inputs": self.inputs, "values": values, "dtype": self.dtype, "threads": self.threads}
        words = {word.partition(":")[0] for _, word in self.words}
        if not has_defined_answer(start, self.dtype, words, {name for name, _ in self.arguments}):
            own |= ONLY_SHAPES
        return start.but(**own, backward=self.phase == BACKWARD, name=None)


def forms_of(cases: Iterable[Case], keeps_all: bool) -> dict[str, list[Form]]:
    """By operator. Of those that differ only in sizes and types it keeps the most telling, unless it `keeps_all`."""
    alike: dict[str, list[Form]] = defaultdict(list)
    for case in cases:
        form = form_of(case)
        alike[case.id if keeps_all else _signature(form)].append(form)
    by_operator = defaultdict(list)
    for forms in alike.values():
        by_operator[forms[0].case.op].append(min(forms, key=_most_telling_first))
    return dict(by_operator)


def form_of(written: Case) -> Form:
    """Sizes that are equal in the case stay equal, until a study finds that they need not."""
    framework, inputs = known.FRAMEWORKS[written.framework], dict(written.inputs)
    layout = inputs.pop("layout", None) if framework.has_strides else None
    tensors: list[Place] = []
    for name, value in inputs.items():
        if framework.is_tensor(written.op, name, value):
            tensors += _shapes_in(Place(name), value)
    values, words = _split_rules(written.values)
    dtype = written.dtype
    rules = {values.get(place.argument, DEFAULT_RULE) for place in tensors}
    types = set(map(_type_in, rules))
    if len(types) == 1 and None not in types and all(rule.split()[0] in (*_FREE_RULES, "binary") for rule in rules):
        dtype = types.pop() or dtype  # every tensor has it, so it is the type to vary
        values = {name: rule.replace(f" {dtype}", "") for name, rule in values.items()}
    elif not tensors and inputs.get("dtype") in framework.dtypes and framework.has_strides:
        dtype = inputs.pop("dtype")
    case = written.but(inputs=inputs, values=values, dtype=dtype)
    has_fixed_indices = any(_is_index(rule) and "=" not in rule for rule in values.values())
    sizes = (_bounded(size, case, tensors) for size in _equal_sizes(inputs, tensors))
    open_sizes = tuple(size for size in sizes if size.least < size.most)
    return Form(case, tuple(tensors), open_sizes, has_fixed_indices or case.category in _TRUSTING, words, layout)


def is_layout(word: str) -> bool:
    return word.partition(":")[0] in LAYOUTS


def _split_rules(rules: Mapping[str, str]) -> tuple[dict[str, str], tuple[tuple[str, str], ...]]:
    """The rules without their layouts and special values, and those words with their tensors."""
    plain, words = {}, []
    for name, rule in rules.items():
        filling, *rest = rule.split()
        plain[name] = " ".join([filling, *(word for word in rest if word in (*DTYPES, *STORAGES))])
        words += [(name, word) for word in rest if word.partition(":")[0] in (*SPECIALS, *LAYOUTS)]
    return plain, tuple(words)


def _equal_sizes(inputs: Mapping[str, Any], tensors: list[Place]) -> Iterator[OpenSize]:
    """An axis of size 1 goes only with the same axis of other tensors."""
    places: dict[tuple[int, ...], list[Place]] = defaultdict(list)
    shapes = [Place(name) for name, value in inputs.items() if _SHAPES.fullmatch(name) and _is_shape(value)]
    for holder in dict.fromkeys([*tensors, *shapes]):
        shape = holder.read(inputs)
        for axis in range(-len(shape), 0):
            key = (1, axis, len(shape)) if shape[axis] == 1 else (shape[axis],)
            places[key].append(Place(holder.argument, (*holder.path, axis)))
    taken = {place.argument for place in (*tensors, *shapes)}
    for name, value in inputs.items():
        if name in taken or _NEVER_A_SIZE.fullmatch(name):
            continue
        if type(value) is int and not places and name in _LENGTHS and value > 1:
            yield OpenSize((Place(name),), value, most=4 * value)  # what it makes may have that many rows and columns
        elif type(value) is int and value > 2 and (value,) in places:
            places[value,].append(Place(name))
        elif isinstance(value, list):
            for index, each in enumerate(value, -len(value)):
                if type(each) is int and (each,) in places:
                    places[each,].append(Place(name, (index,)))
    for (start, *_), own in places.items():
        yield OpenSize(tuple(own), start)


def _bounded(size: OpenSize, case: Case, tensors: list[Place]) -> OpenSize:
    """No index may leave its range. So what could hold the largest stays that long, and what counts gets no longer."""
    least, most = size.least, size.most
    if case.category in _TRUSTING and size.start < SMALL:
        least = most = size.start
    if case.category == "detection":  # its arguments name channels and boxes that must exist
        least = size.start
    for place in tensors:
        rule = case.values.get(place.argument, DEFAULT_RULE)
        name, _, detail = rule.split()[0].partition(":")
        largest = 0.0
        if name == "file":
            least = most = size.start
        elif name == "counting":
            largest = math.prod(place.read(case.inputs))
            if any(own.holder == place for own in size.places):
                most = min(most, size.start)
        elif name == "cycle" or detail.isdigit():
            largest = max(map(float, detail.split(","))) + (name == "lengths")
        if size.start >= largest:
            least = max(least, int(largest))
    return size._replace(least=least, most=most)


def _signature(form: Form) -> str:
    case, inputs = form.case, {name: _copied(value) for name, value in form.case.inputs.items()}
    for size in form.sizes:
        for place in size.places:
            place.write(inputs, 0)
    return json.dumps([case.op, inputs, case.values, case.training, case.base_env, case.candidate_env], sort_keys=True)


def _most_telling_first(form: Form) -> tuple[int, ...]:
    distinct = sum(size.start >= SMALL for size in form.sizes)
    case = form.case
    is_unusual = bool(form.own_words or case.seeded)
    return case.threads, case.dtype != "float32", is_unusual, -distinct, not case.backward, case.elements


def _shapes_in(place: Place, value: list[Any]) -> list[Place]:
    if not any(isinstance(each, list) for each in value):
        return [place] if _is_shape(value) else []
    return [Place(place.argument, (index,)) for index, each in enumerate(value) if _is_shape(each)]


def _is_shape(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(size) is int and size > 0 for size in value)


def _is_index(rule: str) -> bool:
    return rule.startswith(("below:", "lengths:", "counting", "file:"))


def _type_in(rule: str) -> str | None:
    return next((word for word in rule.split()[1:] if word in DTYPES), None)


def _copied(value: Any) -> Any:
    """Unlike a deep copy, it parts two arguments that share one list."""
    return [_copied(each) for each in value] if isinstance(value, list) else value
