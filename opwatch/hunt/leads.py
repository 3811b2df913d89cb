"""The inputs that looked worse: which to follow next, which are known already, and which there is time to confirm."""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opwatch.hunt.finds import Find, OpenFinding, Reach, cause_in_type
from opwatch.hunt.forms import Point, is_layout
from opwatch.hunt.looks import QuickLook, Symptom
from opwatch.verdicts.reasons import ReasonKind

MOST_OF_A_SUBJECT = 3  # finds of one operator, phase and symptom
FAR_STRONGER = 2  # a lead whose log ratio is so many times a find's has another cause, whatever that find reaches
NEAR_AN_EDGE = 2  # a size within this factor of where a find's reach ends may still have its cause
_OF_AN_ANSWER = (ReasonKind.WRONG_VALUES, ReasonKind.NOT_A_NUMBER, ReasonKind.WRONG_SHAPE)

Subject = tuple[str, str, Symptom]


class Lead(NamedTuple):
    point: Point
    symptom: Symptom
    strength: float
    look: QuickLook | None = None  # until it has been followed
    reach: Reach | None = None
    hangs: bool = False

    @property
    def subject(self) -> Subject:
        return self.point.form.case.op, self.point.phase, self.symptom

    @property
    def kind(self) -> tuple[str, str, Symptom]:
        """Leads of one kind often have one cause."""
        return self.point.form.case.category, self.point.dtype, self.symptom

    def explains(self, other: Point) -> bool:
        """Whether an input of the same subject lies within its reach, as far as that is quick to tell."""
        reach = self.reach
        if reach is None:
            return other.dtype == self.point.dtype
        words = [word for _, word in other.words] + [value for name, value in other.arguments if name == "layout"]
        needs_layout = "contiguous" in reach.layouts.quiet
        return (
            other.dtype not in reach.types.quiet
            and other.threads not in reach.threads.quiet
            and (not needs_layout or any(map(is_layout, words)))
            and set(reach.values.values()) <= set(words)
            and all(other.inputs.get(name) == value for name, value in reach.arguments.items())
            and _is_near(other.elements_in(reach.counted), reach.least_elements, reach.most_elements)
            and all(_is_near(other.length(axis.argument, axis.axis), axis.least, axis.most) for axis in reach.axes)
        )

    def known_as(self, dtype: str) -> "Known":
        return Known(*self.subject, dtype)


class Known(NamedTuple):
    """The leads that one open finding may stand for."""

    op: str
    phase: str
    symptom: Symptom
    dtype: str


def _symptom_of(finding: OpenFinding) -> Symptom | None:
    """None for a metric that a hunt does not look at."""
    if finding.case.invalid:
        return Symptom.DIES
    if finding.reason_kind in _OF_AN_ANSWER:
        return Symptom.ANSWER
    others = (Symptom.SLOWER, Symptom.MEMORY, Symptom.FAILS)
    return next((symptom for symptom in others if symptom.metric == finding.metric), None)


def _is_near(size: int | None, least: int | None, most: int | None) -> bool:
    return size is None or (least or 0) / NEAR_AN_EDGE <= size <= (most or math.inf) * NEAR_AN_EDGE


