"""At which sizes a find shows, and whether the length of an axis decides that or a number of elements."""

import math
from collections.abc import Callable, Iterator

from opwatch.hunt.finds import AxisRange, Reach
from opwatch.hunt.forms import Point

LENGTHS = (3, 7, 13, 31, 61, 127, 509, 2039, *(2**power for power in range(23)))
EXACT_UP_TO, PRECISION = 300, 1.12  # of the edge of a range
_WIDTHS = (2, 4, 8, 16, 32, 64)

Shows = Callable[[Point], bool | None]  # None if that can't be told


class Ranges:
    """Sizes go by their number in the point. An edge is the last input that shows it, as one size changes."""

    def __init__(self, home: Point, shows: Shows, needs_strides: bool) -> None:
        self._home, self._shows, self._needs_strides = home, shows, needs_strides
        self._axes: dict[int, AxisRange] = {}
        self._lower: dict[int, Point] = {}
        self._upper: dict[int, Point] = {}
        # The sizes whose edge moves when another size changes, with those others.
        self._sharing_lower: set[int] = set()
        self._sharing_upper: set[int] = set()

    def add_to(self, reach: Reach) -> None:
        for number in self._home.open_sizes:
            self._find_edges(number)
        reach.counted = self._tensor_of(self._sharing_lower | self._sharing_upper)
        least, most = [], []
        for number, axis in self._axes.items():
            if (edge := self._lower.get(number)) and number in self._sharing_lower:
                least.append(edge.elements_in(reach.counted))
            elif edge:
                axis.least = edge.sizes[number]
            if (edge := self._upper.get(number)) and number in self._sharing_upper:
                most.append(edge.elements_in(reach.counted))
            elif edge:
                axis.most = edge.sizes[number]
        reach.least_elements, reach.most_elements = min(least, default=None), max(most, default=None)
        reach.axes = [axis for axis in self._axes.values() if axis.says_something]

    def _find_edges(self, number: int) -> None:
        """Tries one size at many lengths."""
        home, place = self._home, self._home.open_sizes[number].places[0]
        own = home.sizes[number]
        lengths = sorted({own, *(home.resized(number, length).sizes[number] for length in LENGTHS)})
        # A user's own size may lie between the steps to which a new one is rounded.
        shown = {length: self._shows(home if length == own else home.resized(number, length)) for length in lengths}
        showing, quiet = ([length for length in lengths if shown[length] is wanted] for wanted in (True, False))
        axis = self._axes[number] = AxisRange(argument=place.argument, axis=place.path[-1] if place.path else None)
        among = [length for length in quiet if min(showing) < length < max(showing)]
        if len(among) > 1:  # one may be noise
            _find_pattern(axis, showing, among)
        below = max((length for length in quiet if length < min(showing)), default=None)
        above = min((length for length in quiet if length > max(showing)), default=None)
        has_no_strides = below == 1 and self._needs_strides  # which the layout says already
        most_work = math.inf
        if above and not axis.no_multiple_of:
            self._upper[number] = self._edge(number, max(showing), above)
            if sharing := self._sharing_upper_edge(number, above):
                self._sharing_upper |= sharing
                most_work = self._upper[number].work
        if below and not (axis.multiple_of or has_no_strides):
            self._lower[number] = self._edge(number, min(showing), below)
            self._sharing_lower |= self._sharing_lower_edge(number, below, most_work)

    def _edge(self, number: int, showing: int, quiet: int) -> Point:
        while max(showing, quiet) <= EXACT_UP_TO or max(showing / quiet, quiet / showing) > PRECISION:
            middle = self._home.resized(number, (showing + quiet) / 2)
            if middle.sizes[number] in (showing, quiet):
                break
            if self._shows(middle):
                showing = middle.sizes[number]
            else:
                quiet = middle.sizes[number]
        return self._home.resized(number, showing)

    def _sharing_upper_edge(self, number: int, above: int) -> set[int]:
        """Empty if it is that length that hides the symptom, and not the elements that come with it."""
        home, hidden = self._home, self._home.resized(number, above)
        with_usual_work = self._with_work(hidden, number, home.work, home.work / 2, home.work * 2)
        if making_up := {other for other, shows in with_usual_work.items() if shows}:
            return {number, *making_up}
        with_more_work = self._with_work(home, number, 2 * hidden.work, hidden.work, math.inf).values()
        is_of_axis = True in with_more_work if with_more_work else bool(with_usual_work)
        return set() if is_of_axis else {number}

    def _sharing_lower_edge(self, number: int, below: int, most_work: float) -> set[int]:
        """Empty if that length hides the symptom even when another size brings the work to where it shows."""
        least_work = self._lower[number].work
        wanted = math.sqrt(least_work * most_work) if most_work < math.inf else max(self._home.work, 2 * least_work)
        answers = self._with_work(self._home.resized(number, below), number, wanted, least_work, most_work)
        making_up = {other for other, shows in answers.items() if shows}
        return set() if answers and not making_up else {number, *making_up}

    def _with_work(self, point: Point, number: int, wanted: float, least: float, most: float) -> dict[int, bool]:
        """By each size but that one, whether it shows once that size has brought the work between the two bounds."""
        answers = {}
        for other, changed in _made_up(point, number, wanted):
            if least <= changed.work <= most and (shows := self._shows(changed)) is not None:
                answers[other] = shows
        return answers

    def _tensor_of(self, numbers: set[int]) -> str | None:
        """The tensor that has all these sizes, if another has one besides. Otherwise the largest tensor counts."""
        home = self._home
        own = [size for number, size in home.open_sizes.items() if number in numbers]
        if not own or len(own) == len(home.open_sizes):
            return None
        holding = [
            tensor.argument
            for tensor in home.form.tensors
            if all(any(place.holder == tensor for place in size.places) for size in own)
        ]
        return holding[0] if 0 < len(holding) < len(home.form.tensors) else None


