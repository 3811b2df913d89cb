"""Drawing points of a form, away from what the builds have refused and within what a quick look can afford."""

import bisect
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from random import Random
from typing import Any

from opwatch.builds.process import ProbeError
from opwatch.frameworks import known
from opwatch.hunt.forms import AXES, SMALL, Form, Place, Point, is_layout
from opwatch.names import has_gradient, is_float
from opwatch.probe.values import SPECIALS
from opwatch.verdicts.samples import BACKWARD, FORWARD

USUAL_CALL_NS, LONG_CALL_NS = 1e6, 1e7  # at most, for most inputs and for the few large ones
# The share of inputs whose largest tensor has so many elements, as powers of two.
_MAGNITUDES = {(0, 6): 0.04, (6, 12): 0.3, (12, 16): 0.52, (16, 18): 0.11, (18, 20.5): 0.03}
_LARGE_FROM = 18
_THREADED_MAGNITUDES = {(6, 15): 0.25, (15, 19): 0.75}  # less is seldom shared out
_PRIMES = (2, 3, 5, 7, 13, 17, 31, 37, 61, 67, 127, 131, 251, 509, 1021, 2039, 4099, 10007, 32771, 65537, 262147)
_OF_MODELS = (1, 3, 7, 12, 14, 28, 56, 64, 80, 96, 128, 197, 224, 320, 768, 1000, 1280, 3072, 4096, 11008, 32000, 50257)
_NUMBERS: dict[tuple[str, ...], Sequence[float]] = {
    ("exponent", "other", "scalar", "alpha", "x1", "x2"): (-2, -1, -0.5, 0.5, 1, 1.5, 2, 3),
    ("kernel_size", "kernel", "stride", "strides", "dilation", "dilate", "scale_factor", "scale"): (1, 2, 3, 4, 7),
    ("k", "repeats", "shifts", "num_samples"): (1, 2, 3, 8, 33),
    ("padding", "pad"): (0, 1, 2, 3),
    ("p", "ord"): (1, 2, 3),
}
_DOUBT = 0.15  # the chance that something is tried again for each time that it alone was refused
_TRIES = 12


class Validity:
    """What the baseline has taken and refused of each operator. A refusal counts against all that was new in it."""

    def __init__(self) -> None:
        self._taken: set[Hashable] = set()
        self._blame: dict[Hashable, float] = defaultdict(float)

    def learn(self, point: Point, failure: ProbeError | None) -> None:
        if not failure:
            self._taken.update([point.dtype, *_traits(point)])
            return
        if failure.status == "missing" and not point.arguments:  # so the whole build may lack the type
            self._blame[point.dtype] += 0.5
        new = [trait for trait in _traits(point) if trait not in self._taken]
        for trait in new:
            self._blame[trait] += (2 if failure.is_fatal else 1) / len(new)

    def chance(self, point: Point) -> float:
        """With which the point is worth trying."""
        new = (trait for trait in (point.dtype, *_traits(point)) if trait not in self._taken)
        return float(_DOUBT ** sum(self._blame.get(trait, 0) for trait in new))


def _traits(point: Point) -> list[Hashable]:
    form, traits = point.form, list[Hashable]()
    if point.dtype != form.case.dtype:
        traits.append((form.case.op, point.dtype))
    if point.phase != FORWARD:
        traits.append((form.case.op, point.dtype, point.phase))
    if point.rank != form.rank:
        traits.append((form, point.rank))
    if point.broadcast:
        traits.append((form, point.broadcast.holder))
    return [*traits, *((form, word) for word in point.words), *((form, argument) for argument in point.arguments)]


class Costs:
    """How long the calls of each form take in each type and phase, by the costliest that was seen."""

    NS_AT_FIRST = 1.0  # for each unit of work
    TELLING_NS = 1e5  # a shorter call is mostly its fixed cost

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[float, float]] = {}  # its time and its work

    def learn(self, point: Point, call_ns: float) -> None:
        key = point.form, point.dtype, point.phase
        seen_ns, seen_work = self._seen.get(key, (0, 0))
        is_telling = call_ns > self.TELLING_NS or call_ns < self.expected_ns(point)
        if is_telling and (call_ns > seen_ns or point.work > seen_work):
            self._seen[key] = call_ns, point.work

    def expected_ns(self, point: Point) -> float:
        call_ns, work = self._seen.get((point.form, point.dtype, point.phase), (self.NS_AT_FIRST, 1))
        return call_ns * point.work / work


