"""compare: read the screen's Parquet, and name the suspects."""

import pyarrow as pa

from opwatch.pipeline import rows
from opwatch.pipeline.benchmark import arrived, task_name
from opwatch.pipeline.notes import OWN, Part, Question, RunPlan, Suspects
from opwatch.pipeline.workspace import Workspace
from opwatch.store.staging import Staging
from opwatch.verdicts import stages
from opwatch.verdicts.samples import SCREEN, Subject, gather


def load_screen(staging: Staging, parts: list[str]) -> tuple[pa.Table, list[Part]]:
    loaded = [staging.load_samples(task_name(part), Part) for part in parts]
    return rows.concatenated(samples for samples, _ in loaded), [note for _, note in loaded]


def compare(workspace: Workspace, plan: RunPlan) -> None:
    staging = workspace.staging(plan.run)
    parts = arrived(staging.names(), plan)
    cases = {case.id: case for case in plan.cases_in(*parts)}
    evidence = gather(rows.read_samples(load_screen(staging, parts)[0], OWN, SCREEN))
    subjects = [Subject(case.id, phase) for case in cases.values() for phase in case.phases]
    suspects = stages.suspects({subject: evidence[subject] for subject in subjects}, plan.rules())
    questions = [
        Question(case=cases[subject.case_id], phase=subject.phase, metric=metric)
        for subject, metrics in suspects.items()
        for metric in metrics
    ]
    staging.save("compare", Suspects(parts=parts, questions=questions))
