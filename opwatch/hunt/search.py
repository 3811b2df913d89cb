"""The search: each lane looks at new points, near those that differed, and into its leads, until the time is up."""

import contextlib
import functools
import itertools
import math
import os
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from random import Random

from opwatch.builds.build import Build
from opwatch.catalog.case import context_of
from opwatch.hunt.changed_code import changed_families
from opwatch.hunt.drawing import Drawer
from opwatch.hunt.everywhere import TrivialCalls
from opwatch.hunt.finds import Ground, Haul, Tried
from opwatch.hunt.forms import Form, Point, forms_of
from opwatch.hunt.leads import Lead, Leads, as_finds
from opwatch.hunt.looks import HUNG_SECONDS, OWN_DRAW, IsSettled, Lanes, QuickLook, Symptom
from opwatch.hunt.ranges import drop_refuted_bounds
from opwatch.hunt.reduction import LEAD, OutOfTimeError, Reduction
from opwatch.hunt.study import study
from opwatch.progress import say
from opwatch.settings import MeasureSettings
from opwatch.verdicts.rules import LOOKS
from opwatch.verdicts.samples import BACKWARD, BASELINE, CANDIDATE, SIDES

POINTS_A_VISIT = 6
THREADED_AT_ONCE = 16  # points with more threads than usual; the other lanes stop once for all of them
DIFFERENT = math.log(1.15)  # a ratio beyond this, either way, makes its surroundings worth more looks
STILL_A_LEAD = math.log(1.2)
SLOWDOWN_DRAWS = (1, 2)  # of other values, on which a slowdown must show too
MEMORY_FROM = 1 << 16  # elements; a smaller call's peak is under the floor of that metric
NEAR_EVERY, CHANGED_EVERY = 4, 4  # one visit in so many stays near what differed, or goes where the code differs
# Of the time, at most: for following leads, for those with more threads than usual, and for the confirmation.
FOLLOWING_SHARE, THREADED_SHARE, CONFIRMING_SHARE = 0.5, 0.2, 0.6
SECONDS_A_LEAD, MOST_SECONDS_A_LEAD = 1.5, 15
PAIRS_A_FIND = LOOKS[1] + 2  # with the last quick look; most finds need fewer, and some more
SECONDS_A_PAIR = 0.12  # that a pair of the confirmation spends on one find
STARTS_FOR_CAUSES, SECONDS_A_CAUSE = 2, 0.8  # pairs for each of the first three finds; and for each find
TIMEOUTS_A_HANG = 3  # one in the pair that weighs it, and two to confirm it
FEWEST_FINDS = 4  # that are confirmed, however short the budget
PROGRESS_SECONDS = 60
FAILURES = (Symptom.FAILS, Symptom.DIES)


def search(builds: Mapping[str, Build], ground: Ground, settings: MeasureSettings, seconds: float) -> Haul:
    """Ends early enough to confirm its finds within `seconds`. The caller holds the host lock."""
    with tempfile.TemporaryDirectory(prefix="opwatch-") as folder:
        most_lanes = None if context_of(ground.starts) == "cpu" else 1
        with contextlib.closing(Lanes(builds, settings, folder, most_lanes)) as lanes:
            return Hunt(builds, ground, lanes, seconds, settings.timeout_seconds).run()


