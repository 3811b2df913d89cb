"""The order of a run's stages, and of what a night does afterwards.

The nightly DAG makes its tasks from these lists, and engine.py goes through them for every other kind of run. This
file imports nothing of opwatch's, since Airflow parses it often.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Stage(NamedTuple):
    name: str  # also the id of its Airflow task
    host: Literal["building", "measuring", "any"]
    needs: str | None = None  # the staged note without which it is skipped
    runs_after_failure: bool = False  # it works with whatever the stages before it have left


BUILD = Stage("build", "building")
BENCHMARK = Stage("benchmark", "measuring", needs="builds")
SUSPECTS = Stage("suspects", "any", needs="builds", runs_after_failure=True)
CONFIRM = Stage("confirm", "measuring", needs="suspects")
PUBLISH = Stage("publish", "any", runs_after_failure=True)
GAINS = Stage("gains", "measuring", needs="builds")
HUNT = Stage("hunt", "measuring", needs="builds")  # a night is complete without it
STAGES = (BUILD, BENCHMARK, SUSPECTS, CONFIRM, PUBLISH, GAINS, HUNT)

AFTER_ALL_RUNS = ("issues", "report", "prune", "status")  # each runs even if the one before it failed


class Step(NamedTuple):
    """One task's work: a stage, or the screen of one category."""

    stage: Stage
    category: str | None = None

    @property
    def name(self) -> str:
        return f"{self.stage.name}_{self.category}" if self.category else self.stage.name


def steps(categories: Sequence[str]) -> list[list[Step]]:
    """Stage by stage. The steps of one stage may run at the same time."""
    return [[Step(stage, each) for each in categories] if stage is BENCHMARK else [Step(stage)] for stage in STAGES]
