"""The task that performs one step of a run. opwatch/pipeline/run/order.py lists the steps."""

import os
from typing import Any

from airflow.sdk import get_current_context, task

from opwatch.bundle.tasks.compatibility import AirflowSkipException, TriggerRule
from opwatch.bundle.tasks.placement import on
from opwatch.bundle.tasks.policy import BUILDING, MEASURING, QUICK, explained, night_is_working
from opwatch.errors import OpwatchError
from opwatch.pipeline.run import order
from opwatch.progress import RELAY_VARIABLE


def step_task(step: order.Step, run: str, queue: str, build_queue: str) -> Any:
    options = {
        "any": QUICK,
        "building": BUILDING | on(build_queue),
        # Apart from the screen, a measuring task may have to build an older baseline again.
        "measuring": (MEASURING if step.stage is order.BENCHMARK else BUILDING) | on(queue),
    }[step.stage.host]
    rule = TriggerRule.ALL_DONE if step.stage.runs_after_failure else TriggerRule.ALL_SUCCESS
    label = "{{ run_label | default('') }}"
    decorate = task(task_id=step.name, trigger_rule=rule, map_index_template=label, **options)
    return decorate(_perform)(run, step.stage.name, step.category)


def _perform(run: str, stage: str, category: str | None) -> None:
    from opwatch.pipeline.run import engine
    from opwatch.pipeline.run.plan import load_run
    from opwatch.pipeline.workspace import Workspace

    step = order.Step(next(each for each in order.STAGES if each.name == stage), category)
    with explained(), night_is_working(step.name):
        workspace = Workspace()
        plan = load_run(workspace, run)
        get_current_context()["run_label"] = plan.label  # type: ignore[typeddict-unknown-key]
        if not (why_skipped := engine.why_skipped(workspace, plan, step)):
            try:
                # By the night and not the run, since one worker may take the tasks of several runs in turn.
                with workspace.lab.keeping(plan.night, hands_on=True):
                    # `opwatch nightly` relays progress, and has one process for all tasks.
                    engine.perform(workspace, plan, step, in_child=RELAY_VARIABLE in os.environ)
            except OpwatchError as error:
                if not (plan.purpose.optional and step.stage is order.BUILD):
                    raise
                why_skipped = f"This flavor is optional: {error}"
    if why_skipped:
        raise AirflowSkipException(why_skipped)