class Drawer:
    def __init__(self, dtypes: Sequence[str], threads: Sequence[int]) -> None:
        """The first of `threads` is the usual count."""
        self.dtypes, self.threads = dtypes, threads
        self.validity, self.costs = Validity(), Costs()

    def draw(self, form: Form, random: Random) -> Point:
        for _ in range(_TRIES):
            point = form.start.but(words=(), arguments=())
            for vary in (self._type, self._phase, self._threads, _rank, _broadcast, _arguments, _layout, _values):
                point = vary(point, random)
            if random.random() < self.validity.chance(point):
                break
        return self._sized(point, random)

    def near(self, point: Point, random: Random) -> Point:
        """With one thing drawn anew: mostly its sizes, where a small difference may be the foot of a large one."""
        for _ in range(_TRIES):
            if random.random() < 0.4:
                return self._sized(point, random)
            if point.open_sizes and random.random() < 0.5:
                number = random.choice(list(point.open_sizes))
                wanted = _at_an_edge(point.sizes[number] * 8 ** random.uniform(-1, 1), random)
                return self._affordable(point.resized(number, wanted), 2**_LARGE_FROM, LONG_CALL_NS)
            varied = random.choice((self._type, self._type, self._phase, _arguments, _layout, _values))(point, random)
            if varied != point and random.random() < self.validity.chance(varied):
                return self._affordable(varied, varied.elements, LONG_CALL_NS)
        return self._sized(point, random)

    def types_of(self, point: Point) -> list[str]:
        """Those that it could have."""
        if not point.form.heeds_dtype:
            return [point.dtype]
        return [dtype for dtype in self.dtypes if point.phase == FORWARD or has_gradient(dtype)] or [point.dtype]

    def _type(self, point: Point, random: Random) -> Point:
        types = self.types_of(point)
        weights = [3 if is_float(dtype) or dtype == point.form.case.dtype else 1 for dtype in types]
        return point.but(dtype=random.choices(types, weights)[0])

    def _phase(self, point: Point, random: Random) -> Point:
        is_backward = random.random() < 0.3 and point.form.case.backward and has_gradient(point.dtype)
        return point.but(phase=BACKWARD if is_backward else FORWARD)

    def _threads(self, point: Point, random: Random) -> Point:
        """Seldom more than usual, since such a look keeps all cores to itself."""
        is_unusual = random.random() < 0.05 and len(self.threads) > 1
        return point.but(threads=random.choice(self.threads[1:]) if is_unusual else self.threads[0])

    def _sized(self, point: Point, random: Random) -> Point:
        magnitudes = _MAGNITUDES if point.threads == 1 and not point.form.case.is_on_gpu else _THREADED_MAGNITUDES
        power = random.uniform(*random.choices(list(magnitudes), list(magnitudes.values()))[0])
        shares, pinned = _proportions(point, random)
        for number, value in pinned.items():
            point = point.resized(number, value)
        scale = power / (sum(shares.values()) or 1)
        for _ in range(2):  # not every size is in the largest tensor
            for number, share in shares.items():
                point = point.resized(number, 2 ** min(share * scale, power))
            scale *= min(2, power / max(1, math.log2(point.elements)))
        for number in shares:
            point = point.resized(number, _at_an_edge(point.sizes[number], random))
        return self._affordable(point, 2 ** (power + 1), LONG_CALL_NS if power > _LARGE_FROM else USUAL_CALL_NS)

    def _affordable(self, point: Point, most_elements: float, most_ns: float) -> Point:
        while point.elements > most_elements or self.costs.expected_ns(point) > most_ns:
            if not (smaller := halves(point)):
                break
            point = smaller[0]
        return point


