"""One category's screen in a process of its own, so that killing it costs one category.

Only the embedded Airflow needs this, since it runs all of a night's tasks in one process.
"""

import multiprocessing
from multiprocessing.connection import Connection
from pathlib import Path

from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.run import screen as in_process
from opwatch.pipeline.run.plan import RunPlan, load_run
from opwatch.pipeline.workspace import Workspace

# Loaded once a night, in the process that each category's is forked from. The last two are imported on first use.
PRELOADED = [__name__, "pandas", "scipy.special"]


def screen(workspace: Workspace, plan: RunPlan, category: str) -> None:
    if in_process.task_name(category) in workspace.staging(plan.run).names():
        return
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    errors, report = context.Pipe(duplex=False)
    child = context.Process(target=_screen, args=(workspace.config, plan.run, category, report))
    with errors, report:
        child.start()
        try:
            child.join()
        finally:  # after a time-out, it would keep the host's lock
            child.kill()
        if errors.poll():
            kind, message = errors.recv()
            raise kind(message)
    if status := child.exitcode:
        how = f"was killed (signal {-status})" if status < 0 else "failed; see the task's log"
        raise OpwatchError(f"its process {how}")


def _screen(config: Path, run: str, category: str, report: Connection) -> None:
    try:
        workspace = Workspace(config)
        plan = load_run(workspace, run)
        with workspace.lab.keeping(plan.night):
            in_process.screen(workspace, plan, category)
    except OpwatchError as error:
        report.send((InputError if isinstance(error, InputError) else OpwatchError, str(error)[:10_000]))
