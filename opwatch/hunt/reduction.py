"""Following a lead: making its input small and plain, and learning how far it reaches."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from opwatch.hunt.drawing import Drawer, halves, layouts_for, with_layout
from opwatch.hunt.finds import Reach, Sweep
from opwatch.hunt.forms import Point, is_layout
from opwatch.hunt.looks import OWN_DRAW, IsSettled, QuickLook, Symptom
from opwatch.hunt.ranges import Ranges
from opwatch.probe.values import SPECIALS
from opwatch.verdicts.samples import BASELINE, CANDIDATE, SIDES

LEAD = math.log(1.3)  # a smaller ratio is lost in the noise of a quick look, and is left to the catalog
LOWEST_BAR, HIGHEST_BAR = math.log(1.15), math.log(1.6)  # an input shows a find if it has half its size, within these
QUIET_SHARE = 0.6  # of that bar, under which it is free of it
DOUBT = 0.15  # a log ratio this close to the bar gets more rounds
KEPT_SHARE = 0.85  # of the log ratio, which a smaller input must keep
SHORTEST_NS, QUICK_NS, LONGEST_NS = 2e4, 1e6, 2e7  # of a reduced call; of one to vary; of any that is tried
FEWEST_ELEMENTS, MOST_ELEMENTS = 1 << 19, 1 << 22  # between which the largest input lies that is tried
HALVINGS = (10, 5, 2)  # of an input that seems to hang, until one still shows that or a slowdown
ANSWER_DRAWS = (1, 2, 3, 4)  # of other values, on which a changed answer is tried

Looking = Callable[[Point, IsSettled, bool, int], QuickLook]


class OutOfTimeError(Exception):
    pass


class Reduction:
    """`point` is at all times the best input that is known to show the symptom."""

    def __init__(self, lead: QuickLook, symptom: Symptom, look: Looking, drawer: Drawer, deadline: float) -> None:
        self.point, self.symptom = lead.point, symptom
        self._look, self._drawer, self._deadline = look, drawer, deadline
        self._looks: dict[Point, QuickLook] = {}
        self._bar = LEAD
        self._longest_ns = max(LONGEST_NS, *(2 * lead.call_ns(side) for side in SIDES))
        self._most_elements = min(max(FEWEST_ELEMENTS, 5 * lead.point.elements), MOST_ELEMENTS)

    @property
    def strength(self) -> float:
        return self._strength(self.point) or 0

    @property
    def hangs(self) -> bool:
        failure = self._looks[self.point].failures.get(CANDIDATE)
        return failure is not None and failure.status == "timeout"

    def holds(self) -> bool:
        """Whether a closer look shows it again. What seems to hang may only be very slow, and less so if smaller."""
        if self.strength < LEAD:
            return False
        if self.hangs:
            self._try_far_smaller()
        elif self.symptom == Symptom.ANSWER:
            return self._draws_showing(self.point) >= len(ANSWER_DRAWS) / 2
        self._bar = min(max(self.strength / 2, LOWEST_BAR), HIGHEST_BAR)
        return True

    def make_plain(self) -> None:
        """Takes away one unusual thing after another, as long as most of the symptom stays."""
        while self._take((plain for _, plain in self._plainer()), share=0.6):
            pass

    def reach(self) -> Reach:
        while self._longer_than(QUICK_NS) and self._take(halves(self.point)):
            pass
        for number in self.point.open_sizes:
            self._take([self.point.resized(number, 2 ** round(math.log2(self.point.sizes[number])))])
        point, reach = self.point, Reach(has_open_sizes=bool(self.point.open_sizes))
        if point.form.heeds_dtype:
            reach.types = self._sweep({dtype: point.but(dtype=dtype) for dtype in self._drawer.types_of(point)})
        counts = sorted({*self._drawer.threads, point.threads})
        reach.threads = self._sweep({count: point.but(threads=count) for count in counts})
        self._sweep_layouts(reach)
        self._add_needs(reach)
        Ranges(point, self._shows, needs_strides="contiguous" in reach.layouts.quiet).add_to(reach)
        return reach

    def make_small(self) -> None:
        """Of the sizes that were tried, it starts from the smallest that shows the symptom about as well as any."""
        alike = [each for each in self._looks if each.but(sizes=self.point.sizes) == self.point and self._shows(each)]
        strengths = sorted(self._strength(each) or 0 for each in alike)
        least = KEPT_SHARE * strengths[-2:][0]  # the very strongest may have been lucky
        strong = (each for each in alike if (self._strength(each) or 0) >= least)
        smallest_first = sorted(strong, key=lambda each: (self._is_too_short(each), each.work))
        self.point = next(filter(self._suits_a_script, smallest_first), smallest_first[-1])

        def is_fit(point: Point) -> bool:
            return not self._is_too_short(point) and bool(self._shows(point)) and self._suits_a_script(point)

        while self._take(filter(is_fit, halves(self.point)), least=least):
            pass

    def _plainer(self) -> Iterator[tuple[object, Point]]:
        """Each unusual thing of the point, with the point that lacks it."""
        point, form = self.point, self.point.form
        if point.threads != self._drawer.threads[0]:
            yield "threads", point.but(threads=self._drawer.threads[0])
        for word in point.words:
            yield word, point.but(words=tuple(each for each in point.words if each != word))
        if point.broadcast:
            plain = point.but(broadcast=None)
            yield "broadcast", plain
            for number, size in plain.open_sizes.items():
                if point.broadcast in size.places:  # the others shrink to it, and it keeps its shape
                    yield "broadcast", plain.resized(number, 1)
        if point.added_axes:
            plain = point.but(sizes=point.sizes[: len(form.sizes)])
            if plain.open_sizes:  # the first of them takes the elements of those axes
                first = min(plain.open_sizes)
                yield "rank", plain.resized(first, plain.sizes[first] * math.prod(point.added_axes))
            yield "rank", plain
        if point.dropped_axes:
            plain = point.but(dropped_axes=0)
            for number in plain.open_sizes.keys() - point.open_sizes.keys():
                plain = plain.resized(number, 1)
            yield "rank", plain
        for argument in point.arguments:
            yield argument, point.but(arguments=tuple(each for each in point.arguments if each != argument))
        if point.dtype != form.case.dtype and form.case.dtype in self._drawer.types_of(point):
            yield "type", point.but(dtype=form.case.dtype)

    def _add_needs(self, reach: Reach) -> None:
        """What the symptom is seen to go with. Something that only strengthens it stays in the case, and is no need."""
        point, shown = self.point, defaultdict(list)
        for thing, plain in self._plainer():
            shown[thing].append(self._shows(plain))
        needed = {thing for thing, answers in shown.items() if False in answers and True not in answers}
        for name, word in point.words:
            if (name, word) in needed and word.partition(":")[0] in SPECIALS:
                reach.values[name] = word
        for name, value in point.arguments:
            if (name, value) in needed and name != "layout":
                reach.arguments[name] = point.inputs[name]
        if "rank" in needed:
            reach.rank = point.rank
        if point.broadcast and "broadcast" in needed:
            reach.broadcast = point.broadcast.argument

    def _take(self, points: Iterable[Point], share: float = KEPT_SHARE, least: float | None = None) -> bool:
        """Moves to the first of them that keeps that share of the symptom, or else the `least` strength."""
        least = share * self.strength if least is None else least
        for point in points:
            if point != self.point and self._shows(point) and (self._strength(point) or 0) >= least:
                self.point = point
                return True
        return False

    def _try_far_smaller(self) -> None:
        halved = [self.point]
        for _ in range(max(HALVINGS)):
            halved.append(next(iter(halves(halved[-1])), halved[-1]))
        self.symptom = Symptom.SLOWER
        for smaller in (halved[count] for count in HALVINGS):
            if smaller not in self._looks:
                self._looks[smaller] = self._look(smaller, self._is_settled, False, OWN_DRAW)
            if self._shows(smaller):
                self.point = smaller
                break
        if self.hangs:
            self.symptom = Symptom.FAILS

    def _draws_showing(self, point: Point) -> int:
        """Of a changed answer. Terms that all but cancel in one draw of values are no fault of the candidate's."""
        if time.monotonic() > self._deadline:
            raise OutOfTimeError
        looks = (self._look(point, self._is_settled, False, draw) for draw in ANSWER_DRAWS)
        return sum(bool(look.strength(Symptom.ANSWER)) for look in looks)

    def _suits_a_script(self, point: Point) -> bool:
        """A script draws its own values, and a tensor with few of them may lack any that is answered wrongly."""
        return self.symptom != Symptom.ANSWER or self._draws_showing(point) == len(ANSWER_DRAWS)

    def _sweep(self, points: dict[Any, Point]) -> Sweep:
        shown = {value: self._shows(point) for value, point in points.items()}
        return Sweep(
            showing=[value for value in shown if shown[value]],
            quiet=[value for value in shown if shown[value] is False],
        )

    def _sweep_layouts(self, reach: Reach) -> None:
        point = self.point
        laid_out = [name for name, word in point.words if is_layout(word)]
        reach.laid_out = next(iter(laid_out or point.form.free_tensors), None)
        if reach.laid_out and (layouts := layouts_for(point, reach.laid_out)):
            plain = with_layout(point, reach.laid_out, "contiguous")
            points = {layout: with_layout(plain, reach.laid_out, layout) for layout in layouts}
            own = {word: point for name, word in point.words if name == reach.laid_out and is_layout(word)}
            reach.layouts = self._sweep({"contiguous": plain, **points, **own})

    def _longer_than(self, call_ns: float) -> bool:
        return max(map(self._looks[self.point].call_ns, SIDES)) > call_ns

    def _is_too_short(self, point: Point) -> bool:
        """For a script's plain loop to show the ratio."""
        is_timed = self.symptom == Symptom.SLOWER and self._strength(point) is not None
        return is_timed and 0 < self._looks[point].call_ns(BASELINE) < SHORTEST_NS / 2

    def _shows(self, point: Point) -> bool | None:
        """None if it is refused, would cost too much, or lies between showing it and not."""
        strength = self._strength(point)
        if strength is None or QUIET_SHARE * self._bar <= strength < self._bar:
            return None
        return strength >= self._bar

    def _strength(self, point: Point) -> float | None:
        if point not in self._looks:
            is_costly = point.elements > self._most_elements or self._drawer.costs.expected_ns(point) > self._longest_ns
            if is_costly and point != self.point:
                return None
            if time.monotonic() > self._deadline:
                raise OutOfTimeError
            self._looks[point] = self._closer_look(point)
        return self._looks[point].strength(self.symptom)

    def _closer_look(self, point: Point) -> QuickLook:
        """An input that seems free of a slowdown gets a second look, or noise would pass for a condition."""
        look = self._look(point, self._is_settled, self.symptom == Symptom.MEMORY, OWN_DRAW)
        is_timed = self.symptom == Symptom.SLOWER and not look.failures
        if is_timed and point != self.point and (look.strength(self.symptom) or 0) < QUIET_SHARE * self._bar:
            again = self._look(point, self._is_settled, False, OWN_DRAW)
            return max(look, again, key=lambda each: each.strength(self.symptom) or 0)
        return look

    def _is_settled(self, log_ratios: Sequence[float]) -> bool:
        if self.symptom != Symptom.SLOWER:
            return True
        return len(log_ratios) >= 3 and abs(statistics.median(log_ratios) - 0.8 * self._bar) > DOUBT
