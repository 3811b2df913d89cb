"""What a hunt is asked, and what it hands on."""

from collections import Counter
from typing import Any

from pydantic import BaseModel, Field

from opwatch.catalog.case import Case
from opwatch.verdicts.reasons import ReasonKind


def cause_in_type(dtype: str) -> str:
    return f"all arithmetic in {dtype}"


class OpenFinding(BaseModel):
    """One against the hunt's own baseline. It may stand for what the hunt would find."""

    case: Case
    phase: str
    metric: str
    ratio: float | None = None  # what broke has none
    reason_kind: str = ReasonKind.MEASURED
    cause_name: str | None = None


class Ground(BaseModel):
    """Where to hunt."""

    starts: list[Case]
    dtypes: list[str]
    threads: list[int]  # the usual count first
    seed: int
    are_own: bool = False  # the starts are the user's, so each is looked at as it stands
    known: list[OpenFinding] = Field(default_factory=list)


class Sweep(BaseModel):
    """The values of one thing that were tried with all else the same, and that both builds take."""

    showing: list[Any] = Field(default_factory=list)
    quiet: list[Any] = Field(default_factory=list)


class AxisRange(BaseModel):
    """The lengths of one axis at which a find shows, however many elements there are."""

    argument: str
    axis: int | None  # from the end; None if the argument is the number itself
    least: int | None = None
    most: int | None = None
    multiple_of: int | None = None
    no_multiple_of: int | None = None
    is_patchy: bool = False  # it shows at other lengths too, in no pattern that was recognised

    @property
    def says_something(self) -> bool:
        return self != AxisRange(argument=self.argument, axis=self.axis)


class Reach(BaseModel):
    """How far a find reaches."""

    types: Sweep = Field(default_factory=Sweep)
    threads: Sweep = Field(default_factory=Sweep)
    layouts: Sweep = Field(default_factory=Sweep)
    laid_out: str | None = None  # the tensor whose layouts those are
    # What it cannot do without.
    values: dict[str, str] = Field(default_factory=dict)  # special ones, by tensor
    arguments: dict[str, Any] = Field(default_factory=dict)
    rank: int | None = None
    broadcast: str | None = None  # the tensor
    # Its sizes.
    has_open_sizes: bool = True
    least_elements: int | None = None
    most_elements: int | None = None
    counted: str | None = None  # the tensor whose elements those are; None for the largest
    axes: list[AxisRange] = Field(default_factory=list)


class Find(BaseModel):
    """An input that looks worse in the candidate. Only the confirmation says whether it is."""

    case: Case
    phase: str
    metric: str
    reach: Reach | None = None  # None if there was no time to learn it
    is_of_its_type: bool = False  # trivial calls of other operators are slower in that type too


class Tried(BaseModel):
    """The counts are of distinct inputs."""

    seconds: float = 0
    inputs: int = 0
    compared: int = 0  # both builds ran them
    refused: int = 0  # by both builds
    fatal: int = 0  # they aborted the baseline, hung it or took all its memory
    new: int = 0  # only the candidate ran them
    first_refusal: str | None = None
    # Of the compared ones.
    operators: Counter[str] = Field(default_factory=Counter)
    types: Counter[str] = Field(default_factory=Counter)
    kinds: Counter[str] = Field(default_factory=Counter)  # layouts, special values and the like
    most_elements: int = 0
    operators_in_all: int = 0
    changed_operators: int = 0  # that got more looks, since their machine code differs


class Haul(BaseModel):
    seed: int
    finds: list[Find]
    tried: Tried
    left_over: int = 0  # inputs that looked worse, and that the budget had no room to confirm
    seconds_to_confirm: float = 0  # as estimated
    seconds_for_causes: float = 0  # a part of those
