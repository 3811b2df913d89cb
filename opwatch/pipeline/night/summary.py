"""Summing up a night from the store."""

from pathlib import Path

from opwatch.hunt.finds import Haul
from opwatch.pipeline.branch.accounts import Accounts
from opwatch.pipeline.branch.history import History
from opwatch.pipeline.branch.idle_rules import idle_rules
from opwatch.pipeline.night.health import missing_parts
from opwatch.pipeline.night.issues import last_attempt
from opwatch.pipeline.night.plan import NightPlan, NightRun
from opwatch.pipeline.origins import HUNTED
from opwatch.pipeline.run.failures import why_missing
from opwatch.pipeline.run.hunting import HAUL
from opwatch.pipeline.run.order import HUNT
from opwatch.pipeline.run.purposes import ISSUE_PAIRING
from opwatch.pipeline.workspace import Workspace
from opwatch.report import environments, hunt, prose
from opwatch.report.summary import NightSummary, RunSummary
from opwatch.rows import Run
from opwatch.store.staging import Staging
from opwatch.verdicts.findings import is_alarm, is_bad, series


def summarise(workspace: Workspace, night: NightPlan) -> NightSummary:
    issues = last_attempt(workspace, night.night)
    return NightSummary(
        date=night.date,
        runs=[_summarise_run(workspace, run) for run in night.runs],
        issues=issues.actions if issues else [],
        other_missing=[] if issues and issues.finished else [why_missing(workspace.staging(night.night), "issues")],
        store=workspace.store.backend.address(),
        unposted=issues.unposted if issues else [],
        idle_rules=[idle.words.say() for idle in idle_rules(workspace.settings)],
    )


def _summarise_run(workspace: Workspace, listed: NightRun) -> RunSummary:
    address = listed.address
    summary = RunSummary(address.branch, address.flavor, listed.optional, missing_parts(workspace, listed))
    if not (run := workspace.store.run(address)):
        return summary
    history = History(workspace.store, address.branch)
    summary.builds = f"{run['baseline']} to {run['candidate']}" if run["candidate"] else "no builds"
    summary.reused, summary.uncovered, summary.warnings = listed.reused, run["uncovered_ops"], list(run["warnings"])
    summary.comparisons = [row for row in history.comparisons(run) if not row["pairing"].startswith(ISSUE_PAIRING)]
    summary.environments = environments.sentences(run, address.flavor)
    summary.scores = history.scores(run)
    accounts = Accounts(workspace.settings, history, address.branch, address.flavor)
    for lookback in accounts.lookbacks(run):
        unsettled = prose.unsettled(accounts.of_lookback(lookback).unknown)
        summary.warnings += [f"Against the earlier {lookback.build.name}: {each}" for each in unsettled]
    for other in history.lookback_runs(run):
        harmed = [row for row in history.own_verdicts(other) if is_alarm(row)]
        if other["baseline_id"] == run["baseline_id"]:  # it has confirmed what the nights together showed
            confirmed = set(map(series, harmed))
            summary.comparisons = [row for row in summary.comparisons if series(row) not in confirmed] + harmed
        elif harmed:
            summary.comparisons += harmed
            ops = ", ".join(sorted({row["op"] for row in harmed}))
            summary.warnings.append(
                f"{ops} lost a gain, or is new and has become worse; that verdict is against {other['baseline']}."
            )
    if listed.hunts and run["candidate_id"] and not listed.reused:
        _add_hunt(summary, workspace.staging(address.run), history, run)
    for ahead in (each for each in history.runs_ahead if each["flavor"] == address.flavor):
        summary.warnings.append(
            f"Run {ahead['run']} is dated in the future, so a clock was wrong. It counts as the oldest run. "
            "Check the clocks of this host and of " + (", ".join(ahead["hosts"]) or "the others") + "."
        )
    return summary


def _add_hunt(summary: RunSummary, staging: Staging, history: History, night: Run) -> None:
    """A hunt is no part of the night's completeness, so its failure is only a warning."""
    if haul := staging.load(HAUL, Haul):
        summary.hunt = " ".join(hunt.tried(haul))
    failures = [] if HUNT.name in staging.names() else [why_missing(staging, HUNT.name)]
    for run in (each for each in history.lookback_runs(night) if each["request_id"] == HUNTED):
        failures += run["missing"]
        if ops := sorted({row["op"] for row in history.own_verdicts(run) if is_bad(row) is None}):
            failures.append(f"what looked worse in {', '.join(ops)} is neither confirmed nor ruled out")
    summary.warnings += [f"The hunt did not finish: {failure}" for failure in failures]


def report_path(workspace: Workspace, night: NightPlan) -> Path:
    return workspace.home / "report" / f"{night.date}-{night.night}.md"


def write_report(workspace: Workspace, night: NightPlan) -> None:
    path = report_path(workspace, night)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = summarise(workspace, night).markdown()
    path.write_text(text, encoding="utf-8")
    # On a cluster, nobody looks in a worker's home. A night whose failed tasks were run again has a new summary.
    workspace.store.backend.replace(f"reports/{path.name}", text.encode())
