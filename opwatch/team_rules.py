"""A team's own judgement: thresholds, smallest differences and mutes for some cases, each with a reason and an end."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from opwatch.credentials import without_credentials
from opwatch.documents import Section
from opwatch.names import ALL_METRICS, Flavor, one_of

MAX_RULES = 500
SELECTORS = ("case", "op", "category", "branch", "flavor", "metric")  # from the narrowest, which wins
_TIMED = ("time", "tail", "first_call", "device", "compile")

Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(without_credentials)]


class Subject(NamedTuple):
    """What a rule can know a case by."""

    case_id: str
    name: str | None
    op: str
    category: str


class Terms(NamedTuple):
    """What the rules together say about one metric of one case."""

    threshold: float | None = None
    min_difference_ns: float = 0
    muted: bool = False
    reasons: str | None = None


class TeamRule(Section):
    case: Name | None = None
    op: Name | None = None
    category: Name | None = None
    branch: Name | None = None
    flavor: Flavor | None = None
    metric: Annotated[str, one_of("metric", ALL_METRICS)] | None = None
    threshold: float | None = Field(None, gt=0, lt=1)
    min_difference_us: float | None = Field(None, gt=0, le=1e9)
    mute: bool = False
    reason: Annotated[str, Field(min_length=1, max_length=500), AfterValidator(without_credentials)]
    until: datetime.date  # its last day

    @field_validator("until", mode="before")
    @classmethod
    def _no_number(cls, until: object) -> object:
        if not isinstance(until, str | datetime.date):  # pydantic would count it as seconds since 1970
            raise ValueError("expected the rule's last day. Write it as in 2030-06-30.")
        return until

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        has_limit = bool(self.threshold or self.min_difference_us)
        if self.mute == has_limit:
            raise ValueError("a rule has either mute = true, or a threshold or min_difference_us. Give it one kind.")
        if self.mute and not (self.case or self.op or self.category or self.branch):
            raise ValueError("this would mute everything. Name a case, op, category or branch.")
        if (has_limit and self.metric == "output") or (self.min_difference_us and self.metric not in (None, *_TIMED)):
            raise ValueError(f"that limit means nothing for the metric {self.metric}. Remove one of the two.")
        return self

    def covers(self, branch: str, flavor: str) -> bool:
        return _is(self.branch, branch) and _is(self.flavor, flavor)

    def matches(self, case: Subject) -> bool:
        is_named = _is(self.case, case.case_id) or _is(self.case, case.name)
        return is_named and _is(self.op, case.op) and _is(self.category, case.category)

    def bears_on(self, metric: str) -> bool:
        return _is(self.metric, metric) and (self.mute or (metric != "output" if self.threshold else metric in _TIMED))

    @property
    def scope(self) -> str:
        named = (f"{name} {value}" for name in SELECTORS if (value := getattr(self, name)))
        return ", ".join(named) or "every case"

    @property
    def effect(self) -> str:
        limits = [f"a threshold of {self.threshold * 100:g}%"] if self.threshold else []
        limits += [f"a smallest difference of {self.min_difference_us:g} us"] if self.min_difference_us else []
        return " and ".join(limits) or "a mute"


def _is(wanted: str | None, actual: str | None) -> bool:
    return wanted is None or wanted.lower() == (actual or "").lower()


def in_force(rules: Iterable[TeamRule], branch: str, flavor: str, today: datetime.date) -> list[TeamRule]:
    return [rule for rule in rules if rule.until >= today and rule.covers(branch, flavor)]


def terms(rules: Sequence[TeamRule], case: Subject, metric: str) -> Terms:
    """Each limit comes from the narrowest rule that sets it, and among equals from the last."""
    applying = sorted(
        (rule for rule in rules if rule.matches(case) and rule.bears_on(metric)),
        key=lambda rule: [getattr(rule, name) is not None for name in SELECTORS],
    )[::-1]
    relative = next((rule for rule in applying if rule.threshold), None)
    absolute = next((rule for rule in applying if rule.min_difference_us and metric in _TIMED), None)
    mute = next((rule for rule in applying if rule.mute), None)
    return Terms(
        relative.threshold if relative else None,
        (absolute.min_difference_us or 0) * 1e3 if absolute else 0,
        mute is not None,
        "; ".join(dict.fromkeys(rule.reason for rule in (mute, relative, absolute) if rule)) or None,
    )