class Hunt:
    def __init__(
        self, builds: Mapping[str, Build], ground: Ground, lanes: Lanes, seconds: float, timeout: float
    ) -> None:
        """`timeout` is what the confirmation waits for a call that hangs."""
        self._began, self._seconds, self._timeout = time.monotonic(), seconds, timeout
        self._builds, self._ground, self._lanes = builds, ground, lanes
        self._forms = forms_of(ground.starts, keeps_all=ground.are_own)
        self._drawer, self._leads = Drawer(ground.dtypes, ground.threads), Leads(ground.known)
        self._tried = Tried(operators_in_all=len(self._forms))
        self._lock, self._studying = threading.Lock(), defaultdict[Form, threading.Lock](threading.Lock)
        self._studied: dict[Form, Form | None] = {}
        self._form_count = len({form for forms in self._forms.values() for form in forms})
        self._seen: set[int] = set()
        self._put_off: list[Point] = []
        self._different: dict[str, deque[Point]] = defaultdict(lambda: deque(maxlen=8))  # by operator
        self._near_visits: Counter[str] = Counter()
        self._visits: Counter[str] = Counter()
        self._operators, self._turns = self._schedule(), itertools.count(1)
        self._following_seconds = self._threaded_seconds = 0.0

    def run(self) -> Haul:
        with ThreadPoolExecutor(len(self._lanes.cores)) as pool:
            try:
                self._in_every_lane(pool, self._run_lane)
                self._lanes.renew()
                unchecked = deque(self._leads.hand_over())
                self._in_every_lane(pool, functools.partial(self._look_again, unchecked))
                of_slow_types = self._trivial_calls(self._lanes.cores[0]).of_slow_types(self._leads.found)
            finally:  # also after an error or Ctrl-C
                self._lanes.kill()
        self._tried.seconds = time.monotonic() - self._began
        ranked = self._leads.ranked()
        chosen = self._affordable(ranked)
        return Haul(
            seed=self._ground.seed,
            finds=[find for lead in chosen for find in as_finds(lead, lead in of_slow_types)],
            tried=self._tried,
            left_over=len(ranked) - len(chosen),
            seconds_to_confirm=self._seconds_to_confirm(chosen),
            seconds_for_causes=self._seconds_for_causes(chosen),
        )

    def _in_every_lane(self, pool: ThreadPoolExecutor, work: Callable[[int], None]) -> None:
        def pinned(core: int) -> None:
            os.sched_setaffinity(0, [core])  # this thread's
            work(core)

        running = {pool.submit(pinned, core) for core in self._lanes.cores}
        while running:
            ended, running = wait(running, PROGRESS_SECONDS, FIRST_EXCEPTION)
            for lane in ended:
                lane.result()
            if running:
                say(f"{self._tried.inputs:,} inputs tried, and {len(self._leads.found)} of them look worse")

    def _look_again(self, unchecked: deque[Lead], core: int) -> None:
        """In new processes, since a call can stay slow for all of one. A false find would be costly to confirm.

        A slower call gets other values too. The confirmation repeats the case's own, and among thousands of draws a few
        happen to suit one build's branches.
        """
        with contextlib.suppress(IndexError):
            while lead := unchecked.popleft():
                if lead.hangs:  # it has had a second look
                    self._leads.found.append(lead)
                    continue
                with_memory = lead.symptom == Symptom.MEMORY
                draws = SLOWDOWN_DRAWS if lead.symptom == Symptom.SLOWER else (OWN_DRAW,)
                looks = [self._lanes.look(core, lead.point, lambda _: False, with_memory, draw) for draw in draws]
                if (strength := min(look.strength(lead.symptom) or 0 for look in looks)) >= STILL_A_LEAD:
                    self._leads.found.append(lead._replace(strength=strength))

    def _run_lane(self, core: int) -> None:
        self._lanes.fixed_ns.update(self._trivial_calls(core).fixed_ns())
        has_visited = False
        while self._has_ground() and ((left := self._seconds_left()) > 0 or not has_visited):
            is_last_chance = left * len(self._lanes.cores) < SECONDS_A_LEAD * len(self._leads.waiting)
            spent = (time.monotonic() - self._began) * len(self._lanes.cores)
            may_follow = is_last_chance or self._following_seconds < FOLLOWING_SHARE * spent
            may_take_all_cores = self._drawer.threads[0] > 1 or self._threaded_seconds < THREADED_SHARE * spent
            if may_follow and (lead := self._leads.take(math.inf if may_take_all_cores else 1)):
                self._follow(core, lead)
            elif len(self._put_off) >= THREADED_AT_ONCE and not self._lanes.is_held_up:
                self._explore_put_off(core)
            elif next(self._turns) % NEAR_EVERY == 0 and self._different:
                self._visit_near(core)
            else:
                self._visit(core)
                has_visited = True
        self._explore_put_off(core)
        while len(self._leads.found) < FEWEST_FINDS and (lead := self._leads.take(self._drawer.threads[0])):
            self._follow(core, lead)

    def _has_ground(self) -> bool:
        """False once the baseline has refused every case that the hunt starts from."""
        with self._lock:
            return len(self._studied) < self._form_count or any(self._studied.values())

    def _schedule(self) -> Iterator[str]:
        """Every operator in turn, in an order by the seed. Those whose code differs get further turns."""
        random, framework = Random(self._ground.seed), self._builds[CANDIDATE].framework
        families = {op: framework.family(op) for op in sorted(self._forms)}
        before, after = (self._builds[side].library for side in SIDES)
        differing = changed_families(before, after, set(families.values()))
        changed = [op for op, family in families.items() if family in differing]
        self._tried.changed_operators = len(changed)
        while True:
            for number, op in enumerate(random.sample(list(families), len(families)), 1):
                yield op
                if changed and number % (CHANGED_EVERY - 1) == 0:
                    yield random.choice(changed)

    def _visit(self, core: int) -> None:
        """What it draws depends on the seed, the operator and its earlier visits, and on no other operator."""
        with self._lock:
            op = next(self._operators)
            self._visits[op] += 1
            number = self._visits[op]
        forms = Random(f"{self._ground.seed} {op}").sample(self._forms[op], len(self._forms[op]))
        random = Random(f"{self._ground.seed} {op} {number}")
        if form := self._study(core, forms[number % len(forms)]):
            for _ in range(POINTS_A_VISIT):
                if look := self._explore_or_put_off(core, self._drawer.draw(form, random)):
                    self._drawer.validity.learn(look.point, look.failures.get(BASELINE))

    def _visit_near(self, core: int) -> None:
        with self._lock:
            if not self._different:  # another lane has taken the last
                return
            op = min(self._different, key=self._near_visits.__getitem__)
            self._near_visits[op] += 1
            random = Random(f"{self._ground.seed} near {op} {self._near_visits[op]}")
            point = self._different[op].pop()
            if not self._different[op]:
                del self._different[op]
        for _ in range(POINTS_A_VISIT):
            self._explore_or_put_off(core, self._drawer.near(point, random))

    def _study(self, core: int, form: Form) -> Form | None:
        def runs(point: Point) -> bool:
            look = self._look(core, point, lambda _: True, with_memory=False)
            self._offer(look, FAILURES)
            return BASELINE not in look.failures

        with self._lock:
            studying = self._studying[form]
        with studying:
            if form not in self._studied:
                studied = study(form, runs)
                studied = studied and replace(studied, choices=self._lanes.choices(core, form.case))
                with self._lock:
                    self._studied[form] = studied
                if studied and self._ground.are_own:
                    for phase in form.case.phases:
                        self._explore(core, studied.start.but(phase=phase))
        return self._studied[form]

    def _explore_or_put_off(self, core: int, point: Point) -> QuickLook | None:
        if point.threads <= self._drawer.threads[0]:
            return self._explore(core, point)
        with self._lock:
            self._put_off.append(point)
        return None

    def _explore_put_off(self, core: int) -> None:
        with self._lock:
            points, self._put_off = self._put_off, []
        if points:
            with self._lanes.alone():
                for point in points:
                    self._explore(core, point)

    def _explore(self, core: int, point: Point) -> QuickLook | None:
        """Looks at a point, and notes what is worth more looks. None if it has been seen."""
        if point.key in self._seen:
            return None
        look = self._look(core, point, _is_plain_enough, point.elements >= MEMORY_FROM)
        self._offer(look, FAILURES if look.failures else Symptom)
        ratios = (look.strength(Symptom.SLOWER) or 0, look.memory)
        if not look.failures and (max(map(abs, ratios)) > DIFFERENT or look.distance):
            with self._lock:
                self._different[point.form.case.op].append(point)
        return look

    def _offer(self, look: QuickLook, symptoms: Iterable[Symptom]) -> None:
        for symptom in symptoms:
            if (strength := look.strength(symptom) or 0) >= LEAD:
                self._leads.offer(Lead(look.point, symptom, strength, look))

    def _look(
        self, core: int, point: Point, is_settled: IsSettled, with_memory: bool, draw: int = OWN_DRAW
    ) -> QuickLook:
        look = self._lanes.look(core, point, is_settled, with_memory, draw)
        if any(failure.status in ("timeout", "out_of_memory") for failure in look.failures.values()):
            self._drawer.costs.learn(point, HUNG_SECONDS * 1e9)
        elif not look.failures:
            self._drawer.costs.learn(point, max(map(look.call_ns, SIDES)))
        with self._lock:
            if point.key not in self._seen:
                self._seen.add(point.key)
                _count(self._tried, look)
        return look

    def _follow(self, core: int, lead: Lead) -> None:
        began = time.monotonic()
        look = functools.partial(self._look, core)
        seconds = min(MOST_SECONDS_A_LEAD, max(self._seconds_left(), SECONDS_A_LEAD))
        reduction = Reduction(lead.look or QuickLook(lead.point), lead.symptom, look, self._drawer, began + seconds)
        found = None
        with contextlib.suppress(OutOfTimeError):
            if reduction.holds():
                found = Lead(reduction.point, reduction.symptom, reduction.strength, hangs=reduction.hangs)
                if not found.hangs:
                    reduction.make_plain()
                if not found.hangs and self._leads.is_news(found._replace(point=reduction.point)):
                    reach = reduction.reach()
                    found = found._replace(reach=reach)
                    reduction.make_small()
                    drop_refuted_bounds(reach, reduction.point)
        if found:
            self._leads.add(found._replace(point=reduction.point, strength=reduction.strength))
        self._following_seconds += time.monotonic() - began
        if reduction.point.threads > 1:
            self._threaded_seconds += (time.monotonic() - began) * len(self._lanes.cores)

    def _trivial_calls(self, core: int) -> TrivialCalls:
        def look(point: Point) -> QuickLook:
            return self._lanes.look(core, point, lambda _: False, with_memory=False)

        return TrivialCalls(self._ground.starts[0], self._ground.threads[0], look)

    def _seconds_left(self) -> float:
        """For searching."""
        kept = min(self._seconds_to_confirm(self._leads.found), CONFIRMING_SHARE * self._seconds)
        return self._began + self._seconds - kept - time.monotonic()

    def _affordable(self, ranked: Sequence[Lead]) -> list[Lead]:
        """A dear one that does not fit leaves its place to those behind it, and costs them none of their time."""
        chosen, most_seconds = list(ranked[:FEWEST_FINDS]), CONFIRMING_SHARE * self._seconds
        forced = [lead for lead in chosen if lead.hangs]
        for lead in ranked[FEWEST_FINDS:]:
            counted = [each for each in chosen if lead.hangs or each not in forced]
            if self._seconds_to_confirm([*counted, lead]) <= most_seconds:
                chosen.append(lead)
        return chosen

    def _seconds_for_causes(self, leads: Sequence[Lead]) -> float:
        return min(len(leads), 3) * STARTS_FOR_CAUSES * self._lanes.start_seconds + len(leads) * SECONDS_A_CAUSE

    def _seconds_to_confirm(self, leads: Sequence[Lead]) -> float:
        """With the last look at them, and the search for their causes."""
        seconds = self._seconds_for_causes(leads)
        for threads, count in Counter(lead.point.threads for lead in leads).items():
            lanes = len(self._lanes.cores) if threads == 1 else 1
            seconds += PAIRS_A_FIND * (self._lanes.start_seconds / threads + count * SECONDS_A_PAIR) / lanes
        return seconds + TIMEOUTS_A_HANG * self._timeout * sum(lead.hangs for lead in leads)


