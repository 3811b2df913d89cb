"""gains: find cases that have lost a gain, and confirm each against the last build that had it."""

from collections import defaultdict

from opwatch.builds.build import Pin
from opwatch.errors import InputError
from opwatch.identity import short_hash
from opwatch.pipeline.adhoc import measure_and_publish, plan_paired
from opwatch.pipeline.history import History, address_of, question_of
from opwatch.pipeline.lanes import open_issues
from opwatch.pipeline.workspace import Workspace
from opwatch.progress import say
from opwatch.report.phrases import plural
from opwatch.store.schema import Row
from opwatch.verdicts import findings, trends

LOOK_BACK = 30  # runs
MAX_BUILDS = 3  # earlier builds a night, the largest losses first; the next night takes the rest


def confirm_lost_gains(workspace: Workspace, branch: str, name: str) -> None:
    """For the published run `name`. Each earlier build gets a run of its own, in the same night."""
    history = History(workspace.store, branch)
    run = history.run(name)
    suspects: dict[str, list[findings.Row]] = defaultdict(list)
    for gain, row in sorted(_suspects(history, run), key=lambda each: each[0]["ratio"] / each[1]["ratio"]):
        suspects[gain["run"]].append(row)
    if not suspects:
        return
    measured = workspace.store.read_run(address_of(run), "measurements")
    definitions = {row["case_id"]: row["definition"] for row in measured}
    candidate = Pin.model_validate_json(run["candidate_pin"])
    for earlier, rows in list(suspects.items())[:MAX_BUILDS]:
        builds = (Pin.model_validate_json(history.run(earlier)["candidate_pin"]).like(candidate), candidate)
        questions = [question_of({**row, "definition": definitions[row["case_id"]]}) for row in rows]
        plan = plan_paired(workspace, run["origin"], branch, run["flavor"], builds, questions)
        plan.run, plan.night, plan.date = f"{run['date']}-{short_hash(name, earlier)}", run["night"], run["date"]
        plan.opens_findings, plan.open_issues = True, list(open_issues(plan, history))
        if not workspace.store.read_run(plan.address, "runs"):
            say(f"{plan.label}: {plural(len(rows), 'gain')} of {builds[0].name} may be lost")
            try:
                measure_and_publish(workspace, plan)
            except InputError as error:
                say(f"Warning: that build is not to be had, so this stays unconfirmed: {error}")


def _suspects(history: History, run: Row) -> list[tuple[findings.Row, findings.Row]]:
    alike = [
        each
        for each in history.nights(run["flavor"])
        if all(each[fact] == run[fact] for fact in ("baseline_id", "hardware_class"))
        and (each["date"], each["finished_at"]) < (run["date"], run["finished_at"])
        and each["candidate_id"] != run["candidate_id"]
    ]
    opened = (finding.opened for finding in history.open_findings(run["flavor"]))
    known = {findings.series(event) for event in opened if event["baseline_id"] != run["baseline_id"]}
    tonight = (row for row in history.own(run) if findings.series(row) not in known)
    return trends.lost_gains((row for each in alike[-LOOK_BACK:] for row in history.own(each)), tonight)