def halves(point: Point) -> list[Point]:
    """Each has one size halved, the largest first."""
    numbers = sorted(point.open_sizes, key=lambda number: -point.sizes[number])
    smaller = (point.resized(number, point.sizes[number] // 2) for number in numbers)
    return [each for each in smaller if each.sizes < point.sizes]


def layouts_for(point: Point, argument: str) -> list[str]:
    """The words that give that tensor other strides."""
    if not known.FRAMEWORKS[point.form.case.framework].has_strides:
        return []
    rank = min(len(place.read(point.inputs)) for place in point.form.tensors if place.argument == argument)
    layouts = ["sliced", "expanded"]
    if rank > 1:
        layouts += ["transposed", "expanded:-1"]
    if rank in (4, 5):
        layouts.append("channels_last")
    return [layout for layout in layouts if point.form.may_be_expanded or not layout.startswith("expanded")]


def with_layout(point: Point, argument: str, layout: str) -> Point:
    """In place of any that it had. channels_last is for all tensors, with a layer's weights."""
    words = [(name, word) for name, word in point.words if not is_layout(word)]
    arguments = [(name, value) for name, value in point.arguments if name != "layout"]
    if layout == "channels_last":
        arguments.append(("layout", layout))
    elif layout != "contiguous":
        words.append((argument, layout))
    return point.but(words=tuple(words), arguments=tuple(arguments))


def _layout(point: Point, random: Random) -> Point:
    if not point.form.free_tensors or random.random() > 0.35:
        return point
    argument = _some_tensor(point, random)
    layouts = layouts_for(point, argument)
    weights = [{"channels_last": 6, "transposed": 3, "sliced": 2}.get(layout, 0.7) for layout in layouts]
    return with_layout(point, argument, random.choices(layouts, weights)[0]) if layouts else point


def _values(point: Point, random: Random) -> Point:
    if not point.form.free_tensors or random.random() > 0.2:
        return point
    specials = [word for word in SPECIALS if has_gradient(point.dtype) or word not in ("nan", "inf", "denormal")]
    others = [(name, word) for name, word in point.words if word.partition(":")[0] not in SPECIALS]
    return point.but(words=(*others, (_some_tensor(point, random), random.choice(specials))))


def _some_tensor(point: Point, random: Random) -> str:
    """Mostly the first."""
    return point.form.free_tensors[0] if random.random() < 0.5 else random.choice(point.form.free_tensors)


def _rank(point: Point, random: Random) -> Point:
    form = point.form
    if form.keeps_axes or not form.tensors or random.random() > 0.3:
        return point
    change = random.choice([each for each in (-2, -1, -1, 1, 1, 2) if 0 < form.rank + each <= 5] or [0])
    return point.but(sizes=(*point.sizes, *[1] * max(0, change)), dropped_axes=max(0, -change))


def _broadcast(point: Point, random: Random) -> Point:
    form = point.form
    if form.keeps_axes or len(form.tensors) < 2 or random.random() > 0.15:
        return point
    shared: list[Place] = []
    for size in point.open_sizes.values():
        places = [place for place in size.places if place.holder in form.tensors]
        if len(places) > 1:
            shared += places
    return point.but(broadcast=random.choice(shared)) if shared else point


def _arguments(point: Point, random: Random) -> Point:
    form, arguments = point.form, dict(point.arguments)
    axis = next((name for name in AXES if name in form.choices or name in form.case.inputs), None)
    if axis and form.tensors and not form.keeps_axes and random.random() < 0.5:
        chosen = random.randrange(-point.rank, 0)
        arguments[axis] = (chosen,) if isinstance(form.case.inputs.get(axis), list) else chosen
    choices = _choices(form)
    while choices and random.random() < 0.3:
        name = random.choice(list(choices))
        arguments[name] = random.choice(choices[name])
    return point.but(arguments=tuple(sorted(arguments.items())))


def _choices(form: Form) -> dict[str, list[Any]]:
    """Other values for the arguments that are no size: those that the build lists, and small numbers."""
    inputs, choices = form.case.inputs, {}
    for name, values in form.choices.items():
        if others := [value for value in values if value != inputs.get(name)]:
            choices[name] = others
    sizes = {place.argument for size in form.sizes for place in size.places} | {each.argument for each in form.tensors}
    for names, numbers in _NUMBERS.items():
        for name in (name for name in names if name in inputs and name not in sizes):
            if isinstance(inputs[name], list):
                choices[name] = [(number,) * len(inputs[name]) for number in numbers]
            elif isinstance(inputs[name], int | float):
                choices[name] = list(numbers)
    return choices


def _proportions(point: Point, random: Random) -> tuple[dict[int, float], dict[int, int]]:
    """For each size, either its share of the digits of the whole or a value. They are like the form's own, or any."""
    shares, pinned = {}, {}
    is_like_start, has_large = random.random() < 0.4, any(each.start >= SMALL for each in point.open_sizes.values())
    for number, size in point.open_sizes.items():
        if size.start < SMALL and has_large and random.random() < 0.75:
            pinned[number] = size.start if is_like_start else random.randrange(1, SMALL)
        else:
            shares[number] = math.log2(size.start + 1) if is_like_start else random.uniform(0.15, 1)
    if len(shares) > 1 and random.random() < 0.3:  # which makes it tall or flat
        number = random.choice(list(shares))
        del shares[number]
        pinned[number] = random.choice((1, 1, 2, 3, 4, 5, 7))
    return shares, pinned


def _at_an_edge(size: float, random: Random) -> int:
    """A size near this one, of a kind at which kernels change."""
    power = 1 << round(math.log2(max(1, size)))
    kinds = {
        power: 4,
        power + 1: 1.5,
        max(1, power - 1): 0.5,
        _closest(_PRIMES, size): 1,
        _closest(_OF_MODELS, size): 2,
        int(size) // 16 * 16 + 1: 0.5,  # just past a vector's width
        max(1, round(size)): 1,
    }
    return random.choices(list(kinds), list(kinds.values()))[0]


def _closest(sizes: Sequence[int], wanted: float) -> int:
    """If none is near, the size itself."""
    at = bisect.bisect(sizes, wanted)
    found = min(sizes[max(0, at - 1) : at + 1], key=lambda size: abs(math.log(size / max(1, wanted))))
    return found if wanted / 2 < found < wanted * 2 else max(1, round(wanted))