def _is_plain_enough(log_ratios: Sequence[float]) -> bool:
    """One round is enough for what looks the same, and three for what does not."""
    return len(log_ratios) >= 3 or min(map(abs, log_ratios)) < DIFFERENT


def _count(tried: Tried, look: QuickLook) -> None:
    point, failure = look.point, look.failures.get(BASELINE)
    tried.inputs += 1
    if failure:
        tried.first_refusal = tried.first_refusal or f"{point.form.case.op}: {failure.reason}"
        if failure.is_fatal:
            tried.fatal += 1
        elif CANDIDATE in look.failures:
            tried.refused += 1
        else:
            tried.new += 1
    if look.failures:
        return
    tried.compared += 1
    tried.operators[point.form.case.op] += 1
    tried.types[point.dtype] += 1
    tried.most_elements = max(tried.most_elements, point.elements)
    tried.kinds.update(word.partition(":")[0] for _, word in point.words)
    tried.kinds.update(value for name, value in point.arguments if name == "layout")
    others = {
        "backward": point.phase == BACKWARD,
        f"with {point.threads} threads": point.threads > 1,
        "broadcast": point.broadcast is not None,
        "other arguments": any(name != "layout" for name, _ in point.arguments),
    }
    tried.kinds.update(kind for kind, applies in others.items() if applies)
