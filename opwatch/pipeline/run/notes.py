"""What the stages of a run leave in staging for each other."""

from pydantic import BaseModel, Field

from opwatch.builds.build import Build
from opwatch.catalog.sizes import Footprint
from opwatch.measure.host import Host
from opwatch.measure.why.explain import Explanation
from opwatch.pipeline.run.purposes import Suspect
from opwatch.verdicts.judge import Interruption, Judgement
from opwatch.verdicts.overall.grouping import Clues
from opwatch.verdicts.sampling import Suspects


class Done(BaseModel):
    """Left by a step that has nothing else to hand on."""


class Attempt(BaseModel):
    """Tells the attempt that was the first to save it from all others."""

    token: str


class Builds(BaseModel):
    sides: dict[str, Build]
    uncovered: list[str] = Field(default_factory=list)  # operators that the candidate added, and no case runs


class Sampling(BaseModel):
    """Comes with the samples of one task."""

    host: Host
    seconds: float
    out_of_time: bool
    warnings: list[str] = Field(default_factory=list)
    footprints: dict[str, Footprint] = Field(default_factory=dict)  # by the timing's key
    cores_left: float | None = None  # by other work on the host; for a confirmation, at its busiest pairing
    measured_by: str | None = None  # for a screen: the category whose task started the pairs


class SuspectList(BaseModel):
    categories: list[str]  # those whose screen had arrived
    suspects: list[Suspect]


class Pairing(BaseModel):
    """The run's candidate against one baseline."""

    baseline: Build
    suspects: list[Suspect] = Field(default_factory=list)
    interruption: Interruption | None = None  # why its sampling, or the screen before it, ended early
    judged: dict[str, list[Judgement]] = Field(default_factory=dict)  # the verdicts on its suspects, by timing's key

    def asked(self) -> Suspects:
        asked: Suspects = {}
        for suspect in self.suspects:
            metrics = asked.setdefault(suspect.timing, {})
            metrics[suspect.metric] = suspect.worse_beyond or metrics.get(suspect.metric)
        return asked


class Confirmation(Sampling):
    family_size: int
    pairings: dict[str, Pairing]
    unmeasured: dict[str, Judgement]  # the verdict on each finding that could not be measured, by its id
    explanations: dict[str, Explanation]  # by the timing's key
    clues: Clues = Field(default_factory=Clues)
