"""What has become slower in every operator, as trivial calls show: each call, or all arithmetic in one type."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from opwatch.catalog.case import Case
from opwatch.frameworks import known
from opwatch.hunt.forms import Point, form_of
from opwatch.hunt.leads import Lead
from opwatch.hunt.looks import QuickLook, Symptom
from opwatch.hunt.reduction import LEAD
from opwatch.verdicts.overall.grouping import FIXED_COST_SPREAD
from opwatch.verdicts.samples import BACKWARD, BASELINE, CANDIDATE, FORWARD

LEAST_FIXED_NS = 500
USUAL_TYPE = "float32"
FEWEST_OF_A_TYPE = 3  # finds, before their type is suspected
TELLING_ELEMENTS = 1 << 16  # enough for the arithmetic to outweigh the call


class TrivialCalls:
    def __init__(self, like: Case, threads: int, look: Callable[[Point], QuickLook]) -> None:
        """They run as `like` does."""
        shared = like.model_dump(include={"framework", "ctx", "base_env", "candidate_env"})
        calls = known.FRAMEWORKS[like.framework].trivial_calls.items()
        self._cases, self._look = [Case(op=op, inputs=inputs, threads=threads, **shared) for op, inputs in calls], look

    def fixed_ns(self) -> Iterator[tuple[str, float]]:
        """By phase, what the candidate may add to any call. It would make each small input a lead."""
        added = defaultdict(list)
        for case in self._cases:
            for phase in (FORWARD, BACKWARD):
                if not (look := self._look(form_of(case).start.but(phase=phase))).failures:
                    added[phase].append(look.call_ns(CANDIDATE) - look.call_ns(BASELINE))
        for phase, differences in added.items():
            yield phase, max(LEAST_FIXED_NS, FIXED_COST_SPREAD * statistics.median(differences))

    def of_slow_types(self, leads: Sequence[Lead]) -> list[Lead]:
        """The slowdowns that lie in their type, and not in their operator."""
        narrow = [lead for lead in leads if lead.symptom == Symptom.SLOWER and not _shows_in_usual_type(lead)]
        counts = Counter(lead.point.dtype for lead in narrow)
        slow = {dtype for dtype, count in counts.items() if count >= FEWEST_OF_A_TYPE and self._are_slower(dtype)}
        if slow and self._are_slower(USUAL_TYPE):
            return []
        return [lead for lead in narrow if lead.point.dtype in slow]

    def _are_slower(self, dtype: str) -> bool:
        """Most of them, in that type."""
        points = (form_of(case.flattened_to(TELLING_ELEMENTS)).start.but(dtype=dtype) for case in self._cases)
        strengths = [self._look(point).strength(Symptom.SLOWER) or 0 for point in points]
        return statistics.median_low(strengths) >= LEAD


def _shows_in_usual_type(lead: Lead) -> bool:
    return USUAL_TYPE in (lead.reach.types.showing if lead.reach else [lead.point.dtype])