class Leads:
    """Any thread may use it."""

    def __init__(self, known: Sequence[OpenFinding]) -> None:
        self._known: dict[Known, float] = {}  # the strength up to which an open finding stands for a lead
        self._slow_types: dict[str, float] = {}  # the same, for every operator's time in a type
        for finding in known:
            case, strength = finding.case, FAR_STRONGER * math.log(finding.ratio) if finding.ratio else math.inf
            if symptom := _symptom_of(finding):
                self._know(Known(case.op, finding.phase, symptom, case.dtype), strength)
            if symptom == Symptom.SLOWER and finding.cause_name == cause_in_type(case.dtype):
                self._slow_types[case.dtype] = max(strength, self._slow_types.get(case.dtype, 0))
        self._waiting: dict[tuple[Subject, str], Lead] = {}  # the strongest of each subject and type
        self._lock = threading.Lock()
        self.found: list[Lead] = []

    @property
    def waiting(self) -> list[Lead]:
        with self._lock:
            return list(self._waiting.values())

    def offer(self, lead: Lead) -> None:
        key = lead.subject, lead.point.dtype
        with self._lock:
            if self.is_news(lead) and lead.strength > (self._waiting[key].strength if key in self._waiting else 0):
                self._waiting[key] = lead

    def take(self, most_threads: float) -> Lead | None:
        """The strongest of a kind that has the fewest finds."""
        with self._lock:
            kinds, subjects = Counter(each.kind for each in self.found), {each.subject for each in self.found}
            lead = min(
                (each for each in self._waiting.values() if each.point.threads <= most_threads),
                key=lambda each: (each.subject in subjects, kinds[each.kind], -each.strength),
                default=None,
            )
            return self._waiting.pop((lead.subject, lead.point.dtype)) if lead else None

    def add(self, lead: Lead) -> None:
        """One that has been followed."""
        with self._lock:
            types = lead.reach.types.showing if lead.reach else []
            keys = [lead.known_as(dtype) for dtype in types]
            covered = max((self._known.get(key, 0) for key in keys), default=0)
            if lead.strength < covered:  # so it is that finding, in further types
                for key in keys:
                    self._know(key, covered)
            if self.is_news(lead):
                self.found.append(lead)
            self._waiting = {key: each for key, each in self._waiting.items() if self.is_news(each)}

    def is_news(self, lead: Lead) -> bool:
        alike = [each for each in self.found if each.subject == lead.subject]
        covered = self._known.get(lead.known_as(lead.point.dtype), 0)
        if lead.symptom == Symptom.SLOWER:
            covered = max(covered, self._slow_types.get(lead.point.dtype, 0))
        if lead.strength < covered or len(alike) >= MOST_OF_A_SUBJECT:
            return False
        return not any(each.explains(lead.point) and lead.strength < FAR_STRONGER * each.strength for each in alike)

    def _may_be_known(self, lead: Lead) -> bool:
        """Only following it would tell whether an open finding in another type reaches to its own."""
        return any(lead.strength < most for key, most in self._known.items() if key == lead.known_as(key.dtype))

    def _know(self, key: Known, strength: float) -> None:
        self._known[key] = max(strength, self._known.get(key, 0))

    def hand_over(self) -> list[Lead]:
        """Gives up all finds, and the strongest lead of each other subject, which there was no time to follow."""
        leads, subjects = list(self.found), {each.subject for each in self.found}
        for lead in sorted(self.waiting, key=lambda each: -each.strength):
            if lead.subject not in subjects and not self._may_be_known(lead):
                leads.append(lead)
                subjects.add(lead.subject)
        self.found, self._waiting = [], {}
        return leads

    def ranked(self) -> list[Lead]:
        """The strongest of each kind comes before the second of any, so that one wide cause hides no other."""
        kinds: Counter[object] = Counter()
        places: list[tuple[int, int, Lead]] = []
        for lead in sorted(self.found, key=lambda each: (each.reach is None, -each.strength)):
            places.append((kinds[lead.kind] + kinds[lead.subject], len(places), lead))
            kinds.update([lead.kind, lead.subject])
        return [lead for _, _, lead in sorted(places)]


def as_finds(lead: Lead, is_of_its_type: bool) -> Iterator[Find]:
    """What seems to hang is timed too, since the confirmation waits longer and may see it end."""
    case = lead.point.case.but(invalid=lead.symptom == Symptom.DIES)
    for symptom in (lead.symptom, Symptom.SLOWER) if lead.hangs else (lead.symptom,):
        yield Find(
            case=case, phase=lead.point.phase, metric=symptom.metric, reach=lead.reach, is_of_its_type=is_of_its_type
        )