def drop_refuted_bounds(reach: Reach, point: Point) -> None:
    """That input shows the symptom, so a bound that leaves it out came from noise or from the values drawn."""
    elements = point.elements_in(reach.counted)
    reach.least_elements, reach.most_elements = _around(elements, reach.least_elements, reach.most_elements)
    for axis in reach.axes:
        if length := point.length(axis.argument, axis.axis):
            axis.least, axis.most = _around(length, axis.least, axis.most)
    reach.axes = [axis for axis in reach.axes if axis.says_something]


def _around(size: int, least: int | None, most: int | None) -> tuple[int | None, int | None]:
    """Those of the two bounds that the size keeps to, as precisely as they were found."""
    return (
        least if least and size * PRECISION >= least else None,
        most if most and size <= most * PRECISION else None,
    )


def _made_up(point: Point, number: int, work: float) -> Iterator[tuple[int, Point]]:
    """With about that much work, by a change of each size but one. A vector gets a second axis for that."""
    if len(point.open_sizes) == 1 and point.form.tensors and not point.form.keeps_axes:
        if point.dropped_axes:
            point = point.but(dropped_axes=point.dropped_axes - 1)
        else:
            point = point.but(sizes=(*point.sizes, 1))
    for other in point.open_sizes.keys() - {number}:
        yield other, point.resized(other, math.ceil(point.sizes[other] * work / point.work))


def _find_pattern(found: AxisRange, showing: list[int], quiet: list[int]) -> None:
    """For quiet lengths that lie among those that show it."""
    for width in _WIDTHS[::-1]:
        if all(length % width == 0 for length in showing) and all(length % width for length in quiet):
            found.multiple_of = width
            return
    for width in _WIDTHS:
        if all(length % width for length in showing) and all(length % width == 0 for length in quiet):
            found.no_multiple_of = width
            return
    found.is_patchy = True
