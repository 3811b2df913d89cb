"""Learning from a build which of a form's sizes can change, in which steps, and which need not stay equal."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from opwatch.hunt.forms import Form, OpenSize, Place, Point

ODD_SIZE = 11  # a size that can be this needs no divisor
STEPS = (16, 128)  # are tried next, for a size that must be divisible or must not be short
MOST_SPLITS, MOST_PLACES = 16, 4  # that are tried of one size, and that one split takes

Runs = Callable[[Point], bool]


def study(form: Form, runs: Runs) -> Form | None:
    """The form as far as it can vary. None if the build refuses the very case that it comes from."""
    point = form.start.but(sizes=tuple(map(_odd, form.sizes)))
    if not runs(point):  # which most operators pass, so that one call is enough
        if not runs(form.start):
            return None
        point = _with_steps(form.start, runs)
    return point.form if point.form.keeps_axes else _with_splits(point, runs)


def _odd(size: OpenSize) -> int:
    return size.nearest(ODD_SIZE if size.start > ODD_SIZE else size.start + 1 + size.start % 2)


def _with_steps(point: Point, runs: Runs) -> Point:
    """Changes one size after another, the largest first, so that the later calls are cheap."""
    form, kept = point.form, {}
    for number, size in sorted(enumerate(form.sizes), key=lambda each: -each[1].start):
        tries = [(_odd(size), 1), *((step, step) for step in STEPS if step != size.start), (2 * size.start, size.start)]
        for value, step in tries:
            if size.least <= value <= size.most and runs(point.resized(number, value)):
                point = point.resized(number, value)
                kept[number] = size._replace(step=step)
                break
    numbers = sorted(kept)
    studied = replace(form, sizes=tuple(kept[number] for number in numbers))
    return point.but(form=studied, sizes=tuple(point.sizes[number] for number in numbers))


def _with_splits(point: Point, runs: Runs) -> Form:
    """That a case's matrix is square, or its two vectors alike, does not say that they must be."""
    number = 0
    while number < len(point.sizes):
        splits = itertools.islice(_splits(point, number), MOST_SPLITS)
        if split := next(filter(runs, splits), None):
            point = split
        else:
            number += 1
    return point.form


def _splits(point: Point, number: int) -> Iterator[Point]:
    """Each gives some of a size's places, at most one in a shape, a slightly larger size of their own."""
    form, size = point.form, point.form.sizes[number]
    most = MOST_PLACES if _share_a_shape(size.places) else 1  # of equal axes in several tensors, each is tried alone
    for count in range(1, min(most + 1, len(size.places))):
        for places in itertools.combinations(size.places, count):
            is_mirror = len(size.places) == 2 and places != size.places[:1]
            if not (is_mirror or _share_a_shape(places)):
                rest = size._replace(places=tuple(place for place in size.places if place not in places))
                sizes = (*form.sizes[:number], rest, *form.sizes[number + 1 :], size._replace(places=places))
                larger = point.sizes[number] + 2 * size.step
                yield point.but(form=replace(form, sizes=sizes), sizes=(*point.sizes, larger))


def _share_a_shape(places: tuple[Place, ...]) -> bool:
    return len({place.holder for place in places}) < len(places)
