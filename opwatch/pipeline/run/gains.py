"""Planning the runs that follow a night's own, and only confirm.

They hold its build to the branch's earlier builds, which branch/lookback.py names, and test a slowdown that the nights
together put over its threshold.
"""

from collections.abc import Iterable, Iterator

from opwatch.builds.build import Pin
from opwatch.identity import short_hash
from opwatch.pipeline.branch.accounts import Accounts
from opwatch.pipeline.branch.history import History, pin_of
from opwatch.pipeline.run import purposes
from opwatch.pipeline.run.plan import RunPlan, new_plan, open_issues
from opwatch.pipeline.run.purposes import Suspect
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.formatting import plural
from opwatch.rows import Comparison, Run
from opwatch.verdicts.findings import series
from opwatch.verdicts.samples import BASELINE, CANDIDATE


def next_plan(workspace: Workspace, branch: str, published_run: str) -> RunPlan | None:
    """Each baseline gets a run of its own, in the same night. None once they are all published."""
    history = History(workspace.store, branch)
    run = next((each for each in history.runs if each["run"] == published_run), None)
    if not run:
        return None
    for baseline, questions, why in _questions(workspace, history, run):
        name = f"{run['date']}-{short_hash(published_run, baseline.key, sorted(map(series, questions)))}"
        if _has_been_tried(history, run, baseline, questions, name):
            continue
        pins = {BASELINE: baseline, CANDIDATE: pin_of(run["candidate_pin"])}
        suspects = [Suspect(case=history.case_of(row), phase=row["phase"], metric=row["metric"]) for row in questions]
        purpose = purposes.settle(run["origin"], suspects, opens_findings=True)
        purpose.issues = list(open_issues(history, run["flavor"], pins))
        plan = new_plan(workspace, purpose, branch, run["flavor"], pins, night=run["night"], date=run["date"])
        plan.address = plan.address._replace(run=name)
        say(f"{plan.label}: measuring {plural(len({suspect.timing for suspect in suspects}), 'timing')} {why}")
        return plan
    return None


def _questions(workspace: Workspace, history: History, run: Run) -> Iterator[tuple[Pin, list[Comparison], str]]:
    """Each baseline, with the verdicts to put to the test against it, and words for the log."""
    for lookback in Accounts(workspace.settings, history, run["branch_name"], run["flavor"]).lookbacks(run):
        yield lookback.build, lookback.questions, f"against the earlier {lookback.build.name}"
    if lasting := [row for row in history.own_verdicts(run) if (row["lasting_ratio"] or 0) > 1 + row["threshold"]]:
        yield pin_of(run["baseline_pin"]), lasting, "that the nights together put over the threshold"


def _has_been_tried(history: History, own: Run, baseline: Pin, questions: Iterable[Comparison], name: str) -> bool:
    """Whether the night's other runs have measured all the questions, or one could not make its builds."""
    asked = set(map(series, questions))
    for run in history.runs_between(own["flavor"], baseline.key, pin_of(own["candidate_pin"]).key):
        if run["night"] == own["night"] and run["run"] != own["run"]:
            if run["run"] == name or not run["baseline_id"]:
                return True
            asked -= {series(row) for row in history.own_verdicts(run)}
    return not asked
